//! A cluster in which upstream's operator has run.

mod edges;
pub mod installation;

use std::time::Duration;

use serde_json::{Value, json};

use self::installation::{Installation, THEIR_IMAGE};
use super::kinds::PROMETHEUS;
use super::lab::{Inventory, Lab, assert_is_safe, inventory};
use super::others::make_available;
use super::process::{IMAGE, Process};
use super::reader::{get, list};
use super::resources::{KEPLER, assert_says, equal, items, soon, wait_for, wait_until_reconciled};
use crate::support::{patch, run};

/// As the chart starts it where upstream's exporters are.
pub fn start_ours(lab: &Lab) -> Process {
    lab.start(&["--leader-elect", "--watch-namespaces=kepler-operator,power-monitor"])
}

/// What must outlast a takeover.
pub struct Before<'a> {
    installations: &'a [Installation],
    daemon_sets: Vec<Value>,
    users_objects: Inventory,
    contents: Vec<Value>,
}

impl<'a> Before<'a> {
    pub fn note(installations: &'a [Installation]) -> Self {
        for each in installations {
            let owners = get(&format!("namespace {}", each.namespace))["metadata"]["ownerReferences"].take();
            assert_eq!(owners[0]["name"], each.name());
        }
        let users_objects: Inventory = installations.iter().flat_map(|each| each.users_objects.clone()).collect();
        Self {
            installations,
            daemon_sets: installations.iter().map(|each| get(&each.daemon_set())).collect(),
            contents: users_objects.iter().map(|object| get(object)).collect(),
            users_objects,
        }
    }

