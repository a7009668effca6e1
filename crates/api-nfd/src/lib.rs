//! The `nfd.k8s-sigs.io/v1alpha1` API: how a worker, or anyone else, describes a node, and the rules
//! that act on that.

#[allow(clippy::zero_sized_map_values, reason = "the API spells a set as a map to empty objects")]
mod features;
mod group;
mod matcher;
pub mod names;
mod node_feature;
mod rule;
pub mod syntax;

pub use features::{AttributeSet, Features, FlagSet, Instance, InstanceSet, Present};
pub use group::{GroupNode, GroupRule, NodeFeatureGroup, NodeFeatureGroupSpec, NodeFeatureGroupStatus};
pub use matcher::{Branch, Expression, OPERATORS, Term};
pub use node_feature::{NodeFeature, NodeFeatureSpec};
pub use rule::{NodeFeatureRule, NodeFeatureRuleSpec, NodeFeatureRuleStatus, OutputKeys, Rule, RuleFailure, Taint};

use serde::{Deserialize, Deserializer};

/// Keys and values in bytewise order, which is the order of everything that we write.
pub type StringMap = std::collections::BTreeMap<String, String>;

/// Reads `null` as the empty value. Go clients send it for every map or list that they never set.
pub fn null_as_empty<'de, D, T>(deserializer: D) -> Result<T, D::Error>
where
    D: Deserializer<'de>,
    T: Deserialize<'de> + Default,
{
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}
