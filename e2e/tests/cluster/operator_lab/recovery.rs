//! Crashes, drift and a change of leader.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::kinds::{OPENSHIFT, PROMETHEUS};
use super::lab::{Lab, assert_is_safe, basics, inventory};
use super::optional::keplers_objects;
use super::others::create_users_objects;
use super::process;
use super::reader::{fetch, get, list};
use super::resources::{
    KEPLER, POWER_MONITOR, condition, create, edit, equal, kepler, power_monitor, soon, wait_for_field,
    wait_until_reconciled,
};
use super::tap::{Tap, is_about_the_lease};
use crate::support::{patch, run};

/// Kills the operator just before each write that it has not tried yet, and starts another. Gives the number of kills.
fn crash_until(lab: &Lab, is_done: impl Fn() -> Result<(), String>) -> usize {
    lab.tap.shut_at_each_new_write();
    let mut kills = 0;
    loop {
        let operator = lab.start(&[]);
        let has_finished = soon(|| if lab.tap.is_shut() { Ok(false) } else { is_done().map(|()| true) });
        drop(operator);
        lab.tap.reopen();
        if has_finished {
            return kills;
        }
        kills += 1;
    }
}

#[test]
#[ignore = "needs a cluster; run hack/test"]
fn creation_and_deletion_survive_a_kill_before_every_write() {
    let lab = Lab::new(&[PROMETHEUS, OPENSHIFT]);
    let users = create_users_objects("ours");
    let secret = get("-n ours secret mine");
    let mut facade = kepler();
    facade["spec"]["exporter"]["redfish"] = json!({"secretRef": "mine"});
    create(&[facade]);
    let creating = crash_until(&lab, || condition(KEPLER, "Reconciled=True ReconcileSuccess").map(drop));
    assert_eq!(lab.objects(), &(&keplers_objects() | &users) | &inventory([KEPLER]));

    run("kubectl delete kepler kepler --wait=false");
    let deleting = crash_until(&lab, || equal(&list("keplers", "")?.len(), &0));
    assert_eq!(lab.objects(), users);
    assert_eq!(get("-n ours secret mine"), secret);
    assert_is_safe("ours");
    println!("killed {creating} times during creation, and {deleting} times during deletion");
    assert!(creating >= keplers_objects().len() && deleting >= keplers_objects().len());
}

/// A field that matters, and a wrong value for it.
fn damage(object: &str) -> (&'static str, Value) {
    let kind = object.split(' ').nth_back(1).unwrap();
    match kind {
        "clusterrolebinding" => ("/subjects/0/name", json!("intruder")),
        "configmap" if object.contains("openshift") => {
            ("/metadata/labels/console.openshift.io~1dashboard", json!("no"))
        }
        "configmap" => ("/data/config.yaml", json!("")),
        "daemonset" => ("/spec/template/spec/containers/0/image", json!("another")),
        "keplerinternal" => ("/spec/exporter/deployment/image", json!("another")),
        "prometheusrule" => ("/spec/groups/0/rules/0/expr", json!("0")),
        "securitycontextconstraints" => ("/allowPrivilegedContainer", json!(true)),
        // The number is the key of this list, so to apply the right one merely adds a second port of the same name.
        "service" => ("/spec/ports/0/port", json!(1)),
        // This takes it out of a watch by label.
        "serviceaccount" => ("/metadata/labels/app.kubernetes.io~1managed-by", json!("another")),
        "servicemonitor" => ("/spec/endpoints/0/interval", json!("1s")),
        _ => panic!("{object} has no case"),
    }
}

#[test]
#[ignore = "needs a cluster; run hack/test"]
fn each_object_is_mended_within_seconds_of_an_edit_or_a_deletion() {
    let lab = Lab::new(&[PROMETHEUS, OPENSHIFT]);
    let _operator = lab.start(&[]);
    create(&[kepler()]);
    wait_until_reconciled(KEPLER);
    let mut slowest = Duration::ZERO;
    let originals: Vec<_> = keplers_objects().iter().map(|object| get(object)).collect();
    for (object, original) in keplers_objects().into_iter().zip(originals) {
        let (path, wrong) = damage(&object);
        let parent = path.rsplit_once('/').unwrap().0;
        let checked = if parent.is_empty() { path } else { parent };
        let right = original.pointer(checked).unwrap();
        let acts: [&dyn Fn(); 2] = [&|| edit(&object, "replace", path, &wrong), &|| {
            run(&format!("kubectl delete {object} --wait=false"));
        }];
        for act in acts {
            // All the others go with the KeplerInternal.
            soon(|| fetch(&object));
            lab.tap.wait_for_silence(Duration::from_millis(100));
            act();
            let start = Instant::now();
            soon(|| {
                let found = fetch(&object)?;
                equal(&(found.pointer(checked), &found["metadata"]["deletionTimestamp"]), &(Some(right), &Value::Null))
            });
            slowest = slowest.max(start.elapsed());
            assert!(slowest < Duration::from_secs(20), "{object} took {slowest:?}");
        }
    }
    println!("the slowest repair took {slowest:?}");
    lab.wait_for_exactly(&(&keplers_objects() | &inventory([KEPLER])));
    wait_until_reconciled(KEPLER);
    lab.assert_nothing_was_forbidden();
}

#[test]
#[ignore = "needs a cluster; run hack/test"]
fn one_of_two_operators_works_and_the_other_takes_over() {
    const LEASE: &str = "-n ours lease 0d9cbc82.sustainable.computing.io";
    let (lab, second_tap) = (Lab::new(&[]), Tap::new());
    let first = process::operator(&lab.tap, "first", &["--leader-elect"]);
    wait_for_field(LEASE, "/spec/holderIdentity", &json!("first"));
    let _second = process::operator(&second_tap, "second", &["--leader-elect"]);
    soon(|| equal(&second_tap.take().reads.iter().any(|read| is_about_the_lease(read)), &true));

    // Off OpenShift, the operator makes the certificate, and so must remove it.
    let mut facade = power_monitor();
    facade["spec"]["kepler"]["deployment"]["security"] = json!({"mode": "rbac", "allowedSANames": ["ours:default"]});
    create(&[facade]);
    wait_until_reconciled(POWER_MONITOR);
    let plain = &basics("ours", "power-monitor") | &inventory([POWER_MONITOR]);
    let guard = inventory(["-n ours secret power-monitor-tls", "clusterrolebinding nodewise-exporter-tokens"]);
    assert_eq!(lab.objects(), &plain | &guard);
    assert_eq!(second_tap.take().writes, [""; 0]);

    first.terminate();
    patch(POWER_MONITOR, &json!({"spec": {"kepler": {"deployment": {"security": {"mode": "none"}}}}}));
    wait_until_reconciled(POWER_MONITOR);
    assert_eq!(get(LEASE)["spec"]["holderIdentity"], "second");
    assert_eq!(lab.objects(), plain);
}
