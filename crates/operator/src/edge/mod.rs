//! Converts nodes to OpenYurt and back, as the `YurtCluster` declares.

mod fleet;
