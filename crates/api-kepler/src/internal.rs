//! The resource from which the exporter is deployed.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::exporter::yes;
use crate::{Config, Deployment, KeplerStatus, MetricLevel, Redfish, SecretMount, Security, ServiceMonitor};

/// One deployment of the exporter, in full.
#[derive(kube::CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "kepler.system.sustainable.computing.io",
    version = "v1alpha1",
    kind = "KeplerInternal",
    status = "InternalStatus",
    derive = "PartialEq",
    doc = "One deployment of the energy exporter. The operator makes it from a Kepler or a PowerMonitor; write one \
           yourself only for experiments.",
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
#[serde(rename_all = "camelCase")]
pub struct KeplerInternalSpec {
    /// The exporter's settings.
    pub exporter: InternalExporter,
    /// What to make on OpenShift. Without this, everything.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub openshift: Option<OpenShift>,
    /// Kept as the Kepler operator 0.15 stored it. It has no effect.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub estimator: Option<Kept>,
    /// Kept as the Kepler operator 0.15 stored it. It has no effect.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model_server: Option<Kept>,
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
    /// Whether to serve the series of Kepler 0.7 too, which older dashboards query.
    #[serde(default = "yes")]
    pub legacy_metrics: bool,
    /// Where to get each node's platform power.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub redfish: Option<Redfish>,
    /// How the Prometheus Operator is to scrape the exporter.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub service_monitor: Option<ServiceMonitor>,
    /// The exporter's config file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub config: Option<Config>,
    /// Which kind's pod labels to use. Changing it replaces the DaemonSet.
    #[serde(default)]
    pub conventions: Conventions,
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
    /// Who may scrape. By default, anyone.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub security: Option<Security>,
    /// Secrets to mount in the exporter's pods.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub secrets: Vec<SecretMount>,
}

/// The Kepler operator labels the pods of its two kinds differently.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[allow(missing_docs, reason = "a comment on each variant would turn the schema's plain enum into a oneOf")]
pub enum Conventions {
    #[default]
    Kepler,
    PowerMonitor,
}

/// The state of the exporter, as the operator last saw it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct InternalStatus {
    /// What a Kepler has too.
    #[serde(flatten)]
    pub common: KeplerStatus,
    /// Kept as the Kepler operator 0.15 stored it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub estimator: Option<Kept>,
    /// Kept as the Kepler operator 0.15 stored it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model_server: Option<Kept>,
}

/// An object that is stored whole, and not looked into.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Kept(pub serde_json::Map<String, serde_json::Value>);

impl JsonSchema for Kept {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Kept".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
    }
}

/// Settings for OpenShift.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct OpenShift {
    /// Whether to make OpenShift's objects, where the cluster is one.
    #[serde(default = "yes")]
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
