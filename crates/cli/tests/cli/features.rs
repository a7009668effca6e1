use std::fs;

use serde_json::json;
use tempfile::TempDir;

use crate::program::{Answer, run};

const SETTINGS: &str = "etc/kubernetes/node-feature-discovery";

/// A machine with a kernel whose options YAML would misread, a feature file, a custom rule and no sysfs.
fn machine() -> TempDir {
    let root = tempfile::tempdir().unwrap();
    for (path, text) in [
        ("config", "core: {featureSources: [kernel, local], noPublishFeatures: [kernel.version]}"),
        ("proc/sys/kernel/osrelease", "6.1.0"),
        ("boot/config-6.1.0", "CONFIG_NO_HZ=y\nCONFIG_A=0300\nCONFIG_B=1e3\n"),
        (&format!("{SETTINGS}/features.d/a"), "example.com/rack=on\n"),
        (&format!("{SETTINGS}/custom.d/a"), "- {labels: {six: 'y'}, matchFeatures: [{feature: kernel.version}]}"),
    ] {
        let path = root.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, text)).unwrap();
    }
    root
}

fn features(root: &TempDir, flags: &[&str]) -> Answer {
    let root = root.path().to_str().unwrap();
    run(
        &[&["features", "--node-name", "n", "--host-root", root, "--worker-config", &format!("{root}/config")], flags]
            .concat(),
        "",
    )
}

#[test]
fn a_machine_is_described_as_by_its_worker_and_what_fails_is_named() {
    let answer = features(&machine(), &["-o", "json"]);
    let object = answer.json();
    assert_eq!(object["metadata"], json!({"name": "n", "labels": {"nfd.node.kubernetes.io/node-name": "n"}}));
    let (labels, attributes) = (&object["spec"]["labels"], &object["spec"]["features"]["attributes"]);
    assert_eq!([&labels["six"], &labels["example.com/rack"]], ["y", "on"]);
    assert_eq!(labels["feature.node.kubernetes.io/kernel-version.major"], "6");
    assert_eq!(attributes["kernel.config"]["elements"], json!({"A": "0300", "B": "1e3", "NO_HZ": "y"}));
    assert!(attributes["kernel.version"].is_null());
    assert!(
        answer.status == 0 && answer.complaints.contains("Warning: kernel.kvm is left out: "),
        "{}",
        answer.complaints
    );
}

#[test]
fn the_yaml_is_read_back_as_a_node_feature() {
    let yaml = features(&machine(), &["-o", "yaml"]).output;
    assert!(yaml.contains("NO_HZ: \"y\"\n") && yaml.contains("A: \"0300\"\n"), "{yaml}");
    let answer = run(&["validate", "-f", "tests/cli/mistakes.yaml", "--features", "-"], &yaml);
    assert_eq!((answer.complaints.as_str(), answer.output.as_str()), ("", include_str!("mistakes.golden")));
}

#[test]
fn people_get_a_line_for_each_feature_or_for_each_element() {
    let root = machine();
    let has = |flags: &[&str], words: &str| {
        features(&root, flags).output.lines().any(|line| line.split_whitespace().eq(words.split(' ')))
    };
    assert!(has(&[], "kernel.config 3 A=0300 B=1e3 NO_HZ=y") && has(&[], "kernel-config 1 NO_HZ"));
    assert!(has(&["-o", "wide"], "kernel.config B=1e3") && has(&["-o", "wide"], "example.com/rack on"));
    assert_eq!(features(&root, &["some-node"]).status, 2);
}

#[test]
fn this_machine_needs_no_cluster() {
    let object = run(&["features", "-o", "json"], "").json();
    assert!(object["spec"]["labels"]["feature.node.kubernetes.io/kernel-version.full"].is_string());
}
