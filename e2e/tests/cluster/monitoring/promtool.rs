//! Rules and queries on made-up series, which Prometheus is taken to scrape every 30 s.

use std::fs;

use serde_json::{Value, json};

use super::queries::{self, Dashboard};
use crate::support::run;

/// The labels of an exporter's target: under the operator's `ServiceMonitor`, and under a plain scrape config.
pub fn target_labels(node: &str) -> [String; 2] {
    let of_service = r#"job="kepler", namespace="kepler", service="kepler", container="kepler", endpoint="http""#;
    [format!(r#"{of_service}, pod="on-{node}", instance="{node}""#), format!(r#"job="pods", instance="{node}:9103""#)]
}

/// `values` is in promtool's notation, with one for each scrape.
pub fn series(selector: &str, values: &str) -> Value {
    json!({"series": selector, "values": values})
}

/// A time, an expression, and the labels and value of the one sample that it must give, if any.
pub type Check<'a> = (&'a str, String, Option<(&'a str, f64)>);

pub fn case(name: &str, series: &[Value], checks: &[Check]) -> Value {
    let checks = checks.iter().map(|(time, expr, sample)| {
        let samples: Vec<_> = sample.iter().map(|(labels, value)| json!({"labels": labels, "value": value})).collect();
        json!({"eval_time": time, "expr": expr, "exp_samples": samples})
    });
    json!({"name": name, "interval": "30s", "input_series": series, "promql_expr_test": checks.collect::<Vec<_>>()})
}

/// The rules are run every `interval`.
#[track_caller]
pub fn test(rules: &Value, interval: &str, cases: &[Value]) {
    let directory = tempfile::tempdir().unwrap();
    let tests = json!({"rule_files": ["rules.yaml"], "evaluation_interval": interval, "tests": cases});
    fs::write(directory.path().join("rules.yaml"), rules.to_string()).unwrap();
    fs::write(directory.path().join("tests.yaml"), tests.to_string()).unwrap();
    run(&format!("promtool test rules {}/tests.yaml", directory.path().display()));
}

#[test]
#[ignore = "needs promtool; run hack/test"]
fn every_rule_and_query_is_valid() {
    let of_dashboards = Dashboard::all().into_iter().flat_map(|dashboard| dashboard.queries()).enumerate();
    let as_rules: Vec<_> =
        of_dashboards.map(|(index, expr)| json!({"record": format!("query_{index}"), "expr": expr})).collect();
    assert!(as_rules.len() > 60);
    let of_dashboards = json!({"groups": [{"name": "dashboards", "rules": as_rules}]});
    let of_odd_names = super::operator::recording_rules("a\"} or b\\", "\u{e9}\n\u{1}");

    for rules in [queries::alerts(), queries::recording_rules(), of_odd_names, of_dashboards] {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, rules.to_string()).unwrap();
        run(&format!("promtool check rules --lint-fatal {}", file.path().display()));
    }
}
