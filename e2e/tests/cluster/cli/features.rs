//! `features`, and its answer as the input of other commands.

use std::io::Write;

use serde_json::{Value, json};

use crate::operator_lab::process;
use crate::support::{Temporary, apply, attempt, nodes, release, run_with};

const RULES: &str = "
apiVersion: nfd.k8s-sigs.io/v1alpha1
kind: NodeFeatureRule
metadata: {name: cli-features}
spec:
  rules:
    - name: widget
      labels: {widget: '@acme.widget.class'}
      matchFeatures: [{feature: acme.widget, matchExpressions: {'on': {op: In, value: ['y']}}}]
";

#[test]
#[ignore = "needs a cluster; run hack/test"]
fn a_nodes_features_are_merged_and_serve_validate_dryrun_and_kubectl() {
    release::deploy_defaults();
    let (node, program) = (nodes::names().remove(0), process::program().with_file_name("kubectl-nodewise"));
    let cli = |words: &str, input: &str| attempt(&format!("{} {words}", program.display()), input);
    let answer = |words: &str, input: &str| serde_json::from_str::<Value>(&cli(words, input).unwrap()).unwrap();
    let _cleanup = Temporary::new("-n default nodefeature cli-features");
    let attributes = json!({
        "acme.widget": {"elements": {"class": "0300", "on": "y"}},
        "kernel.version": {"elements": {"major": "1e3"}},
    });
    let third_party = json!({
        "apiVersion": "nfd.k8s-sigs.io/v1alpha1",
        "kind": "NodeFeature",
        "metadata": {"namespace": "default", "name": "cli-features", "labels": {"nfd.node.kubernetes.io/node-name": node}},
        "spec": {"features": {"attributes": attributes}},
    });
    apply(&third_party.to_string());

    let merged = answer(&format!("features {node} -o json"), "");
    let version = &merged["spec"]["features"]["attributes"]["kernel.version"]["elements"];
    let full = nodes::labels(&node).remove(&nodes::feature("kernel-version.full"));
    assert_eq!([&version["major"], &version["full"]], [&json!("1e3"), &json!(full)]);
    assert_eq!(
        answer(&format!("features -l kubernetes.io/hostname={node} -o json"), "")["items"][0]["metadata"],
        merged["metadata"]
    );
    assert!(cli(&format!("features {node}x"), "").unwrap_err().contains("there is no node"));

    let yaml = cli(&format!("features {node} -o yaml"), "").unwrap();
    let stored: Value = serde_json::from_str(&run_with("kubectl apply --dry-run=server -o json -f -", &yaml)).unwrap();
    assert_eq!(stored["spec"]["features"]["attributes"]["acme.widget"], attributes["acme.widget"]);

    let mut rules = tempfile::NamedTempFile::new().unwrap();
    rules.write_all(RULES.as_bytes()).unwrap();
    let rules = format!("-f {} --features - -o json", rules.path().display());
    assert_eq!(answer(&format!("validate --strict {rules}"), &yaml)["findings"], json!([]));
    let labels = &answer(&format!("dryrun {rules}"), &yaml)["labels"];
    assert_eq!(
        [&labels[nodes::feature("widget")], &labels[nodes::feature("kernel-version.full")]],
        [&json!("0300"), &json!(full)]
    );
}
