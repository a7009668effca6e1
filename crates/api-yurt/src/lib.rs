//! The `operator.openyurt.io/v1alpha1` API.
//!
//! Users write a [`YurtCluster`]. For each node that must change, the operator gives the convertor an [`Order`], and
//! gets a [`Report`] back.

#![allow(clippy::duplicated_attributes, reason = "printer columns repeat their types")]

mod cluster;
mod component;
pub mod names;
mod order;
mod status;

pub use cluster::{NodeSet, Rollout, YurtCluster, YurtClusterSpec, definition};
pub use component::{Component, Flags, Hubs, Tunnel, TunnelServer, command_line};
pub use order::{Hub, Left, Order, Outcome, Report, Role};
pub use status::{Counts, NodeCondition, YurtClusterStatus};
