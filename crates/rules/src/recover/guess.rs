//! Guesses what the failing rules had put into `rule.matched`. The best guess leaves the node most as it is.

use std::collections::BTreeSet;
use std::sync::Arc;

use nodewise_api_nfd::StringMap;

use super::Recovery;
use super::pins::matched_references;
use crate::engine::CompiledRule;
use crate::{Evaluation, Outcome, Output};

/// Each trial runs all rules once.
const MAX_TRIALS: usize = 128;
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
}

impl Recovery<'_> {
    /// An evaluation in which each failing rule gives vars and nothing else.
    pub(super) fn guess_vars(&self, mut fresh: Evaluation) -> Evaluation {
        // The first guess is that a rule had matched if the node has something that it gives.
        self.assume_matched(&mut fresh, |rule| self.shows(rule));
        let best = self.rules.evaluate(self.view, Some(&fresh));
        let mut rules = self.rules.objects().iter().flat_map(|object| &object.rules);
        if !rules.any(|rule| rule.reads_matched() || matched_references(self.policy, rule).next().is_some()) {
            return best;
        }
        let mut search = Search { recovery: self, distance: self.distance(&best), best, trials: 0 };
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

    fn distance(&self, evaluation: &Evaluation) -> Distance {
        let mut pinned = evaluation.clone();
        let unexplained = self.pin_items(&mut pinned);
        let wanted = self.policy.wanted(self.inputs, &pinned).state;
        (wanted.missing_from(self.on_node).len() + self.on_node.differing_from(&wanted).len(), unexplained)
    }

    /// Vars that a template, or a rule that cannot be read, may have given: those that other rules ask about.
    fn possible_vars(&self, failing: &Outcome) -> BTreeSet<StringMap> {
        let (mut possible, mut against_all) = (BTreeSet::new(), StringMap::new());
        for (_, reader) in self.rules_from(failing).skip(1).filter(|(_, rule)| rule.reads_matched()) {
            for vars in [reader.example_vars(true), reader.example_vars(false)] {
                possible.extend(vars.clone().into_iter().map(|var| StringMap::from([var])));
                possible.insert(vars);
            }
            against_all.extend(reader.example_vars(false));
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
            if self.distance.0 == 0 || !rule.has_unknown_vars() {
                continue;
            }
            for possible in recovery.possible_vars(outcome) {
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
        if self.trials >= MAX_TRIALS || self.distance == (0, 0) {
            return;
        }
        let mut guess = self.best.clone();
        edit(&mut guess);
        if guess == self.best {
            return;
        }
        self.trials += 1;
        let evaluation = self.recovery.rules.evaluate(self.recovery.view, Some(&guess));
        let distance = self.recovery.distance(&evaluation);
        if distance < self.distance {
            (self.best, self.distance) = (evaluation, distance);
        }
    }
}

/// What a rule that matches puts into `rule.matched` without its templates.
fn fixed_vars(rule: &CompiledRule) -> StringMap {
    rule.fixed.labels.iter().chain(&rule.fixed.vars).map(|(key, value)| (key.clone(), value.clone())).collect()
}

fn set_vars(outcome: &mut Outcome, vars: StringMap) {
    outcome.output = Arc::new(Output { vars, ..Output::default() });
}
