//! From a node's features and the cluster's rules to the change that the node needs. Nothing here does I/O.
//!
//! [`RuleSet::evaluate`] runs the rules, [`Policy::wanted`] merges and checks what they and the NodeFeatures ask for,
//! and [`Policy::change`] compares that with the node.

mod engine;
mod node;
mod recover;

pub use engine::{Evaluation, Fault, FeatureView, Group, Membership, Outcome, Output, RuleObject, RuleSet};
pub use node::{
    Change, Edits, Inputs, Item, Kind, NodeFacts, NodeState, Owned, Policy, Refusal, Refused, Source, Tracking, Wanted,
    merge_order,
};
pub use nodewise_template::Regex;
