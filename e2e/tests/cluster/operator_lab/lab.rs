//! A clean cluster with the chart's rights, two made-up Nodes, and any of the kinds that the operator can do without.

use std::collections::BTreeSet;
use std::fs;
use std::sync::OnceLock;

use serde::Deserialize;
use serde_json::{Value, json};

use super::process::{self, Process};
use super::resources::{GROUP, condition, create, edit, equal, fetch, items, soon};
use super::tap::Tap;
use crate::support::{attempt, get, list, name, repository, run, run_with};

/// The operator has rights in the first three.
const NAMESPACES: [&str; 7] =
    ["ours", "kepler-operator", "power-monitor", "elsewhere", "theirs", "openshift-config-managed", USER_MONITORING];
pub const USER_MONITORING: &str = "openshift-user-workload-monitoring";
const KINDS: &str = "keplers,powermonitors,keplerinternals,powermonitorinternals,\
    daemonsets,services,serviceaccounts,configmaps,secrets,clusterroles,clusterrolebindings";

/// Kinds, each with its plural and group.
pub type Kinds = &'static [(&'static str, &'static str)];
pub const PROMETHEUS: Kinds = &[
    ("ServiceMonitor", "servicemonitors.monitoring.coreos.com"),
    ("PrometheusRule", "prometheusrules.monitoring.coreos.com"),
];
pub const OPENSHIFT: Kinds = &[("SecurityContextConstraints", "securitycontextconstraints.security.openshift.io")];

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
    /// Those that the cluster serves, with commas between.
    kinds: String,
    furniture: &'static Inventory,
}

impl Lab {
    /// Empties the cluster, and leaves it with just these of the optional kinds.
    pub fn new(optional: &[Kinds]) -> Self {
        static FURNITURE: OnceLock<Inventory> = OnceLock::new();
        let furniture = FURNITURE.get_or_init(set_up);
        let kinds = KINDS.to_owned();
        let mut lab = Self { tap: Tap::new(), kinds, furniture };

        let registered = run("kubectl get crds -o name");
        for kinds in [PROMETHEUS, OPENSHIFT] {
            if optional.contains(&kinds) {
                lab.register(kinds);
            } else if registered.contains(kinds[0].1) {
                lab.unregister(kinds);
            }
        }
        empty(&lab.kinds, |object| !furniture.contains(&address(object)));
        lab
    }

    pub fn start(&self, flags: &[&str]) -> Process {
        process::operator(&self.tap, "operator", flags)
    }

    pub fn register(&mut self, kinds: Kinds) {
        for (kind, name) in kinds {
            define(kind, name);
            self.kinds.extend([",", name]);
        }
    }

    pub fn unregister(&mut self, kinds: Kinds) {
        for (_, name) in kinds {
            run(&format!("kubectl delete crd {name}"));
            self.kinds = self.kinds.replace(&format!(",{name}"), "");
        }
    }

    /// All that has been made since `new`, by anyone and whatever its labels.
    pub fn objects(&self) -> Inventory {
        &everything(&self.kinds).iter().map(address).collect::<Inventory>() - self.furniture
    }

    #[track_caller]
    pub fn wait_for_exactly(&self, wanted: &Inventory) {
        soon(|| self.has_exactly(wanted));
    }

