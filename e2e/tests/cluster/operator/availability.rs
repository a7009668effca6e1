//! The rows of the `Available` table that follow from the state of the pods.
//!
//! No cluster reaches `False DaemonSetPartiallyAvailable`. It takes unavailable pods while all that are desired are
//! available, and Kubernetes counts the first as the difference of the other two.

use serde_json::json;

use super::status::{self, wait_for};
use super::{apply_internal_with_tag, exporter};
use crate::support::release::{self, IMAGE, VERSION};
use crate::support::{Temporary, get, name, nodes, patch, run};

const TRIAL: &str = "keplerinternal trial";

#[test]
#[ignore = "needs a cluster; run hack/test"]
fn available_follows_the_pods_and_names_the_nodes_that_fail() {
    release::deploy_defaults();
    let nodes = nodes::names();
    let (bad, good) = nodes.split_first().unwrap();
    for node in good {
        nodes::run_in(node, &format!("ctr -n k8s.io images tag --force {IMAGE}:{VERSION} {IMAGE}:patchy"));
    }

    println!("one node lacks the image");
    let _trial = Temporary::new(TRIAL);
    apply_internal_with_tag("trial", "nodewise", "patchy");
    let all_but_one = format!("{} of {}", good.len(), nodes.len());
    let message = wait_for(TRIAL, "Available", "Unknown DaemonSetPartiallyAvailable", &[bad, &all_but_one]);
    assert!(good.iter().all(|node| !message.contains(node)), "{message}");

    println!("a rollout to an image that every node lacks stops at the first");
    let earlier = get(TRIAL);
    apply_internal_with_tag("trial", "nodewise", "missing");
    wait_for(TRIAL, "Available", "Unknown DaemonSetRolloutInProgress", &[bad]);

    println!("the pods that still work are lost");
    for pod in exporter::pods(TRIAL).iter().filter(|pod| pod["spec"]["nodeName"] != **bad) {
        run(&format!("kubectl -n nodewise delete pod {} --wait=false", name(pod)));
    }
    wait_for(TRIAL, "Available", "False DaemonSetPodsNotRunning", &[bad, &good[0]]);

    println!("no node is selected");
    patch(TRIAL, &json!({"spec": {"exporter": {"deployment": {"nodeSelector": {"nowhere": "at-all"}}}}}));
    wait_for(TRIAL, "Available", "False DaemonSetPodsNotRunning", &["No node matches"]);

    status::wait_for_passing_state(&earlier, "Unknown DaemonSetOutOfSync");
    status::wait_for_events(TRIAL, &["Normal ReconcileSuccess", "Warning DaemonSetPodsNotRunning"]);
}
