//! Rules, groups and what they put on nodes.

use serde_json::{Value, json};

use super::lab::{self, API, Master, events, state, wait_for};
use crate::public_data::data;
use crate::support::features::{apply_rules, node_feature};
use crate::support::{apply, attempt, eventually, eventually_equal, exists, get, patch, run, run_with};

/// Node N has N cards.
fn cards(number: usize) -> String {
    let cards: Vec<_> = (0..number).map(|slot| json!({"attributes": {"slot": slot.to_string()}})).collect();
    let link = json!({"elements": {"speed": "100"}});
    json!({"features": {"attributes": {"net.link": link}, "instances": {"pci.card": {"elements": cards}}}}).to_string()
}

const EVERYTHING: &str = "
    - name: cards
      labelsTemplate: 'cards={{ len .pci.card }}'
      vars: {has-cards: 'true'}
      matchFeatures: [{feature: pci.card, matchExpressions: {slot: {op: Exists}}}]
    - name: rest
      annotations: {example.com/note: any text}
      extendedResources: {example.com/speed: '@net.link.speed', memory: 1024Ki}
      taints: [{key: example.com/cards, value: 'yes', effect: NoSchedule}]
      matchFeatures: [{feature: rule.matched, matchExpressions: {has-cards: {op: IsTrue}}}]";

const GIVEN: [&str; 5] = [
    "annotation example.com/note=any text",
    "label F/cards=2",
    "resource F/memory=1Mi",
    "resource example.com/speed=100",
    "taint example.com/cards=yes:NoSchedule",
];

#[test]
#[ignore = "needs a cluster; run hack/test"]
fn rules_give_everything_repair_it_and_take_back_only_their_own() {
    lab::reset(3, cards);
    let foreign = ["label F/foreign=1", "taint example.com/foreign=:NoExecute"];
    run("kubectl label node n2 feature.node.kubernetes.io/foreign=1");
    run("kubectl taint node n2 example.com/foreign:NoExecute");
    let master = Master::start(&["-enable-taints"]);
    apply_rules("all", EVERYTHING);
    wait_for("n2", &[&GIVEN[..], &foreign].concat());
    eventually_equal(|| get("nfr all")["status"]["matchedNodes"].take(), &json!(2));
    assert_eq!(get("nfr all")["status"]["outputs"]["taints"], json!(["example.com/cards:NoSchedule"]));
    let (whole, version) = (state("n2"), get("nfr all")["metadata"]["resourceVersion"].take());

    run("kubectl taint node n2 example.com/cards-");
    patch("node n2 --subresource status", &json!({"status": {"capacity": {"example.com/speed": "0"}}}));
    eventually_equal(|| state("n2"), &whole);

    drop(master);
    let master = Master::start(&["-enable-taints"]);
    assert_eq!(master.catch_up("n0"), 0, "a restart writes to no node");
    assert_eq!(get("nfr all")["metadata"]["resourceVersion"], version, "nor to a status");
    run("kubectl delete nfr all");
    eventually_equal(|| state("n2"), &foreign.map(str::to_owned).to_vec());

    apply_rules("all", EVERYTHING);
    eventually_equal(|| state("n2"), &whole);
    drop(master);
    Master::prune(&[]);
    assert_eq!(state("n2"), foreign);
}

/// `kubectl taint` writes back the whole list as it read it, and so would itself lose a taint that came meanwhile.
fn try_to_remove_taint(node: &str, key: &str) {
    let taints = get(&format!("node {node}"))["spec"]["taints"].take();
    if let Some(index) = taints.as_array().unwrap().iter().position(|taint| taint["key"] == key) {
        let path = format!("/spec/taints/{index}");
        let remove = json!([{"op": "test", "path": path, "value": taints[index]}, {"op": "remove", "path": path}]);
        let _ = attempt(&format!("kubectl patch node {node} --type json --patch-file /dev/stdin"), &remove.to_string());
    }
}

#[test]
#[ignore = "needs a cluster; run hack/test"]
fn taints_that_others_add_meanwhile_are_never_lost() {
    const ROUNDS: usize = 15;
    lab::reset(1, cards);
    let _master = Master::start(&["-enable-taints"]);
    apply_rules("ours", "[{name: a, taints: [{key: example.com/ours, effect: NoSchedule}]}]");
    wait_for("n0", &["taint example.com/ours=:NoSchedule"]);
    // Each round takes our taint away, so that the master is writing it back as the next one comes.
    let rounds = (0..ROUNDS).map(|round| {
        let taint = json!({"key": format!("example.com/t{round}"), "effect": "NoSchedule"});
        std::thread::spawn(move || {
            try_to_remove_taint("n0", "example.com/ours");
            let add = json!([{"op": "add", "path": "/spec/taints/-", "value": taint}]).to_string();
            run_with("kubectl patch node n0 --type json --patch-file /dev/stdin", &add);
        })
    });
    rounds.collect::<Vec<_>>().into_iter().for_each(|round| round.join().unwrap());
    eventually_equal(|| state("n0").iter().filter(|line| line.starts_with("taint ")).count(), &(ROUNDS + 1));
}

