//! The operator with `--edge` and the chart's rights, on a control plane alone. The tests play the convertors.

mod autonomy;
mod certificates;
mod components;
mod lab;
mod plan;
mod retire;
mod rollout;
