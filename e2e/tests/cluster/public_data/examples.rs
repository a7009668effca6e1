//! Upstream's example resources, applied as they are.

use std::fs;
use std::path::Path;

use serde_json::{Map, Value, json};

use super::{data, files, read};
use crate::operator::bmc::{self, Bmc};
use crate::operator::{apply_file, deploy_without_a_facade, exporter, status};
use crate::support::{Temporary, apply, eventually_equal, name, nodes, release, run};

const MONITOR: &str = "powermonitor power-monitor";

/// The labels that an example selects and the first node lacked. They are taken off when this is dropped.
struct NodeLabels(String, Vec<String>);

impl NodeLabels {
    fn wanted_by(example: &Value) -> Self {
        let node = nodes::names().swap_remove(0);
        let (present, mut added) = (nodes::labels(&node), Vec::new());
        let selector = example["spec"]["kepler"]["deployment"]["nodeSelector"].as_object();
        for (key, value) in selector.into_iter().flatten().filter(|(key, _)| !present.contains_key(*key)) {
            run(&format!("kubectl label node {node} {key}={}", value.as_str().unwrap()));
            added.push(key.clone());
        }
        Self(node, added)
    }
}

impl Drop for NodeLabels {
    fn drop(&mut self) {
        for key in &self.1 {
            run(&format!("kubectl label node {} {key}-", self.0));
        }
    }
}

fn apply_unchanged(file: &Path) {
    println!("{}", file.display());
    apply(&fs::read_to_string(file).unwrap());
}

/// The one thing that the examples refer to and do not bring.
fn apply_redfish_secret(bmc: &Bmc, password: &str) {
    let nodes: Map<_, _> = nodes::names().into_iter().map(|node| (node, json!("rack"))).collect();
    let rack = json!({"endpoint": bmc.url, "username": bmc::USER, "password": password});
    let text = serde_yaml::to_string(&json!({"nodes": nodes, "bmcs": {"rack": rack}})).unwrap();
    apply_file("Secret", "power-monitor", "redfish-secret", ("redfish.yaml", &text));
}

fn assert_watts_follow_the_secret(bmc: &Bmc) {
    bmc::wait_until_refused(&exporter::pods(MONITOR)[0], 28282);
    for pod in exporter::roll_out(MONITOR, || apply_redfish_secret(bmc, bmc::PASSWORD)) {
        bmc::wait_for_watts(&pod, 28282);
    }
}

#[test]
#[ignore = "needs a cluster and NODEWISE_PUBLIC_DATA; run hack/test"]
fn every_kepler_and_power_monitor_becomes_available() {
    let examples = files(&data("operator"), "examples-").into_iter().flat_map(|folder| files(&folder, ""));
    let examples: Vec<_> = examples.filter(|file| file.extension().is_some_and(|it| it == "yaml")).collect();
    let of_kind = |kind: &'static str| {
        let is_of_kind = move |line: &str| line.strip_prefix("kind:").map(str::trim) == Some(kind);
        let found: Vec<_> =
            examples.iter().filter(|file| fs::read_to_string(file).unwrap().lines().any(is_of_kind)).collect();
        assert!(!found.is_empty(), "there is no example of a {kind}");
        found
    };

    deploy_without_a_facade();
    let (bmc, referents) =
        (Bmc::start(), Temporary::new("-n power-monitor configmap/enable-redfish secret/redfish-secret"));
    for file in of_kind("ConfigMap") {
        apply_unchanged(file);
    }
    apply_redfish_secret(&bmc, "wrong");

    let mut has_shown_watts = false;
    for kind in ["Kepler", "PowerMonitor"] {
        for file in of_kind(kind) {
            let example = read(file.clone());
            let resource = format!("{kind} {}", name(&example));
            // A new resource starts all its pods at once, where a rollout takes them in turn.
            let _temporary = (Temporary::new(&resource), NodeLabels::wanted_by(&example));
            apply_unchanged(file);
            status::wait_until_available(&resource);
            if file.ends_with("redfish-powermonitor.yaml") {
                assert_watts_follow_the_secret(&bmc);
                has_shown_watts = true;
            }
        }
    }
    assert!(has_shown_watts);
    drop(referents);
    release::deploy_defaults();
}

#[test]
#[ignore = "needs a cluster and NODEWISE_PUBLIC_DATA; run hack/test"]
fn a_node_feature_gives_its_labels() {
    release::deploy_defaults();
    let (node, mut example) = (&nodes::names()[0], read(data("features/nfd-examples/nodefeature.yaml")));
    example["metadata"]["labels"]["nfd.node.kubernetes.io/node-name"] = node.as_str().into();
    let _namespace = Temporary::namespace(example["metadata"]["namespace"].as_str().unwrap());
    apply(&example.to_string());
    let asked = example["spec"]["labels"].as_object().unwrap();
    assert!(!asked.is_empty());
    for (key, value) in asked {
        let key = if key.contains('/') { key.clone() } else { nodes::feature(key) };
        eventually_equal(|| nodes::labels(node).remove(&key), &value.as_str().map(str::to_owned));
    }
}
