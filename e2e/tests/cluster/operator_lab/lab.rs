//! A clean cluster with the chart's rights, two made-up Nodes, and any of the kinds that the operator can do without.

use std::collections::BTreeSet;
use std::sync::OnceLock;

use serde::Deserialize;
use serde_json::{Value, json};

use super::kinds::{self, Kinds};
use super::process::{self, Process};
use super::reader::{get, list, send};
use super::resources::{GROUP, create, edit, equal, soon};
use super::tap::Tap;
use crate::support::objects::path_of;
use crate::support::{name, run, run_with};

/// The operator has rights in the first three.
const NAMESPACES: [&str; 7] =
    ["ours", "kepler-operator", "power-monitor", "elsewhere", "theirs", "openshift-config-managed", USER_MONITORING];
pub const USER_MONITORING: &str = "openshift-user-workload-monitoring";
const KINDS: &str = "keplers powermonitors keplerinternals powermonitorinternals servicemonitors prometheusrules \
    securitycontextconstraints daemonsets services serviceaccounts configmaps secrets clusterroles clusterrolebindings";

/// Objects as kubectl takes them, such as `-n ours service kepler`.
pub type Inventory = BTreeSet<String>;

pub fn inventory<S: AsRef<str>>(objects: impl IntoIterator<Item = S>) -> Inventory {
    objects.into_iter().map(|object| object.as_ref().to_owned()).collect()
}

/// What every exporter has.
pub fn basics(namespace: &str, name: &str) -> Inventory {
    let local = ["configmap", "daemonset", "service", "serviceaccount"];
    let global = [format!("keplerinternal {name}"), "clusterrolebinding nodewise-exporter".to_owned()];
    local.iter().map(|kind| format!("-n {namespace} {kind} {name}")).chain(global).collect()
}

pub struct Lab {
    pub tap: Tap,
    furniture: &'static Inventory,
}

impl Lab {
    /// Empties the cluster, and leaves it with just these of the optional kinds.
    pub fn new(optional: &[Kinds]) -> Self {
        static FURNITURE: OnceLock<Inventory> = OnceLock::new();
        let furniture = FURNITURE.get_or_init(set_up);
        kinds::reset(optional);
        empty(|object| !furniture.contains(&address(object)));
        Self { tap: Tap::new(), furniture }
    }

    pub fn start(&self, flags: &[&str]) -> Process {
        process::operator(&self.tap, "operator", flags)
    }

    /// All that has been made since `new`, by anyone and whatever its labels.
    pub fn objects(&self) -> Inventory {
        &everything(KINDS).iter().map(address).collect::<Inventory>() - self.furniture
    }

    #[track_caller]
    pub fn wait_for_exactly(&self, wanted: &Inventory) {
        soon(|| {
            let found = self.objects();
            equal(&found, wanted)
                .map_err(|_| format!("missing: {:?}, unwanted: {:?}", wanted - &found, &found - wanted))
        });
    }

    /// Every request since the tap was last read was within the chart's rights.
    #[track_caller]
    pub fn assert_nothing_was_forbidden(&self) {
        assert_eq!(self.tap.take().forbidden, [""; 0]);
    }
}

/// Gives the objects that the tests must not count.
fn set_up() -> Inventory {
    assert_eq!(run("helm list -A -q"), "", "these tests need a cluster without releases");
    let namespaces =
        NAMESPACES.map(|name| json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}));
    run_with("kubectl apply -f -", &json!({"apiVersion": "v1", "kind": "List", "items": namespaces}).to_string());
    kinds::apply_our_crds();
    kinds::define("PowerMonitorInternal", &format!("powermonitorinternals.{GROUP}"));
    let is_left_over = |object: &Value| {
        NAMESPACES.iter().any(|namespace| object["metadata"]["namespace"] == *namespace)
            || object["metadata"]["labels"]["app.kubernetes.io/managed-by"] == "kepler-operator"
            || object["apiVersion"].as_str().unwrap().starts_with(GROUP)
    };
    empty(is_left_over);

    grant_the_charts_rights("operator.namespaces={kepler-operator,power-monitor}");

    run("kubectl delete --raw /api/v1/nodes?labelSelector=made-up");
    // They have no room, so pods stay unscheduled and go at once when they are deleted.
    create(&["a", "b"].map(|name| {
        let labels = json!({"made-up": "", "kubernetes.io/os": "linux", "pool": name});
        json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": labels}})
    }));
    everything(KINDS).iter().map(address).collect()
}

