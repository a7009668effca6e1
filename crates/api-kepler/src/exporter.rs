//! The exporter settings that the kinds share.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{Affinity, LocalObjectReference, ResourceRequirements, Toleration};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The port on which the exporter of a `Kepler` serves, unless the resource names another.
pub const DEFAULT_PORT: i32 = 9103;

/// Where the exporter runs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Deployment {
    /// The port that serves metrics.
    #[schemars(range(min = 1, max = 65535))]
    pub port: i32,
    /// The settings that a PowerMonitor has too.
    #[serde(flatten)]
    pub pods: Pods,
}

impl Default for Deployment {
    fn default() -> Self {
        Self { port: DEFAULT_PORT, pods: Pods::default() }
    }
}

/// Where the exporter's pods run, and with what.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Pods {
    /// The labels that a node must have to run the exporter.
    pub node_selector: BTreeMap<String, String>,
    /// The taints that the exporter tolerates. By default, all.
    pub tolerations: Vec<Toleration>,
    /// The pods' affinity.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub affinity: Option<Affinity>,
    /// The exporter's requests and limits. They replace the default ones as a whole.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resources: Option<ResourceRequirements>,
    /// The pods' priority class.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub priority_class_name: Option<String>,
    /// Secrets with which to pull the image, besides those that the operator was given.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub image_pull_secrets: Vec<LocalObjectReference>,
}

impl Default for Pods {
    fn default() -> Self {
        let empty = || Some(String::new());
        let everything = Toleration {
            operator: Some("Exists".to_owned()),
            key: empty(),
            value: empty(),
            effect: empty(),
            toleration_seconds: None,
        };
        Self {
            node_selector: BTreeMap::from([("kubernetes.io/os".to_owned(), "linux".to_owned())]),
            tolerations: vec![everything],
            affinity: None,
            resources: None,
            priority_class_name: None,
            image_pull_secrets: Vec::new(),
        }
    }
}

/// The ServiceMonitor, which is made wherever the Prometheus Operator is installed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ServiceMonitor {
    /// The time between two scrapes.
    #[schemars(length(min = 2), pattern(r"^([0-9]+h)?([0-9]+m)?([0-9]+s)?([0-9]+ms)?$"))]
    pub interval: String,
    /// Labels for it and for the recording rules, such as those by which your Prometheus selects them.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
}

impl Default for ServiceMonitor {
    fn default() -> Self {
        Self { interval: "30s".to_owned(), labels: BTreeMap::new() }
    }
}

/// A family of energy series.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[allow(missing_docs, reason = "a comment on each variant would turn the schema's plain enum into a oneOf")]
pub enum MetricLevel {
    Node,
    Process,
    Container,
    Vm,
    Pod,
}

impl MetricLevel {
    /// The levels of a resource that names none. Series for each process are many, and need one more capability.
    pub const DEFAULTS: [Self; 3] = [Self::Node, Self::Container, Self::Pod];
}

/// How to reach each node's management controller.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Redfish {
    /// The name of the Secret that holds `redfish.csv`.
    #[schemars(length(min = 1, max = 63))]
    pub secret_ref: String,
    /// The time between two readings, such as `60s`.
    #[serde(default = "default_probe_interval")]
    pub probe_interval: String,
    /// Whether to accept any TLS certificate.
    #[serde(default, rename = "skipSSLVerify")]
    pub skip_ssl_verify: bool,
}

fn default_probe_interval() -> String {
    "60s".to_owned()
}

pub(crate) fn yes() -> bool {
    true
}
