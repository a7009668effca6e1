//! What OpenShift needs to run and to scrape an exporter.

use nodewise_api_kepler::POWER_MONITOR_NAME;
use serde_json::json;

use super::daemon_set::capabilities;
use super::{Exporter, labels};
use crate::cluster::{Key, Kind, Wanted};

/// On a Service, names the Secret that the service CA is to make.
pub const ASK_FOR_CERTIFICATE: &str = "service.beta.openshift.io/serving-cert-secret-name";
pub const TOKEN_KEY: &str = "token";
const PROMETHEUS: (&str, &str) = ("openshift-user-workload-monitoring", "prometheus-user-workload");

/// It exists only while user workload monitoring is on.
pub fn prometheus_account() -> Key {
    Kind::ServiceAccount.at(PROMETHEUS.0, PROMETHEUS.1)
}

/// As `allowedSANames` has it.
pub fn prometheus_account_name() -> String {
    format!("{}:{}", PROMETHEUS.0, PROMETHEUS.1)
}

/// Upstream's name where that cannot clash with another exporter's.
pub fn token_secret(exporter: &Exporter) -> Key {
    let owner = if exporter.name == POWER_MONITOR_NAME { PROMETHEUS.1 } else { &exporter.name };
    Kind::Secret.at(exporter.namespace(), &format!("{owner}-token"))
}

/// The service CA fills it in.
pub fn authority(exporter: &Exporter) -> Wanted {
    let key = Kind::ConfigMap.at(exporter.namespace(), &format!("{}-serving-certs-ca-bundle", exporter.name));
    let mut config_map = exporter.object(key, json!({}));
    config_map.metadata.annotations = Some(labels(&[("service.beta.openshift.io/inject-cabundle", "true")]));
    config_map
}

/// Allows the exporter's account what its pods ask for, and no more.
pub fn constraints(exporter: &Exporter) -> Wanted {
    let any = json!({"type": "RunAsAny"});
    let body = json!({
        "allowHostDirVolumePlugin": true,
        "allowHostIPC": false,
        "allowHostNetwork": false,
        "allowHostPID": true,
        "allowHostPorts": false,
        "allowPrivilegeEscalation": false,
        "allowPrivilegedContainer": false,
        "allowedCapabilities": capabilities(exporter),
        "requiredDropCapabilities": ["ALL"],
        // These two mean the same as none, but OpenShift's schema requires them.
        "defaultAddCapabilities": [],
        "priority": 0,
        "readOnlyRootFilesystem": true,
        "fsGroup": any,
        "runAsUser": any,
        "seLinuxContext": any,
        "supplementalGroups": any,
        "users": [format!("system:serviceaccount:{}:{}", exporter.namespace(), exporter.name)],
        "volumes": ["configMap", "hostPath", "projected", "secret"],
    });
    exporter.object(Kind::SecurityContextConstraints.named(&exporter.name), body)
}
