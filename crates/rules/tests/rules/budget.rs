//! All that an object does on a node comes out of one budget.

use std::cell::Cell;
use std::fs;

use nodewise_api_nfd::{AttributeSet, Features, FlagSet, GroupRule, Instance, InstanceSet, Rule};
use nodewise_rules::{Evaluation, FeatureView, Group, Inputs, NodeState, Policy, RuleObject};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::support::{Scene, map, set_of, yaml};

const OUT_OF_STEPS: &str = "too much work: the rules of one object may take at most 100000000 steps for a node";

/// 9,000 kernel options and 2,000 PCI devices.
fn big_node() -> Features {
    let mut features = Scene::new("").features;
    let names = (1..9000).map(|number| format!("MLX5_SOME_OPTION_{number}")).chain(["NVME_TCP".to_owned()]);
    let elements = names.map(|name| (name, "y".to_owned())).collect();
    features.attributes.insert("kernel.config".into(), AttributeSet { elements });
    let device = |number: usize| {
        let (vendor, class) = [("8086", "0b40"), ("10de", "0302"), ("15b3", "0200"), ("8086", "0600")][number % 4];
        let rest = "subsystem_vendor=1028 subsystem_device=0001 sriov_totalvfs=8";
        Instance { attributes: map(&format!("vendor={vendor} class={class} device={number:04x} {rest}")) }
    };
    features.instances.insert("pci.device".into(), InstanceSet { elements: (0..2000).map(device).collect() });
    features
}

fn rule(term: &Value) -> Rule {
    Rule::deserialize(json!({"name": "tested", "labels": {"tested": "true"}, "matchFeatures": [term]})).unwrap()
}

fn option_named(pattern: &str) -> Rule {
    rule(&json!({"feature": "kernel.config", "matchName": {"op": "InRegexp", "value": [pattern]}}))
}

fn costly_search() -> Rule {
    option_named(&("(?:[A-Z_0-9]?){1000}".repeat(3) + "x"))
}

/// Rules that take 9 million steps each at little real cost, and then the given ones. Ten leave a tenth, and eleven a hundredth.
fn after_spending(count: usize, rules: &[Rule]) -> Vec<Rule> {
    let vars_template = r#"{{if len (repeat 1000 (repeat 1000 "x"))}}{{end}}"#.into();
    let mut all = vec![Rule { vars_template, ..yaml("matchFeatures: [{feature: a.b}]") }; count];
    all.extend_from_slice(rules);
    all
}

fn errors(evaluation: &Evaluation) -> Vec<(&str, &str)> {
    evaluation.outcomes.iter().filter_map(|outcome| Some((&*outcome.object, outcome.error.as_deref()?))).collect()
}

#[test]
fn every_kind_of_work_is_counted_and_other_objects_go_on() {
    let on_devices = |expressions| rule(&json!({"feature": "pci.device", "matchExpressions": expressions}));
    let listed: Vec<_> = (0..1000).map(|number| number.to_string()).collect();
    let discarded_error = json!({"class": {"op": "Gt", "value": ["1"]}, "vendor": {"op": "DoesNotExist"}});
    let template = |text: &str, rule| Rule { labels_template: text.into(), ..rule };
    let node = big_node();
    for (costly, count) in [
        (costly_search(), 1),
        (rule(&json!({"feature": "kernel.config", "matchName": {"op": "Exists"}})), 10),
        (rule(&json!({"feature": "pci.device", "matchName": {"op": "Exists"}})), 10),
        (on_devices(json!({"device": {"op": "In", "value": listed}})), 10),
        (on_devices(json!({"vendor": {"op": "DoesNotExist"}})), 20),
        (on_devices(json!({})), 50),
        (on_devices(discarded_error), 1),
        (template("a", on_devices(json!({}))), 1),
        (template("{{range 99999}}{{end}}", yaml("matchFeatures: [{feature: a.b}]")), 1),
    ] {
        let rules = set_of(&[after_spending(11, &vec![costly.clone(); count]), vec![option_named("^NVME")]]);
        let evaluation = rules.evaluate(&node, None);
        let errors = errors(&evaluation);
        assert!(!errors.is_empty() && errors.iter().all(|error| *error == ("0", OUT_OF_STEPS)), "{costly:?}");
        assert_eq!(&*evaluation.outcomes.last().unwrap().object, "1");
    }
}

#[test]
fn an_ordinary_search_of_all_kernel_options_takes_under_a_tenth() {
    let rules = after_spending(10, &[option_named("^(NVME|VFIO|MLX5|INFINIBAND)_(CORE|PCI|TCP)$")]);
    let evaluation = set_of(&[rules]).evaluate(&big_node(), None);
    assert_eq!(errors(&evaluation), []);
    assert_eq!(evaluation.outcomes.last().unwrap().output.labels, map("tested=true"));
}

