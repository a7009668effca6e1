//! What the chart makes of the dashboard and the alerts.

use serde::Deserialize;
use serde_json::{Value, json};

use super::queries::{Dashboard, GRAFANA, alerts};
use crate::support::run;

const KINDS: &str = "-a monitoring.coreos.com/v1/PrometheusRule -a monitoring.coreos.com/v1/PodMonitor";

/// The objects of the release that have one of these components.
fn render(components: &[&str], flags: &str) -> Vec<Value> {
    let text =
        run(&format!("helm template nodewise charts/nodewise --kube-version 1.30.0 --set image.repository=x {flags}"));
    let objects = serde_yaml::Deserializer::from_str(&text).map(|document| Value::deserialize(document).unwrap());
    let has =
        |object: &Value, component: &&str| object["metadata"]["labels"]["app.kubernetes.io/component"] == *component;
    objects.filter(|object| components.iter().any(|component| has(object, component))).collect()
}

#[test]
#[ignore = "needs Helm; run hack/test"]
fn the_files_are_wrapped_unchanged_where_they_are_wanted() {
    let values = "--set monitoring.alerts.labels.release=stack --set monitoring.dashboard.annotations.folder=Power";
    let objects = render(&["dashboard", "alerts", "operator"], &format!("{KINDS} {values}"));
    let [dashboard, rule, monitor, operator] = ["ConfigMap", "PrometheusRule", "PodMonitor", "Deployment"]
        .map(|kind| objects.iter().find(|object| object["kind"] == kind).unwrap());

    let json: Value = serde_json::from_str(dashboard["data"]["nodewise.json"].as_str().unwrap()).unwrap();
    assert_eq!(json, Dashboard::named(GRAFANA).json);
    assert_eq!(dashboard["metadata"]["labels"]["grafana_dashboard"], "1");
    assert_eq!(dashboard["metadata"]["annotations"], json!({"folder": "Power"}));
    assert_eq!(rule["spec"], alerts());
    assert_eq!([rule, monitor].map(|object| &object["metadata"]["labels"]["release"]), ["stack"; 2]);
    assert_eq!(monitor["spec"]["selector"], operator["spec"]["selector"]);
    let port = &operator["spec"]["template"]["spec"]["containers"][0]["ports"][0];
    assert_eq!(monitor["spec"]["podMetricsEndpoints"][0]["port"], port["name"]);

    let count = |flags: &str| render(&["dashboard", "alerts"], flags).len();
    assert_eq!(count(""), 1);
    assert_eq!(count(&format!("{KINDS} --set monitoring.dashboard.enabled=false,monitoring.alerts.enabled=false")), 0);
    assert_eq!(count(&format!("{KINDS} --set operator.enabled=false")), 0);
}