    /// Waits until all is ours, and says of each DaemonSet whether it is the one from before.
    pub fn assert_taken_over(&self, lab: &Lab) -> Vec<bool> {
        lab.wait_for_exactly(&self.installations.iter().flat_map(Installation::objects_afterwards).collect());
        let check = |(each, old): (&Installation, &Value)| {
            wait_until_reconciled(&each.what());
            assert_is_safe(each.namespace);
            let new = get(&each.daemon_set());
            let template = &new["spec"]["template"];
            assert_eq!(items(&template["spec"]["containers"]).len(), 1);
            assert_eq!(template["spec"]["containers"][0]["image"], IMAGE);
            assert_eq!(new["spec"]["selector"]["matchLabels"], each.pod_labels());
            let owners: Vec<_> =
                items(&new["metadata"]["ownerReferences"]).iter().map(|owner| &owner["kind"]).collect();
            assert_eq!(owners, ["KeplerInternal"]);
            let text =
                format!("{template}{}", get(&format!("-n {} configmap {}", each.namespace, each.name()))["data"]);
            for remnant in
                ["kube-rbac-proxy", "/usr/bin/kepler", "KEPLER_LOG_LEVEL", "lib-modules", r#""privileged":true"#]
            {
                assert!(!text.contains(remnant), "{remnant} is left in {text}");
            }
            make_available(&each.what());
            new["metadata"]["uid"] == old["metadata"]["uid"]
        };
        self.installations.iter().zip(&self.daemon_sets).map(check).collect()
    }

    pub fn delete_facades(&self) {
        for each in self.installations {
            run(&format!("kubectl delete {} --wait=false", each.what()));
        }
    }

    pub fn assert_only_the_users_objects_remain(&self, lab: &Lab) {
        lab.wait_for_exactly(&self.users_objects);
        self.installations.iter().for_each(|each| assert_is_safe(each.namespace));
        assert_eq!(self.users_objects.iter().map(|object| get(object)).collect::<Vec<_>>(), self.contents);
    }
}

fn both_generations() -> [Installation; 2] {
    [Installation::kepler("kepler-operator"), Installation::power_monitor("power-monitor")]
}

#[test]
#[ignore = "needs a cluster; run hack/test"]
fn both_generations_are_adopted_in_place_and_go_without_the_users_objects() {
    let lab = Lab::new(&[PROMETHEUS]);
    let installations = both_generations();
    installations.iter().for_each(Installation::leave_behind);
    let before = Before::note(&installations);
    let _operator = start_ours(&lab);
    assert_eq!(before.assert_taken_over(&lab), [true, true]);
    before.delete_facades();
    before.assert_only_the_users_objects_remain(&lab);
    lab.assert_nothing_was_forbidden();
}

#[test]
#[ignore = "needs a cluster; run hack/test"]
fn a_daemon_set_with_another_selector_is_replaced() {
    let lab = Lab::new(&[PROMETHEUS]);
    let installations = [Installation::kepler("kepler-operator")];
    installations[0].leave_behind_with(&json!({"app.kubernetes.io/component": "exporter", "from": "another-version"}));
    let before = Before::note(&installations);
    let _operator = start_ours(&lab);
    assert_eq!(before.assert_taken_over(&lab), [false]);
    soon(|| equal(&list("pods", "from")?.len(), &0));
}

#[test]
#[ignore = "needs a cluster; run hack/test"]
fn a_kepler_for_which_upstream_deploys_nothing_gives_way_to_its_power_monitor() {
    let lab = Lab::new(&[PROMETHEUS]);
    let mut installations = both_generations();
    installations[0].facade["spec"] = json!({"exporter": {}});
    installations.iter().for_each(Installation::leave_behind);
    run(&format!("kubectl delete {}", installations[0].daemon_set()));
    let deprecated = json!({
        "type": "Reconciled", "status": "Degraded", "reason": "KeplerResourceDeprecated", "message": "Deprecated",
        "observedGeneration": 1, "lastTransitionTime": "2025-07-01T00:00:00Z",
    });
    patch("keplerinternal kepler --subresource status", &json!({"status": {"conditions": [deprecated]}}));

    let _operator = start_ours(&lab);
    wait_for(KEPLER, "Reconciled=False NodesAlreadyMetered");
    let [kepler, power_monitor] = &installations;
    lab.wait_for_exactly(&(&(&power_monitor.objects_afterwards() | &kepler.users_objects) | &inventory([KEPLER])));
    assert_is_safe(kepler.namespace);
}

#[test]
#[ignore = "needs a cluster; run hack/test"]
fn the_users_own_internal_resources_keep_their_exporters() {
    const INTERNAL: &str = "keplerinternal kepler";
    let lab = Lab::new(&[PROMETHEUS]);
    let installations = both_generations();
    installations.iter().for_each(Installation::leave_behind);
    let patch_both = |both: &str, field: &str| {
        run(&format!(r#"kubectl patch {both} --type merge -p {{"metadata":{{"{field}":null}}}}"#));
    };
    patch_both("keplerinternal/kepler powermonitorinternal/power-monitor", "ownerReferences");
    patch_both("kepler/kepler powermonitor/power-monitor", "finalizers");
    let before = Before::note(&installations);
    before.delete_facades();
    let image = |index: usize| {
        get(&installations[index].daemon_set())["spec"]["template"]["spec"]["containers"][0]["image"].take()
    };

    let _operator = start_ours(&lab);
    assert_says(&wait_for(INTERNAL, "Reconciled=False ReconcileError"), IMAGE);
    assert_eq!([0, 1].map(image), [THEIR_IMAGE; 2]);
    patch(INTERNAL, &json!({"spec": {"exporter": {"deployment": {"image": IMAGE}}}}));
    wait_until_reconciled(INTERNAL);
    assert_eq!([0, 1].map(image), [IMAGE, THEIR_IMAGE]);

    run("kubectl delete keplerinternal/kepler powermonitorinternal/power-monitor --timeout 2m");
    before.assert_only_the_users_objects_remain(&lab);
}

#[test]
#[ignore = "needs a cluster; run hack/test"]
fn what_was_deleted_while_no_operator_ran_goes_without_its_namespace() {
    let lab = Lab::new(&[PROMETHEUS]);
    let installations = both_generations();
    installations.iter().for_each(Installation::leave_behind);
    let before = Before::note(&installations);
    before.delete_facades();
    let _operator = start_ours(&lab);
    before.assert_only_the_users_objects_remain(&lab);
}

#[test]
#[ignore = "needs a cluster; run hack/test"]
fn nothing_is_released_while_it_owns_a_namespace_that_is_out_of_reach() {
    let lab = Lab::new(&[PROMETHEUS]);
    let installations = [Installation::kepler("elsewhere"), Installation::power_monitor("theirs")];
    installations.iter().for_each(Installation::leave_behind);
    let (before, objects) = (Before::note(&installations), lab.objects());
    let _operator = start_ours(&lab);
    let assert_held = || {
        for each in &installations {
            let message = wait_for(&each.what(), "Reconciled=False ReconcileError");
            assert_says(&message, "operator.namespaces");
            assert!(message.contains(each.namespace));
        }
        lab.tap.wait_for_silence(Duration::from_millis(700));
        assert_eq!(&objects - &lab.objects(), Inventory::new());
        for each in &installations {
            assert_eq!(get(&each.daemon_set())["spec"]["template"]["spec"]["containers"][0]["image"], THEIR_IMAGE);
        }
    };
    assert_held();
    wait_for(KEPLER, "Available=Unknown DaemonSetError");
    before.delete_facades();
    assert_held();

    // Whoever has the right can set them free.
    run(r#"kubectl patch namespace elsewhere theirs --type merge -p {"metadata":{"ownerReferences":null}}"#);
    before.assert_only_the_users_objects_remain(&lab);
}
