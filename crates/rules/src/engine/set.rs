//! All rules against one node.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use nodewise_api_nfd::names::MATCHED_FEATURE;

use super::estate::Estate;
use super::limits::Budget;
use super::view::Scope;
use super::{CompiledRule, Error, Evaluation, FeatureView, Outcome, Output, Place, RuleObject};

/// Objects in the order in which they run.
#[derive(Clone, Debug, Default)]
pub struct RuleSet {
    objects: Vec<Arc<RuleObject>>,
    features: BTreeSet<String>,
}

pub(super) type RuleResult = Result<Option<Arc<Output>>, Error>;

/// For evaluations of one set on the same features. An object that does not read `rule.matched` runs only in the first.
#[derive(Default)]
pub(crate) struct Repeats {
    /// By the positions of the object and the rule.
    settled: BTreeMap<(usize, usize), RuleResult>,
    /// What the last evaluation took.
    pub steps: usize,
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
        self.run(view, earlier, None, unobserved)
    }

    /// As [`evaluate`](Self::evaluate), and with the same result.
    pub(crate) fn repeat(
        &self,
        view: &dyn FeatureView,
        earlier: Option<&Evaluation>,
        repeats: &mut Repeats,
    ) -> Evaluation {
        repeats.steps = 0;
        self.run(view, earlier, Some(repeats), unobserved)
    }

    /// `observe` is shown each rule by its object and position, with the features that it saw and its result.
    pub(super) fn run(
        &self,
        view: &dyn FeatureView,
        earlier: Option<&Evaluation>,
        mut repeats: Option<&mut Repeats>,
        mut observe: impl FnMut(&RuleObject, usize, &dyn FeatureView, &RuleResult),
    ) -> Evaluation {
        let is_matched_read = self.features.contains(MATCHED_FEATURE);
        let (mut scope, mut evaluation) = (Scope::new(view), Evaluation::default());
        for (position, object) in self.objects.iter().enumerate() {
            let (mut budget, mut estate) = (Budget::new(), None);
            let settled = repeats.as_mut().map(|repeats| &mut repeats.settled);
            let mut settled = settled.filter(|_| !object.rules.iter().any(CompiledRule::reads_matched));
            for (index, rule) in object.rules.iter().enumerate() {
                let start = evaluation.outcomes.len();
                let mut run = || rule.run(&scope, &mut budget);
                let result = match &mut settled {
                    Some(settled) => settled.entry((position, index)).or_insert_with(run).clone(),
                    None => run(),
                };
                observe(object, index, &scope, &result);
                let counts_as_run = match result {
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
            if let Some(repeats) = &mut repeats {
                repeats.steps = repeats.steps.saturating_add(budget.meter.spent());
            }
        }
        evaluation.outcomes.shrink_to_fit();
        evaluation
    }
}

fn unobserved(_: &RuleObject, _: usize, _: &dyn FeatureView, _: &RuleResult) {}

impl RuleObject {
    pub(crate) fn outcome(&self, rule: &CompiledRule, place: Place, output: Arc<Output>) -> Outcome {
        Outcome { object: self.name.clone(), rule: rule.name.clone(), output, error: None, place, is_recovered: false }
    }
}
