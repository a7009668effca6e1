//! Nodes and their labels.

use std::collections::BTreeMap;

use super::{get, list, name, run};

pub type Labels = BTreeMap<String, String>;

pub fn feature(name: &str) -> String {
    format!("feature.node.kubernetes.io/{name}")
}

pub fn names() -> Vec<String> {
    let names: Vec<_> = list("nodes").iter().map(|node| name(node).to_owned()).collect();
    assert!(names.len() >= 2, "the tests need two nodes");
    names
}

pub fn labels(node: &str) -> Labels {
    serde_json::from_value(get(&format!("node {node}"))["metadata"]["labels"].take()).unwrap()
}

/// The entries of the tracking annotation.
pub fn tracked(node: &str) -> Vec<String> {
    let node = get(&format!("node {node}"));
    let list = node["metadata"]["annotations"]["nfd.node.kubernetes.io/feature-labels"].as_str().unwrap_or_default();
    list.split_terminator(',').map(str::to_owned).collect()
}

#[track_caller]
pub fn run_in(node: &str, line: &str) -> String {
    run(&format!("hack/cluster node {node} {line}"))
}
