//! All rules against one node.

use std::collections::BTreeSet;
use std::sync::Arc;

use nodewise_api_nfd::names::MATCHED_FEATURE;

use super::layout::{Layout, Succession};
use super::limits::Budget;
use super::view::Scope;
use super::{CompiledRule, Error, Evaluation, FeatureView, Outcome, Place, RuleObject};

/// Objects in the order in which they run.
#[derive(Clone, Debug, Default)]
pub struct RuleSet {
    objects: Vec<Arc<RuleObject>>,
    features: BTreeSet<String>,
}

impl RuleSet {
    /// Sorts the objects by name.
    pub fn new(objects: impl IntoIterator<Item = Arc<RuleObject>>) -> Self {
        let mut objects: Vec<_> = objects.into_iter().collect();
        objects.sort_by(|one, other| one.name.cmp(&other.name));
        let features = objects.iter().flat_map(|object| &object.rules).flat_map(CompiledRule::features);
        Self { features: features.map(str::to_owned).collect(), objects }
    }

    /// The objects, in order.
    pub fn objects(&self) -> &[Arc<RuleObject>] {
        &self.objects
    }

    /// Every feature that [`evaluate`](Self::evaluate) may ask the view for.
    pub fn features(&self) -> &BTreeSet<String> {
        &self.features
    }

    /// Runs every rule. One that fails gives what it gave in `earlier`, to the node and to the rules after it.
    pub fn evaluate(&self, view: &dyn FeatureView, earlier: Option<&Evaluation>) -> Evaluation {
        let is_matched_read = self.features.contains(MATCHED_FEATURE);
        let (mut scope, mut evaluation) = (Scope::new(view), Evaluation::default());
        for object in &self.objects {
            let (mut budget, mut estate) = (Budget::default(), None);
            for (index, rule) in object.rules.iter().enumerate() {
                let start = evaluation.outcomes.len();
                let counts_as_run = match rule.run(&scope, &mut budget) {
                    Ok(output) => {
                        let outcome = output.map(|output| object.outcome(rule, object.place(index), output));
                        evaluation.outcomes.extend(outcome);
                        Some(None)
                    }
                    Err(error) => {
                        let estate = estate.get_or_insert_with(|| Estate::new(object, earlier));
                        estate.hold(rule, index, error, &mut evaluation.outcomes);
                        estate.claim_opener(rule, index).map(Some)
                    }
                };
                if !is_matched_read {
                    continue;
                }
                let mut added = evaluation.outcomes.iter().skip(start).flat_map(Outcome::matched).peekable();
                if (counts_as_run.is_some() || added.peek().is_some()) && scope.record(added) {
                    let place = counts_as_run.flatten().unwrap_or_else(|| object.place(index));
                    evaluation.opener = Some((object.name.clone(), place));
                }
            }
        }
        evaluation.outcomes.shrink_to_fit();
        evaluation
    }
}

impl RuleObject {
    pub(crate) fn outcome(&self, rule: &CompiledRule, place: Place, output: Arc<super::Output>) -> Outcome {
        Outcome { object: self.name.clone(), rule: rule.name.clone(), output, error: None, place, is_recovered: false }
    }
}

/// What an object gave earlier, for its failing rules to claim.
struct Estate<'a> {
    object: &'a RuleObject,
    unclaimed: Vec<&'a Outcome>,
    opener: Option<&'a Place>,
    /// The pairing with the version that was last looked at.
    succession: Option<(&'a Layout, Succession)>,
}

impl<'a> Estate<'a> {
    fn new(object: &'a RuleObject, earlier: Option<&'a Evaluation>) -> Self {
        let outcomes = earlier.into_iter().flat_map(|earlier| &earlier.outcomes);
        let unclaimed = outcomes.filter(|outcome| outcome.object == object.name && !outcome.output.is_empty());
        let opener = earlier.and_then(|earlier| earlier.opener.as_ref()).filter(|(name, _)| *name == object.name);
        Self { object, unclaimed: unclaimed.collect(), opener: opener.map(|(_, place)| place), succession: None }
    }

    /// Where something from an earlier place now stands, if it goes to this rule.
    fn inherit(&mut self, rule: &CompiledRule, index: usize, from: &'a Place) -> Option<Place> {
        // A malformed object says nothing of its rules, so the old places are kept for its next version.
        if rule.is_malformed() {
            return Some(from.clone());
        }
        if from.layout == self.object.layout {
            return (from.index == index).then(|| self.object.place(index));
        }
        self.succession.take_if(|(layout, _)| !std::ptr::eq(*layout, from.layout.as_ref()));
        let (_, succession) =
            self.succession.get_or_insert_with(|| (&from.layout, self.object.layout.succeed(&from.layout)));
        succession.may_inherit(index, from.index).then(|| self.object.place(index))
    }

    fn hold(&mut self, rule: &CompiledRule, index: usize, error: Error, outcomes: &mut Vec<Outcome>) {
        let mut error = Some(error);
        for earlier in std::mem::take(&mut self.unclaimed) {
            match self.inherit(rule, index, &earlier.place) {
                Some(place) => {
                    outcomes.push(Outcome { rule: rule.name.clone(), error: error.take(), place, ..earlier.clone() });
                }
                None => self.unclaimed.push(earlier),
            }
        }
        if error.is_some() {
            outcomes.push(Outcome { error, ..self.object.outcome(rule, self.object.place(index), Arc::default()) });
        }
    }

    fn claim_opener(&mut self, rule: &CompiledRule, index: usize) -> Option<Place> {
        self.inherit(rule, index, self.opener?)
    }
}
