//! Which facades deploy, and what their status says.

use std::thread::sleep;
use std::time::Duration;

use serde_json::{Value, json};

use super::kinds::{apply_our_crds, our_crd, replace_crd};
use super::lab::{Lab, basics, inventory};
use super::others::make_available;
use super::reader::get;
use super::resources::{
    KEPLER, POWER_MONITOR, assert_says, condition, create, edit, equal, items, kepler, power_monitor, soon, wait_for,
    wait_for_field, wait_until_reconciled,
};
use crate::support::{attempt, list, patch, run};

#[test]
#[ignore = "needs a cluster; run hack/test"]
fn another_name_is_refused_and_one_from_before_the_rule_deploys_nothing() {
    let lab = Lab::new(&[]);
    let misnamed = [(kepler(), "kepler"), (power_monitor(), "power-monitor")].map(|(mut facade, right_name)| {
        facade["metadata"]["name"] = "other".into();
        (facade, right_name)
    });
    for (facade, _) in &misnamed {
        let mut lax = our_crd(&format!("{}s", facade["kind"].as_str().unwrap().to_lowercase()));
        let schema = lax["spec"]["versions"][0]["schema"]["openAPIV3Schema"].as_object_mut().unwrap();
        schema.remove("x-kubernetes-validations").unwrap();
        replace_crd(&lax);
        soon(|| attempt("kubectl create -f -", &facade.to_string()));
    }
    apply_our_crds();
    for (facade, right_name) in &misnamed {
        let another = facade.to_string().replace("other", "another");
        let refusal = soon(|| attempt("kubectl create --dry-run=server -f -", &another).map_or_else(Ok, Err));
        assert_says(refusal.split_once("is invalid").unwrap().1, right_name);
    }

    let _operator = lab.start(&[]);
    for (facade, right_name) in &misnamed {
        let kind = facade["kind"].as_str().unwrap();
        let what = format!("{kind} other");
        assert_says(&wait_for(&what, &format!("Reconciled=False Invalid{kind}Resource")), right_name);
        wait_for(&what, &format!("Available=Unknown Invalid{kind}Resource"));
    }
    assert_eq!(lab.objects(), inventory(["kepler other", "powermonitor other"]));

    // They hold no claim on their nodes, and take nothing with them.
    create(&[power_monitor()]);
    wait_until_reconciled(POWER_MONITOR);
    run("kubectl delete kepler/other powermonitor/other --timeout 2m");
    assert_eq!(lab.objects(), &basics("ours", "power-monitor") | &inventory([POWER_MONITOR]));
}

#[test]
#[ignore = "needs a cluster; run hack/test"]
fn a_second_facade_deploys_only_while_it_shares_no_node_with_the_first() {
    let lab = Lab::new(&[]);
    let _operator = lab.start(&[]);
    let select = |pool: &str| edit(POWER_MONITOR, "replace", "/spec/kepler/deployment/nodeSelector/pool", &json!(pool));
    let first_alone = &basics("ours", "kepler") | &inventory([KEPLER, POWER_MONITOR]);
    let assert_second_waits = || {
        assert_says(&wait_for(POWER_MONITOR, "Reconciled=False NodesAlreadyMetered"), "Kepler");
        wait_for(POWER_MONITOR, "Available=Unknown NodesAlreadyMetered");
        lab.wait_for_exactly(&first_alone);
        wait_until_reconciled(KEPLER);
    };

    create(&[kepler()]);
    wait_until_reconciled(KEPLER);
    let mut second = power_monitor();
    second["spec"]["kepler"] = json!({});
    create(&[second]);
    assert_second_waits();

    patch(POWER_MONITOR, &json!({"spec": power_monitor()["spec"]}));
    wait_until_reconciled(POWER_MONITOR);
    assert_eq!(lab.objects(), &first_alone | &basics("ours", "power-monitor"));

    select("a");
    assert_second_waits();
    run("kubectl delete kepler kepler --timeout 2m");
    wait_until_reconciled(POWER_MONITOR);
    assert_eq!(lab.objects(), &basics("ours", "power-monitor") | &inventory([POWER_MONITOR]));
    lab.assert_nothing_was_forbidden();
}

