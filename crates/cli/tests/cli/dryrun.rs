//! `dryrun`. That it equals the master is shown on a cluster.

use serde_json::json;

use crate::program::{Answer, run};

const RULES: &str = "
apiVersion: nfd.k8s-sigs.io/v1alpha1
kind: NodeFeatureRule
metadata: {name: speed}
spec:
  rules:
    - name: fast
      labels: {fast: '@net.link.speed', kubernetes.io/role: a}
      taints: [{key: example.com/fast, effect: NoSchedule}]
      matchFeatures: [{feature: net.link, matchExpressions: {speed: {op: Gt, value: ['10']}}}]
    - {name: all, annotations: {note: a}, extendedResources: {example.com/slots: '2'}}
";

fn export(speed: &str) -> String {
    json!({"attributes": {"net.link": {"elements": {"speed": speed}}}}).to_string()
}

fn node_feature(node: &str, speed: &str) -> String {
    let metadata = json!({"name": node, "labels": {"nfd.node.kubernetes.io/node-name": node}});
    let head = "---\napiVersion: nfd.k8s-sigs.io/v1alpha1\nkind: NodeFeature";
    format!("{head}\nmetadata: {metadata}\nspec: {{features: {}}}\n", export(speed))
}

/// Takes each flag with the text of its file.
fn dryrun(files: &[(&str, &str)], more: &[&str]) -> Answer {
    let folder = tempfile::tempdir().unwrap();
    let mut words = ["dryrun", "-f", "-", "-o", "json"].map(String::from).to_vec();
    for (number, (flag, text)) in files.iter().enumerate() {
        let path = folder.path().join(number.to_string());
        std::fs::write(&path, text).unwrap();
        words.push(format!("{flag}={}", path.display()));
    }
    run(&words.iter().map(String::as_str).chain(more.iter().copied()).collect::<Vec<_>>(), RULES)
}

#[test]
fn the_answer_has_four_keys_and_what_is_left_out_is_a_warning() {
    let answer = dryrun(&[("--features", &export("5")), ("--features", &export("100"))], &[]);
    let expected = json!({
        "labels": {"feature.node.kubernetes.io/fast": "100"}, "annotations": {"feature.node.kubernetes.io/note": "a"},
        "extendedResources": {"example.com/slots": "2"}, "taints": [],
    });
    assert_eq!((answer.status, answer.json()), (0, expected));
    for warning in ["kubernetes.io/role is refused", "taints are left out, because enableTaints is off"] {
        assert!(answer.complaints.contains(warning), "{}", answer.complaints);
    }
}

#[test]
fn the_masters_config_counts_and_a_mistake_in_it_is_named() {
    let with = |config| dryrun(&[("--features", &export("100")), ("--config", config)], &[]);
    let answer = with("{enableTaints: yes, labelWhiteList: ^x}").json();
    assert_eq!(answer["taints"], json!([{"key": "example.com/fast", "effect": "NoSchedule"}]));
    assert_eq!(answer["labels"], json!({}));
    let refused = with("labelWhiteList: '('");
    assert!(refused.status == 1 && refused.complaints.contains("labelWhiteList"), "{}", refused.complaints);
    assert_eq!(dryrun(&[("--features", &export("100"))], &["--config=/nonexistent"]).status, 1);
}

#[test]
fn a_rule_that_fails_gives_the_status_1_and_the_others_go_on() {
    let answer = dryrun(&[("--features", &export("fast"))], &[]);
    assert_eq!((answer.status, &answer.json()["extendedResources"]), (1, &json!({"example.com/slots": "2"})));
    assert!(answer.complaints.contains(r#"NodeFeatureRule speed, rule "fast" fails"#), "{}", answer.complaints);
}

#[test]
fn of_several_nodes_one_must_be_picked() {
    let both = node_feature("a", "5") + &node_feature("b", "40");
    let pick = |more| dryrun(&[("--features", &both)], more);
    assert!(pick(&[]).complaints.contains("2 nodes (a, b); pick one with --node"));
    assert!(pick(&["--node=c"]).complaints.contains("not of the node c"));
    assert_eq!(pick(&["--node=a"]).json()["labels"], json!({}));
    assert_eq!(pick(&["--node=b"]).json()["labels"], json!({"feature.node.kubernetes.io/fast": "40"}));
}
