//! Upstream's master and ours are given the same rules and features, and must leave the same on every node.

pub(super) mod published;
mod random;

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::lab::{self, API, Master, State, states};
use crate::support::features::node_feature;
use crate::support::{eventually, run};

/// Its resource is the first thing that upstream writes and the last that we do, and its taint the reverse.
const LAST_RULE: &str = "{name: done, labels: {done: ''}, extendedResources: {example.com/done: '1'}, \
                         taints: [{key: example.com/done, effect: PreferNoSchedule}]}";

fn rule_object(name: &str, rules: &[Value]) -> Value {
    json!({"apiVersion": API, "kind": "NodeFeatureRule", "metadata": {"name": name}, "spec": {"rules": rules}})
}

fn when_done() -> BTreeMap<String, State> {
    let is_done = |state: &State| {
        let has = |start: &str| state.iter().any(|line| line.starts_with(start) && line.contains("example.com/done"));
        has("annotation N/taints=") && has("resource ")
    };
    eventually(|| Some(states()).filter(|all| all.values().all(is_done)).ok_or("not every node is done".to_owned()))
}

/// Each node has a worker's spec, and may have a third party's. Gives what both masters left on the nodes.
fn compare(rules: &[Value], nodes: &[(Value, Option<Value>)], flags: &[&str]) -> BTreeMap<String, State> {
    lab::reset(nodes.len(), |number| nodes[number].0.to_string());
    let vendors = nodes.iter().enumerate().filter_map(|(number, (_, spec))| {
        Some(node_feature("vendor", &format!("v{number}"), &format!("n{number}"), &spec.as_ref()?.to_string()))
    });
    let last = rule_object("zzz", &[serde_yaml::from_str(LAST_RULE).unwrap()]);
    lab::create(rules.iter().chain([&last]).map(Value::to_string).chain(vendors));
    let flags = [&["-enable-taints"], flags].concat();

    let upstream = Master::upstream(&flags);
    let theirs = when_done();
    drop(upstream);
    let master = Master::start(&flags);
    let writes_at_takeover = master.catch_up("n0");
    drop(master);

    Master::prune(&flags);
    assert!(states().values().all(Vec::is_empty));
    let _master = Master::start(&flags);
    let ours = when_done();
    for (node, state) in &ours {
        let [ours, theirs] = [state, &theirs[node]].map(BTreeSet::from_iter);
        let (only_ours, only_theirs) = (&ours - &theirs, &theirs - &ours);
        assert!(ours == theirs, "{node}: only ours: {only_ours:#?}\nonly upstream's: {only_theirs:#?}");
    }
    assert_eq!(writes_at_takeover, 0);
    ours
}

fn count_lines(states: &BTreeMap<String, State>, start: &str) -> usize {
    states.values().flatten().filter(|line| line.starts_with(start)).count()
}

#[test]
#[ignore = "needs a cluster and NODEWISE_NFD_MASTER; run hack/test"]
fn random_rules_leave_what_upstreams_master_leaves() {
    const NODES: usize = 60;
    let settings: [&[&str]; 3] = [
        &[],
        &["-deny-label-ns=*.denied.io,other.io", "-extra-label-ns=node-role.kubernetes.io,a.denied.io"],
        &["-label-whitelist=^(r[0-9]*[0-7]|t|done|probe)", "-options={restrictions: {denyNodeFeatureLabels: false}}"],
    ];
    for (seed, flags) in (1..).zip(settings) {
        let mut random = random::Random::new(seed);
        let objects: Vec<_> = (0..20).map(|number| rule_object(&format!("o{number}"), &random.rules(6))).collect();
        let nodes: Vec<_> =
            (0..NODES).map(|number| (random.spec(), (number % 3 == 0).then(|| random.spec()))).collect();
        let found = compare(&objects, &nodes, flags);

        let (pairs, matches) = (NODES * 120, count_lines(&found, "label F/r"));
        let others = ["label ", "annotation ", "resource ", "taint "].map(|kind| count_lines(&found, kind));
        println!(
            "seed {seed}: {pairs} pairs, {matches} matches; labels, annotations, resources and taints: {others:?}"
        );
        assert!((pairs / 10..pairs * 9 / 10).contains(&matches) && others.iter().all(|count| *count > 2 * NODES));
    }
}

#[test]
#[ignore = "needs a cluster, NODEWISE_NFD_MASTER and NODEWISE_PUBLIC_DATA; run hack/test"]
fn every_published_rule_leaves_what_upstreams_master_leaves() {
    let mut objects = published::rule_objects();
    let (mut nodes, mut rules) = (vec![(published::example_spec(), None)], 0);
    for object in &mut objects {
        for rule in object["spec"]["rules"].as_array_mut().unwrap() {
            // A label of its own shows that the rule was put to the test.
            rule["labels"][format!("example.com/rule-{rules}")] = "true".into();
            rules += 1;
        }
        nodes.extend(published::specs_that_match(object["spec"]["rules"].as_array().unwrap()).map(|spec| (spec, None)));
    }
    let found = compare(&objects, &nodes, &[]);
    println!("{} objects with {rules} rules, on {} nodes", objects.len(), nodes.len());
    let idle: Vec<_> =
        (0..rules).filter(|rule| count_lines(&found, &format!("label example.com/rule-{rule}=")) == 0).collect();
    // The templates of two of upstream's own samples name a feature that their terms do not, and fail there too.
    let failing = run("kubectl get nfr -o jsonpath={.items[*].status.errors[*].rule}");
    assert_eq!(failing, "nfd built-in cpu-coprocessor labels nfd built-in cpu-cstate and cpu-pstate labels");
    assert_eq!(idle.len(), 2, "rules that matched no node: {idle:?}");
}
