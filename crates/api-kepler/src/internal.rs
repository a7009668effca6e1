//! The resource from which the exporter is deployed.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Deployment, KeplerStatus, MetricLevel, Redfish};

/// One deployment of the exporter, in full.
#[derive(kube::CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "kepler.system.sustainable.computing.io",
    version = "v1alpha1",
    kind = "KeplerInternal",
    status = "KeplerStatus",
    derive = "PartialEq",
    doc = "One deployment of the energy exporter. The operator makes it from a Kepler; write one yourself only for \
           experiments.",
    printcolumn(name = "Port", type_ = "integer", json_path = ".spec.exporter.deployment.port"),
    printcolumn(name = "Desired", type_ = "integer", json_path = ".status.exporter.desiredNumberScheduled"),
    printcolumn(name = "Current", type_ = "integer", json_path = ".status.exporter.currentNumberScheduled"),
    printcolumn(name = "Up-to-date", type_ = "integer", json_path = ".status.exporter.updatedNumberScheduled"),
    printcolumn(name = "Ready", type_ = "integer", json_path = ".status.exporter.numberReady"),
    printcolumn(name = "Available", type_ = "integer", json_path = ".status.exporter.numberAvailable"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"),
    printcolumn(name = "Image", type_ = "string", json_path = ".spec.exporter.deployment.image"),
    printcolumn(
        name = "Node-Selector",
        type_ = "string",
        json_path = ".spec.exporter.deployment.nodeSelector",
        priority = 10
    ),
    printcolumn(
        name = "Tolerations",
        type_ = "string",
        json_path = ".spec.exporter.deployment.tolerations",
        priority = 10
    )
)]
pub struct KeplerInternalSpec {
    /// The exporter's settings.
    pub exporter: InternalExporter,
    /// Stored for compatibility; it has no effect.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub openshift: Option<OpenShift>,
}

/// The exporter's settings.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct InternalExporter {
    /// What runs, and where.
    pub deployment: InternalDeployment,
    /// The families of series to serve. By default: node, container and pod.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub metric_levels: Vec<MetricLevel>,
    /// Stored for compatibility; it has no effect.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub redfish: Option<Redfish>,
}

/// What runs, and where.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct InternalDeployment {
    /// The settings that a Kepler has too.
    #[serde(flatten)]
    pub common: Deployment,
    /// The exporter's image.
    #[schemars(length(min = 3))]
    pub image: String,
    /// The namespace of the exporter's pods. It must exist, and the operator must have rights in it.
    #[schemars(length(min = 1))]
    pub namespace: String,
}

/// Settings for OpenShift.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct OpenShift {
    /// Whether the cluster is one.
    #[serde(default = "enabled")]
    pub enabled: bool,
    /// The console's dashboards.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dashboard: Option<Dashboard>,
}

/// The console's dashboards.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Dashboard {
    /// Whether they are wanted.
    #[serde(default)]
    pub enabled: bool,
}

fn enabled() -> bool {
    true
}
