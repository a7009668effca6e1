//! The definitions of our kinds, and of those that the operator can do without.

use std::fs;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};

use super::process;
use super::reader::list;
use super::resources::{GROUP, equal, soon};
use crate::support::{attempt, repository, run, run_with};

/// Kinds, each with its plural and group.
pub type Kinds = &'static [(&'static str, &'static str)];
pub const PROMETHEUS: Kinds = &[
    ("ServiceMonitor", "servicemonitors.monitoring.coreos.com"),
    ("PrometheusRule", "prometheusrules.monitoring.coreos.com"),
];
pub const OPENSHIFT: Kinds = &[("SecurityContextConstraints", "securitycontextconstraints.security.openshift.io")];

/// A test that fails may leave others' definitions in the place of ours.
static IS_ANY_REPLACED: AtomicBool = AtomicBool::new(false);

/// Leaves the cluster with our definitions, and with just these of the optional kinds.
pub fn reset(optional: &[Kinds]) {
    if IS_ANY_REPLACED.load(Ordering::Relaxed) {
        apply_our_crds();
    }
    for kinds in [PROMETHEUS, OPENSHIFT] {
        match (optional.contains(&kinds), list(kinds[0].0, "").is_ok()) {
            (true, false) => register(kinds),
            (false, true) => unregister(kinds),
            _ => {}
        }
    }
}

pub fn register(kinds: Kinds) {
    for (kind, name) in kinds {
        define(kind, name);
    }
}

pub fn unregister(kinds: Kinds) {
    for (kind, name) in kinds {
        run(&format!("kubectl delete crd {name}"));
        soon(|| equal(&list(kind, "").is_ok(), &false));
    }
}

pub fn our_crd(plural: &str) -> Value {
    serde_yaml::from_str(&fs::read_to_string(repository(&format!("crds/{plural}.{GROUP}.yaml"))).unwrap()).unwrap()
}

pub fn apply_our_crds() {
    run(&format!("{} apply-crds", process::program().display()));
    IS_ANY_REPLACED.store(false, Ordering::Relaxed);
}

/// Puts a definition in the place of one that exists. Deleting that would stall the garbage collector.
pub fn replace_crd(definition: &Value) {
    IS_ANY_REPLACED.store(true, Ordering::Relaxed);
    soon(|| attempt("kubectl replace --validate=false -f -", &definition.to_string()));
}

/// Registers a kind of someone else's, whose objects may hold anything.
pub fn define(kind: &str, name: &str) {
    let (plural, group) = name.split_once('.').unwrap();
    let mut version = json!({
        "name": if group == GROUP { "v1alpha1" } else { "v1" },
        "served": true,
        "storage": true,
        "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}},
    });
    if group == GROUP {
        version["subresources"] = json!({"status": {}});
    }
    let scope = if group == "monitoring.coreos.com" { "Namespaced" } else { "Cluster" };
    let spec =
        json!({"group": group, "names": {"kind": kind, "plural": plural}, "scope": scope, "versions": [version]});
    let definition = json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": name}, "spec": spec,
    });
    run_with("kubectl apply --server-side --force-conflicts --validate=false -f -", &definition.to_string());
    // This also brings what kubectl remembers of discovery up to date.
    soon(|| attempt(&format!("kubectl get {name}"), ""));
}
