//! What makes the worker write, and what does not.

use std::time::Duration;

use serde_json::Value;

use crate::support::features::{FeatureFile, label_item};
use crate::support::watch::NodeWatch;
use crate::support::{Temporary, get, nodes, release, run};

#[test]
#[ignore = "needs a cluster; run hack/test"]
fn a_feature_file_and_its_removal_reach_the_node_within_two_seconds() {
    release::deploy_defaults();
    let (node, label, mut watch) = (&nodes::names()[0], label_item("prompt"), NodeWatch::start());
    let file = FeatureFile::write(node, "prompt");
    let coming = watch.wait_for(node, &label, true);
    drop(file);
    let going = watch.wait_for(node, &label, false);
    println!("the label came in {coming:.2?}, and went in {going:.2?}");
    assert!(coming.max(going) < Duration::from_secs(2));
}

#[test]
#[ignore = "needs a cluster; run hack/test"]
fn pods_that_come_and_go_cause_no_write() {
    release::deploy_defaults();
    let node = &nodes::names()[0];
    let version = || -> Value { get(&format!("-n nodewise nodefeature {node}"))["metadata"]["resourceVersion"].take() };
    let interfaces = || nodes::run_in(node, "ls /sys/class/net");
    let (before, interfaces_before) = (version(), interfaces());

    let pod = Temporary::new("-n default pod churn");
    let place = format!(r#"{{"spec":{{"nodeName":"{node}","terminationGracePeriodSeconds":1}}}}"#);
    run(&format!("kubectl -n default run churn --image localhost/nodewise-toolbox:1 --overrides {place}"));
    run("kubectl -n default wait pod/churn --for condition=Ready --timeout 3m");
    assert_ne!(interfaces(), interfaces_before, "the pod has an interface on the node");

    // The next periodic scan may be a minute away, but a new worker scans at once. Its own pod is churn too.
    run(&format!(
        "kubectl -n nodewise delete pod -l app.kubernetes.io/component=worker --field-selector spec.nodeName={node}"
    ));
    release::wait_until_ready("worker", nodes::names().len());
    drop(pod);
    assert_eq!(version(), before);
}

#[test]
#[ignore = "needs a cluster; run hack/test"]
fn the_image_answers_to_upstreams_commands() {
    release::deploy_defaults();
    for program in ["master", "worker"] {
        let answer = run(&format!("kubectl -n nodewise exec daemonset/nodewise-worker -- nfd-{program} -version"));
        assert!(answer.contains(program) && answer.contains(release::VERSION), "{answer}");
    }
}
