//! `kubectl nodewise doctor`, on the release.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Temporary, apply, eventually, nodes, release};

/// The report, and each error after its check's name.
fn doctor() -> (Value, Vec<String>) {
    let program = std::env::current_exe().unwrap().ancestors().nth(2).unwrap().join("kubectl-nodewise");
    let output = Command::new(program).args(["doctor", "-o", "json"]).output().unwrap();
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    let mut errors = Vec::new();
    for check in report["checks"].as_array().unwrap() {
        let found = check["findings"].as_array().unwrap().iter().filter(|finding| finding["severity"] == "error");
        errors.extend(
            found.map(|error| [&check["name"], &error["message"]].map(|text| text.as_str().unwrap()).join(": ")),
        );
    }
    assert_eq!(output.status.code(), Some(i32::from(!errors.is_empty())), "{report}");
    (report, errors)
}

fn wait_for_errors(starts: &[&str]) -> Value {
    eventually(|| {
        let (report, errors) = doctor();
        let are_alike = errors.iter().zip(starts).all(|(error, start)| error.starts_with(start));
        if are_alike && errors.len() == starts.len() { Ok(report) } else { Err(format!("{errors:#?}")) }
    })
}

fn check<'a>(report: &'a Value, name: &str) -> &'a Value {
    report["checks"].as_array().unwrap().iter().find(|check| check["name"] == name).unwrap()
}

#[test]
#[ignore = "needs a cluster; run hack/test"]
fn a_healthy_release_has_no_error_and_a_broken_rule_and_a_rival_are_found() {
    release::deploy_defaults();
    let report = wait_for_errors(&[]);
    let count = nodes::names().len();
    assert_eq!(check(&report, "crds")["summary"], "6 CRDs served, with all our fields");
    assert_eq!(check(&report, "features")["summary"], format!("a NodeFeature for {count} of {count} nodes"));

    let broken = ["nodefeaturerule doctor", "-n default pod doctor"].map(Temporary::new);
    let term = json!({"feature": "kernel.version", "matchName": {"op": "InRegexp", "value": ["("]}});
    let rule = json!({
        "apiVersion": "nfd.k8s-sigs.io/v1alpha1", "kind": "NodeFeatureRule", "metadata": {"name": "doctor"},
        "spec": {"rules": [{"name": "unclosed", "matchFeatures": [term]}]},
    });
    // A worker, since a rival master or operator would pause ours. No scheduler takes it, so it never runs.
    let container = json!({"name": "worker", "image": "localhost/none", "command": ["nfd-worker"]});
    let rival = json!({
        "apiVersion": "v1", "kind": "Pod",
        "metadata": {"namespace": "default", "name": "doctor", "labels": {"role": "worker"}},
        "spec": {"schedulerName": "nobody", "containers": [container]},
    });
    apply(&format!("{rule}\n{rival}"));
    let report = wait_for_errors(&["rules: doctor, rule \"unclosed\": "]);
    let fix = check(&report, "rivals")["findings"][0]["fix"].as_str().unwrap_or_default();
    assert!(fix.ends_with("kubectl -n default delete pod doctor"), "{report}");

    drop(broken);
    wait_for_errors(&[]);
}
