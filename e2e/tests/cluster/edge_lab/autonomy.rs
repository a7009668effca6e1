//! The pods of an edge node, and the real eviction controller.

use serde_json::{Value, json};

use super::lab::{
    Lab, change_node, declare, delete_the_cluster, finish, set_ready, wait_for_state, wait_until_nothing_is_left,
};
use crate::operator_lab::reader::{fetch, get, send};
use crate::operator_lab::resources::{equal, items, soon};
use crate::support::{Temporary, run};

const NOT_READY: &str = "node.kubernetes.io/not-ready";

/// Admission adds what the tolerations lack, with 300 seconds.
fn add_pod(name: &str, node: &str, component: &str, tolerations: &[Value]) {
    let metadata = json!({"name": name, "labels": {"app.kubernetes.io/component": component}});
    let spec = json!({"nodeName": node, "tolerations": tolerations, "containers": [{"name": "a", "image": "none"}]});
    send("POST", "/api/v1/namespaces/ours/pods", &json!({"metadata": metadata, "spec": spec})).unwrap();
}

fn toleration(key: &str, seconds: u32) -> Value {
    json!({"key": key, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": seconds})
}

fn pod(name: &str) -> Value {
    get(&format!("-n ours pod {name}"))
}

fn seconds(name: &str) -> Value {
    items(&pod(name)["spec"]["tolerations"]).iter().map(|each| each["tolerationSeconds"].clone()).collect()
}

#[track_caller]
fn wait_for_seconds(name: &str, wanted: &Value) {
    soon(|| equal(&seconds(name), wanted));
}

fn is_evicted(name: &str) -> bool {
    !fetch(&format!("-n ours pod {name}")).is_ok_and(|pod| pod["metadata"]["deletionTimestamp"].is_null())
}

/// The node controller would set the taint too, but on one node in ten seconds.
fn set_cut_off(node: &str, is_cut_off: bool) {
    set_ready(node, !is_cut_off);
    let taints = is_cut_off.then(|| json!([{"key": NOT_READY, "effect": "NoExecute"}]));
    send("PATCH", &format!("/api/v1/nodes/{node}"), &json!({"spec": {"taints": taints}})).unwrap();
}

#[test]
#[ignore = "needs a cluster; run hack/test"]
fn pods_stay_on_a_cut_off_edge_node_and_get_their_own_tolerations_back() {
    // While no node at all is Ready, nothing is evicted.
    let lab = Lab::new(&["edge", "plain", "spare"]);
    let operator = lab.start();
    add_pod("early", "edge", "app", &[]);
    add_pod("on-plain", "plain", "app", &[toleration(NOT_READY, 1)]);
    add_pod("operator", "edge", "operator", &[toleration(NOT_READY, 3)]);
    let (early, on_plain) = (pod("early"), pod("on-plain"));
    declare(&json!({"edgeNodes": {"names": ["edge"]}}));
    finish("edge");
    wait_for_state("edge", "Edge");
    wait_for_seconds("early", &json!([null, null]));
    let originals = json!({
        "apps.openyurt.io/original-not-ready-toleration-duration": "300",
        "apps.openyurt.io/original-unreachable-toleration-duration": "300",
    });
    assert_eq!(pod("early")["metadata"]["annotations"], originals);

    add_pod("hasty", "edge", "app", &[toleration(NOT_READY, 2)]);
    wait_for_seconds("hasty", &json!([null, null]));
    lab.assert_nothing_was_forbidden();
    drop(operator);
    add_pod("wildcard", "edge", "app", &[toleration("", 2)]);
    let _operator = lab.start();
    wait_for_seconds("wildcard", &json!([null, null, 2]));
    assert_eq!(pod("on-plain"), on_plain);

    set_cut_off("edge", true);
    set_cut_off("plain", true);
    // The operator's pod has more patience than the others on its node had.
    soon(|| equal(&["on-plain", "operator"].map(is_evicted), &[true; 2]));
    assert_eq!(["hasty", "wildcard"].map(is_evicted), [false; 2]);
    set_cut_off("edge", false);

    change_node("edge", &json!({"annotations": {"node.openyurt.io/autonomy-duration": "1h"}}));
    wait_for_seconds("early", &json!([3600, 3600]));
    delete_the_cluster();
    finish("edge");
    wait_until_nothing_is_left();
    let restored = pod("early");
    assert_eq!((&restored["spec"], &restored["metadata"]["annotations"]), (&early["spec"], &Value::Null));
    lab.assert_nothing_was_forbidden();
}

#[test]
#[ignore = "needs a cluster; run hack/test"]
fn a_pod_that_admission_keeps_from_staying_is_told_of_and_holds_up_no_other() {
    const ADMISSION: &str = "/apis/admissionregistration.k8s.io/v1";
    let lab = Lab::new(&["edge"]);
    for name in ["frozen", "other"] {
        add_pod(name, "edge", "app", &[]);
    }
    let rule = json!({
        "apiGroups": [""], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": ["pods"], "resourceNames": ["frozen"],
    });
    let specs = [
        (
            "validatingadmissionpolicies",
            json!({
                "matchConstraints": {"resourceRules": [rule]}, "validations": [{"expression": "false", "message": "hands off"}],
            }),
        ),
        ("validatingadmissionpolicybindings", json!({"policyName": "frozen", "validationActions": ["Deny"]})),
    ];
    let policy = specs.map(|(kind, spec)| {
        send("POST", &format!("{ADMISSION}/{kind}"), &json!({"metadata": {"name": "frozen"}, "spec": spec})).unwrap();
        Temporary::new(&format!("{kind} frozen"))
    });
    let label = json!({"metadata": {"labels": {"a": "b"}}});
    soon(|| equal(&send("PATCH", "/api/v1/namespaces/ours/pods/frozen?dryRun=All", &label).is_err(), &true));

    let _operator = lab.start();
    declare(&json!({"edgeNodes": {"names": ["edge"]}}));
    finish("edge");
    wait_for_seconds("other", &json!([null, null]));
    let described = soon(|| {
        Some(run("kubectl describe node edge"))
            .filter(|text| text.contains("TolerationsRefused"))
            .ok_or("no Event".into())
    });
    assert!(described.contains(r#"pods "frozen""#) && described.contains("hands off"), "{described}");
    drop(policy);
    wait_for_seconds("frozen", &json!([null, null]));
}
