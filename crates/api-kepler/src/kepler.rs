//! The public resource of the Kepler operator's first generation.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::exporter::yes;
use crate::{Deployment, KeplerStatus, MetricLevel, Redfish, ServiceMonitor};

/// How to export the energy use of the cluster's nodes and workloads.
#[derive(kube::CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "kepler.system.sustainable.computing.io",
    version = "v1alpha1",
    kind = "Kepler",
    status = "KeplerStatus",
    derive = "PartialEq",
    doc = "Runs the energy exporter on the cluster's nodes. It must be named kepler.",
    printcolumn(name = "Port", type_ = "integer", json_path = ".spec.exporter.deployment.port"),
    printcolumn(name = "Desired", type_ = "integer", json_path = ".status.exporter.desiredNumberScheduled"),
    printcolumn(name = "Current", type_ = "integer", json_path = ".status.exporter.currentNumberScheduled"),
    printcolumn(name = "Ready", type_ = "integer", json_path = ".status.exporter.numberReady"),
    printcolumn(name = "Up-to-date", type_ = "integer", json_path = ".status.exporter.updatedNumberScheduled"),
    printcolumn(name = "Available", type_ = "integer", json_path = ".status.exporter.numberAvailable"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"),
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
pub struct KeplerSpec {
    /// The exporter's settings.
    #[serde(default)]
    pub exporter: Exporter,
}

/// The exporter's settings.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Exporter {
    /// Where the exporter runs.
    #[serde(default)]
    pub deployment: Deployment,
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
}

impl Default for Exporter {
    fn default() -> Self {
        Self {
            deployment: Deployment::default(),
            metric_levels: Vec::new(),
            legacy_metrics: true,
            redfish: None,
            service_monitor: None,
        }
    }
}