fn a_broken_rule_keeps_what_it_gave(has_status: bool) {
    lab::reset(3, cards);
    let mut master = Master::start(&["-enable-taints"]);
    apply_rules("all", EVERYTHING);
    apply_rules("other", "[{name: other, labels: {other: '1'}}]");
    wait_for("n2", &[&GIVEN[..], &["label F/other=1"]].concat());

    apply_rules("all", &EVERYTHING.replace("len .pci.card", "lenght .pci.card"));
    let uid = get("nfr all")["metadata"]["uid"].take();
    let note = eventually(|| events("RuleFailed", uid.as_str().unwrap()).pop().ok_or("no Event".to_owned()));
    assert!(note.contains("lenght"), "{note}");
    let failing_nodes = if has_status { json!(2) } else { Value::Null };
    eventually_equal(|| get("nfr all")["status"]["errors"][0]["nodes"].clone(), &failing_nodes);

    drop(master);
    // Only the status can tell that this label was not the broken rule's, if its rule goes while no master looks.
    if has_status {
        run("kubectl delete nfr other");
    }
    master = Master::start(&["-enable-taints"]);
    master.catch_up("n2");
    run("kubectl delete nfr other --ignore-not-found");
    wait_for("n2", &GIVEN);

    run("kubectl delete nfr all");
    wait_for("n2", &[]);
}

#[test]
#[ignore = "needs a cluster; run hack/test"]
fn a_broken_rule_keeps_what_it_gave_across_a_restart_and_says_so() {
    a_broken_rule_keeps_what_it_gave(true);
}

fn apply_group(name: &str, term: &str) {
    let term: Value = serde_yaml::from_str(term).unwrap();
    let spec = json!({"featureGroupRules": [{"name": "a", "matchFeatures": [term]}]});
    let metadata = json!({"namespace": "lab", "name": name});
    apply(&json!({"apiVersion": API, "kind": "NodeFeatureGroup", "metadata": metadata, "spec": spec}).to_string());
}

fn groups_follow_their_nodes() {
    let members = || run("kubectl -n lab get nfg cards -o jsonpath={.status.nodes[*].name}");
    lab::reset(3, cards);
    let master = Master::start(&[]);
    apply_group("cards", "{feature: pci.card, matchExpressions: {slot: {op: Exists}}}");
    eventually_equal(members, &"n1 n2".to_owned());

    apply(&node_feature("vendor", "card", "n0", &cards(1)));
    eventually_equal(members, &"n0 n1 n2".to_owned());
    apply_group("cards", "{feature: pci.card, matchExpressions: {slot: {op: Gt, value: [one]}}}");
    eventually_equal(|| master.metric("nodewise_master_failing_rule_objects"), &1);
    run("kubectl delete node n1");
    eventually_equal(members, &"n0 n2".to_owned());
}

#[test]
#[ignore = "needs a cluster; run hack/test"]
fn a_group_follows_its_nodes_and_keeps_them_when_it_breaks() {
    groups_follow_their_nodes();
}

mod public_data {
    use super::*;

    #[test]
    #[ignore = "needs a cluster and NODEWISE_PUBLIC_DATA; run hack/test"]
    fn rules_and_groups_work_on_upstreams_crds() {
        lab::reset(1, cards);
        lab::replace_crds(&format!("-f {}", data("features/nfd-crds/nfd-api-crds.yaml").display()));
        let result = std::panic::catch_unwind(|| {
            a_broken_rule_keeps_what_it_gave(false);
            groups_follow_their_nodes();
        });
        lab::install_our_crds();
        result.unwrap();
    }
}

#[test]
#[ignore = "needs a cluster; run hack/test"]
fn node_features_go_with_their_node() {
    lab::reset(2, cards);
    lab::create(
        [("never", "n9"), ("first", "n0"), ("second", "n1")]
            .map(|(name, node)| node_feature("vendor", name, node, "{}")),
    );
    let master = Master::start(&[]);
    run("kubectl delete node n1");
    eventually_equal(
        || run("kubectl get nodefeatures -A -o jsonpath={.items[*].metadata.name}"),
        &"n0 first".to_owned(),
    );
    assert!(exists("node n0"));
    eventually_equal(|| master.metric(r#"nfd_gc_objects_deleted_total{kind="NodeFeature"}"#), &3);
}
