//! From a node's features and the cluster's rules to the change that the node needs. Nothing here does I/O.
//!
//! [`RuleSet::evaluate`] runs the rules, [`Policy::wanted`] merges and checks what they and the NodeFeatures ask for,
//! and [`Policy::change`] compares that with the node.

mod engine;
mod node;
mod recover;

pub use engine::{
    Cause, Evaluation, Fault, FeatureView, Group, Membership, Met, Miss, Outcome, Output, RuleObject, RuleSet, Trace,
};
pub use node::{
    Change, Claim, Claimant, Edits, Fate, Inputs, Item, Kind, NodeFacts, NodeState, Owned, Policy, Refusal, Refused,
    Source, Tracking, Wanted, merge_order,
};
pub use nodewise_template::Regex;
