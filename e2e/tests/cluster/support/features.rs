//! What a user gives the master and the worker: NodeFeatures, rules and feature files.

use serde_json::{Value, json};

use super::watch::NodeWatch;
use super::{Temporary, apply, attempt, eventually_equal, nodes, run_with};

pub const NODE_NAME_LABEL: &str = "nfd.node.kubernetes.io/node-name";
const DIRECTORY: &str = "/etc/kubernetes/node-feature-discovery/features.d";

/// The spec is YAML.
pub fn node_feature(namespace: &str, name: &str, node: &str, spec: &str) -> String {
    json!({
        "apiVersion": "nfd.k8s-sigs.io/v1alpha1",
        "kind": "NodeFeature",
        "metadata": {"namespace": namespace, "name": name, "labels": {NODE_NAME_LABEL: node}},
        "spec": serde_yaml::from_str::<Value>(spec).unwrap(),
    })
    .to_string()
}

/// The rules are a list in YAML.
pub fn apply_rules(name: &str, rules: &str) {
    let spec = json!({"rules": serde_yaml::from_str::<Value>(rules).unwrap()});
    let kind = "NodeFeatureRule";
    apply(
        &json!({"apiVersion": "nfd.k8s-sigs.io/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec})
            .to_string(),
    );
}

/// A feature label with the value `true`, as [`NodeWatch`] writes it.
pub fn label_item(name: &str) -> String {
    format!("label {}=true", nodes::feature(name))
}

/// It is removed when this is dropped.
pub struct FeatureFile {
    pub node: String,
    pub path: String,
}

impl FeatureFile {
    /// The file has one feature, of its own name.
    pub fn write(node: &str, name: &str) -> Self {
        let file = Self { node: node.to_owned(), path: format!("{DIRECTORY}/{name}") };
        run_with(&format!("hack/cluster node {node} install -D -m 644 /dev/stdin {}", file.path), name);
        file
    }
}

impl Drop for FeatureFile {
    fn drop(&mut self) {
        if let Err(complaint) = attempt(&format!("hack/cluster node {} rm {}", self.node, self.path), "") {
            assert!(std::thread::panicking(), "{complaint}");
        }
    }
}

/// Labels on every node from a feature file, from a rule on that file and the disks, and from a rule on the system.
pub struct Labelled {
    pub files: Vec<FeatureFile>,
    _rules: Temporary,
    // It comes last, so that it is dropped last.
    _clean: Clean,
}

impl Labelled {
    pub const RULES: &str = "
        - name: from-a-file-and-a-disk
          labels: {steady-rule: 'true'}
          matchFeatures:
            - {feature: local.feature, matchExpressions: {steady-file: {op: IsTrue}}}
            - {feature: storage.block, matchExpressions: {name: {op: Exists}}}
        - name: from-the-system
          labels: {example.com/steady-system: '@system.osrelease.ID'}
          annotations: {steady-note: noted}
          extendedResources: {steady-units: '3'}
          matchFeatures: [{feature: system.osrelease, matchExpressions: {ID: {op: InRegexp, value: ['.+']}}}]";

    pub fn start() -> Self {
        let labelled = Self {
            files: nodes::names().iter().map(|node| FeatureFile::write(node, "steady-file")).collect(),
            _rules: Temporary::new("nodefeaturerule steady"),
            _clean: Clean,
        };
        apply_rules("steady", Self::RULES);
        eventually_equal(count_steady_items, &(5 * labelled.files.len()));
        labelled
    }
}

/// Keeps the next test from seeing this one's labels go.
struct Clean;

impl Drop for Clean {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            eventually_equal(count_steady_items, &0);
        }
    }
}

fn count_steady_items() -> usize {
    let nodes = super::list("nodes");
    let paths = ["/metadata/labels", "/metadata/annotations", "/status/capacity"];
    let maps = nodes.iter().flat_map(|node| paths.iter().filter_map(|path| node.pointer(path)?.as_object()));
    maps.flat_map(|map| map.keys()).filter(|key| key.contains("/steady-")).count()
}

/// Fails if any node has lost anything since the watch was last asked.
///
/// First a label is sent through every worker and the master, and taken back. So they have caught up, they are not
/// holding removals back, and the watch counts one when there is one.
#[track_caller]
pub fn assert_nothing_was_lost(watch: &mut NodeWatch) {
    let (nodes, probe) = (nodes::names(), label_item("probe"));
    let files: Vec<_> = nodes.iter().map(|node| FeatureFile::write(node, "probe")).collect();
    for node in &nodes {
        watch.wait_for(node, &probe, true);
    }
    drop(files);
    for node in &nodes {
        watch.wait_for(node, &probe, false);
    }
    assert_eq!(watch.losses(), vec![probe; nodes.len()]);
}
