//! The operator, in what takes real nodes to show.

mod availability;
pub mod bmc;
pub mod exporter;
mod kepler;
mod limits;
mod power_monitor;
pub mod status;

use serde_json::{Value, json};

use crate::support::objects::names;
use crate::support::release::{self, IMAGE, VERSION};
use crate::support::{apply, eventually_equal, exists, run};

pub const EXPORTERS_OBJECTS: [&str; 6] = [
    "keplerinternal kepler",
    "-n nodewise daemonset kepler",
    "-n nodewise service kepler",
    "-n nodewise serviceaccount kepler",
    "-n nodewise configmap kepler",
    "clusterrolebinding nodewise-exporter",
];

fn apply_resource(kind: &str, name: &str, spec: Option<Value>) {
    let mut resource = json!({
        "apiVersion": "kepler.system.sustainable.computing.io/v1alpha1", "kind": kind, "metadata": {"name": name},
    });
    if let Some(spec) = spec {
        resource["spec"] = spec;
    }
    apply(&resource.to_string());
}

pub fn apply_kepler(name: &str) {
    apply_resource("Kepler", name, None);
}

pub fn apply_internal(name: &str, namespace: &str) {
    apply_internal_with_tag(name, namespace, VERSION);
}

fn apply_internal_with_tag(name: &str, namespace: &str, tag: &str) {
    let deployment = json!({"image": format!("{IMAGE}:{tag}"), "namespace": namespace});
    apply_resource("KeplerInternal", name, Some(json!({"exporter": {"deployment": deployment}})));
}

/// Makes or changes a Secret or a `ConfigMap` of one file.
pub fn apply_file(kind: &str, namespace: &str, name: &str, (file, text): (&str, &str)) {
    let (metadata, field) =
        (json!({"namespace": namespace, "name": name}), if kind == "Secret" { "stringData" } else { "data" });
    apply(&json!({"apiVersion": "v1", "kind": kind, "metadata": metadata, field: {file: text}}).to_string());
}

/// The release, for a user who writes the `Kepler` or the `PowerMonitor`.
pub fn deploy_without_a_facade() {
    release::deploy("--set power.kind=none");
    release::wait_for_rollout("deployment/nodewise-operator");
    eventually_equal(|| exists("kepler kepler"), &false);
}

/// Everything, of any kind and anywhere, that has the operator's label.
fn labelled_objects() -> String {
    let kinds = run("kubectl api-resources --verbs list,delete -o name").replace('\n', ",");
    names(&format!("{kinds} -A -l app.kubernetes.io/managed-by=kepler-operator")).join(" ")
}

/// Deletes the only facade, and checks that nothing of the operator's is left.
#[track_caller]
fn delete_without_a_trace(facade: &str) {
    let (before, listed) = (labelled_objects(), status::objects(facade));
    assert!(before.contains("daemonset/") && before.contains("pod/"), "{before}");
    assert!(listed.len() >= 4 && listed.iter().all(|object| exists(object)), "{listed:?}");

    run(&format!("kubectl delete {facade} --timeout 1m"));
    assert_eq!(listed.iter().find(|object| exists(object)), None);
    assert_eq!(run("kubectl get keplerinternals -o name"), "");
    assert!(!exists("clusterrolebindings nodewise-exporter nodewise-exporter-tokens"));
    // Pods and endpoints are Kubernetes' to collect.
    eventually_equal(labelled_objects, &String::new());
}
