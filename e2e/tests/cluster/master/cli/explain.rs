//! Each reason for which a node has or lacks something.

use serde_json::json;

use super::super::lab::{self, Master};
use super::{File, ask, items, nodewise, rule_object, text};
use crate::support::features::node_feature;
use crate::support::{apply, eventually_equal, patch, run};

const WORKER: &str = "{labels: {cpu-cpuid.AVX2: 'true', tier: worker, own: a}, features: {\
    flags: {cpu.cpuid: {elements: {AVX2: {}}}}, attributes: {kernel.version: {elements: {major: '5'}}}, \
    instances: {pci.device: {elements: [{attributes: {class: '0200', vendor: '8086'}}, {attributes: {class: '0300', vendor: 1a03}}]}}}}";

const RULES: &str = "
- {name: tier, labels: {tier: rule, major: '@kernel.version.major', kubernetes.io/role: a}}
- {name: taint, taints: [{key: example.com/t, effect: NoSchedule}]}
- name: find
  vars: {has-gpu: 'true'}
  matchFeatures: [{feature: pci.device, matchExpressions: {class: {op: In, value: ['0300']}, vendor: {op: In, value: [10de]}}}]
- {name: gpu, labels: {example.com/gpu: 'true'}, matchFeatures: [{feature: rule.matched, matchExpressions: {has-gpu: {op: IsTrue}}}]}
- name: modern
  labels: {modern: 'true'}
  matchAny:
    - matchFeatures: [{feature: kernel.version, matchExpressions: {major: {op: Gt, value: ['5']}}}]
    - matchFeatures: [{feature: cpu.cpuid, matchName: {op: InRegexp, value: [^AMX]}}]
    - matchFeatures: [{feature: usb.device, matchExpressions: {}}]
- name: cards
  labelsTemplate: '{{ range .pci.device }}card-{{ .vendor }}=true{{ end }}'
  matchFeatures: [{feature: pci.device, matchExpressions: {class: {op: In, value: ['0300']}}}]
";

fn fragile(value: &str) -> String {
    let term = format!("{{feature: kernel.version, matchExpressions: {{major: {{op: Gt, value: ['{value}']}}}}}}");
    rule_object("fragile", &format!("[{{name: new, labels: {{held: a}}, matchFeatures: [{term}]}}]"))
}

#[test]
#[ignore = "needs a cluster; run hack/test"]
fn explain_names_the_source_or_the_expression_that_is_false() {
    lab::reset(1, |_| WORKER.to_owned());
    let origins = json!({"v1": {"rules": {"config": {"mine": ["own"]}}}}).to_string();
    patch(
        "-n lab nodefeature n0",
        &json!({"metadata": {"annotations": {"nfd.node.kubernetes.io/worker.origins": origins}}}),
    );
    lab::create([
        rule_object("all", RULES),
        fragile("1"),
        node_feature("vendor", "v", "n0", "{labels: {tier: vendor, late: a}}"),
    ]);
    let config = File::new("removalDelay: 1h");
    let _master = Master::start(&[&format!("-config={config}")]);
    eventually_equal(|| lab::count_nodes_with("label F/held=a"), &1);
    apply(&fragile("many"));
    run("kubectl -n vendor patch nodefeature v --type merge -p {\"spec\":{\"labels\":{\"late\":null}}}");

    for (key, parts) in [
        (
            "tier",
            &[
                "From:      NodeFeatureRule all, rule \"tier\", which asks for \"rule\"",
                "Overrides: NodeFeature vendor/v, which asks for \"vendor\"",
                "Overrides: the worker, in NodeFeature lab/n0",
            ][..],
        ),
        ("cpu-cpuid.AVX2", &["the worker's source cpu"]),
        ("own", &["the worker's custom rule \"mine\" (config)"]),
        ("major", &["major=5", "@kernel.version.major"]),
        ("kubernetes.io/role", &["lacks the label", "Refused:", "under kubernetes.io, only"]),
        ("example.com/t", &["lacks the taint example.com/t:NoSchedule", "enableTaints is off"]),
        (
            "example.com/gpu",
            &[
                "in rule.matched, has-gpu IsTrue is false: it is not there",
                "rule \"find\" could set it, and does not match",
                "(class=0300, vendor=1a03), vendor In [\"10de\"] is false: it is \"1a03\"",
            ],
        ),
        (
            "modern",
            &[
                "matchAny[0].matchFeatures[0]: in kernel.version, major Gt [\"5\"] is false: it is \"5\"",
                "matchName InRegexp [\"^AMX\"] is false: cpu.cpuid has 1 name (AVX2)",
                "the node has no feature usb.device",
            ],
        ),
        ("card-10de", &["whose labelsTemplate might give it, matches, and gives card-1a03=true"]),
        ("modren", &["Did you mean feature.node.kubernetes.io/modern?"]),
        ("made-up", &["someone else has set it"]),
        ("held", &["what it gave before stays", "\"many\" is not a 64-bit integer"]),
        ("late", &["goes after removalDelay"]),
    ] {
        let (words, status) = nodewise(&format!("explain n0 {key} -n lab --config {config}"));
        println!("{words}");
        assert!(status == 0 && parts.iter().all(|part| words.contains(part)), "{parts:#?}");
    }

    let all = ask(&format!("explain n0 -n lab --config {config}"));
    let present = items(&all["items"]).iter().filter(|item| !item["value"].is_null());
    let lines: Vec<_> =
        present.map(|item| super::line(text(&item["kind"]), text(&item["key"]), text(&item["value"]))).collect();
    assert_eq!(lines, super::states()["n0"]);
}
