//! Install, upgrade, uninstall and install again.

use serde_json::json;

use crate::operator::{EXPORTERS_OBJECTS, apply_internal, apply_kepler};
use crate::support::features::{Labelled, assert_nothing_was_lost, node_feature};
use crate::support::nodes;
use crate::support::objects::names;
use crate::support::release::{self, IMAGE, VERSION, wait_for_condition};
use crate::support::watch::NodeWatch;
use crate::support::{Temporary, apply, eventually_equal, exists, get, run, run_with};

const CRD: &str = "crd nodefeatures.nfd.k8s-sigs.io";
const NEW_FIELD: &str = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/labelsRequest";
const EXPORTERS_ROLES: [&str; 2] = ["clusterrole/nodewise-exporter", "clusterrole/nodewise-exporter-tokens"];

/// Makes the CRD look like an older one, which someone else installed.
fn age_the_crd() {
    let patch = json!([{"op": "remove", "path": NEW_FIELD}]).to_string();
    run_with(&format!("kubectl patch {CRD} --type json --patch-file /dev/stdin"), &patch);
}

fn crd_is_current() -> bool {
    get(CRD).pointer(NEW_FIELD).is_some()
}

/// Labels outlive a release, so their being there proves nothing about the one that runs now.
fn assert_the_daemons_work() {
    release::wait_until_working();
    for node in nodes::names() {
        let (object, label) = (format!("-n nodewise nodefeature {node}"), nodes::feature("kernel-version.full"));
        run(&format!("kubectl delete {object} --ignore-not-found --wait=false"));
        eventually_equal(|| exists(&object), &true);
        run(&format!("kubectl label node {node} {label}-"));
        eventually_equal(|| nodes::labels(&node).contains_key(&label), &true);
    }
}

fn assert_the_release_leaves_only(kept: &[&str]) {
    let ours = "-l app.kubernetes.io/instance=nodewise -A";
    let kinds = "keplers,powermonitors,deployments,daemonsets,jobs,configmaps,serviceaccounts,roles,rolebindings,\
                 clusterroles,clusterrolebindings,validatingadmissionpolicies,validatingadmissionpolicybindings";
    eventually_equal(|| names(&format!("{kinds} {ours}")).join(" "), &kept.join(" "));
}

fn count_the_exporters_objects() -> usize {
    EXPORTERS_OBJECTS.into_iter().filter(|object| exists(object)).count()
}

#[test]
#[ignore = "needs a cluster; run hack/test"]
fn install_upgrade_uninstall_and_install_again() {
    release::uninstall();
    run("kubectl delete --ignore-not-found -f crds --timeout 2m");
    run("kubectl delete --ignore-not-found namespace nodewise --timeout 2m");

    println!("install, on a cluster that has none of our CRDs");
    run(&format!(
        "helm install nodewise charts/nodewise -n nodewise --create-namespace --set image.repository={IMAGE} --wait"
    ));
    assert_the_daemons_work();
    assert!(!run("helm get hooks nodewise -n nodewise").contains("apply-crds"), "fresh CRDs need no job");
    let (labelled, mut watch) = (Labelled::start(), NodeWatch::start());
    let _users = Temporary::new("-n default nodefeature users");
    apply(&node_feature("default", "users", &nodes::names()[0], "{}"));

    println!("upgrade, to another image and newer CRDs");
    for node in nodes::names() {
        nodes::run_in(&node, &format!("ctr -n k8s.io images tag --force {IMAGE}:{VERSION} {IMAGE}:next"));
    }
    age_the_crd();
    release::deploy("--set image.tag=next");
    assert!(crd_is_current());
    for component in ["exporter", "master", "operator", "worker"] {
        let is_new = |pod: &serde_json::Value| pod["spec"]["containers"][0]["image"] == format!("{IMAGE}:next");
        eventually_equal(|| release::pods(component).iter().map(is_new).min(), &Some(true));
    }
    release::wait_until_working();
    watch.assert_no_change();
    assert_nothing_was_lost(&mut watch);
    assert_the_daemons_work();

    println!("uninstall");
    let mut watch = NodeWatch::start();
    release::uninstall();
    assert!(!exists("kepler kepler"));
    assert_eq!(count_the_exporters_objects(), 0);
    assert_the_release_leaves_only(&[]);
    assert_eq!(run("kubectl get -f crds -o name").lines().count(), 7);
    assert!(exists("-n default nodefeature users"));

    println!("install again, from a package outside the checkout and into a new namespace");
    run("kubectl delete namespace nodewise --timeout 2m");
    let directory = tempfile::tempdir().unwrap();
    run(&format!("helm package charts/nodewise --destination {}", directory.path().display()));
    release::try_deploy(&format!("{}/nodewise-{VERSION}.tgz", directory.path().display()), "--wait").unwrap();
    release::wait_until_working();
    for node in nodes::names() {
        eventually_equal(|| exists(&format!("-n nodewise nodefeature {node}")), &true);
    }
    watch.assert_no_change();
    assert_the_daemons_work();
    drop(labelled);
}

