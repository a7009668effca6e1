//! Changes that take every way through the master, and a cluster as NFD leaves it.

use serde_json::json;

use super::super::lab::{self, Master};
use super::{File, ask, comes_true, dry_state, items, nodewise, rule_object, states};
use crate::support::features::node_feature;
use crate::support::{Temporary, apply, eventually_equal, patch, run};

fn worker(number: usize) -> String {
    let link = format!("net.link: {{elements: {{speed: '{number}00'}}}}");
    let devices = "pci.device: {elements: [{attributes: {vendor: 10de}}]}";
    format!("{{labels: {{base: worker}}, features: {{attributes: {{{link}}}, instances: {{{devices}}}}}}}")
}

fn speed_rules(than: &str, tier: &str) -> String {
    let fast = format!("[{{feature: net.link, matchExpressions: {{speed: {{op: Gt, value: ['{than}']}}}}}}]");
    let rules = format!(
        "[{{name: fast, labels: {{fast: '@net.link.speed'}}, extendedResources: {{example.com/lanes: '2'}}, \
            taints: [{{key: example.com/fast, effect: NoExecute}}], matchFeatures: {fast}}}, \
          {{name: all, labels: {{tier: {tier}, base: rule, denied.io/a: b}}, annotations: {{note: {tier}}}, \
            labelsTemplate: 'gpus={{{{ len .pci.device }}}}', matchFeatures: [{{feature: pci.device, matchExpressions: {{}}}}]}}]"
    );
    rule_object("speed", &rules)
}

#[test]
#[ignore = "needs a cluster; run hack/test"]
fn plan_and_dryrun_say_what_the_master_then_does() {
    lab::reset(4, worker);
    // A second worker sees the same device, and a vendor one more.
    let mark = r#""annotations":{"nfd.node.kubernetes.io/worker.version":"1"},"namespace""#;
    let second_worker = node_feature("vendor", "n1", "n1", &worker(1)).replace(r#""namespace""#, mark);
    lab::create([second_worker, node_feature("vendor", "card", "n2", &worker(2))]);
    let config = File::new("{enableTaints: true, denyLabelNs: [denied.io], brake: {nodes: 4}}");
    let (with, master) = (format!("-n lab --config {config}"), Master::start(&[&format!("-config={config}")]));
    eventually_equal(|| lab::count_nodes_with("label F/base=worker"), &4);
    let change = |object: String| {
        let file = File::new(&object);
        let words = nodewise(&format!("plan {with} -f {file}"));
        (comes_true(&format!("{with} -f {file}"), || apply(&object)).0, words)
    };

    let (plan, (words, status)) = change(speed_rules("50", "a"));
    assert_eq!(
        (status, &plan["refusals"][0]["key"], &plan["refusals"][0]["nodeCount"]),
        (0, &json!("denied.io/a"), &json!(4))
    );
    assert!(words.contains("EVICTION: example.com/fast:NoExecute would evict every pod on 3 nodes"), "{words}");
    assert_eq!(lab::count_nodes_with("label F/gpus=2"), 1);
    let [rules, features] =
        ["nodefeaturerules", "nodefeatures"].map(|kind| File::new(&run(&format!("kubectl get {kind} -A -o yaml"))));
    for (node, state) in states() {
        assert_eq!(dry_state(&format!("{with} -f {rules} --features {features} --node {node}")), state, "{node}");
    }

    let (_, (words, _)) = change(speed_rules("150", "b"));
    assert!(words.starts_with("REMOVALS") && words.contains("a -> b"), "{words}");
    change(node_feature("vendor", "link", "n0", "{features: {attributes: {net.link: {elements: {speed: '900'}}}}}"));

    // A rule that breaks keeps what it gave, and the one beside it goes on.
    let (plan, (words, status)) = change(speed_rules("many", "c"));
    assert_eq!((status, &plan["failures"][0]["nodeCount"]), (1, &json!(4)), "{words}");
    assert_eq!(lab::count_nodes_with("label F/fast=900"), 1);

    // The brake counts all nodes, whichever are shown.
    run("kubectl label node n3 shown=yes");
    let (words, _) = nodewise(&format!("plan {with} --delete-rule speed -l shown"));
    assert!(words.contains("1 (n3) HELD BY THE BRAKE") && words.contains("on 1 of 1 node,"), "{words}");
    let (plan, _) = comes_true(&format!("{with} --delete-rule speed"), || run("kubectl delete nodefeaturerule speed"));
    let held = items(&plan["changes"]).iter().filter(|change| change["heldByBrake"] == true);
    eventually_equal(|| master.metric("nodewise_master_held_labels"), &3);
    let mut held: Vec<_> = held.map(|change| &change["key"]).collect();
    held.dedup();
    assert_eq!(held.len(), 3, "{plan}");
    eventually_equal(|| ask(&format!("explain n0 tier {with}"))["items"][0]["state"].clone(), &json!("heldByBrake"));
}

#[test]
#[ignore = "needs a cluster; run hack/test"]
fn with_no_file_plan_shows_a_takeover_by_upstreams_own_settings() {
    lab::reset(2, |_| "{labels: {kept: a, other.io/denied: a}}".to_owned());
    lab::create([rule_object("taints", "[{name: t, taints: [{key: example.com/t, effect: NoSchedule}]}]")]);
    for (node, stale) in [("n0", None), ("n1", Some("a"))] {
        let labels =
            json!({"feature.node.kubernetes.io/kept": "a", "feature.node.kubernetes.io/stale": stale, "foreign": "a"});
        let annotations = json!({
            "nfd.node.kubernetes.io/feature-labels": if stale.is_some() { "kept,stale" } else { "kept" },
            "nfd.node.kubernetes.io/taints": "example.com/t:NoSchedule",
        });
        patch(&format!("node {node}"), &json!({"metadata": {"labels": labels, "annotations": annotations}}));
        run(&format!("kubectl taint node {node} example.com/t:NoSchedule"));
    }
    let _upstream = Temporary::new("-n lab deployment/nfd-master configmap/nfd-master-conf");
    apply(
        "---\n{apiVersion: v1, kind: ConfigMap, metadata: {namespace: lab, name: nfd-master-conf}, \
          data: {nfd-master.conf: 'denyLabelNs: [other.io]'}}",
    );
    apply(
        "---\n{apiVersion: apps/v1, kind: Deployment, metadata: {namespace: lab, name: nfd-master, labels: {role: master}}, \
          spec: {replicas: 0, selector: {matchLabels: {role: master}}, template: {metadata: {labels: {role: master}}, spec: {\
            containers: [{name: master, image: nfd, command: [nfd-master], args: [-enable-taints, -port=8080], \
              volumeMounts: [{name: conf, mountPath: /etc/kubernetes/node-feature-discovery}]}], \
            volumes: [{name: conf, configMap: {name: nfd-master-conf}}]}}}}",
    );
    let (plan, _master) = comes_true("", || Master::start(&["-enable-taints", "-deny-label-ns=other.io"]));
    let removal = json!({
        "action": "remove", "kind": "label", "key": "feature.node.kubernetes.io/stale", "from": "a", "to": null,
        "heldByBrake": false, "nodes": ["n1"],
    });
    assert_eq!((&plan["settingsFrom"], &plan["changes"]), (&json!("the Deployment lab/nfd-master"), &json!([removal])));
}
