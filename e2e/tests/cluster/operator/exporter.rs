//! The pods of an exporter.

use serde_json::Value;

use super::status;
use crate::support::proxy::raw;
use crate::support::{eventually, get, list, name, nodes};

/// The pods of a resource's exporter, in the namespace that its status gives.
pub fn pods(resource: &str) -> Vec<Value> {
    let resource = get(resource);
    let namespace = resource["status"]["namespace"].as_str().unwrap();
    let mut pods =
        list(&format!("-n {namespace} pods -l operator.sustainable-computing.io/internal={}", name(&resource)));
    // Those of an earlier resource of this name take a while to go.
    let birth = |object: &Value| object["metadata"]["creationTimestamp"].as_str().unwrap().to_owned();
    pods.retain(|pod| pod["metadata"]["deletionTimestamp"].is_null() && birth(pod) >= birth(&resource));
    pods
}

/// Makes a change, and waits until every node has a new pod and the resource says that all is well.
#[track_caller]
pub fn roll_out(resource: &str, change: impl FnOnce()) -> Vec<Value> {
    let (old, count) = (pods(resource), nodes::names().len());
    change();
    let is_new = |pod: &Value| old.iter().all(|old| old["metadata"]["uid"] != pod["metadata"]["uid"]);
    let is_done = |pod: &Value| is_new(pod) && pod["status"]["containerStatuses"][0]["ready"] == true;
    let new = eventually(|| {
        let now = pods(resource);
        let states: Vec<_> = now.iter().map(|pod| (name(pod), is_done(pod))).collect();
        let complaint = format!("not every node has a new and ready pod: {states:?}");
        if now.len() == count && now.iter().all(is_done) { Ok(now) } else { Err(complaint) }
    });
    status::wait_until_available(resource);
    new
}

pub fn metrics(pod: &Value, port: u16) -> Result<String, String> {
    let namespace = pod["metadata"]["namespace"].as_str().unwrap();
    raw(&format!("/api/v1/namespaces/{namespace}/pods/{}:{port}/proxy/metrics", name(pod)))
}

/// The highest value among the series of this name that have this among their labels.
pub fn value(metrics: &str, metric: &str, label: &str) -> Option<f64> {
    let series = metrics.lines().filter(|line| line.split(['{', ' ']).next() == Some(metric) && line.contains(label));
    series.filter_map(|line| line.rsplit(' ').next()?.parse().ok()).reduce(f64::max)
}

/// Waits until the pod serves such a series above zero, and gives all its metrics.
#[track_caller]
pub fn wait_for_series(pod: &Value, port: u16, metric: &str, label: &str) -> String {
    eventually(|| {
        let served = Some(metrics(pod, port)?).filter(|metrics| value(metrics, metric, label) > Some(0.0));
        served.ok_or(format!("{} has no {metric}{{{label}}} above zero", name(pod)))
    })
}
