//! The operator's side of a rollout.

use std::time::Duration;

use serde_json::{Value, json};

use super::lab::{
    CLUSTER, CLUSTERS, Lab, add_node, change_node, convertor_of, convertors, declare, delete_the_cluster, end, finish,
    order_of, records, set_ready, wait_for_state, wait_until_nothing_is_left,
};
use crate::operator_lab::reader::{fetch, get, list, send};
use crate::operator_lab::resources::{assert_says, equal, soon, wait_for, wait_for_field};

const LABEL: &str = "/metadata/labels/openyurt.io~1is-edge-worker";

/// Once the operator rests, these and no others have a convertor.
#[track_caller]
fn assert_changing(lab: &Lab, nodes: &[&str]) {
    lab.tap.wait_for_silence(Duration::from_millis(500));
    let jobs = list("jobs", "").unwrap();
    let mut found: Vec<_> =
        jobs.iter().map(|job| job["spec"]["template"]["spec"]["nodeName"].as_str().unwrap()).collect();
    found.sort_unstable();
    assert_eq!(found, nodes);
}

fn set_pod_security(level: &Value) {
    let labels = json!({"metadata": {"labels": {"pod-security.kubernetes.io/enforce": level}}});
    send("PATCH", "/api/v1/namespaces/ours", &labels).unwrap();
}

#[test]
#[ignore = "needs a cluster; run hack/test"]
fn a_pause_a_bad_pattern_and_a_missing_prerequisite_change_no_node() {
    let lab = Lab::new(&["a", "b"]);
    let operator = lab.start();
    declare(&json!({"paused": true, "edgeNodes": {"names": ["a"]}}));
    wait_for(CLUSTER, "Ready=False Paused");
    assert_eq!(wait_for_state("a", "Pending"), "to become an edge node");

    declare(&json!({"paused": false, "edgeNodes": {"pattern": ".", "excludedPattern": "*b"}}));
    assert_says(&wait_for(CLUSTER, "Valid=False InvalidConfiguration"), "spec.edgeNodes.excludedPattern: invalid");
    assert_changing(&lab, &[]);
    let mut writes = lab.tap.take().writes;
    writes.retain(|write| {
        !["yurtclusters/cluster/status", "/events", "/ours/pods", "/ours/jobs"].iter().any(|part| write.contains(part))
    });
    assert_eq!(writes, [""; 0], "only the status, Events and rehearsals");

    // A new operator has not rehearsed yet.
    drop(operator);
    set_pod_security(&json!("baseline"));
    declare(&json!({"edgeNodes": {"excludedPattern": "b"}}));
    let _operator = lab.start();
    let refusal = wait_for(CLUSTER, "PrerequisitesMet=False PrerequisiteMissing");
    let before = records();
    set_pod_security(&Value::Null);
    assert_says(&refusal, "violates PodSecurity");
    assert_eq!(before, [""; 0]);
    finish("a");
    wait_for(CLUSTER, "Ready=True Converged");
}

