//! The public resource of the Kepler operator's second generation.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::exporter::yes;
use crate::{Counters, KeplerStatus, MetricLevel, Pods, ServiceMonitor};

const DURATION: &str = r"^[0-9]+(\.[0-9]+)?(ns|us|ms|s|m|h)$";

/// How to export the energy use of the cluster's nodes and workloads.
#[derive(kube::CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "kepler.system.sustainable.computing.io",
    version = "v1alpha1",
    kind = "PowerMonitor",
    status = "PowerMonitorStatus",
    derive = "PartialEq",
    doc = "Runs the energy exporter on the cluster's nodes. It must be named power-monitor.",
    printcolumn(name = "Desired", type_ = "integer", json_path = ".status.kepler.desiredNumberScheduled"),
    printcolumn(name = "Current", type_ = "integer", json_path = ".status.kepler.currentNumberScheduled"),
    printcolumn(name = "Ready", type_ = "integer", json_path = ".status.kepler.numberReady"),
    printcolumn(name = "Up-to-date", type_ = "integer", json_path = ".status.kepler.updatedNumberScheduled"),
    printcolumn(name = "Available", type_ = "integer", json_path = ".status.kepler.numberAvailable"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"),
    printcolumn(
        name = "Node-Selector",
        type_ = "string",
        json_path = ".spec.kepler.deployment.nodeSelector",
        priority = 10
    ),
    printcolumn(
        name = "Tolerations",
        type_ = "string",
        json_path = ".spec.kepler.deployment.tolerations",
        priority = 10
    )
)]
pub struct PowerMonitorSpec {
    /// The exporter's settings.
    #[serde(default)]
    pub kepler: MonitorExporter,
}

/// The exporter's settings.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct MonitorExporter {
    /// Where the exporter runs.
    pub deployment: MonitorDeployment,
    /// The exporter's config file.
    pub config: MonitorConfig,
    /// How the Prometheus Operator is to scrape the exporter.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub service_monitor: Option<ServiceMonitor>,
}

/// Where the exporter runs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct MonitorDeployment {
    /// The settings that a Kepler has too.
    #[serde(flatten)]
    pub pods: Pods,
    /// Who may scrape. By default anyone, or on OpenShift the Prometheus for user workloads.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub security: Option<Security>,
    /// Secrets to mount in the exporter's pods.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub secrets: Vec<SecretMount>,
}

/// Who may scrape.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Security {
    /// With `rbac`, the exporter serves over TLS, and only to the allowed accounts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mode: Option<SecurityMode>,
    /// The service accounts that may scrape, each as `namespace:name`.
    #[serde(rename = "allowedSANames", skip_serializing_if = "Option::is_none")]
    pub allowed_accounts: Option<Vec<String>>,
}

/// Whether scrapes are authenticated.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[allow(missing_docs, reason = "a comment on each variant would turn the schema's plain enum into a oneOf")]
pub enum SecurityMode {
    None,
    Rbac,
}

/// A Secret in the exporter's namespace. A change to it restarts the pods.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SecretMount {
    /// Its name.
    #[schemars(length(min = 1))]
    pub name: String,
    /// The directory that is to hold its keys.
    #[schemars(length(min = 1))]
    pub mount_path: String,
    /// Whether the mount is read-only.
    #[serde(default = "yes")]
    pub read_only: bool,
}

/// The exporter's config file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct MonitorConfig {
    /// The settings that a KeplerInternal has in the same place.
    #[serde(flatten)]
    pub common: Config,
    /// The families of series to serve.
    #[schemars(extend("x-kubernetes-list-type" = "set"))]
    pub metric_levels: Vec<MetricLevel>,
}

impl Default for MonitorConfig {
    fn default() -> Self {
        Self { common: Config::default(), metric_levels: vec![MetricLevel::Node, MetricLevel::Pod, MetricLevel::Vm] }
    }
}

/// The exporter's config file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Config {
    /// `debug`, `info`, `warn` or `error`.
    pub log_level: String,
    /// ConfigMaps in the exporter's namespace, whose key `config.yaml` adds to the file. A later one wins, and this
    /// resource wins over all.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub additional_config_maps: Vec<ConfigMapName>,
    /// A scrape gets a new sample if the last is older than this.
    #[schemars(pattern(DURATION))]
    pub staleness: String,
    /// The time between two samples.
    #[schemars(pattern(DURATION))]
    pub sample_rate: String,
    /// How many terminated workloads of each kind keep their series for a while; negative for no limit.
    pub max_terminated: i32,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            log_level: "info".to_owned(),
            additional_config_maps: Vec::new(),
            staleness: "500ms".to_owned(),
            sample_rate: "5s".to_owned(),
            max_terminated: 0,
        }
    }
}

/// A ConfigMap in the exporter's namespace. A change to it restarts the pods.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ConfigMapName {
    /// Its name.
    #[schemars(length(min = 1))]
    pub name: String,
}

/// The state of the exporter, as the operator last saw it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PowerMonitorStatus {
    /// What a Kepler has too.
    #[serde(flatten)]
    pub common: KeplerStatus,
    /// Counts from the exporter's DaemonSet.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kepler: Option<Counters>,
}
