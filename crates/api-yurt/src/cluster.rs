//! What users write.

use k8s_openapi::api::core::v1::NodeSelector;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    CustomResourceDefinition, JSON, ValidationRule,
};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::{CustomResource, CustomResourceExt};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{Component, Hubs, Tunnel, YurtClusterStatus, names};

/// Which nodes are OpenYurt's cloud and edge nodes, and which of its components run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(
    group = "operator.openyurt.io",
    version = "v1alpha1",
    kind = "YurtCluster",
    shortname = "yc",
    doc = "Converts nodes to OpenYurt, and back. It must be named cluster.",
    status = "YurtClusterStatus",
    derive = "PartialEq",
    printcolumn(name = "Phase", type_ = "string", json_path = ".status.phase"),
    printcolumn(name = "Edge", type_ = "integer", json_path = ".status.counts.edge"),
    printcolumn(name = "Cloud", type_ = "integer", json_path = ".status.counts.cloud"),
    printcolumn(name = "Pending", type_ = "integer", json_path = ".status.counts.pending"),
    printcolumn(name = "Failed", type_ = "integer", json_path = ".status.counts.failed"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[serde(rename_all = "camelCase")]
pub struct YurtClusterSpec {
    /// What comes before each image's name. The default is `docker.io/openyurt`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub image_repository: Option<String>,
    /// The tag of each image. The default is `v1.7.0`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub yurt_version: Option<String>,
    /// The nodes whose hub only forwards. A node in both sets is a cloud node.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cloud_nodes: NodeSet,
    /// The nodes that keep their pods while they are cut off. A control-plane node must be listed by name.
    #[serde(default, skip_serializing_if = "is_default")]
    pub edge_nodes: NodeSet,
    /// The proxy between each kubelet and the API server.
    #[serde(default, skip_serializing_if = "is_default")]
    pub yurt_hub: Hubs,
    /// The tunnel by which the API server reaches edge nodes.
    #[serde(default, skip_serializing_if = "is_default")]
    pub yurt_tunnel: Tunnel,
    /// OpenYurt's controllers. Unlike the other components, it is off by default.
    #[serde(default, skip_serializing_if = "is_default")]
    pub yurt_manager: Component,
    /// How fast nodes change.
    #[serde(default, skip_serializing_if = "is_default")]
    pub rollout: Rollout,
    /// Show the plan in the status, and change nothing. A node that is being converted is finished.
    #[serde(default, skip_serializing_if = "is_default")]
    pub paused: bool,
}

/// The nodes that match a name, a pattern or the selector, and no exclusion.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct NodeSet {
    /// Exact names.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub names: Vec<String>,
    /// A Go regular expression, which may match any part of a name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name_pattern: Option<String>,
    /// Another spelling of `namePattern`. If both are set, either may match.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pattern: Option<String>,
    /// Terms as in a pod's node affinity, of which one must match.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub selector: Option<NodeSelector>,
    /// Exact names that are left out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub excluded_names: Vec<String>,
    /// A Go regular expression for names that are left out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub excluded_name_pattern: Option<String>,
    /// Another spelling of `excludedNamePattern`. If both are set, either may match.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub excluded_pattern: Option<String>,
}

/// How fast nodes change.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Rollout {
    /// How many nodes change at once: a number, or a percentage of the nodes concerned. The default is 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_unavailable: Option<IntOrString>,
    /// No conversion starts while this many have failed, and likewise for reverts. The default is 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    pub max_failures: Option<i32>,
    /// How long a node has for each of: pulling the images, starting the hub, proving the kubelet. The default is 300.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 10, max = 3600))]
    pub timeout_seconds: Option<i32>,
}

pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// The CRD, with what the derive macro cannot say.
pub fn definition() -> CustomResourceDefinition {
    let mut definition = YurtCluster::crd();
    let schemas = definition.spec.versions.iter_mut().filter_map(|version| version.schema.as_mut());
    for schema in schemas.filter_map(|schema| schema.open_api_v3_schema.as_mut()) {
        // Upstream stores a resource that is no more than its name.
        schema.required = None;
        if let Some(spec) = schema.properties.as_mut().and_then(|properties| properties.get_mut("spec")) {
            spec.default = Some(JSON(json!({})));
        }
        // On create only: upstream accepted any name, and such a resource must stay editable.
        schema.x_kubernetes_validations = Some(vec![ValidationRule {
            rule: format!("oldSelf.hasValue() || self.metadata.name == '{}'", names::CLUSTER),
            optional_old_self: Some(true),
            message: Some(format!("a YurtCluster must be named {}", names::CLUSTER)),
            ..ValidationRule::default()
        }]);
    }
    definition
}
