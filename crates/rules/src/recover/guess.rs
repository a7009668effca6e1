//! Guesses what the failing rules had put into `rule.matched`. The best guess leaves the node most as it is.

use std::collections::BTreeSet;
use std::sync::Arc;

use nodewise_api_nfd::StringMap;
use nodewise_template::Meter;

use super::Recovery;
use super::pins::matched_references;
use crate::engine::{CompiledRule, Repeats};
use crate::{Evaluation, NodeState, Outcome, Output};

/// Each trial runs all rules once.
const MAX_TRIALS: usize = 128;
/// Of the whole search on one node. Only the trial that uses them up goes beyond.
const MAX_STEPS: usize = 100_000_000;
/// To look at a rule, or to copy an outcome.
const GLANCE_STEPS: usize = 100;
/// To work out one label or the like.
const ITEM_STEPS: usize = 1000;
/// One better guess can open the way to another.
const MAX_ROUNDS: usize = 3;

/// How far from the node a guess is: the items that would change even though the failing rules hold theirs, and then
/// the items that nothing but holding explains.
type Distance = (usize, usize);

struct Search<'a, 'b> {
    recovery: &'a Recovery<'b>,
    best: Evaluation,
    distance: Distance,
    trials: usize,
    meter: Meter,
    repeats: &'a mut Repeats,
}

impl Recovery<'_> {
    /// An evaluation in which each failing rule gives vars and nothing else.
    pub(super) fn guess_vars(&self, mut fresh: Evaluation, repeats: &mut Repeats) -> Evaluation {
        // The first guess is that a rule had matched if the node has something that it gives.
        self.assume_matched(&mut fresh, |rule| self.shows(rule));
        let best = self.rules.repeat(self.view, Some(&fresh), repeats);
        let mut rules = self.rules.objects().iter().flat_map(|object| &object.rules);
        if !rules.any(|rule| rule.reads_matched() || matched_references(self.policy, rule).next().is_some()) {
            return best;
        }
        let meter = Meter::new(MAX_STEPS);
        let Some(distance) = self.distance(&best, &meter) else { return best };
        let mut search = Search { recovery: self, distance, best, trials: 0, meter, repeats };
        for _ in 0..MAX_ROUNDS {
            let before = search.distance;
            search.round();
            if search.distance == before {
                break;
            }
        }
        search.best
    }

    fn assume_matched(&self, evaluation: &mut Evaluation, had_matched: impl Fn(&CompiledRule) -> bool) {
        for outcome in evaluation.outcomes.iter_mut().filter(|outcome| outcome.error.is_some()) {
            if let Some((_, rule)) = self.rules_from(outcome).next().filter(|(_, rule)| had_matched(rule)) {
                set_vars(outcome, fixed_vars(rule));
            }
        }
    }

    /// The steps for one pass over all rules, and over the items that they spell out.
    fn pass_steps(&self, counts_items: impl Fn(&CompiledRule) -> bool) -> usize {
        let rules = self.rules.objects().iter().flat_map(|object| &object.rules);
        rules.map(|rule| GLANCE_STEPS + if counts_items(rule) { item_steps(&rule.fixed) } else { 0 }).sum()
    }

    /// Nothing if there are too few steps left to tell.
    fn distance(&self, evaluation: &Evaluation, meter: &Meter) -> Option<Distance> {
        // Each failing rule is held against the node's items and against the rules that read its vars.
        let failing = evaluation.outcomes.iter().filter(|outcome| outcome.error.is_some()).count();
        let NodeState { labels, annotations, resources, taints } = self.on_node;
        let on_node = labels.len() + annotations.len() + resources.len() + taints.len();
        let for_each = self.pass_steps(CompiledRule::reads_matched) + ITEM_STEPS * on_node;
        let given: usize = evaluation.outcomes.iter().map(|outcome| item_steps(&outcome.output)).sum();
        meter.spend(for_each.saturating_mul(failing).saturating_add(self.pass_steps(|_| true) + given)).ok()?;

        let mut pinned = evaluation.clone();
        let unexplained = self.pin_items(&mut pinned);
        let wanted = self.policy.wanted(self.inputs, &pinned).state;
        Some((wanted.missing_from(self.on_node).len() + self.on_node.differing_from(&wanted).len(), unexplained))
    }

    /// Vars that a template, or a rule that cannot be read, may have given: those that other rules ask about.
    fn possible_vars(&self, failing: &Outcome, meter: &Meter) -> BTreeSet<StringMap> {
        if meter.left() == 0 || meter.spend(self.pass_steps(|_| true)).is_err() {
            return BTreeSet::new();
        }
        let (mut possible, mut against_all) = (BTreeSet::new(), StringMap::new());
        for (_, reader) in self.rules_from(failing).skip(1).filter(|(_, rule)| rule.reads_matched()) {
            for vars in [reader.example_vars(true, meter), reader.example_vars(false, meter)] {
                if meter.spend(ITEM_STEPS * vars.len()).is_err() {
                    return BTreeSet::new();
                }
                possible.extend(vars.clone().into_iter().map(|var| StringMap::from([var])));
                possible.insert(vars);
            }
            against_all.extend(reader.example_vars(false, meter));
        }
        possible.insert(against_all);
        for rule in self.rules.objects().iter().flat_map(|object| &object.rules) {
            for (item, element) in matched_references(self.policy, rule) {
                let value = self.on_node.get(item.kind, &item.key);
                possible.extend(value.map(|value| StringMap::from([(element.to_owned(), value.to_owned())])));
            }
        }
        possible
    }
}

