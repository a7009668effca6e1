//! Gives each failing rule the items of the node that may have come from it.

use std::sync::Arc;

use nodewise_api_nfd::OutputKeys;
use nodewise_api_nfd::names::MATCHED_FEATURE;

use super::Recovery;
use crate::engine::CompiledRule;
use crate::node::reference;
use crate::{Evaluation, Item, Kind, NodeState, Outcome, Output, Policy, RuleObject};

impl Recovery<'_> {
    /// Gives the number of the node's items that the evaluation did not explain.
    ///
    /// An item that the rest gives as it is needs no holding, and is left free to follow its source.
    pub(super) fn pin_items(&self, evaluation: &mut Evaluation) -> usize {
        let wanted = self.policy.wanted(self.inputs, evaluation).state;
        let at_risk = self.on_node.differing_from(&wanted);
        let referring = self.referring_items();
        for outcome in evaluation.outcomes.iter_mut().filter(|outcome| outcome.error.is_some()) {
            let mut rules = self.rules_from(outcome);
            let Some(failing) = rules.next() else { continue };
            let suspects: Vec<_> = [failing].into_iter().chain(rules.filter(|(_, r)| r.reads_matched())).collect();
            let spelled: Vec<_> = suspects.iter().flat_map(|(_, rule)| fixed_items(self.policy, rule)).collect();
            let may_have_given = |item: &Item, (object, rule): &(&RuleObject, &CompiledRule)| {
                if let Some(keys) = (self.recorded)(object.name()) {
                    return has_key(keys, item);
                }
                // With no record, another value from elsewhere explains the item, unless the rule could hide its keys.
                wanted.get(item.kind, &item.key).is_none()
                    || rule.is_malformed()
                    || item.kind == Kind::Label && rule.has_unknown_labels()
            };
            let suspected = at_risk.iter().filter(|item| {
                referring.contains(item)
                    || spelled.iter().any(|(spelled, _)| spelled == *item)
                    || suspects.iter().any(|suspect| may_have_given(item, suspect))
            });
            let shown = fixed_items(self.policy, failing.1).filter(|(item, value)| self.shows_item(item, value));
            self.pin(outcome, shown.map(|(item, _)| item).chain(suspected.cloned()));
        }
        at_risk.len()
    }

    /// The items whose value comes from `rule.matched`. That is read after the last rule, so their place is no matter.
    fn referring_items(&self) -> Vec<Item> {
        let rules = self.rules.objects().iter().flat_map(|object| &object.rules);
        let of_rules = rules.flat_map(|rule| matched_references(self.policy, rule)).map(|(item, _)| item);
        let labels = self.inputs.sources.iter().flat_map(|source| source.labels.iter().chain(source.labels_request));
        let of_sources = labels.filter(|(_, value)| matched_element(value).is_some());
        of_rules.chain(of_sources.map(|(key, _)| Item { kind: Kind::Label, key: self.policy.full_key(key) })).collect()
    }

    fn pin(&self, outcome: &mut Outcome, items: impl Iterator<Item = Item>) {
        let mut held = NodeState::default();
        // A key from the time of `DisableAutoPrefix` would come back under another name.
        for item in items.filter(|item| item.key.contains('/') || !self.policy.auto_prefix) {
            held.keep(&item, self.on_node);
        }
        let NodeState { labels, annotations, resources: extended_resources, taints } = held;
        let vars = outcome.output.vars.clone();
        outcome.output = Arc::new(Output { labels, annotations, vars, extended_resources, taints });
        outcome.is_recovered = true;
    }
}

/// The items that a rule spells out, with their values as written.
pub(super) fn fixed_items<'a>(policy: &'a Policy, rule: &'a CompiledRule) -> impl Iterator<Item = (Item, &'a str)> {
    let Output { labels, annotations, extended_resources, taints, .. } = rule.fixed.as_ref();
    let maps = [(Kind::Label, labels), (Kind::Annotation, annotations), (Kind::Resource, extended_resources)];
    let of_maps = maps.into_iter().flat_map(move |(kind, map)| {
        map.iter().map(move |(key, value)| (Item { kind, key: policy.full_key(key) }, value.as_str()))
    });
    of_maps.chain(taints.iter().map(|taint| (Item { kind: Kind::Taint, key: taint.id() }, taint.value.as_str())))
}

/// A rule's items whose value is an element of `rule.matched`, each with that element.
pub(super) fn matched_references<'a>(
    policy: &'a Policy,
    rule: &'a CompiledRule,
) -> impl Iterator<Item = (Item, &'a str)> {
    let maps = [(Kind::Label, &rule.fixed.labels), (Kind::Resource, &rule.fixed.extended_resources)];
    maps.into_iter().flat_map(move |(kind, map)| {
        let references = map.iter().filter_map(|(key, value)| Some((key, matched_element(value)?)));
        references.map(move |(key, element)| (Item { kind, key: policy.full_key(key) }, element))
    })
}

fn matched_element(value: &str) -> Option<&str> {
    reference(value)?.ok().filter(|(feature, _)| *feature == MATCHED_FEATURE).map(|(_, element)| element)
}

fn has_key(keys: &OutputKeys, item: &Item) -> bool {
    let keys = match item.kind {
        Kind::Label => &keys.labels,
        Kind::Annotation => &keys.annotations,
        Kind::Resource => &keys.extended_resources,
        Kind::Taint => &keys.taints,
    };
    keys.contains(&item.key)
}
