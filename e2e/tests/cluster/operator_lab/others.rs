//! What others do in a real cluster.

use serde_json::json;

use super::lab::{Inventory, USER_MONITORING, address, inventory};
use super::reader::{fetch, list, send};
use super::resources::{condition, create, items, soon};
use crate::support::objects::path_of;
use crate::support::run;

/// Does what a kubelet would, until the resource is available.
#[track_caller]
pub fn make_available(what: &str) {
    soon(|| {
        make_pods_ready();
        condition(what, "Available=True DaemonSetReady")
    });
}

fn make_pods_ready() {
    let status = json!({"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}});
    for pod in list("pods", "app.kubernetes.io/component=exporter").unwrap() {
        if !items(&pod["status"]["conditions"]).iter().any(|condition| condition["type"] == "Ready") {
            // A rollout may have deleted it by now.
            let _ = send("PATCH", &format!("{}/status", path_of(&address(&pod)).unwrap()), &status);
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

/// What OpenShift's service CA does for a Service that asks.
pub fn issue_certificate(namespace: &str, name: &str) {
    let service = soon(|| fetch(&format!("-n {namespace} service {name}")));
    let secret = &service["metadata"]["annotations"]["service.beta.openshift.io/serving-cert-secret-name"];
    let owner = json!({"apiVersion": "v1", "kind": "Service", "name": name, "uid": service["metadata"]["uid"]});
    let metadata = json!({"name": secret, "namespace": namespace, "ownerReferences": [owner]});
    let data = json!({"tls.crt": "certificate", "tls.key": "key"});
    create(&[json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": data})]);
}

/// What OpenShift does when user workload monitoring is turned on.
pub fn create_prometheus_account() -> Inventory {
    run(&format!("kubectl -n {USER_MONITORING} create serviceaccount prometheus-user-workload"));
    inventory([format!("-n {USER_MONITORING} serviceaccount prometheus-user-workload")])
}