impl Search<'_, '_> {
    fn round(&mut self) {
        let failing: Vec<_> = self.best.outcomes.iter().filter(|outcome| outcome.error.is_some()).cloned().collect();
        let recovery = self.recovery;
        if let Some(first) = failing.first() {
            // It may have run without matching, which is enough to create `rule.matched`.
            self.attempt(|guess| guess.opener = Some((first.object.clone(), first.place.clone())));
        }
        for outcome in &failing {
            let Some((_, rule)) = recovery.rules_from(outcome).next() else { continue };
            self.attempt_vars(outcome, |vars| *vars = fixed_vars(rule));
            self.attempt_vars(outcome, StringMap::clear);
        }
        self.attempt(|guess| recovery.assume_matched(guess, |_| true));
        for outcome in &failing {
            let Some((_, rule)) = recovery.rules_from(outcome).next() else { continue };
            // Vars are invented only to spare the node a change.
            if self.distance.0 == 0 || self.trials >= MAX_TRIALS || !rule.has_unknown_vars() {
                continue;
            }
            for possible in recovery.possible_vars(outcome, &self.meter) {
                self.attempt_vars(outcome, |vars| vars.extend(possible.clone()));
                self.attempt_vars(outcome, |vars| *vars = possible.into_iter().chain(fixed_vars(rule)).collect());
            }
        }
    }

    fn attempt_vars(&mut self, failing: &Outcome, edit: impl FnOnce(&mut StringMap)) {
        self.attempt(|guess| {
            let is_it = |outcome: &&mut Outcome| outcome.object == failing.object && outcome.place == failing.place;
            if let Some(outcome) = guess.outcomes.iter_mut().find(is_it).filter(|outcome| outcome.error.is_some()) {
                let mut vars = outcome.output.vars.clone();
                edit(&mut vars);
                set_vars(outcome, vars);
            }
        });
    }

    /// Keeps an edit of the best guess if it comes closer to the node.
    fn attempt(&mut self, edit: impl FnOnce(&mut Evaluation)) {
        let copy_steps = GLANCE_STEPS * self.best.outcomes.len();
        if self.trials >= MAX_TRIALS || self.distance == (0, 0) || self.meter.spend(copy_steps).is_err() {
            return;
        }
        let mut guess = self.best.clone();
        edit(&mut guess);
        if guess == self.best {
            return;
        }
        self.trials += 1;
        let evaluation = self.recovery.rules.repeat(self.recovery.view, Some(&guess), self.repeats);
        let distance = self.recovery.distance(&evaluation, &self.meter);
        // The work is done, so its result counts. If it took the last steps, the next attempt finds none.
        self.meter.spend(self.repeats.steps).ok();
        if let Some(distance) = distance.filter(|distance| *distance < self.distance) {
            (self.best, self.distance) = (evaluation, distance);
        }
    }
}

fn item_steps(output: &Output) -> usize {
    let Output { labels, annotations, vars, extended_resources, taints } = output;
    ITEM_STEPS * (labels.len() + annotations.len() + vars.len() + extended_resources.len() + taints.len())
}

/// What a rule that matches puts into `rule.matched` without its templates.
fn fixed_vars(rule: &CompiledRule) -> StringMap {
    rule.fixed.labels.iter().chain(&rule.fixed.vars).map(|(key, value)| (key.clone(), value.clone())).collect()
}

fn set_vars(outcome: &mut Outcome, vars: StringMap) {
    outcome.output = Arc::new(Output { vars, ..Output::default() });
}
