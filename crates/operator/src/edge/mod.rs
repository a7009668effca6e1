//! Converts nodes to OpenYurt and back, as the `YurtCluster` declares.

mod autonomy;
mod certificates;
mod fleet;
