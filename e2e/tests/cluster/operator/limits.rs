//! What the operator may not do, and what it says then.

use serde_json::json;

use super::apply_internal;
use crate::support::release::{self, wait_for_condition};
use crate::support::{Temporary, attempt, eventually, eventually_equal, exists, get, patch, run, run_with};

fn may(account: &str, action: &str) -> bool {
    attempt(&format!("kubectl auth can-i {action} --as system:serviceaccount:nodewise:{account}"), "").is_ok()
}

#[test]
#[ignore = "needs a cluster; run hack/test"]
fn an_object_of_someone_elses_is_neither_changed_nor_deleted() {
    release::deploy_defaults();
    let _temporary = (Temporary::new("keplerinternal taken"), Temporary::new("-n nodewise service taken"));
    run("kubectl -n nodewise create service clusterip taken --tcp 80");
    let before = get("-n nodewise service taken");
    apply_internal("taken", "nodewise");
    let message = wait_for_condition("keplerinternal taken", "Reconciled", "False ReconcileError");
    assert!(message.contains("Service nodewise/taken"), "{message}");

    run("kubectl delete keplerinternal taken --timeout 1m");
    assert_eq!(get("-n nodewise service taken"), before);
    assert_eq!(get("clusterrolebinding nodewise-exporter")["subjects"].as_array().unwrap().len(), 1);
}

#[test]
#[ignore = "needs a cluster; run hack/test"]
fn a_namespace_that_refuses_the_exporter_gets_a_condition_with_the_fix() {
    const TRIAL: &str = "keplerinternal trial";
    release::deploy_defaults();
    let (namespace, internal) = (Temporary::namespace("strict"), Temporary::new(TRIAL));
    run("kubectl label namespace strict pod-security.kubernetes.io/enforce=baseline");
    apply_internal("trial", "strict");
    assert!(wait_for_condition(TRIAL, "Reconciled", "False ReconcileError").contains("operator.namespaces"));

    release::deploy("--set operator.namespaces={strict}");
    let fix = eventually(|| {
        let message = wait_for_condition(TRIAL, "Available", "False DaemonSetPodsNotRunning");
        message.split_once("Allow them with: ").map(|(_, fix)| fix.to_owned()).ok_or(message.clone())
    });
    run(&fix);
    wait_for_condition(TRIAL, "Available", "True DaemonSetReady");

    // The only way to a DaemonSet that cannot be read, on an API server that still takes the status.
    let binding = run("kubectl -n strict get rolebinding nodewise-operator -o json");
    run("kubectl -n strict delete rolebinding nodewise-operator");
    eventually_equal(|| may("nodewise-operator", "list daemonsets -n strict"), &false);
    run(&format!("kubectl annotate {TRIAL} look=again"));
    assert!(wait_for_condition(TRIAL, "Available", "Unknown DaemonSetError").contains("helm upgrade"));
    run_with("kubectl create -f -", &binding);
    wait_for_condition(TRIAL, "Available", "True DaemonSetReady");

    patch(TRIAL, &json!({"spec": {"exporter": {"deployment": {"namespace": "nodewise"}}}}));
    eventually_equal(
        || ["strict", "nodewise"].map(|place| exists(&format!("-n {place} daemonset trial"))),
        &[false, true],
    );

    // The operator's rights there go with the namespace, and that must hold up nothing else.
    drop(namespace);
    patch(TRIAL, &json!({"spec": {"exporter": {"deployment": {"port": 9104}}}}));
    wait_for_condition(TRIAL, "Reconciled", "True ReconcileSuccess");
    drop(internal);
    release::deploy("");
}

#[test]
#[ignore = "needs a cluster; run hack/test"]
fn each_component_has_its_own_rights_and_no_others() {
    release::deploy_defaults();
    let accounts = ["kepler", "nodewise-master", "nodewise-operator", "nodewise-worker"];
    for (action, wanted) in [
        ("list pods -A", [true, true, false, false]),
        ("list pods -n nodewise", [true, true, true, false]),
        ("patch nodes", [false, true, false, false]),
        ("create daemonsets -n nodewise", [false, false, true, false]),
        ("update nodefeatures -n nodewise", [false, false, false, true]),
        ("update nodefeatures -n default", [false; 4]),
        ("update configmaps/nodewise-brake -n nodewise", [false, true, false, false]),
        ("update configmaps/nodewise-worker -n nodewise", [false; 4]),
        ("create daemonsets -n kube-system", [false; 4]),
        ("get secrets -n nodewise", [false, false, true, false]),
        ("get secrets -n default", [false; 4]),
        ("list secrets -A", [false; 4]),
        ("patch namespaces/default -n default", [false; 4]),
        ("delete namespaces/nodewise -n nodewise", [false; 4]),
        ("patch clusterrolebindings/nodewise-exporter", [false, false, true, false]),
        ("patch clusterrolebindings/cluster-admin", [false; 4]),
        ("bind clusterroles/cluster-admin", [false; 4]),
        ("patch clusterroles/nodewise-exporter", [false; 4]),
        ("escalate clusterroles/nodewise-exporter", [false; 4]),
        ("create tokenreviews", [false; 4]),
        ("get nodes --subresource proxy", [false; 4]),
        ("patch customresourcedefinitions/nodefeatures.nfd.k8s-sigs.io", [false; 4]),
    ] {
        assert_eq!(accounts.map(|account| may(account, action)), wanted, "{action}");
    }
}
