//! The Prometheus Operator's objects.

use serde_json::{Value, json};

use super::{Exporter, openshift};
use crate::cluster::{Kind, Wanted};
use crate::monitoring;

/// `has_authority` is whether the TLS Secret has a `ca.crt`. Without one its certificate is trusted as it is.
pub fn service_monitor(exporter: &Exporter, has_authority: bool) -> Wanted {
    let mut endpoint = monitoring::endpoint(&exporter.spec.service_monitor.clone().unwrap_or_default().interval);
    endpoint["port"] = exporter.scheme().into();
    endpoint["scheme"] = exporter.scheme().into();
    if exporter.is_protected() {
        let authority = if exporter.is_on_openshift {
            // That Prometheus lets no monitor name a file.
            let token = json!({"name": openshift::token_secret(exporter).name, "key": openshift::TOKEN_KEY});
            endpoint["authorization"] = json!({"type": "Bearer", "credentials": token});
            json!({"configMap": {"name": openshift::authority(exporter).key.name, "key": "service-ca.crt"}})
        } else {
            // Each Prometheus comes as itself, so the list of allowed accounts decides.
            endpoint["bearerTokenFile"] = "/var/run/secrets/kubernetes.io/serviceaccount/token".into();
            let key = if has_authority { "ca.crt" } else { "tls.crt" };
            json!({"secret": {"name": exporter.tls_secret().name, "key": key}})
        };
        endpoint["tlsConfig"] = json!({"serverName": exporter.host_name(), "ca": authority});
    }
    let selector = json!({"matchLabels": exporter.labels()});
    let spec = json!({"jobLabel": "app.kubernetes.io/name", "selector": selector, "endpoints": [endpoint]});
    with_users_labels(exporter, Kind::ServiceMonitor, &spec)
}

pub fn recording_rules(exporter: &Exporter) -> Wanted {
    with_users_labels(
        exporter,
        Kind::PrometheusRule,
        &monitoring::recording_rules(&exporter.name, exporter.namespace()),
    )
}

/// Ours win, since we find our objects by them.
fn with_users_labels(exporter: &Exporter, kind: Kind, spec: &Value) -> Wanted {
    let mut labels = exporter.spec.service_monitor.clone().unwrap_or_default().labels;
    labels.extend(exporter.labels());
    let mut object = exporter.object(exporter.key(kind), json!({"spec": spec}));
    object.metadata.labels = Some(labels);
    object
}
