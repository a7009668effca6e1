use std::fs;

use serde_json::{Value, json};

use crate::program::run;

fn object(rules: impl serde::Serialize) -> String {
    let metadata = json!({"name": "a"});
    json!({"apiVersion": "nfd.k8s-sigs.io/v1alpha1", "kind": "NodeFeatureRule", "metadata": metadata, "spec": {"rules": rules}})
        .to_string()
}

fn findings(rules: impl serde::Serialize) -> Vec<Value> {
    run(&["validate", "-f", "-", "-o", "json"], &object(rules)).json()["findings"].as_array().unwrap().clone()
}

#[test]
fn every_mistake_is_named_once_with_its_line() {
    let answer = run(&["validate", "-f", "tests/cli/mistakes.yaml"], "");
    assert_eq!((answer.status, answer.output.as_str()), (1, include_str!("mistakes.golden")));
}

#[test]
fn a_warning_fails_only_if_strict_and_a_third_party_can_answer_it() {
    let rules = object([json!({"name": "r", "matchFeatures": [{"feature": "acme.widget"}]})]);
    let lenient = run(&["validate", "-f", "-", "-o", "json"], &rules);
    let mut report = lenient.json();
    assert!(report["findings"][0]["message"].take().as_str().unwrap().contains("--features"));
    let finding = json!({
        "severity": "warning", "file": "<stdin>", "line": 1, "kind": "NodeFeatureRule", "object": "a", "rule": "r",
        "field": "spec.rules[0].matchFeatures[0].feature", "message": null,
    });
    assert_eq!(
        report,
        json!({"valid": true, "objects": 1, "rules": 1, "errors": 0, "warnings": 1, "findings": [finding]})
    );
    assert_eq!((lenient.status, run(&["validate", "-f", "-", "--strict"], &rules).status), (0, 1));

    let features = tempfile::NamedTempFile::new().unwrap();
    fs::write(&features, r#"{"flags": {"acme.widget": {"elements": {"a": {}}}}}"#).unwrap();
    let answer = run(&["validate", "-f", "-", "--strict", "--features", features.path().to_str().unwrap()], &rules);
    assert_eq!((answer.status, answer.output.as_str()), (0, "1 rule in 1 object: no errors, no warnings\n"));
}

#[test]
fn the_masters_config_counts() {
    let taints = [json!({"key": "a.io/b", "effect": "NoSchedule"})];
    let rule = json!({"name": "r", "labels": {"a.io/b": "c"}, "taints": taints});
    assert!(findings([&rule]).is_empty());
    let config = tempfile::NamedTempFile::new().unwrap();
    fs::write(&config, "denyLabelNs: [a.io]").unwrap();
    let output = run(&["validate", "-f", "-", "--config", config.path().to_str().unwrap()], &object([rule])).output;
    assert!(
        ["denyLabelNs", "enableTaints", "1 error, 1 warning"].iter().all(|words| output.contains(words)),
        "{output}"
    );
}

#[test]
fn a_broken_file_hides_no_other_and_no_rule_is_an_error() {
    let answer = run(&["validate", "-f", "-", "-f", "none.yaml", "-f", "tests/cli/mistakes.yaml"], "a: [");
    let starts: Vec<_> = answer.output.lines().take(3).map(|line| line.split(':').next().unwrap()).collect();
    assert_eq!(starts, ["<stdin>", "error", "tests/cli/mistakes.yaml"]);
    for nothing in ["", "{apiVersion: v1, kind: Pod}", &object([0; 0])] {
        let answer = run(&["validate", "-f", "-"], nothing);
        assert!(answer.status == 1 && answer.output.contains("there is no rule"), "{}", answer.output);
    }
    assert_eq!(run(&["validate"], "").status, 2);
    assert!(run(&["validate", "-f", "-", "--features", "-"], "flags: {}").output.contains("only once"));
}

#[test]
fn the_limits_that_rules_share_are_checked() {
    let pattern = |number: usize| {
        let term = json!({"feature": "cpu.cpuid", "matchName": {"op": "InRegexp", "value": [number.to_string()]}});
        json!({"name": number.to_string(), "matchFeatures": [term]})
    };
    let large = |number: usize| json!({"name": "r", "annotations": {format!("a{number}"): "x".repeat(1000)}});
    let fixed = json!({"name": "r", "labelsTemplate": "kubernetes.io/a=b", "matchAny": [{"matchFeatures": []}]});
    for (rules, severity, words) in [
        ((0..260).map(pattern).collect(), "error", "at most 256 different regular expressions"),
        (vec![json!({"name": "r"}); 4097], "error", "at most 4096 rules"),
        ((0..70).map(large).collect(), "warning", "must fit in 64 KiB"),
        (vec![fixed], "error", "kubernetes.io/a: under kubernetes.io"),
        (vec![json!({"name": "r", "varsTemplate": "a"})], "warning", "never expanded"),
    ] {
        let found = findings(rules);
        let is_right = |only: &Value| only["severity"] == severity && only["message"].as_str().unwrap().contains(words);
        assert!(matches!(found.as_slice(), [only] if is_right(only)), "{found:?}");
    }
}

#[test]
#[ignore = "needs NODEWISE_PUBLIC_DATA"]
fn every_rule_of_the_public_data_is_valid() {
    let root = std::env::var("NODEWISE_PUBLIC_DATA").expect("NODEWISE_PUBLIC_DATA is not set");
    let projects = fs::read_dir(format!("{root}/features")).unwrap().map(|entry| entry.unwrap().path());
    let files = projects.flat_map(fs::read_dir).flatten().map(|entry| entry.unwrap().path());
    let texts = files.map(|file| fs::read_to_string(file).unwrap());
    let has_rules =
        |text: &String| text.lines().any(|line| matches!(line, "kind: NodeFeatureRule" | "kind: NodeFeatureGroup"));
    let all = texts.filter(has_rules).collect::<Vec<_>>().join("\n---\n");
    // OpenShift serves the same kinds in a group of its own.
    let report =
        run(&["validate", "-f", "-", "-o", "json"], &all.replace("nfd.openshift.io/", "nfd.k8s-sigs.io/")).json();
    assert!(report["valid"] == true && report["rules"].as_u64() > Some(50), "{report:#}");
}