#[test]
#[ignore = "needs a cluster; run hack/test"]
fn an_install_brings_older_crds_up_to_date() {
    release::deploy_defaults();
    // Helm 3 skips a CRD that exists. Helm 4 applies it, and asks before it takes over someone else's.
    let is_helm_3 = run("helm version --short").starts_with("v3");
    for flag in ["--skip-crds", if is_helm_3 { "" } else { "--force-conflicts" }] {
        release::uninstall();
        age_the_crd();
        release::deploy(flag);
        assert!(crd_is_current(), "{flag}");
    }
}

#[test]
#[ignore = "needs a cluster; run hack/test"]
fn the_users_own_resources_outlive_the_release_and_can_be_deleted_without_it() {
    release::deploy("--set exporter.enabled=false,power.namespace=nodewise");
    eventually_equal(|| exists("kepler kepler"), &false);
    let users = (Temporary::new("kepler kepler"), Temporary::new("keplerinternal users"));
    apply_kepler("kepler");
    apply_internal("users", "nodewise");
    let uid = get("kepler kepler")["metadata"]["uid"].take();
    release::deploy("--set power.kind=PowerMonitor,power.namespace=nodewise");
    assert!(!exists("powermonitor power-monitor"), "the chart's resource gives way to the user's of either kind");
    wait_for_condition("kepler kepler", "Available", "True DaemonSetReady");
    wait_for_condition("keplerinternal users", "Available", "True DaemonSetReady");

    release::uninstall();
    assert_the_release_leaves_only(&EXPORTERS_ROLES);
    assert_eq!(get("kepler kepler")["metadata"]["uid"], uid);
    assert_eq!(count_the_exporters_objects(), EXPORTERS_OBJECTS.len());

    drop(users);
    eventually_equal(count_the_exporters_objects, &0);
}

#[test]
#[ignore = "needs a cluster; run hack/test"]
fn upgrades_that_switch_the_kind_and_turn_everything_off_keep_the_labels_and_the_users_secret() {
    release::deploy_defaults();
    let mut watch = NodeWatch::start();
    let _namespace = Temporary::new("namespace power-monitor");

    println!("the chart's Kepler does not give way to a PowerMonitor that came later");
    let users = Temporary::new("powermonitor power-monitor");
    let api = "kepler.system.sustainable.computing.io/v1alpha1";
    let spec = json!({"kepler": {"deployment": {"nodeSelector": {"nowhere": "at-all"}}}});
    let metadata = json!({"name": "power-monitor"});
    apply(&json!({"apiVersion": api, "kind": "PowerMonitor", "metadata": metadata, "spec": spec}).to_string());
    assert!(release::try_deploy("charts/nodewise", "--dry-run=server").unwrap().contains("\nkind: Kepler\n"));
    drop(users);
    eventually_equal(|| exists("keplerinternal power-monitor"), &false);

    println!("switch");
    release::deploy("--set power.kind=PowerMonitor");
    wait_for_condition("powermonitor power-monitor", "Available", "True DaemonSetReady");
    eventually_equal(|| get("powermonitor power-monitor")["status"]["namespace"].take(), &json!("power-monitor"));
    eventually_equal(|| exists("kepler kepler") || exists("-n nodewise daemonset kepler"), &false);
    run("kubectl -n power-monitor create secret generic users");

    println!("turn everything off");
    release::deploy("--set operator.enabled=false,master.enabled=false,worker.enabled=false");
    assert_the_release_leaves_only(&[]);
    assert_eq!(run("kubectl get keplerinternals -o name"), "");
    eventually_equal(|| exists("-n power-monitor daemonset power-monitor"), &false);
    assert_eq!(get("namespace power-monitor")["status"]["phase"], "Active");
    assert!(exists("-n power-monitor secret users"));
    watch.assert_no_change();
}
