//! Short ways to write the inputs.

use std::collections::BTreeMap;
use std::sync::Arc;

use nodewise_api_nfd::{Features, OutputKeys, Rule, StringMap, Taint};
use nodewise_rules::{Change, Evaluation, Inputs, NodeFacts, NodeState, Policy, RuleObject, RuleSet, Source, Wanted};
use serde::de::DeserializeOwned;

pub type Records = BTreeMap<Arc<str>, OutputKeys>;

pub fn expand(text: &str) -> String {
    text.replace("F/", "feature.node.kubernetes.io/").replace("N/", "nfd.node.kubernetes.io/")
}

/// `key=value`, separated by spaces.
pub fn map(text: &str) -> StringMap {
    let pairs = text.split_whitespace().map(|pair| pair.split_once('=').unwrap());
    pairs.map(|(key, value)| (expand(key), expand(value))).collect()
}

/// `key=value:Effect`, separated by spaces.
pub fn taints(text: &str) -> Vec<Taint> {
    let taint = |text: &str| {
        let (start, effect) = text.split_once(':').unwrap();
        let (key, value) = start.split_once('=').unwrap_or((start, ""));
        Taint { key: expand(key), value: value.into(), effect: effect.into(), time_added: None }
    };
    text.split_whitespace().map(taint).collect()
}

pub fn yaml<T: DeserializeOwned>(text: &str) -> T {
    serde_yaml::from_str(&expand(text)).unwrap()
}

/// Objects named `0`, `1` and so on. One without rules is malformed.
pub fn set_of(objects: &[Vec<Rule>]) -> RuleSet {
    RuleSet::new(objects.iter().enumerate().map(|(name, rules)| {
        let name = name.to_string();
        Arc::new(if rules.is_empty() { RuleObject::malformed(&name, "bad") } else { RuleObject::compile(&name, rules) })
    }))
}

pub fn set(objects: &[&str]) -> RuleSet {
    set_of(&objects.iter().map(|rules| yaml(rules)).collect::<Vec<_>>())
}

/// One node as a master sees it.
pub struct Scene {
    pub policy: Policy,
    pub features: Features,
    /// What its worker asks for.
    pub labels: StringMap,
}

impl Scene {
    pub fn new(labels: &str) -> Self {
        let features = yaml("attributes: {a.b: {elements: {n: '4', word: abc, x.y: dotted}}}");
        Self { policy: Policy { enable_taints: true, ..Policy::default() }, features, labels: map(labels) }
    }

    fn with_inputs<T>(&self, run: impl FnOnce(&Inputs<'_>) -> T) -> T {
        let source = Source { namespace: "own", name: "node", labels: &self.labels, labels_request: &map("") };
        let attribute = |feature: &str, element: &str| self.features.attribute(feature, element).map(str::to_owned);
        run(&Inputs { sources: &[source], attribute: &attribute })
    }

    pub fn wanted(&self, evaluation: &Evaluation) -> Wanted {
        self.with_inputs(|inputs| self.policy.wanted(inputs, evaluation))
    }

    pub fn run(&self, objects: &[&str]) -> Wanted {
        self.wanted(&set(objects).evaluate(&self.features, None))
    }

    pub fn recover(&self, rules: &RuleSet, on_node: &NodeState, records: &Records) -> Evaluation {
        self.with_inputs(|inputs| {
            rules.recover(&self.features, &self.policy, inputs, on_node, &|name| records.get(name))
        })
    }
}

/// The items that one state has and the other lacks or has with another value.
pub fn differences(one: &NodeState, other: &NodeState) -> Vec<String> {
    one.differing_from(other).into_iter().chain(other.missing_from(one)).map(|item| item.key).collect()
}

/// Does what the API server does.
pub fn apply(node: &mut NodeFacts, change: Change) {
    let annotations = change.annotations.into_iter().chain(change.resource_tracking).collect();
    for (target, edits) in [
        (&mut node.labels, change.labels),
        (&mut node.annotations, annotations),
        (&mut node.capacity, change.capacity),
        (&mut node.allocatable, change.allocatable),
    ] {
        target.retain(|key, _| !edits.contains_key(key));
        target.extend(edits.into_iter().filter_map(|(key, value)| Some((key, value?))));
    }
    if let Some(taints) = change.taints {
        node.taints = taints;
    }
}