#[test]
fn thousands_of_rules_past_the_budget_each_keep_their_output() {
    let cheap = rule(&json!({"feature": "a.b"}));
    let numbered = (0..4000).map(|number| Rule { labels: map(&format!("l{number}=true")), ..cheap.clone() });
    let (node, mut rules) = (Scene::new("").features, numbered.collect::<Vec<_>>());
    let earlier = set_of(&[rules.clone()]).evaluate(&node, None);
    rules = after_spending(12, &rules);
    let later = set_of(&[rules]).evaluate(&node, Some(&earlier));
    assert_eq!(errors(&later), vec![("0", OUT_OF_STEPS); 4001]);
    assert!(later.outcomes[12..].iter().map(|now| &now.output).eq(earlier.outcomes.iter().map(|then| &then.output)));
}

#[test]
fn a_group_has_the_same_budget() {
    let as_group_rule = |Rule { vars_template, match_features, .. }| GroupRule {
        vars_template,
        match_features,
        ..GroupRule::default()
    };
    let rules: Vec<_> = after_spending(11, &[costly_search()]).into_iter().map(as_group_rule).collect();
    let failures = Group::compile(&rules).evaluate(&big_node()).failures;
    assert_eq!(failures.iter().map(|fault| fault.message.as_str()).collect::<Vec<_>>(), [OUT_OF_STEPS]);
}

#[test]
fn the_compiled_size_of_an_objects_regexes_is_bounded() {
    let rules: Vec<_> = (0..256).map(|number| option_named(&format!("{}{number}", "a{1000}".repeat(20)))).collect();
    let object = RuleObject::compile("o", &rules);
    assert!((240..252).contains(&object.faults().len()), "{}", object.faults().len());
    assert!(object.faults().iter().all(|fault| fault.message.ends_with("may compile to at most 4194304 bytes")));
}

/// Counts how often the feature `counted` is looked for.
struct Counting(Features, Cell<usize>);

impl FeatureView for Counting {
    fn flags(&self, feature: &str) -> Option<&FlagSet> {
        self.1.set(self.1.get() + usize::from(feature == "counted"));
        self.0.flags(feature)
    }

    fn attributes(&self, feature: &str) -> Option<&AttributeSet> {
        self.0.attributes(feature)
    }

    fn instances(&self, feature: &str) -> Option<&InstanceSet> {
        self.0.instances(feature)
    }
}

#[test]
fn recovery_does_not_multiply_a_costly_object() {
    let reader = |var: &str| rule(&json!({"feature": "rule.matched", "matchExpressions": {var: {"op": "IsTrue"}}}));
    let readers =
        (0..100).map(|number| Rule { labels: map(&format!("l{number}=true")), ..reader(&format!("v{number}")) });
    let (readers, counted) = (readers.collect::<Vec<_>>(), rule(&json!({"feature": "counted"})));
    let on_node = NodeState { labels: map("F/l0=true"), ..NodeState::default() };
    for (costly, most_runs) in [(vec![counted.clone()], 1), (vec![counted, reader("v0")], 5)] {
        // No guess can spare the node this label, so the search goes on for as long as it may.
        let rules = set_of(&[vec![], after_spending(10, &costly), readers.clone(), yaml("[{labels: {new: a}}]")]);
        let view = Counting(Scene::new("").features, Cell::new(0));
        let inputs = Inputs { sources: &[], attribute: &|_, _| None };
        let evaluation = rules.recover(&view, &Policy::default(), &inputs, &on_node, &|_| None);
        assert!((1..=most_runs).contains(&view.1.get()), "{}", view.1.get());
        assert_eq!(Scene::new("").wanted(&evaluation).state.labels, map("F/l0=true F/new=a"));
    }
}

#[test]
#[ignore = "needs NODEWISE_PUBLIC_DATA"]
fn each_object_of_the_public_data_takes_under_a_tenth_on_a_big_node() {
    let root = std::env::var("NODEWISE_PUBLIC_DATA").expect("NODEWISE_PUBLIC_DATA is not set");
    let projects = fs::read_dir(format!("{root}/features")).unwrap().map(|entry| entry.unwrap().path());
    let files = projects.flat_map(fs::read_dir).flatten().map(|entry| entry.unwrap().path());
    let (node, mut count) = (big_node(), 0);
    for file in files.filter(|file| file.extension().is_some_and(|extension| extension == "yaml")) {
        let text = fs::read_to_string(&file).unwrap();
        for document in serde_yaml::Deserializer::from_str(&text).map_while(|text| Value::deserialize(text).ok()) {
            let spec = &document["spec"];
            let lists = [&document, &spec["rules"], &spec["featureGroupRules"]];
            let Some(rules) = lists.into_iter().find(|list| list.is_array()) else { continue };
            let rules = Vec::<Rule>::deserialize(rules).unwrap();
            let [alone, squeezed] = [0, 10].map(|spent| set_of(&[after_spending(spent, &rules)]).evaluate(&node, None));
            assert_eq!(errors(&alone), errors(&squeezed), "{}", file.display());
            assert!(errors(&alone).iter().all(|(_, error)| !error.contains("too much")), "{}", file.display());
            count += 1;
        }
    }
    assert!(count >= 15, "only {count} objects");
}
