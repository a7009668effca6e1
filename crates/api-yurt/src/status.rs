//! What the operator reports.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::cluster::is_default;

/// The state of the nodes and components.
///
/// Its words are strings and not enums, so that a status written by any version of either operator can be read.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(description = "The state of the nodes and components.")]
pub struct YurtClusterStatus {
    /// `Succeed`, `Converting`, `Paused`, `Blocked`, `Failed`, `Invalid` or `Deleting`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub phase: Option<String>,
    /// While the phase is `Invalid`, `Blocked` or `Failed`: the cause, as one word for programs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure_reason: Option<String>,
    /// The same, for people.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure_message: Option<String>,
    /// The `metadata.generation` that the status speaks of.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// `Valid`, `PrerequisitesMet`, `ComponentsReady` and `Ready`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
    /// How many nodes are in which state.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub counts: Option<Counts>,
    /// By name, each node that is converted or is to be.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(extend("x-kubernetes-map-type" = "atomic"))]
    pub node_conditions: BTreeMap<String, NodeCondition>,
    /// How many nodes did not fit into `nodeConditions`. Those that need attention come first.
    #[serde(default, skip_serializing_if = "is_default")]
    pub omitted_nodes: i32,
}

/// How many nodes are in which state. Each is counted once.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Counts {
    /// Edge nodes that are as declared.
    pub edge: i32,
    /// Cloud nodes that are as declared.
    pub cloud: i32,
    /// Nodes that wait for their turn.
    pub pending: i32,
    /// Nodes that are being converted or reverted.
    pub changing: i32,
    /// Nodes that must change, and are not Ready.
    pub unreachable: i32,
    /// Nodes whose change has failed or was refused.
    pub failed: i32,
    /// Nodes that were given up.
    pub abandoned: i32,
}

/// The state of one node.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct NodeCondition {
    /// `Edge`, `Cloud`, `Pending`, `Converting`, `Reverting`, `Unreachable`, `Failed`, `Refused` or `Abandoned`.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub state: String,
    /// `True` once the node is as declared, else `False`.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub status: String,
    /// What is declared: `EdgeNodeConvert`, `CloudNodeConvert` or `NodeRevert`.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub reason: String,
    /// What is planned, what the node waits for, or the error.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// When the convertor last started or ended there.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_transition_time: Option<Time>,
    /// The `metadata.generation`, once the node is as it declares.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
}
