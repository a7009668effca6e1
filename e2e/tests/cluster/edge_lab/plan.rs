//! `kubectl nodewise plan` for a YurtCluster, against what the operator then does.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::lab::{CLUSTER, Lab, convertors, declare, end, finish, order_of};
use crate::operator_lab::process;
use crate::operator_lab::resources::{assert_says, condition, items, soon, wait_for};
use crate::support::attempt;

fn plan(spec: &Value, flags: &str) -> Result<String, String> {
    let (program, kind) = (process::program().with_file_name("kubectl-nodewise"), "YurtCluster");
    let file = json!({"apiVersion": "operator.openyurt.io/v1alpha1", "kind": kind, "metadata": {"name": "cluster"}, "spec": spec});
    attempt(&format!("{} plan -n ours -f - {flags}", program.display()), &serde_yaml::to_string(&file).unwrap())
}

#[test]
#[ignore = "needs a cluster; run hack/test"]
fn a_plan_names_the_nodes_that_the_operator_then_changes() {
    let lab = Lab::new(&["a", "b", "c", "d", "e"]);
    let _operator = lab.start();
    declare(&json!({"edgeNodes": {"pattern": "[abc]"}, "rollout": {"maxUnavailable": 5}}));
    for node in ["a", "b", "c"] {
        finish(node);
    }
    wait_for(CLUSTER, "Ready=True Converged");

    let off = json!({"enabled": false});
    let next = json!({"edgeNodes": {"pattern": "[cd]"}, "cloudNodes": {"names": ["b"]}, "yurtTunnel": {"server": off, "agent": off}});
    let text = plan(&next, "").unwrap();
    assert!(
        text.starts_with("REVERT") && text.contains("would change 3 of 5 nodes.\nIn the way: no operator"),
        "{text}"
    );
    let planned: Value = serde_json::from_str(&plan(&next, "-o json").unwrap()).unwrap();
    let roles = items(&planned["edge"]["nodes"]).iter().map(|each| (each["node"].to_string(), each["role"].clone()));

    declare(&next);
    let mut ordered = BTreeMap::new();
    soon(|| {
        for pod in convertors() {
            let order = order_of(&pod);
            ordered.insert(order["node"].to_string(), order["hub"]["role"].clone());
            end(&pod, "Done", "");
        }
        condition(CLUSTER, "Ready=True Converged")
    });
    assert_eq!(ordered, roles.collect());
    assert_says(&plan(&next, "").unwrap(), "would change 0 of 5 nodes.");
    assert_says(&plan(&json!({"edgeNodes": {"pattern": "("}}), "").unwrap_err(), ":7: spec.edgeNodes.pattern: invalid");
}
