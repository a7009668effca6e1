//! The operator.

use serde_json::{Value, json};

use crate::support::release::{self, IMAGE, VERSION, wait_for_condition};
use crate::support::{Temporary, apply, attempt, eventually, eventually_equal, exists, get, nodes, patch, run};

pub const EXPORTERS_OBJECTS: [&str; 6] = [
    "keplerinternal kepler",
    "-n nodewise daemonset kepler",
    "-n nodewise service kepler",
    "-n nodewise serviceaccount kepler",
    "clusterrole nodewise-exporter",
    "clusterrolebinding nodewise-exporter",
];

fn resource(kind: &str, name: &str) -> Value {
    json!({"apiVersion": "kepler.system.sustainable.computing.io/v1alpha1", "kind": kind, "metadata": {"name": name}})
}

pub fn apply_kepler(name: &str) {
    apply(&resource("Kepler", name).to_string());
}

pub fn apply_internal(name: &str, namespace: &str) {
    let mut internal = resource("KeplerInternal", name);
    internal["spec"] =
        json!({"exporter": {"deployment": {"image": format!("{IMAGE}:{VERSION}"), "namespace": namespace}}});
    apply(&internal.to_string());
}

#[test]
#[ignore = "needs a cluster; run hack/test"]
fn a_kepler_shows_its_counts_and_owns_an_internal_resource_that_owns_the_exporter() {
    release::deploy_defaults();
    run("kubectl wait kepler/kepler --for condition=Available --timeout 10s");
    let table = run("kubectl get kepler");
    println!("{table}");
    let rows: Vec<Vec<_>> = table.lines().map(|line| line.split_whitespace().take(7).collect()).collect();
    let count = nodes::names().len().to_string();
    assert_eq!(rows[0], ["NAME", "PORT", "DESIRED", "CURRENT", "READY", "UP-TO-DATE", "AVAILABLE"]);
    assert_eq!(rows[1], ["kepler", "9103", &count, &count, &count, &count, &count]);

    let chain = ["kepler kepler", "keplerinternal kepler", "-n nodewise daemonset kepler"].map(get);
    for pair in chain.windows(2) {
        assert_eq!(pair[1]["metadata"]["ownerReferences"][0]["uid"], pair[0]["metadata"]["uid"]);
    }
}

#[test]
#[ignore = "needs a cluster; run hack/test"]
fn a_change_flows_down_and_its_result_flows_up() {
    release::deploy("--set exporter.port=9999 --set exporter.nodeSelector.nowhere=at-all");
    let message = wait_for_condition("kepler kepler", "Available", "False DaemonSetPodsNotRunning");
    assert!(message.contains("No node matches"), "{message}");
    assert_eq!(get("-n nodewise service kepler")["spec"]["ports"][0]["port"], 9999);
}

#[test]
#[ignore = "needs a cluster; run hack/test"]
fn deleted_objects_come_back() {
    release::deploy_defaults();
    for object in EXPORTERS_OBJECTS.iter().rev() {
        let uid = get(object)["metadata"]["uid"].as_str().unwrap().to_owned();
        run(&format!("kubectl delete {object} --wait=false"));
        let current = || run(&format!("kubectl get {object} --ignore-not-found -o jsonpath={{.metadata.uid}}"));
        eventually(|| {
            Some(current()).filter(|now| !now.is_empty() && *now != uid).ok_or(format!("{object} is not back"))
        });
    }
    wait_for_condition("keplerinternal kepler", "Available", "True DaemonSetReady");
}

#[test]
#[ignore = "needs a cluster; run hack/test"]
fn when_a_kepler_is_gone_so_is_all_that_it_made() {
    release::deploy_defaults();
    run("kubectl delete kepler kepler --timeout 1m");
    assert_eq!(EXPORTERS_OBJECTS.map(exists), [false; 6]);
}

#[test]
#[ignore = "needs a cluster; run hack/test"]
fn a_kepler_of_another_name_deploys_nothing_and_says_why() {
    release::deploy_defaults();
    let _kepler = Temporary::new("kepler other");
    apply_kepler("other");
    let message = wait_for_condition("kepler other", "Reconciled", "False InvalidKeplerResource");
    assert!(message.contains("named kepler"), "{message}");
    wait_for_condition("kepler other", "Available", "Unknown InvalidKeplerResource");
    assert!(!exists("keplerinternal other") && !exists("-n nodewise daemonset other"));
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
    let may = |account: &str, action: &str| {
        attempt(&format!("kubectl auth can-i {action} --as system:serviceaccount:nodewise:{account}"), "").is_ok()
    };
    let accounts = ["kepler", "nodewise-master", "nodewise-operator", "nodewise-worker"];
    for (action, wanted) in [
        ("list pods -A", [true, true, true, false]),
        ("patch nodes", [false, true, false, false]),
        ("create daemonsets -n nodewise", [false, false, true, false]),
        ("update nodefeatures -n nodewise", [false, false, false, true]),
        ("update nodefeatures -n default", [false; 4]),
        ("update configmaps/nodewise-brake -n nodewise", [false, true, false, false]),
        ("update configmaps/nodewise-worker -n nodewise", [false; 4]),
        ("create daemonsets -n kube-system", [false; 4]),
        ("get secrets -n nodewise", [false; 4]),
        ("create clusterrolebindings", [false; 4]),
        ("get nodes --subresource proxy", [false; 4]),
        ("patch customresourcedefinitions/nodefeatures.nfd.k8s-sigs.io", [false; 4]),
    ] {
        assert_eq!(accounts.map(|account| may(account, action)), wanted, "{action}");
    }
}
