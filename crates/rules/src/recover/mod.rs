//! After a restart, works out from the node what the failing rules had given it.

mod guess;
mod pins;

use nodewise_api_nfd::OutputKeys;

use crate::engine::{CompiledRule, Repeats};
use crate::{Evaluation, FeatureView, Inputs, Item, NodeState, Outcome, Policy, RuleObject, RuleSet};

impl RuleSet {
    /// An evaluation in which the failing rules hold their earlier output, as far as the node shows it. It serves as
    /// `earlier` from then on.
    ///
    /// `on_node` is our part of the node. `recorded` gives an object's `status.outputs`, if that is known.
    pub fn recover<'r>(
        &self,
        view: &dyn FeatureView,
        policy: &Policy,
        inputs: &Inputs<'_>,
        on_node: &NodeState,
        recorded: &dyn Fn(&str) -> Option<&'r OutputKeys>,
    ) -> Evaluation {
        let mut repeats = Repeats::default();
        let fresh = self.repeat(view, None, &mut repeats);
        if !fresh.has_failures() || on_node.is_empty() {
            return fresh;
        }
        let recovery = Recovery { rules: self, view, policy, inputs, on_node, recorded: &|object| recorded(object) };
        let mut evaluation = recovery.guess_vars(fresh, &mut repeats);
        recovery.pin_items(&mut evaluation);
        self.repeat(view, Some(&evaluation), &mut repeats)
    }
}

/// All that is known about one node.
struct Recovery<'a> {
    rules: &'a RuleSet,
    view: &'a dyn FeatureView,
    policy: &'a Policy,
    inputs: &'a Inputs<'a>,
    on_node: &'a NodeState,
    recorded: &'a dyn Fn(&str) -> Option<&'a OutputKeys>,
}

impl<'a> Recovery<'a> {
    /// The rule that an outcome is of, and then every later one.
    fn rules_from(&self, outcome: &Outcome) -> impl Iterator<Item = (&'a RuleObject, &'a CompiledRule)> + use<'a> {
        let (name, objects) = (outcome.object.clone(), self.rules.objects().iter());
        let objects = objects.skip_while(move |object| object.name != name);
        let rules = objects.flat_map(|object| object.rules.iter().map(move |rule| (object.as_ref(), rule)));
        rules.skip(outcome.place.index)
    }

    /// Whether the node has any of the items that a rule spells out, with the value that the rule gives.
    fn shows(&self, rule: &CompiledRule) -> bool {
        pins::fixed_items(self.policy, rule).any(|(item, value)| self.shows_item(&item, value))
    }

    fn shows_item(&self, item: &Item, value: &str) -> bool {
        let present = self.on_node.get(item.kind, &item.key);
        present.is_some_and(|present| value.starts_with('@') || item.kind.is_same_value(present, value))
    }
}
