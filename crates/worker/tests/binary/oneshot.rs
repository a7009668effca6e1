use serde_json::json;

use crate::support::{CONFIG, Root};

const FAKE: &str = "feature.node.kubernetes.io/fake-fakefeature1";

#[test]
fn feature_files_win_over_custom_rules_and_those_over_the_built_in_sources() {
    let root = Root::new();
    let config = "
core: {featureSources: [fake, local], labelSources: [fake, local, custom], labelWhiteList: ^(fakefeature|fake-.*1|my)}
sources:
  custom:
    - labels: {feature.node.kubernetes.io/fake-fakefeature1: rule, my-a: rule, my-b: rule, other: rule}
      vars: {first: yes}
      matchFeatures: [{feature: fake.attribute, matchExpressions: {attr_3: {op: Gt, value: 9}}}]
";
    root.write(CONFIG, config);
    let rule = "
- labelsTemplate: '{{ range .fake.flag }}my-{{ .Name }}=x{{ end }}'
  matchFeatures: [{feature: rule.matched, matchExpressions: [first=true]}, {feature: fake.flag, matchName: flag_2}]
";
    root.write("custom.d/more/rule", rule);
    root.write("features.d/file", "my-a=file\nmy-b=not valid\nexample.com/my-c\n");
    let labels = json!({FAKE: "rule", "my-a": "file", "my-b": "rule", "my-flag_2": "x", "example.com/my-c": "true"});
    assert_eq!(root.describe(&[])["spec"]["labels"], labels);
}

#[test]
fn a_feature_that_is_not_published_still_gives_labels() {
    let root = Root::new();
    root.write(
        "custom.d/rule",
        "- {labels: {a: b}, matchFeatures: [{feature: fake.flag, matchExpressions: [flag_1]}]}",
    );
    let flags =
        ["-feature-sources", "-usb,fake", "-label-sources=custom", "-no-publish-features=fake.f*,fake.instance"];
    let object = root.describe(&flags);
    assert_eq!((&object["kind"], &object["metadata"]["name"]), (&json!("NodeFeature"), &json!("n")));
    let attributes = json!({"fake.attribute": {"elements": {"attr_1": "true", "attr_2": "false", "attr_3": "10"}}});
    let features = json!({"flags": {}, "attributes": attributes, "instances": {}});
    assert_eq!(object["spec"], json!({"features": features, "labels": {"a": "b"}}));
}

#[test]
fn mistakes_are_named() {
    let root = Root::new();
    let bad_rule = "sources:\n  custom:\n  - matchFeatures:\n    - matchName: {op: Gt}";
    for (config, flag, code, words) in [
        ("core:\n  sleepInterval: soon", "-v=0", 1, "nfd-worker.conf: line 2: core.sleepInterval: expected a duration"),
        ("core: {labelWhiteList: '('}", "-v=0", 1, "nfd-worker.conf: line 1: core.labelWhiteList: "),
        (bad_rule, "-v=0", 1, "line 4: sources.custom[0].matchFeatures[0].matchName: the op \"Gt\" takes one value"),
        ("", "-options=sources: {pci: {deviceLabelFields: x}}", 1, "-options: line 1: sources.pci.deviceLabelFields"),
        ("", "-owner-refs=job", 2, "node, pod and ds"),
        ("", "stray", 2, "stray"),
        ("core: {sleep: 1s}", "-feature-sources=", 0, "the unknown key core.sleep is ignored"),
    ] {
        root.write(CONFIG, config);
        let output = root.run_once(&[flag]);
        let log = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(code) && log.contains(words), "{log}");
    }
}
