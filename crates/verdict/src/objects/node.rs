//! A Node's labels, annotations, taints and resources.

use k8s_openapi::api::core::v1::Node;
use k8s_openapi::jiff::Timestamp;
use kube::api::ObjectMeta;
use nodewise_api_nfd::{StringMap, Taint, null_as_empty};
use nodewise_rules::NodeFacts;
use serde::Deserialize;

use super::slim_metadata;

/// The name under which the API server records the writes of upstream's master.
const UPSTREAM_MANAGER: &str = "nfd-master";

/// A Node, without what no rule can change.
#[derive(Clone, Debug, Deserialize, kube::Resource)]
#[resource(inherit = Node)]
pub struct SlimNode {
    /// Without the fields that each writer manages.
    #[serde(deserialize_with = "slim_metadata")]
    pub metadata: ObjectMeta,
    #[serde(default, deserialize_with = "null_as_empty")]
    spec: Spec,
    #[serde(default, deserialize_with = "null_as_empty")]
    status: Status,
}

#[derive(Clone, Debug, Default, Deserialize)]
struct Spec {
    #[serde(default, deserialize_with = "null_as_empty")]
    taints: Vec<Taint>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct Status {
    #[serde(deserialize_with = "null_as_empty")]
    capacity: StringMap,
    #[serde(deserialize_with = "null_as_empty")]
    allocatable: StringMap,
}

impl SlimNode {
    /// Its name.
    pub fn name(&self) -> &str {
        self.metadata.name.as_deref().unwrap_or_default()
    }

    /// What it has, from us and from everyone else.
    pub fn into_facts(self) -> NodeFacts {
        NodeFacts {
            labels: self.metadata.labels.unwrap_or_default(),
            annotations: self.metadata.annotations.unwrap_or_default(),
            taints: self.spec.taints,
            capacity: self.status.capacity,
            allocatable: self.status.allocatable,
        }
    }

    /// When upstream's master last wrote to it.
    pub fn written_by_upstream(&self) -> Option<Timestamp> {
        let writers = self.metadata.managed_fields.iter().flatten();
        let upstream = writers.filter(|writer| writer.manager.as_deref() == Some(UPSTREAM_MANAGER));
        upstream.filter_map(|writer| Some(writer.time.as_ref()?.0)).max()
    }
}
