//! The worker and the master.

use serde_json::json;

use crate::support::features::node_feature;
use crate::support::nodes::{self, Labels, feature};
use crate::support::watch::NodeWatch;
use crate::support::{Temporary, apply, eventually_equal, exists, get, patch, release, run};

fn with(labels: &Labels, more: &[(&str, &str)]) -> Labels {
    let more = more.iter().map(|(key, value)| (key.replace("F/", &feature("")), (*value).to_owned()));
    labels.clone().into_iter().chain(more).collect()
}

#[test]
#[ignore = "needs a cluster; run hack/test"]
fn every_node_is_labelled_with_what_it_is_made_of() {
    release::deploy_defaults();
    for node in nodes::names() {
        let labels = nodes::labels(&node);
        let release = nodes::run_in(&node, "uname -r").replace('+', "_");
        assert_eq!(labels[&feature("kernel-version.full")], release.trim_end_matches('_'));
        let system = nodes::run_in(&node, "grep ^ID= /etc/os-release").replace('"', "");
        assert_eq!(format!("ID={}", labels[&feature("system-os_release.ID")]), system);
        assert!(labels.keys().any(|key| key.starts_with(&feature("cpu-cpuid."))));
        assert!(["measured", "estimated"].contains(&labels[&feature("power-meter")].as_str()));

        let ours: Vec<_> = labels.keys().filter_map(|key| key.strip_prefix(&feature(""))).collect();
        assert_eq!(nodes::tracked(&node), ours);

        let object = get(&format!("-n nodewise nodefeature {node}"));
        assert_eq!(object["spec"]["features"]["attributes"]["system.name"]["elements"]["nodename"], node.as_str());
        assert_eq!(object["metadata"]["ownerReferences"][0]["uid"], get(&format!("node {node}"))["metadata"]["uid"]);
    }
}

#[test]
#[ignore = "needs a cluster; run hack/test"]
fn a_third_party_labels_its_node_and_takes_only_its_own_labels_when_it_goes() {
    const VENDOR: &str = r#"
  features:
    flags: {vendor.abilities: {elements: {fast: {}, quiet: {}}}}
    attributes: {vendor.firmware: {elements: {version: "1.2"}}}
    instances: {vendor.devices: {elements: [{attributes: {slot: "1"}}, {attributes: {slot: "2"}}]}}
  labelsRequest: {vendor-device.present: "true", vendor.example.com/firmware: "1.2"}"#;
    release::deploy_defaults();
    let [node, other, ..] = &nodes::names()[..] else { unreachable!() };
    run(&format!("kubectl label --overwrite node {node} {}=true", feature("set-by-an-admin")));
    let (before, other_before, tracked_before) = (nodes::labels(node), nodes::labels(other), nodes::tracked(node));
    let _namespace = Temporary::namespace("vendor");
    let vendors = [("F/vendor-device.present", "true"), ("vendor.example.com/firmware", "1.2")];

    apply(&node_feature("vendor", "device", node, VENDOR));
    apply(&node_feature("vendor", "second", node, "{labels: {second: here}}"));
    eventually_equal(|| nodes::labels(node), &with(&with(&before, &vendors), &[("F/second", "here")]));
    assert!(nodes::tracked(node).contains(&"vendor.example.com/firmware".to_owned()));
    let stored = get("-n vendor nodefeature device");
    assert_eq!(stored["spec"]["features"]["flags"]["vendor.abilities"]["elements"], json!({"fast": {}, "quiet": {}}));

    run("kubectl -n vendor delete nodefeature device");
    eventually_equal(|| nodes::labels(node), &with(&before, &[("F/second", "here")]));

    apply(&node_feature("vendor", "device", node, VENDOR));
    eventually_equal(|| nodes::labels(node).contains_key("vendor.example.com/firmware"), &true);
    run("kubectl delete namespace vendor");
    eventually_equal(|| nodes::labels(node), &before);
    assert_eq!((nodes::tracked(node), nodes::labels(other)), (tracked_before, other_before));
    run(&format!("kubectl label node {node} {}-", feature("set-by-an-admin")));
}

#[test]
#[ignore = "needs a cluster; run hack/test"]
fn a_third_party_overrides_the_worker_and_a_bad_label_costs_only_itself() {
    release::deploy_defaults();
    let node = &nodes::names()[0];
    let (before, _object) = (nodes::labels(node), Temporary::new("-n default nodefeature mixed"));
    let labels = json!({"labels": {
        "kernel-version.major": "0", "kernel-version.minor": "not valid", "bad key": "1",
        "node-role.kubernetes.io/admin": "", "kubernetes.io/hostname": "other",
    }});
    apply(&node_feature("default", "mixed", node, &labels.to_string()));
    eventually_equal(|| nodes::labels(node), &with(&before, &[("F/kernel-version.major", "0")]));

    run("kubectl -n default delete nodefeature mixed");
    eventually_equal(|| nodes::labels(node), &before);
}

#[test]
#[ignore = "needs a cluster; run hack/test"]
fn labels_that_are_edited_by_hand_are_put_right() {
    release::deploy_defaults();
    let node = &nodes::names()[0];
    let before = nodes::labels(node);
    let edits = json!({feature("kernel-version.full"): null, feature("kernel-version.major"): "0"});
    patch(&format!("node {node}"), &json!({"metadata": {"labels": edits}}));
    eventually_equal(|| nodes::labels(node), &before);
}

#[test]
#[ignore = "needs a cluster; run hack/test"]
fn neither_a_restart_nor_the_loss_of_a_workers_object_moves_a_label() {
    release::deploy_defaults();
    let mut watch = NodeWatch::start();
    run("kubectl -n nodewise delete nodefeatures --all");
    for node in nodes::names() {
        eventually_equal(|| exists(&format!("-n nodewise nodefeature {node}")), &true);
    }

    let version =
        || get(&format!("-n nodewise nodefeature {}", nodes::names()[0]))["metadata"]["resourceVersion"].take();
    let before = version();
    run("kubectl -n nodewise delete pods -l app.kubernetes.io/name=nodewise");
    for (component, count) in [("master", 1), ("operator", 1), ("worker", nodes::names().len())] {
        release::wait_until_ready(component, count);
    }

    assert!(release::metrics(&release::pods("master")[0]).contains("\nnfd_master_node_updates_total 0"));
    assert_eq!(version(), before, "a new worker found nothing to write");
    watch.assert_no_change();
}
