//! The YurtCluster, as its user writes and reads it.

use std::time::Instant;

use serde_json::{Value, json};

use super::host::Host;
use crate::support::{apply, attempt, eventually, get, run};

pub const RESOURCE: &str = "yurtcluster cluster";

/// These nodes, both at once, with the hub's double. There is no image of the tunnel.
pub fn spec(edge: &[Host], cloud: &[Host]) -> Value {
    let set = |hosts: &[Host]| json!({"names": hosts.iter().map(|host| host.0).collect::<Vec<_>>()});
    json!({
        "imageRepository": "localhost/openyurt",
        "yurtVersion": "double",
        "edgeNodes": set(edge),
        "cloudNodes": set(cloud),
        "yurtTunnel": {"server": {"enabled": false}, "agent": {"enabled": false}},
        "rollout": {"maxUnavailable": 2},
    })
}

pub fn declare(spec: &Value) {
    let resource = json!({
        "apiVersion": "operator.openyurt.io/v1alpha1", "kind": "YurtCluster", "metadata": {"name": "cluster"}, "spec": spec,
    });
    apply(&resource.to_string());
}

/// Declares this, and waits until it is so.
#[track_caller]
pub fn converge(spec: &Value) -> Value {
    let start = Instant::now();
    declare(spec);
    let status = wait_until_converged();
    println!("  converged in {:.1?}", start.elapsed());
    status
}

/// kubectl watches, which costs less than to poll, and it heeds `observedGeneration`.
#[track_caller]
pub fn wait_until_converged() -> Value {
    run(&format!("kubectl wait {RESOURCE} --for condition=Ready --timeout 4m"));
    let resource = get(RESOURCE);
    let status = &resource["status"];
    assert_eq!(status["observedGeneration"], resource["metadata"]["generation"]);
    assert_eq!(status["phase"], "Succeed", "{status}");
    status.clone()
}

/// Waits until the status of the present spec has this phase, and these states of the two nodes.
#[track_caller]
pub fn wait_for(phase: &str, nodes: [&str; 2]) -> Value {
    eventually(|| {
        let resource = get(RESOURCE);
        let status = &resource["status"];
        let is_current = status["observedGeneration"] == resource["metadata"]["generation"];
        let is_so = is_current && status["phase"] == phase && states(status) == nodes;
        is_so.then(|| status.clone()).ok_or(format!("the status is not {phase} with {nodes:?}: {status}"))
    })
}

/// A node that is not listed has an empty one.
pub fn states(status: &Value) -> [&str; 2] {
    super::host::HOSTS.map(|host| status["nodeConditions"][host.0]["state"].as_str().unwrap_or_default())
}

#[track_caller]
pub fn assert_message(status: &Value, host: Host, part: &str) {
    let message = status["nodeConditions"][host.0]["message"].as_str().unwrap_or_default();
    println!("  {host}: {message}");
    assert!(message.contains(part), "the status of {host} does not say {part:?}: {message}");
}

/// Waits until every node is reverted and the resource is gone.
pub fn try_delete() -> Result<String, String> {
    attempt(&format!("kubectl delete {RESOURCE} --ignore-not-found --timeout 4m"), "")
}

#[track_caller]
pub fn delete() {
    let start = Instant::now();
    try_delete().unwrap();
    println!("  reverted in {:.1?}", start.elapsed());
}
