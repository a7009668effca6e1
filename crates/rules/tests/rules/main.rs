//! From features and rules to a node. In keys, `F/` stands for the feature prefix and `N/` for that of the tracking.

#![cfg(test)]

mod budget;
mod engine;
mod golden;
mod holding;
mod properties;
mod support;
mod tracking;
mod wanted;
