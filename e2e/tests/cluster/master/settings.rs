//! Restrictions, instances and rivals.

use serde_json::json;

use super::lab::{self, Master, events, state, wait_for};
use crate::support::features::{apply_rules, node_feature};
use crate::support::{eventually, eventually_equal, run};

#[test]
#[ignore = "needs a cluster; run hack/test"]
fn restrictions_keep_namespaces_and_others_labels_out() {
    lab::reset(1, |_| "{labels: {own: '1', admins: ours, denied.io/a: '1'}}".to_owned());
    let spec = "{labels: {vendors: '1'}, features: {flags: {vendor.card: {elements: {}}}}}";
    lab::create([node_feature("vendor", "card", "n0", spec)]);
    apply_rules("card", "[{name: a, labels: {card: '1'}, matchFeatures: [{feature: vendor.card}]}]");
    run("kubectl label node n0 feature.node.kubernetes.io/admins=theirs");
    run("kubectl label --overwrite namespace lab trusted=yes");
    let options = "-options={denyLabelNs: [denied.io], restrictions: {allowOverwrite: false, \
                   denyNodeFeatureLabels: true, nodeFeatureNamespaceSelector: {matchLabels: {trusted: 'yes'}}}}";
    let master = Master::start(&[options]);
    wait_for("n0", &["label F/admins=theirs", "label F/own=1"]);
    assert_eq!(master.metric("nfd_master_node_labels_rejected_total"), 1);

    run("kubectl label namespace vendor trusted=yes");
    wait_for("n0", &["label F/admins=theirs", "label F/own=1", "label F/card=1"]);
    run("kubectl label namespace vendor trusted-");
    run("kubectl label node n0 feature.node.kubernetes.io/admins-");
    wait_for("n0", &["label F/admins=ours", "label F/own=1"]);
}

#[test]
#[ignore = "needs a cluster; run hack/test"]
fn a_rival_stops_every_write_but_another_instance_is_none() {
    lab::reset(1, |_| "{labels: {a.io/x: '1', b.io/x: '1'}}".to_owned());
    let container = json!({"name": "master", "image": "localhost/none", "command": ["nfd-master"]});
    let metadata = json!({"namespace": "vendor", "name": "nfd", "labels": {"role": "master"}});
    let spec = json!({"containers": [container], "schedulerName": "none"});
    lab::create([json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}).to_string()]);

    let (blocked, _other) =
        (Master::start(&["-deny-label-ns=b.io"]), Master::start(&["-instance=b", "-deny-label-ns=a.io"]));
    let note = eventually(|| events("RivalMaster", &blocked.pod_name()).pop().ok_or("no Event".to_owned()));
    assert!(note.contains("the pod vendor/nfd") && blocked.log().contains(&note), "{note}");
    let of_b = ["annotation b.N/feature-labels=b.io/x", "label b.io/x=1"].map(str::to_owned).to_vec();
    eventually_equal(|| state("n0"), &of_b);
    assert_eq!(blocked.metric("nfd_master_node_update_requests_total"), 0);

    run("kubectl -n vendor delete pod nfd");
    drop(blocked);
    let first = Master::start(&["-deny-label-ns=b.io"]);
    wait_for("n0", &["label a.io/x=1", "label b.io/x=1"]);
    drop(first);
    Master::prune(&[]);
    assert_eq!(state("n0"), of_b);
}
