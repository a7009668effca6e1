//! The chart and the image, on the cluster of `hack/cluster`. `hack/test` runs these, one at a time.
//!
//! Each test first brings the release to its defaults, so they may run in any order.

#![cfg(test)]

mod bench;
mod chart;
mod cli;
mod edge;
mod edge_lab;
mod energy;
mod flaps;
mod labels;
mod lifecycle;
mod master;
mod monitoring;
mod operator;
mod operator_lab;
mod peer;
mod policy;
mod public_data;
mod soak;
mod support;
mod worker;
