//! The operator's binary, with the chart's rights, against made-up Nodes. `hack/test` gives these a cluster that has a
//! real control plane and no release.

mod facades;
mod guards;
pub mod kinds;
pub mod lab;
mod optional;
mod others;
mod peer;
pub mod process;
mod public_data;
mod quiet;
pub mod reader;
mod recovery;
pub mod resources;
mod takeover;
pub mod tap;
