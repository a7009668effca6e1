//! The end of edge support, through real Helm. No pod can run here, so we run each Job's command in its pod's place.

use std::collections::BTreeSet;
use std::{fs, thread};

use serde_json::{Value, json};
use tempfile::NamedTempFile;

use super::lab::{CLUSTER, Lab, declare};
use crate::operator_lab::lab::grant_the_charts_rights;
use crate::operator_lab::process;
use crate::operator_lab::resources::wait_for_field;
use crate::support::{Temporary, apply, attempt, eventually, eventually_equal, exists, get, list, name, patch, run};

const RELEASE: &str = "retiring -n retiring";
const VALUES: &str = "image.repository=none,master.enabled=false,worker.enabled=false,power.kind=none,\
                      power.namespace=retiring,operator.nodeSelector.nowhere=at-all,operator.replicaCount=2";
const OPERATOR: &str = "-n retiring deployment retiring-nodewise-operator";

/// The release takes over the lab's roles for the components, whose names are fixed. This gives them back.
struct Installation {
    _namespace: Temporary,
}

impl Drop for Installation {
    fn drop(&mut self) {
        let _ = attempt(&format!("helm uninstall {RELEASE} --no-hooks --ignore-not-found"), "");
        grant_the_charts_rights("edge.enabled=true");
    }
}

fn upgrade(flags: &str) -> String {
    format!("helm upgrade --install {RELEASE} charts/nodewise --reset-values --set {VALUES} {flags}")
}

/// Runs a command of Helm's that has one Job, and gives the Job's complaint if it fails.
fn with_its_job(helm: &str) -> Result<(), String> {
    thread::scope(|scope| {
        let helm = scope.spawn(|| attempt(helm, ""));
        let pod = eventually(|| {
            let pod = list("-n retiring pods -l job-name --field-selector status.phase=Pending").pop();
            if pod.is_some() || helm.is_finished() { Ok(pod) } else { Err("Helm makes no Job".to_owned()) }
        });
        let (job, helm) = (pod.as_ref().map(run_pod), helm.join().unwrap());
        assert_eq!(job.as_ref().map(Result::is_ok), Some(helm.is_ok()), "Helm: {helm:?}, its Job: {job:?}");
        job.unwrap()
    })
}

/// Does the kubelet's part.
fn run_pod(pod: &Value) -> Result<(), String> {
    let account = pod["spec"]["serviceAccountName"].as_str().unwrap();
    let mut config: Value = serde_json::from_str(&run("kubectl config view --raw --minify -o json")).unwrap();
    config["users"][0]["user"] = json!({"token": run(&format!("kubectl -n retiring create token {account}"))});
    let file = NamedTempFile::new().unwrap();
    fs::write(&file, config.to_string()).unwrap();

    let args: Vec<String> = serde_json::from_value(pod["spec"]["containers"][0]["args"].clone()).unwrap();
    let environment = format!("env KUBERNETES_NAMESPACE=retiring KUBECONFIG={}", file.path().display());
    let result = attempt(&format!("{environment} {} {}", process::program().display(), args.join(" ")), "");
    let phase = if result.is_ok() { "Succeeded" } else { "Failed" };
    patch(&format!("-n retiring pod {} --subresource status", name(pod)), &json!({"status": {"phase": phase}}));
    result.map(drop)
}

fn record_a_node(is_converted: bool) {
    let labels = json!({
        "app.kubernetes.io/component": "edge-record", "operator.openyurt.io/converted": is_converted.to_string(),
    });
    let annotations = json!({"operator.openyurt.io/node": "far-away"});
    let metadata =
        json!({"namespace": "retiring", "name": "left-record", "labels": labels, "annotations": annotations});
    apply(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}).to_string());
}

/// All that edge support or this test could have made.
fn objects() -> BTreeSet<String> {
    let kinds = "deployments,daemonsets,jobs,services,serviceaccounts,configmaps,rolebindings,clusterrolebindings";
    let names = run(&format!("kubectl get {kinds} -A -o name"));
    let is_ours = |name: &&str| ["yurt", "tunnel", "/left-"].iter().any(|part| name.contains(part));
    names.lines().filter(is_ours).map(str::to_owned).collect()
}