#[test]
#[ignore = "needs a cluster; run hack/test"]
fn a_rollout_keeps_to_its_limits_and_goes_round_a_lost_node() {
    let lab = Lab::new(&["a", "b", "c", "d"]);
    set_ready("a", false);
    let operator = lab.start();
    declare(&json!({"edgeNodes": {"pattern": "^[a-d]$"}, "rollout": {"maxUnavailable": 2}}));
    assert_says(&wait_for_state("a", "Unreachable"), "operator.openyurt.io/abandon=true");
    let (b, c) = (convertor_of("b"), convertor_of("c"));
    assert_changing(&lab, &["b", "c"]);

    end(&b, "Failed", "the hub said no");
    assert_eq!(wait_for_state("b", "Failed"), "the hub said no");
    end(&c, "Done", "");
    wait_for_field(CLUSTER, "/status/phase", &json!("Failed"));
    assert_changing(&lab, &[]);
    send(
        "PATCH",
        &format!("{CLUSTERS}/cluster"),
        &json!({"metadata": {"annotations": {"operator.openyurt.io/retry": "1"}}}),
    )
    .unwrap();
    for node in ["b", "d"] {
        assert_eq!(finish(node)["hub"]["flags"]["working-mode"], "edge");
        wait_for_state(node, "Edge");
    }

    // One that joins later, by a label that the operator had no use for until now.
    let term = json!({"matchExpressions": [{"key": "site", "operator": "Exists"}]});
    add_node("e");
    change_node("e", &json!({"labels": {"site": "x"}}));
    declare(&json!({"cloudNodes": {"selector": {"nodeSelectorTerms": [term]}}}));
    finish("e");
    wait_for_state("e", "Cloud");
    assert_eq!(get("node e").pointer(LABEL).unwrap(), "false");
    send("DELETE", "/api/v1/nodes/d", &Value::Null).unwrap();
    wait_for_field(CLUSTER, "/status/nodeConditions/d", &Value::Null);
    soon(|| equal(&records().join(" "), &"b c e".to_owned()));

    // Neither a restart nor a lost record or label is a reason to touch a host.
    drop(operator);
    let _operator = lab.start();
    assert_changing(&lab, &[]);
    wait_for_field(
        CLUSTER,
        "/status/counts",
        &json!({"edge": 2, "cloud": 1, "pending": 0, "changing": 0, "unreachable": 1, "failed": 0, "abandoned": 0}),
    );
    change_node("c", &json!({"labels": {"openyurt.io/is-edge-worker": null}}));
    wait_for_field("node c", LABEL, &json!("true"));
    send("DELETE", "/api/v1/namespaces/ours/configmaps/nodewise-edge-b", &Value::Null).unwrap();
    soon(|| fetch("-n ours configmap nodewise-edge-b"));
    assert_changing(&lab, &[]);
    lab.assert_nothing_was_forbidden();
    change_node("c", &json!({"labels": {"unrelated": "x"}}));
    std::thread::sleep(Duration::from_secs(2));
    assert_eq!(lab.tap.take().writes, [""; 0]);

    set_ready("b", false);
    wait_for_field("node b", "/status/conditions/0/status", &json!("False"));
    lab.tap.wait_for_silence(Duration::from_millis(500));
    delete_the_cluster();
    assert_eq!([finish("c"), finish("e")].map(|order| order["hub"].clone()), [Value::Null, Value::Null]);
    assert_says(&wait_for(CLUSTER, "Ready=False NodesUnreachable"), "b: it is not Ready");
    assert!(fetch("-n kube-system configmap yurt-hub-cfg").is_ok(), "a hub is left");
    change_node("b", &json!({"annotations": {"operator.openyurt.io/abandon": "true"}}));
    wait_until_nothing_is_left();

    let events = list("events", "").unwrap();
    for reason in ["Converting", "Converted", "ConvertFailed", "RolloutStopped", "Reverting", "Reverted"] {
        assert!(
            events.iter().any(|event| event["reason"] == reason && event["involvedObject"]["kind"] == "YurtCluster"),
            "{reason}"
        );
    }
    lab.assert_nothing_was_forbidden();
}

#[test]
#[ignore = "needs a cluster; run hack/test"]
fn an_operator_that_is_killed_before_each_new_write_still_converges() {
    let lab = Lab::new(&["a"]);
    lab.tap.shut_at_each_new_write();
    let (mut operator, mut kills, mut has_hub) = (Some(lab.start()), 0, false);
    let mut drive = |is_done: &dyn Fn() -> bool| {
        soon(|| {
            if lab.tap.is_shut() {
                drop(operator.take());
                lab.tap.reopen();
                (operator, kills) = (Some(lab.start()), kills + 1);
            }
            for pod in convertors() {
                end(&pod, "Done", "");
                has_hub = order_of(&pod)["hub"].is_object();
            }
            equal(&is_done(), &true)
        });
        has_hub
    };
    declare(&json!({"edgeNodes": {"names": ["a"]}}));
    assert!(drive(&|| get(CLUSTER)["status"]["phase"] == "Succeed"));
    assert_eq!(get("node a").pointer(LABEL).unwrap(), "true");

    lab.tap.shut_at_each_new_write();
    delete_the_cluster();
    assert!(!drive(&|| fetch(CLUSTER).is_err()));
    wait_until_nothing_is_left();
    println!("{kills} kills");
    assert!(kills >= 20, "{kills}");
}