/// Every version of the Kepler after this one, up to the present.
fn history_after(start: &Value) -> Vec<Value> {
    let version = start["metadata"]["resourceVersion"].as_str().unwrap();
    let path = format!("/apis/{}/keplers", start["apiVersion"].as_str().unwrap());
    let events = run(&format!("kubectl get --raw {path}?watch=true&timeoutSeconds=1&resourceVersion={version}"));
    events.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()["object"].take()).collect()
}

#[test]
#[ignore = "needs a cluster; run hack/test"]
fn a_status_speaks_of_its_generation_and_its_times_move_only_with_it() {
    let lab = Lab::new(&[]);
    let _operator = lab.start(&[]);
    create(&[kepler()]);
    make_available(KEPLER);
    let start = get(KEPLER);
    assert_eq!(start["status"]["namespace"], "ours");
    assert_eq!(start["status"]["exporter"]["numberReady"], 1);
    // Times have whole seconds.
    sleep(Duration::from_secs(1));

    // Each of these generations has an outcome that differs from the one before.
    patch(KEPLER, &json!({"spec": {"exporter": {"deployment": {"port": 9200}}}}));
    wait_for_field("-n ours service kepler", "/spec/ports/0/port", &json!(9200));
    let rolled_out = soon(|| condition(KEPLER, "Available=False DaemonSetPodsNotRunning"));
    patch(KEPLER, &json!({"spec": {"exporter": {"redfish": {"secretRef": "absent"}}}}));
    assert_says(&wait_for(KEPLER, "Reconciled=False ReconcileError"), "ours/absent");
    patch(KEPLER, &json!({"spec": {"exporter": {"redfish": null}}}));
    wait_until_reconciled(KEPLER);
    assert_ne!(rolled_out["lastTransitionTime"], start["status"]["conditions"][1]["lastTransitionTime"]);

    let history = [vec![start.clone()], history_after(&start)].concat();
    assert!(history.len() >= 7, "{history:#?}");
    for pair in history.windows(2) {
        let [before, after] = [0, 1].map(|index| &pair[index]["status"]["conditions"]);
        assert_eq!(*after, pair[1]["status"]["exporter"]["conditions"]);
        for (old, new) in items(before).iter().zip(items(after)) {
            assert!(old["status"] != new["status"] || old["lastTransitionTime"] == new["lastTransitionTime"], "{new}");
            let generation = new["observedGeneration"].as_u64().unwrap();
            if new["type"] == "Reconciled" {
                assert_eq!(new["status"] == "True", generation != 3, "{new}");
            } else {
                assert!(new["status"] != "True" || generation == 1, "{new}");
            }
        }
    }

    let events =
        format!("events -n default --field-selector involvedObject.uid={}", start["metadata"]["uid"].as_str().unwrap());
    let has_event = |reason: &str| list(&events).iter().any(|event| event["reason"] == reason);
    soon(|| equal(&["DaemonSetReady", "ReconcileError"].map(has_event), &[true; 2]));
}

#[test]
#[ignore = "needs a cluster; run hack/test"]
fn an_older_crd_gets_a_condition_with_the_fix() {
    let lab = Lab::new(&[]);
    let mut older = our_crd("keplerinternals");
    let path = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/exporter/properties";
    older.pointer_mut(path).unwrap().as_object_mut().unwrap().retain(|field, _| field == "deployment");
    replace_crd(&older);
    soon(|| attempt("kubectl explain keplerinternal.spec.exporter.conventions", "").map_or_else(Ok, Err));

    let _operator = lab.start(&[]);
    create(&[kepler()]);
    assert_says(&wait_for(KEPLER, "Reconciled=False ReconcileError"), "upgradeCrds");
    apply_our_crds();
    wait_until_reconciled(KEPLER);
}
