//! The manual, against the code. These need no cluster, but run the workspace's binaries.

#![cfg(test)]

mod fields;
mod flags;
mod links;
mod metrics;
mod support;
mod values;
