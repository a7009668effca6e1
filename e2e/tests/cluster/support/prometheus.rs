//! A real Prometheus in the cluster. Debian's build has no Kubernetes discovery, so the tests find its targets.

use std::fmt::Write;
use std::fs;

use serde_json::{Value, json};

use super::proxy::raw;
use super::{Temporary, apply, eventually, list, nodes, repository};

/// It is deleted when this is dropped.
pub struct Prometheus {
    _namespace: Temporary,
}

/// Scrapes the pods behind a Service, once there is one for each node, with a plain scrape config.
pub fn start(namespace: &str, service: &str, interval: &str) -> Prometheus {
    let addresses: Vec<_> = targets(namespace, service).into_iter().map(|target| target.address).collect();
    start_with(interval, &[json!({"job_name": "exporters", "static_configs": [{"targets": addresses}]})], &[])
}

/// Runs these scrape configs and groups of rules, and waits until every target is up.
pub fn start_with(interval: &str, jobs: &[Value], groups: &[Value]) -> Prometheus {
    let prometheus = Prometheus { _namespace: Temporary::namespace("monitoring") };
    let global = json!({"scrape_interval": interval, "evaluation_interval": interval});
    let config = json!({"global": global, "scrape_configs": jobs, "rule_files": ["rules.yaml"]});
    let files = json!({"prometheus.yaml": config.to_string(), "rules.yaml": json!({"groups": groups}).to_string()});
    let metadata = json!({"namespace": "monitoring", "name": "prometheus"});
    apply(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": files}).to_string());
    apply(&fs::read_to_string(repository("e2e/manifests/prometheus.yaml")).unwrap());

    let groups = jobs.iter().flat_map(|job| job["static_configs"].as_array().unwrap());
    let count: usize = groups.map(|group| group["targets"].as_array().unwrap().len()).sum();
    first_answer(&format!("sum(up) == {count}"));
    prometheus
}

/// A ready pod behind a Service.
pub struct Target {
    pub address: String,
    pub pod: String,
    pub node: String,
}

/// Waits until there is one for each node.
pub fn targets(namespace: &str, service: &str) -> Vec<Target> {
    eventually(|| {
        let (mut targets, text) = (Vec::new(), |value: &Value| value.as_str().unwrap().to_owned());
        for slice in list(&format!("-n {namespace} endpointslices -l kubernetes.io/service-name={service}")) {
            let endpoints = slice["endpoints"].as_array().into_iter().flatten();
            targets.extend(endpoints.filter(|endpoint| endpoint["conditions"]["ready"] == true).map(|endpoint| {
                Target {
                    address: format!("{}:{}", text(&endpoint["addresses"][0]), slice["ports"][0]["port"]),
                    pod: text(&endpoint["targetRef"]["name"]),
                    node: text(&endpoint["nodeName"]),
                }
            }));
        }
        let count = targets.len();
        if count == nodes::names().len() { Ok(targets) } else { Err(format!("the Service has {count} ready pods")) }
    })
}

/// The `data` of the answer to a path below `/api/v1/`.
pub fn api(path: &str) -> Result<Value, String> {
    let path = format!("/api/v1/namespaces/monitoring/pods/prometheus:9090/proxy/api/v1/{path}");
    Ok(serde_json::from_str::<Value>(&raw(&path)?).unwrap()["data"].take())
}

/// The labels and the value of each series in the answer.
pub fn query(expression: &str) -> Result<Vec<(Value, f64)>, String> {
    query_at(expression, "")
}

/// `time` is in seconds since 1970, or empty for now.
pub fn query_at(expression: &str, time: &str) -> Result<Vec<(Value, f64)>, String> {
    let encoded = expression.bytes().fold(String::new(), |mut text, byte| {
        write!(text, "%{byte:02X}").unwrap();
        text
    });
    let answer = api(&format!("query?query={encoded}&time={time}"))?;
    let series = answer["result"].as_array().unwrap().iter();
    Ok(series.map(|series| (series["metric"].clone(), series["value"][1].as_str().unwrap().parse().unwrap())).collect())
}

#[track_caller]
pub fn first_answer(expression: &str) -> (Value, f64) {
    eventually(|| query(expression)?.into_iter().next().ok_or(format!("no answer to {expression}")))
}
