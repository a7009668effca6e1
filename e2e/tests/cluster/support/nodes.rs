//! Nodes and their labels.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::process::{Child, Command};

use tempfile::NamedTempFile;

use super::{eventually_equal, get, list, name, run};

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
    let list = node["metadata"]["annotations"]["nfd.node.kubernetes.io/feature-labels"].as_str().unwrap();
    list.split(',').map(str::to_owned).collect()
}

#[track_caller]
pub fn run_in(node: &str, line: &str) -> String {
    run(&format!("hack/cluster node {node} {line}"))
}

/// Records every state that the nodes' labels pass through, however briefly.
pub struct LabelWatch {
    kubectl: Child,
    output: NamedTempFile,
}

impl LabelWatch {
    pub fn start() -> Self {
        let (nodes, output) = (names().len(), NamedTempFile::new().unwrap());
        let arguments = ["get", "nodes", "--watch", "-o", r#"jsonpath={.metadata.labels}{"\n"}"#];
        let kubectl = Command::new("kubectl").args(arguments).stdout(output.reopen().unwrap()).spawn().unwrap();
        let watch = Self { kubectl, output };
        eventually_equal(|| watch.states().len(), &nodes);
        watch
    }

    fn states(&self) -> BTreeSet<String> {
        fs::read_to_string(self.output.path()).unwrap().lines().map(str::to_owned).collect()
    }

    #[track_caller]
    pub fn assert_no_change(mut self) {
        assert_eq!(self.kubectl.try_wait().unwrap(), None, "the watch ended early");
        assert_eq!(self.states().len(), names().len(), "{:#?}", self.states());
    }
}

impl Drop for LabelWatch {
    fn drop(&mut self) {
        let _ = self.kubectl.kill();
        let _ = self.kubectl.wait();
    }
}
