//! The little that is read of a pod. Every pod of the cluster passes through here.

use k8s_openapi::api::core::v1::{Pod, Toleration};
use kube::api::ObjectMeta;
use nodewise_api_yurt::names::CONVERTOR_COMPONENT;
use serde::Deserialize;
use serde::de::IgnoredAny;

#[derive(Clone, Debug, Deserialize, kube::Resource)]
#[resource(inherit = Pod)]
#[serde(from = "Wire")]
pub struct SlimPod {
    /// Only the name, the namespace and the resource version.
    pub metadata: ObjectMeta,
    pub node: String,
    pub tolerations: Vec<Toleration>,
    /// The annotations that hold the pod's own seconds, in the order of `TAINTS`.
    pub originals: [Option<i64>; 2],
    /// False if it has finished, is being deleted, or mirrors a static pod.
    pub is_evictable: bool,
    component: String,
}

impl SlimPod {
    /// The operator must move away from a dead node, and a convertor's Job must be able to fail.
    pub fn is_ours(&self, own_namespace: &str) -> bool {
        self.metadata.namespace.as_deref() == Some(own_namespace)
            && ["operator", CONVERTOR_COMPONENT].contains(&self.component.as_str())
    }
}

impl From<Wire> for SlimPod {
    fn from(Wire { metadata, spec, status }: Wire) -> Self {
        let Metadata { name, namespace, resource_version, deletion_timestamp, labels, annotations } = metadata;
        let has_finished = matches!(status.phase.as_str(), "Succeeded" | "Failed");
        Self {
            metadata: ObjectMeta { name, namespace, resource_version, ..ObjectMeta::default() },
            node: spec.node_name,
            tolerations: spec.tolerations,
            originals: [annotations.not_ready, annotations.unreachable].map(|seconds| seconds?.parse().ok()),
            is_evictable: !has_finished && deletion_timestamp.is_none() && annotations.mirror.is_none(),
            component: labels.component,
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Wire {
    metadata: Metadata,
    spec: Spec,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    name: Option<String>,
    namespace: Option<String>,
    resource_version: Option<String>,
    deletion_timestamp: Option<IgnoredAny>,
    labels: Labels,
    annotations: Annotations,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Labels {
    #[serde(rename = "app.kubernetes.io/component")]
    component: String,
}

#[derive(Default, Deserialize)]
struct Annotations {
    #[serde(rename = "apps.openyurt.io/original-not-ready-toleration-duration")]
    not_ready: Option<String>,
    #[serde(rename = "apps.openyurt.io/original-unreachable-toleration-duration")]
    unreachable: Option<String>,
    #[serde(rename = "kubernetes.io/config.mirror")]
    mirror: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    node_name: String,
    tolerations: Vec<Toleration>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    phase: String,
}
