//! The operator's binary, with the chart's rights, against made-up Nodes. `hack/test` gives these a cluster that has a
//! real control plane and no release.

mod facades;
mod guards;
mod kinds;
mod lab;
mod optional;
mod others;
mod peer;
mod process;
mod public_data;
mod quiet;
mod reader;
mod recovery;
mod resources;
mod takeover;
mod tap;