/// Applies the accounts and roles of a release `lab` in the namespace `ours`.
pub fn grant_the_charts_rights(values: &str) {
    let chart = run(&format!(
        "helm template lab charts/nodewise -n ours --kube-version 1.34.0 --no-hooks --set \
         image.repository=none,master.enabled=false,worker.enabled=false,{values}"
    ));
    let mut rights = documents(&chart);
    rights
        .retain(|object| object["kind"] == "ServiceAccount" || object["apiVersion"] == "rbac.authorization.k8s.io/v1");
    for object in rights.iter_mut().filter(|object| !object["kind"].as_str().unwrap().starts_with("Cluster")) {
        object["metadata"].as_object_mut().unwrap().entry("namespace").or_insert("ours".into());
    }
    run_with("kubectl apply -f -", &json!({"apiVersion": "v1", "kind": "List", "items": rights}).to_string());
}

/// Deletes what `is_unwanted` picks, with no operator to help.
fn empty(is_unwanted: impl Fn(&Value) -> bool) {
    for namespace in
        list("namespaces", "").unwrap().iter().filter(|each| each["metadata"]["ownerReferences"].is_array())
    {
        edit(&format!("namespace {}", name(namespace)), "remove", "/metadata/ownerReferences", &Value::Null);
    }
    let mut unwanted = everything(&format!("{KINDS} leases events pods"));
    unwanted.retain(|object| match object["kind"].as_str().unwrap() {
        "Lease" => name(object).starts_with("0d9cbc82"),
        "Event" => object["involvedObject"]["apiVersion"].as_str().is_some_and(|version| version.starts_with(GROUP)),
        "Pod" => object["metadata"]["labels"]["app.kubernetes.io/component"] == "exporter",
        _ => is_unwanted(object),
    });
    // The garbage collector may be ahead of us.
    let unless_gone = |outcome: Result<Value, String>| {
        assert!(outcome.as_ref().err().is_none_or(|why| why.starts_with("404")), "{outcome:?}");
    };
    let path = |object| path_of(&address(object)).unwrap();
    for object in unwanted.iter().filter(|object| object["metadata"]["finalizers"].is_array()) {
        unless_gone(send("PATCH", &path(object), &json!({"metadata": {"finalizers": null}})));
    }
    for object in &unwanted {
        unless_gone(send("DELETE", &path(object), &json!({"propagationPolicy": "Background"})));
    }
}

/// But for what Kubernetes makes by itself.
fn everything(kinds: &str) -> Vec<Value> {
    let of_kind = |kind| match list(kind, "!kubernetes.io/bootstrapping") {
        Err(complaint) if complaint.contains("404") => Vec::new(),
        listed => listed.unwrap(),
    };
    let mut objects: Vec<_> = kinds.split_whitespace().flat_map(of_kind).collect();
    objects.retain(|object| {
        !matches!(name(object), "default" | "kube-root-ca.crt") && object["metadata"]["namespace"] != "kube-system"
    });
    objects
}

pub fn address(object: &Value) -> String {
    describe(&object["kind"], &object["metadata"])
}

/// An entry of an [`Inventory`], from a kind and something that has a name and perhaps a namespace.
pub fn describe(kind: &Value, place: &Value) -> String {
    let namespace = place["namespace"].as_str().map(|namespace| format!("-n {namespace} ")).unwrap_or_default();
    format!("{namespace}{} {}", kind.as_str().unwrap().to_lowercase(), place["name"].as_str().unwrap())
}

pub fn documents(text: &str) -> Vec<Value> {
    serde_yaml::Deserializer::from_str(text).map(|document| Value::deserialize(document).unwrap()).collect()
}

/// Nothing has set out to delete it, and nothing will.
#[track_caller]
pub fn assert_is_safe(namespace: &str) {
    let metadata = &get(&format!("namespace {namespace}"))["metadata"];
    assert_eq!([&metadata["ownerReferences"], &metadata["deletionTimestamp"]], [&Value::Null; 2], "{namespace}");
}
