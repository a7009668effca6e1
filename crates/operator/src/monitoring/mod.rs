//! What the operator tells Prometheus and OpenShift's console about the exporter's series.

mod console;
mod panels;
#[cfg(test)]
mod tests;

use serde_json::{Value, json};

/// Two ConfigMap names (upstream's old two if `legacy`, else its new two), each with its JSON for the OpenShift
/// console.
pub fn console_dashboards(legacy: bool) -> [(&'static str, String); 2] {
    let [overview, namespace] = if legacy {
        ["power-monitoring-overview", "power-monitoring-by-ns"]
    } else {
        ["power-monitor-overview", "power-monitor-namespace-info"]
    };
    [(overview, console::overview(legacy).to_string()), (namespace, console::namespace(legacy).to_string())]
}

/// The `spec` of the `PrometheusRule`: upstream's ten rules, with its names.
pub fn recording_rules(name: &str, namespace: &str) -> Value {
    let prefix: String = name.chars().map(|letter| if letter.is_ascii_alphanumeric() { letter } else { '_' }).collect();
    let rule = |suffix: &str, expr: String| json!({"record": format!("kepler:{prefix}:{suffix}"), "expr": expr});
    // JSON's strings are also PromQL's. The Service tells apart two exporters in one namespace.
    let target = format!("{{namespace={}, service={}}}", json!(namespace), json!(name));

    let day = format!("increase(kepler_container_joules_total{target}[24h])");
    let mut rules = vec![
        rule("container_joules_total:consumed:24h:all", format!("sum({day})")),
        rule("container_joules_total:consumed:24h:by_ns", format!("sum by (container_namespace) ({day})")),
    ];
    for part in ["package", "dram", "gpu", "other"] {
        let joules = format!("kepler_container_{part}_joules_total{target}");
        rules.push(rule(
            &format!("container_{part}_joules_total:consumed:1h:by_ns"),
            format!("sum by (container_namespace) (increase({joules}[1h]))"),
        ));
        rules.push(rule(
            &format!("container_{part}_watts:1m:by_ns_pod"),
            format!("sum by (container_namespace, pod_name) ({})", latest_watts(&joules)),
        ));
    }
    json!({"groups": [{"name": "kepler.rules", "interval": "15s", "rules": rules}]})
}

/// One entry of a `ServiceMonitor`'s `endpoints`, without port, scheme and credentials.
///
/// Only the legacy node series have a label that a target has too, `instance`. Both then name the node, so nothing
/// needs `honorLabels`, which OpenShift would overrule.
pub fn endpoint(interval: &str) -> Value {
    let node_as_instance =
        json!({"action": "replace", "sourceLabels": ["__meta_kubernetes_pod_node_name"], "targetLabel": "instance"});
    json!({"interval": interval, "relabelings": [node_as_instance]})
}

/// The power between a counter's last two scrapes. One minute need not hold two of them, so it looks back further, and
/// leaves out the series that have ended meanwhile: they would count beside those of a restarted exporter.
fn latest_watts(joules: &str) -> String {
    format!("irate({joules}[5m]) and {joules}")
}
