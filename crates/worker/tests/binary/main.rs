//! Runs the worker on a fixture root, without a cluster.

#![cfg(test)]

mod changes;
mod oneshot;
mod support;
