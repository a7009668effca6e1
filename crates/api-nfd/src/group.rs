//! The NodeFeatureGroup resource.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Branch, RuleFailure, StringMap, Term, null_as_empty};

/// Which nodes belong to the group.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "nfd.k8s-sigs.io",
    version = "v1alpha1",
    kind = "NodeFeatureGroup",
    namespaced,
    shortname = "nfg",
    status = "NodeFeatureGroupStatus",
    derive = "PartialEq",
    derive = "Default",
    doc = "Lists in its status the nodes whose features match. It must be in the master's namespace.",
    printcolumn(name = "Ready", type_ = "string", json_path = r#".status.conditions[?(@.type=="Ready")].status"#),
    printcolumn(name = "Nodes", type_ = "integer", json_path = ".status.nodeCount"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[serde(rename_all = "camelCase")]
pub struct NodeFeatureGroupSpec {
    /// They run in order. A node that matches any of them is a member.
    #[serde(default, deserialize_with = "null_as_empty")]
    #[schemars(!default)]
    pub feature_group_rules: Vec<GroupRule>,
}

/// One way to be a member. A rule with neither `matchFeatures` nor `matchAny` matches every node.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GroupRule {
    /// What errors call the rule.
    #[serde(default, deserialize_with = "null_as_empty")]
    #[schemars(!default)]
    pub name: String,
    /// Values that the group's later rules find in the feature `rule.matched`.
    #[serde(default, deserialize_with = "null_as_empty", skip_serializing_if = "StringMap::is_empty")]
    pub vars: StringMap,
    /// A Go template over the matched elements. Each line of its output is a var: `key=value`, or `key` for `true`.
    #[serde(default, deserialize_with = "null_as_empty", skip_serializing_if = "String::is_empty")]
    pub vars_template: String,
    /// Terms that must all hold.
    #[serde(default, deserialize_with = "null_as_empty", skip_serializing_if = "Vec::is_empty")]
    pub match_features: Vec<Term>,
    /// Alternatives, of which at least one must hold.
    #[serde(default, deserialize_with = "null_as_empty", skip_serializing_if = "Vec::is_empty")]
    pub match_any: Vec<Branch>,
}

/// The group's members.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct NodeFeatureGroupStatus {
    /// The nodes that match.
    #[serde(default, deserialize_with = "null_as_empty", skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub nodes: Vec<GroupNode>,
    /// The length of `nodes`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub node_count: Option<i32>,
    /// `Ready` is false while a rule fails.
    #[serde(default, deserialize_with = "null_as_empty", skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
    /// The rules that fail.
    #[serde(default, deserialize_with = "null_as_empty", skip_serializing_if = "Vec::is_empty")]
    pub errors: Vec<RuleFailure>,
}

/// A member.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct GroupNode {
    /// The Node's name.
    #[serde(default, deserialize_with = "null_as_empty")]
    #[schemars(!default)]
    pub name: String,
}
