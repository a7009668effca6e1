//! The status of every kind.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The state of the exporter, as the operator last saw it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct KeplerStatus {
    /// `Reconciled`, `Available`, and at times `Monitored`. This is where `kubectl wait` looks.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
    /// The exporter's pods.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exporter: Option<ExporterStatus>,
    /// Where the exporter runs, and where its Secrets and ConfigMaps belong.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// The objects that were made for this resource alone.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub objects: Vec<ObjectName>,
}

/// An object that the operator made.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ObjectName {
    /// Its kind.
    pub kind: String,
    /// Its namespace, if it is in one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// Its name.
    pub name: String,
}

/// The exporter's pods.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ExporterStatus {
    /// Counts from the DaemonSet.
    #[serde(flatten)]
    pub counters: Counters,
    /// The same as `status.conditions`, where scripts for the Kepler operator look.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
}

/// Counts from the exporter's DaemonSet.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Counters {
    /// Nodes that should run the exporter.
    pub desired_number_scheduled: i32,
    /// Nodes that should run it and have its pod.
    pub current_number_scheduled: i32,
    /// Nodes that have its pod and should not.
    pub number_misscheduled: i32,
    /// Nodes whose pod is ready.
    pub number_ready: i32,
    /// Nodes whose pod has the newest settings.
    pub updated_number_scheduled: i32,
    /// Nodes whose pod is available.
    pub number_available: i32,
    /// Nodes that should have an available pod and do not.
    pub number_unavailable: i32,
}

/// One aspect of the resource's state.
///
/// Its words are strings and not enums, so that a status written by any version of either operator can be read.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(description = "One aspect of the resource's state.")]
pub struct Condition {
    /// `Reconciled`, `Available` or `Monitored`.
    #[serde(rename = "type")]
    pub type_: String,
    /// `True`, `False`, `Unknown` or `Degraded`.
    pub status: String,
    /// The cause, as one word for programs.
    pub reason: String,
    /// The cause, for people.
    #[schemars(length(max = 32768))]
    pub message: String,
    /// When `status` last changed.
    pub last_transition_time: Time,
    /// The `metadata.generation` that the condition speaks of.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0))]
    pub observed_generation: Option<i64>,
}
