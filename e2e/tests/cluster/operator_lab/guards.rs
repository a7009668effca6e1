//! What must still hold while a change is failing, or after someone else has stepped in.

use std::time::Duration;

use serde_json::{Value, json};

use super::lab::{Lab, basics, inventory};
use super::reader::{fetch, get, list};
use super::resources::{
    KEPLER, POWER_MONITOR, assert_says, create, edit, equal, kepler, power_monitor, soon, wait_for, wait_for_field,
    wait_until_reconciled,
};
use crate::support::{patch, run};

fn change_monitor(settings: &Value) {
    patch(POWER_MONITOR, &json!({"spec": {"kepler": settings}}));
}

fn deploy_protected_monitor() {
    let mut facade = power_monitor();
    facade["spec"]["kepler"]["deployment"]["security"] =
        json!({"mode": "rbac", "allowedSANames": ["a:stays", "a:goes"]});
    create(&[facade]);
    wait_until_reconciled(POWER_MONITOR);
}

fn missing_config_map() -> Value {
    json!({"additionalConfigMaps": [{"name": "absent"}]})
}

#[test]
#[ignore = "needs a cluster; run hack/test"]
fn a_certificate_that_the_user_puts_in_our_secret_becomes_theirs() {
    const SECRET: &str = "-n ours secret power-monitor-tls";
    let lab = Lab::new(&[]);
    let _operator = lab.start(&[]);
    deploy_protected_monitor();
    let theirs = json!({"tls.crt": "Y2VydA==", "tls.key": "a2V5"});
    patch(SECRET, &json!({"data": theirs}));
    wait_for_field(SECRET, "/data", &theirs);

    change_monitor(&json!({"deployment": {"security": {"mode": "none"}}}));
    wait_until_reconciled(POWER_MONITOR);
    run("kubectl delete powermonitor power-monitor --timeout 2m");
    assert_eq!(lab.objects(), inventory([SECRET]));
    let secret = get(SECRET);
    assert_eq!([&secret["data"], &secret["metadata"]["ownerReferences"]], [&theirs, &Value::Null]);
}

#[test]
#[ignore = "needs a cluster; run hack/test"]
fn an_account_loses_its_access_even_while_a_config_map_is_missing() {
    let lab = Lab::new(&[]);
    let _operator = lab.start(&[]);
    deploy_protected_monitor();
    let pods = || get("-n ours daemonset power-monitor")["spec"]["template"].take();
    let before = pods();
    change_monitor(
        &json!({"deployment": {"security": {"allowedSANames": ["a:stays"]}}, "config": missing_config_map()}),
    );
    assert_says(&wait_for(POWER_MONITOR, "Reconciled=False ReconcileError"), "ours/absent");
    let file = get("-n ours configmap power-monitor")["data"]["config.yaml"].to_string();
    assert_eq!(["a:stays", "a:goes"].map(|account| file.contains(account)), [true, false]);
    assert_ne!(pods(), before);
}

#[test]
#[ignore = "needs a cluster; run hack/test"]
fn a_node_that_a_failed_change_has_not_left_is_still_taken() {
    let lab = Lab::new(&[]);
    let _operator = lab.start(&[]);
    create(&[power_monitor()]);
    wait_until_reconciled(POWER_MONITOR);
    change_monitor(&json!({"deployment": {"nodeSelector": {"pool": "c"}}, "config": missing_config_map()}));
    assert_says(&wait_for(POWER_MONITOR, "Available=Degraded ReconcileError"), "earlier settings");

    let mut second = kepler();
    second["spec"]["exporter"]["deployment"]["nodeSelector"]["pool"] = "b".into();
    create(&[second]);
    assert_says(&wait_for(KEPLER, "Reconciled=False NodesAlreadyMetered"), "the node b");
    change_monitor(&json!({"config": null}));
    wait_until_reconciled(KEPLER);
}

#[test]
#[ignore = "needs a cluster; run hack/test"]
fn fields_that_others_add_to_the_pods_are_removed_but_a_restart_is_not_undone() {
    const DAEMON_SET: &str = "-n ours daemonset kepler";
    let lab = Lab::new(&[]);
    let _operator = lab.start(&[]);
    create(&[kepler()]);
    wait_until_reconciled(KEPLER);
    let pod = get(DAEMON_SET)["spec"]["template"]["spec"].take();
    run("kubectl -n ours rollout restart daemonset kepler");
    edit(DAEMON_SET, "add", "/spec/template/spec/runtimeClassName", &json!("other"));
    edit(DAEMON_SET, "add", "/spec/template/spec/containers/-", &json!({"name": "sidecar", "image": "other"}));

    let mended = wait_for_field(DAEMON_SET, "/spec/template/spec", &pod);
    assert!(mended["spec"]["template"]["metadata"]["annotations"]["kubectl.kubernetes.io/restartedAt"].is_string());
    lab.assert_nothing_was_forbidden();
}

#[test]
#[ignore = "needs a cluster; run hack/test"]
fn an_orphaned_exporter_keeps_running_and_the_next_facade_takes_it_over() {
    let lab = Lab::new(&[]);
    let _operator = lab.start(&[]);
    create(&[kepler()]);
    wait_until_reconciled(KEPLER);
    let uid = || get("-n ours daemonset kepler")["metadata"]["uid"].take();
    let before = uid();
    run("kubectl delete kepler kepler --cascade=orphan --timeout 2m");
    assert_eq!(lab.objects(), basics("ours", "kepler"));

    create(&[kepler()]);
    wait_until_reconciled(KEPLER);
    assert_eq!(uid(), before);
    run("kubectl delete kepler kepler --timeout 2m");
    assert_eq!(lab.objects(), inventory([""; 0]));
}

#[test]
#[ignore = "needs a cluster; run hack/test"]
fn an_exporter_comes_back_in_its_namespace_when_its_internal_resource_is_deleted() {
    let lab = Lab::new(&[]);
    let operator = lab.start(&["--deployment-namespace=power-monitor"]);
    create(&[kepler()]);
    wait_until_reconciled(KEPLER);
    drop(operator);

    // This one would put a new Kepler's exporter in its own.
    let _operator = lab.start(&["--watch-namespaces=power-monitor"]);
    run("kubectl delete keplerinternal kepler --timeout 2m");
    lab.wait_for_exactly(&(&basics("power-monitor", "kepler") | &inventory([KEPLER])));
}

#[test]
#[ignore = "needs a cluster; run hack/test"]
fn a_rivals_lease_stops_all_writes_but_events_unless_it_is_to_be_ignored() {
    let lab = Lab::new(&[]);
    let now = run("date -u +%Y-%m-%dT%H:%M:%S.000000Z");
    create(&[json!({
        "apiVersion": "coordination.k8s.io/v1", "kind": "Lease",
        "metadata": {"namespace": "theirs", "name": "0d9cbc82.sustainable.computing.io"},
        "spec": {"holderIdentity": "them", "renewTime": now, "leaseDurationSeconds": 280},
    })]);
    let operator = lab.start(&[]);
    create(&[kepler()]);
    soon(|| equal(&list("events", "")?.iter().any(|event| event["reason"] == "RivalOperator"), &true));
    lab.tap.wait_for_silence(Duration::from_millis(300));
    assert!(fetch(KEPLER).unwrap()["metadata"]["finalizers"].is_null());
    assert_eq!(lab.objects(), inventory([KEPLER]));

    drop(operator);
    let _operator = lab.start(&["--ignore-rivals"]);
    wait_until_reconciled(KEPLER);
}