/// What a real operator makes for a `YurtCluster` that selects no node, and a Job that it has yet to delete.
fn leave_things_behind(lab: &Lab) {
    declare(&json!({"yurtTunnel": {}}));
    let operator = lab.start();
    wait_for_field(CLUSTER, "/metadata/finalizers", &json!(["cluster.operator.openyurt.io"]));
    for component in ["configmap yurt-hub-cfg", "daemonset yurt-tunnel-agent"] {
        eventually_equal(|| exists(&format!("-n kube-system {component}")), &true);
    }
    drop(operator);

    let pod = json!({"restartPolicy": "Never", "containers": [{"name": "convertor", "image": "none"}]});
    let labels = json!({"app.kubernetes.io/component": "convertor"});
    let metadata = json!({"namespace": "retiring", "name": "left-job", "labels": labels});
    let spec = json!({"suspend": true, "template": {"spec": pod}});
    apply(&json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": spec}).to_string());
}

#[track_caller]
fn assert_is_refusal(complaint: &str) {
    for part in ["converted to OpenYurt: far-away.", "kubectl delete yurtcluster cluster", "openyurt.io/abandon=true"] {
        assert!(complaint.contains(part), "{complaint}");
    }
}

/// The hook waits for this pod as for the operator's own, so the record comes between its two looks.
fn refuse_a_conversion_that_begins_as_the_operator_stops() {
    let labels =
        "app.kubernetes.io/name=nodewise,app.kubernetes.io/instance=retiring,app.kubernetes.io/component=operator";
    let nowhere = r#"{"spec":{"nodeSelector":{"nowhere":"at-all"}}}"#;
    run(&format!("kubectl -n retiring run slow --image none --labels {labels} --overrides {nowhere}"));
    thread::scope(|scope| {
        scope.spawn(|| {
            eventually_equal(|| get(OPERATOR)["spec"]["replicas"].take(), &json!(0));
            record_a_node(true);
            run("kubectl -n retiring delete pod slow");
        });
        assert_is_refusal(&with_its_job(&upgrade("")).unwrap_err());
    });
}

#[test]
#[ignore = "needs a cluster; run hack/test"]
fn edge_support_ends_only_when_no_node_is_converted_and_then_leaves_nothing() {
    let lab = Lab::new(&[]);
    let _installation = Installation { _namespace: Temporary::namespace("retiring") };
    leave_things_behind(&lab);
    run(&upgrade(""));
    run(&upgrade("--set edge.enabled=true --take-ownership --force-conflicts"));
    record_a_node(true);
    let (all, mut operator) = (objects(), get(OPERATOR));

    println!("refuse an upgrade, a rollback and an uninstall");
    for flags in ["", "--set edge.enabled=true,operator.enabled=false"] {
        assert_is_refusal(&attempt(&upgrade(&format!("--dry-run=server {flags}")), "").unwrap_err());
    }
    assert_is_refusal(&with_its_job(&format!("helm rollback {RELEASE} 1")).unwrap_err());
    assert_is_refusal(&with_its_job(&format!("helm uninstall {RELEASE}")).unwrap_err());
    assert!(run(&format!("helm status {RELEASE}")).contains("STATUS: deployed\nREVISION: 2"));
    assert!(!exists("-n retiring serviceaccount retiring-nodewise-retire-edge"));
    assert_eq!(get(OPERATOR)["metadata"]["generation"], operator["metadata"]["generation"]);

    println!("refuse late");
    record_a_node(false);
    refuse_a_conversion_that_begins_as_the_operator_stops();
    assert_eq!(get(OPERATOR)["spec"], operator["spec"].take());
    assert_eq!(objects(), all);

    println!("turn it off, and change the fields that the Job has set");
    record_a_node(false);
    with_its_job(&upgrade("--set operator.replicaCount=1,operator.ignoreRivals=true")).unwrap();
    assert_eq!(objects(), BTreeSet::new());
    assert_eq!(get(CLUSTER)["metadata"]["finalizers"], Value::Null);

    println!("without edge support the Job has no right to it, and needs none");
    with_its_job(&format!("helm rollback {RELEASE} 1")).unwrap();
    let left = run("kubectl -n retiring get jobs,serviceaccounts,roles,rolebindings -o name");
    assert!(!left.contains("edge"), "{left}");
}
