//! A node speaks only for itself.

use std::fs;

use serde_json::{Value, json};
use tempfile::NamedTempFile;

use crate::support::features::{NODE_NAME_LABEL, node_feature};
use crate::support::{Temporary, apply, attempt, eventually, get, name, nodes, release, run};

const WRONG_NAME: &str = "may write only the NodeFeature of that name";
const WRONG_LABEL: &str = "names that node, both before and after the change";

/// Someone other than the administrator, as a kubeconfig.
struct User(NamedTempFile);

impl User {
    fn new(edit: impl FnOnce(&mut Value)) -> Self {
        let mut config: Value = serde_json::from_str(&run("kubectl config view --raw --minify -o json")).unwrap();
        edit(&mut config["users"][0]["user"]);
        let file = NamedTempFile::new().unwrap();
        fs::write(&file, config.to_string()).unwrap();
        Self(file)
    }

    fn with_token(token: &str) -> Self {
        Self::new(|user| *user = json!({"token": token}))
    }

    fn attempt(&self, command: &str, input: &str) -> Result<String, String> {
        attempt(&format!("kubectl --kubeconfig {} -n nodewise {command}", self.0.path().display()), input)
    }

    #[track_caller]
    fn assert_refused(&self, command: &str, input: &str, why: &str) {
        let complaint = self.attempt(command, input).unwrap_err();
        assert!(complaint.contains("Forbidden") && complaint.contains(why), "{command} {input}: {complaint}");
    }
}

fn object(name: &str, node: &str) -> String {
    node_feature("nodewise", name, node, "{}")
}

/// The policy takes a moment to apply after an install.
fn wait_for_the_policy(worker: &User) {
    let refusal = || worker.attempt("create -f - --dry-run=server", &object("anything", "anywhere")).err();
    eventually(|| {
        refusal().filter(|complaint| complaint.contains("ValidatingAdmissionPolicy")).ok_or("no refusal".into())
    });
}

#[test]
#[ignore = "needs a cluster; run hack/test"]
fn a_workers_token_is_good_for_its_own_node_alone() {
    release::deploy_defaults();
    let pod = &release::pods("worker")[0];
    let node = pod["spec"]["nodeName"].as_str().unwrap();
    let other = &nodes::names().into_iter().find(|other| other != node).unwrap();
    let volumes = pod["spec"]["volumes"].as_array().unwrap();
    let volume = volumes.iter().find(|volume| volume["projected"].is_object()).unwrap()["name"].as_str().unwrap();
    let uid = pod["metadata"]["uid"].as_str().unwrap();
    let token = format!("/var/lib/kubelet/pods/{uid}/volumes/kubernetes.io~projected/{volume}/token");
    let worker = User::with_token(&nodes::run_in(node, &format!("cat {token}")));
    wait_for_the_policy(&worker);

    worker.assert_refused("create -f -", &object(other, other), WRONG_NAME);
    worker.assert_refused("create -f -", &object("second", other), WRONG_NAME);
    worker.assert_refused("create -f -", &object("second", node), WRONG_NAME);
    worker.assert_refused("create -f -", &object(node, other), WRONG_LABEL);
    worker.assert_refused("replace -f -", &object(other, other), WRONG_NAME);
    worker.assert_refused("replace -f -", &object(other, node), WRONG_NAME);
    worker.assert_refused("replace -f -", &object(node, other), WRONG_LABEL);
    worker.assert_refused("replace -f -", &object(node, node).replace(NODE_NAME_LABEL, "no-node"), WRONG_LABEL);
    worker.assert_refused(&format!("delete nodefeature {other}"), "", WRONG_NAME);

    let mut own = get(&format!("-n nodewise nodefeature {node}"));
    own["metadata"]["annotations"]["example.com/by"] = name(pod).into();
    worker.attempt("replace -f -", &own.to_string()).unwrap();
    worker.attempt(&format!("delete nodefeature {node} --dry-run=server"), "").unwrap();

    let unbound = User::with_token(&run("kubectl -n nodewise create token nodewise-worker"));
    unbound.assert_refused("create -f -", &object(node, node), "this one names no node");
}

#[test]
#[ignore = "needs a cluster; run hack/test"]
fn a_long_node_name_is_held_to_its_shortened_label_and_the_old_object_counts_too() {
    release::deploy_defaults();
    let node = format!("{}.example.com", "n".repeat(60));
    let worker = User::new(|user| {
        user["as"] = "system:serviceaccount:nodewise:nodewise-worker".into();
        user["as-user-extra"] = json!({"authentication.kubernetes.io/node-name": [node]});
    });
    wait_for_the_policy(&worker);
    let label = |start: &str, hash: &str| format!("{}-{}", start.repeat(46), hash.repeat(16));
    let create = "create -f - --dry-run=server";
    worker.attempt(create, &object(&node, &label("n", "a"))).unwrap();
    for wrong in [label("m", "a"), label("n", "x"), "n".repeat(63), nodes::names().remove(0)] {
        worker.assert_refused(create, &object(&node, &wrong), WRONG_LABEL);
    }

    // The label names a node that exists, or the master would collect the object.
    let _object = Temporary::new(&format!("-n nodewise nodefeature {node}"));
    apply(&object(&node, &nodes::names()[0]));
    worker.assert_refused("replace -f -", &object(&node, &label("n", "a")), WRONG_LABEL);
    worker.assert_refused(&format!("delete nodefeature {node}"), "", WRONG_LABEL);
}

#[test]
#[ignore = "needs a cluster; run hack/test"]
fn another_account_may_publish_for_any_node() {
    release::deploy_defaults();
    let _objects = Temporary::new("-n nodewise serviceaccount,rolebinding vendor");
    run("kubectl -n nodewise create serviceaccount vendor");
    run("kubectl -n nodewise create rolebinding vendor --role nodewise-worker --serviceaccount nodewise:vendor");
    let vendor = User::with_token(&run("kubectl -n nodewise create token vendor"));
    for node in nodes::names() {
        eventually(|| vendor.attempt("create -f -", &object("vendor", &node)));
        vendor.attempt("delete nodefeature vendor", "").unwrap();
    }
}
