//! What a pod runs, to tell whether it is another master.

use k8s_openapi::api::core::v1::Pod;
use kube::api::ObjectMeta;
use serde::Deserialize;

use crate::objects::slim_metadata;

/// A pod that may run a master.
#[derive(Clone, Debug, Deserialize, kube::Resource)]
#[resource(inherit = Pod)]
pub struct SlimPod {
    /// Without the fields that each writer manages.
    #[serde(deserialize_with = "slim_metadata")]
    pub metadata: ObjectMeta,
    #[serde(default)]
    spec: Spec,
    #[serde(default)]
    status: Status,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct Spec {
    containers: Vec<Container>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct Container {
    command: Vec<String>,
    args: Vec<String>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct Status {
    phase: String,
    conditions: Vec<Condition>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct Condition {
    r#type: String,
    status: String,
}

impl SlimPod {
    /// A pod that is starting, or between two crashes, counts: it may write at any moment. One that fits on no node does not.
    pub fn may_run(&self) -> bool {
        let is_stuck =
            self.status.conditions.iter().any(|each| each.r#type == "PodScheduled" && each.status == "False");
        self.metadata.deletion_timestamp.is_none()
            && !is_stuck
            && !matches!(&*self.status.phase, "Succeeded" | "Failed")
    }

    /// The command line of each container.
    pub fn command_lines(&self) -> impl Iterator<Item = Vec<&str>> {
        self.spec.containers.iter().map(|each| each.command.iter().chain(&each.args).map(String::as_str).collect())
    }
}