    pub fn has_exactly(&self, wanted: &Inventory) -> Result<(), String> {
        let found = self.objects();
        equal(&found, wanted).map_err(|_| format!("missing: {:?}, unwanted: {:?}", wanted - &found, &found - wanted))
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
    for namespace in NAMESPACES {
        let _ = attempt(&format!("kubectl create namespace {namespace}"), "");
    }
    apply_our_crds();
    define("PowerMonitorInternal", &format!("powermonitorinternals.{GROUP}"));
    let is_left_over = |object: &Value| {
        NAMESPACES.iter().any(|namespace| object["metadata"]["namespace"] == *namespace)
            || object["metadata"]["labels"]["app.kubernetes.io/managed-by"] == "kepler-operator"
            || object["apiVersion"].as_str().unwrap().starts_with(GROUP)
    };
    empty(KINDS, is_left_over);

    let chart = run("helm template lab charts/nodewise -n ours --kube-version 1.34.0 --no-hooks --set \
         image.repository=none,master.enabled=false,worker.enabled=false,operator.namespaces={kepler-operator,power-monitor}");
    let mut rights = documents(&chart);
    rights
        .retain(|object| object["kind"] == "ServiceAccount" || object["apiVersion"] == "rbac.authorization.k8s.io/v1");
    for object in rights.iter_mut().filter(|object| !object["kind"].as_str().unwrap().starts_with("Cluster")) {
        object["metadata"].as_object_mut().unwrap().entry("namespace").or_insert("ours".into());
    }
    run_with("kubectl apply -f -", &json!({"apiVersion": "v1", "kind": "List", "items": rights}).to_string());

    run("kubectl delete --raw /api/v1/nodes?labelSelector=made-up");
    // They have no room, so pods stay unscheduled and go at once when they are deleted.
    create(&["a", "b"].map(|name| {
        let labels = json!({"made-up": "", "kubernetes.io/os": "linux", "pool": name});
        json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": labels}})
    }));
    everything(KINDS).iter().map(address).collect()
}

/// Deletes what `is_unwanted` picks, with no operator to help.
fn empty(kinds: &str, is_unwanted: impl Fn(&Value) -> bool) {
    for namespace in list("namespaces").iter().filter(|each| each["metadata"]["ownerReferences"].is_array()) {
        edit(&format!("namespace {}", name(namespace)), "remove", "/metadata/ownerReferences", &Value::Null);
    }
    let mut unwanted = everything(&format!("{kinds},leases,events,pods"));
    unwanted.retain(|object| match object["kind"].as_str().unwrap() {
        "Lease" => name(object).starts_with("0d9cbc82"),
        "Event" => object["involvedObject"]["apiVersion"].as_str().is_some_and(|version| version.starts_with(GROUP)),
        "Pod" => object["metadata"]["labels"]["app.kubernetes.io/component"] == "exporter",
        _ => is_unwanted(object),
    });
    for object in unwanted.iter().filter(|object| object["metadata"]["finalizers"].is_array()) {
        // The garbage collector may be ahead of us.
        let _ = attempt(
            &format!(r#"kubectl patch {} --type merge -p {{"metadata":{{"finalizers":null}}}}"#, address(object)),
            "",
        );
    }
    if !unwanted.is_empty() {
        let all = json!({"apiVersion": "v1", "kind": "List", "items": unwanted});
        run_with("kubectl delete --ignore-not-found --wait=false -f -", &all.to_string());
    }
}

/// But for what Kubernetes makes by itself.
fn everything(kinds: &str) -> Vec<Value> {
    let mut objects = list(&format!("{kinds} -A -l kubernetes.io/bootstrapping!=rbac-defaults"));
    objects.retain(|object| {
        !matches!(name(object), "default" | "kube-root-ca.crt") && object["metadata"]["namespace"] != "kube-system"
    });
    objects
}

fn address(object: &Value) -> String {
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

pub fn our_crd(plural: &str) -> Value {
    documents(&fs::read_to_string(repository(&format!("crds/{plural}.{GROUP}.yaml"))).unwrap()).remove(0)
}

pub fn apply_our_crds() {
    run(&format!("{} apply-crds", process::program().display()));
}

/// Puts a definition in the place of one that exists. Deleting that would stall the garbage collector.
pub fn replace_crd(definition: &Value) {
    soon(|| attempt("kubectl replace --validate=false -f -", &definition.to_string()));
}

/// Registers a kind of someone else's, whose objects may hold anything.
fn define(kind: &str, name: &str) {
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
    soon(|| attempt(&format!("kubectl get {name}"), ""));
}

/// Does what a kubelet would, until the resource is available.
#[track_caller]
pub fn make_available(what: &str) {
    soon(|| {
        make_pods_ready();
        condition(what, "Available=True DaemonSetReady")
    });
}

pub fn make_pods_ready() {
    let status = json!({"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}});
    for pod in list("pods -A -l app.kubernetes.io/component=exporter") {
        if !items(&pod["status"]["conditions"]).iter().any(|condition| condition["type"] == "Ready") {
            // A rollout may have deleted it by now.
            let _ = attempt(&format!("kubectl patch {} --subresource status -p {status}", address(&pod)), "");
        }
    }
}

/// A Secret and a ConfigMap of the user's, both named `mine`.
pub fn create_users_objects(namespace: &str) -> Inventory {
    let metadata = json!({"name": "mine", "namespace": namespace});
    create(&[
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {"redfish.csv": "a,user,word,https://bmc.invalid\n"}}),
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"config.yaml": "log: {format: json}"}}),
    ]);
    inventory(["secret", "configmap"].map(|kind| format!("-n {namespace} {kind} mine")))
}

/// Nothing has set out to delete it, and nothing will.
#[track_caller]
pub fn assert_is_safe(namespace: &str) {
    let metadata = &get(&format!("namespace {namespace}"))["metadata"];
    assert_eq!([&metadata["ownerReferences"], &metadata["deletionTimestamp"]], [&Value::Null; 2], "{namespace}");
}

/// What OpenShift's service CA does for a Service that asks.
pub fn issue_certificate(namespace: &str, name: &str) {
    let service = soon(|| fetch(&format!("-n {namespace} service {name}")));
    let secret = &service["metadata"]["annotations"]["service.beta.openshift.io/serving-cert-secret-name"];
    let owner = json!({"apiVersion": "v1", "kind": "Service", "name": name, "uid": service["metadata"]["uid"]});
    let metadata = json!({"name": secret, "namespace": namespace, "ownerReferences": [owner]});
    let data = json!({"tls.crt": "certificate", "tls.key": "key"});
    create(&[json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": data})]);
}
