//! The master's binary, with the chart's rights, against made-up Nodes. `hack/test` gives these a cluster of their own,
//! which has a real control plane and no release.

mod brake;
mod cli;
mod lab;
mod peer;
mod rules;
mod settings;
