//! Why each rule did or did not match. It watches a real run, and asks the same tests which of them was false.

use std::slice;
use std::sync::Arc;

use nodewise_api_nfd::{Instance, StringMap};
use nodewise_template::Meter;

use super::expression::CompiledExpression;
use super::limits::{Budget, lookup_steps, work};
use super::term::{CompiledTerm, Entries, Feature, match_elements, match_names};
use super::{CompiledRule, Evaluation, FeatureView, Output, RuleSet};

/// Of the names that a `matchName` has met.
const MAX_NAMES: usize = 5;

/// How one rule fared on one node.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Trace {
    /// The name of its object.
    pub object: Arc<str>,
    /// Its position there.
    pub index: usize,
    /// What it gave, nothing if it did not match, or why it failed.
    pub result: Result<Option<Arc<Output>>, Arc<str>>,
    /// If it did not match: the false terms of `matchFeatures`, and those of `matchAny` unless a branch holds.
    pub misses: Vec<Miss>,
}

/// A term that is false.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Miss {
    /// Its branch of `matchAny`, or none for `matchFeatures`.
    pub branch: Option<usize>,
    /// Its position there.
    pub term: usize,
    /// Why it is false.
    pub cause: Cause,
}

/// Why a term is false.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Cause {
    /// The node lacks the feature.
    NoFeature,
    /// The expressions for these elements are false.
    Elements(Vec<(String, Met)>),
    /// No instance satisfies all expressions.
    Instances {
        /// How many there are.
        count: usize,
        /// The attributes of the one that satisfies most.
        nearest: StringMap,
        /// The expressions that are false for it.
        failed: Vec<(String, Met)>,
    },
    /// `matchName` holds for no name.
    Names {
        /// How many there are.
        count: usize,
        /// The first few.
        first: Vec<String>,
    },
}

/// What an expression met.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Met {
    /// There is no such element.
    Nothing,
    /// A name without a value.
    Flag,
    /// An attribute's value.
    Value(String),
}

impl RuleSet {
    /// As [`evaluate`](Self::evaluate), but gives how each rule fared, in order.
    pub fn trace(&self, view: &dyn FeatureView, earlier: Option<&Evaluation>) -> Vec<Trace> {
        // Looking into a miss has steps of its own for each object, so that it cannot change a result.
        let (mut traces, mut budget) = (Vec::new(), Budget::new());
        self.run(view, earlier, None, |object, index, scope, result| {
            if index == 0 {
                budget = Budget::new();
            }
            let unmatched = object.rules.get(index).filter(|_| *result == Ok(None));
            let misses = unmatched.map(|rule| misses(rule, scope, &budget.meter)).unwrap_or_default();
            traces.push(Trace { object: object.name.clone(), index, result: result.clone(), misses });
        });
        traces
    }
}

fn misses(rule: &CompiledRule, view: &dyn FeatureView, meter: &Meter) -> Vec<Miss> {
    let false_terms = |branch, terms: &[CompiledTerm]| -> Vec<Miss> {
        let found =
            terms.iter().enumerate().filter(|(_, term)| term.holds(view, &mut Entries(None), meter) == Ok(false));
        found.map(|(place, term)| Miss { branch, term: place, cause: cause(term, view, meter) }).collect()
    };
    let mut all = false_terms(None, &rule.all);
    let branches: Vec<_> =
        rule.any.iter().enumerate().map(|(branch, terms)| false_terms(Some(branch), terms)).collect();
    if branches.iter().all(|misses| !misses.is_empty()) {
        all.extend(branches.into_iter().flatten());
    }
    all
}

fn cause(term: &CompiledTerm, view: &dyn FeatureView, meter: &Meter) -> Cause {
    let Some(feature) = Feature::find(view, &term.feature) else { return Cause::NoFeature };
    if term.name.as_ref().is_some_and(|test| match_names(test, feature, &mut Entries(None), meter) == Ok(false)) {
        let flags = feature.flags.into_iter().flat_map(|set| set.elements.keys());
        let maps = feature.attributes.map(|set| &set.elements).into_iter();
        let maps = maps.chain(feature.instances.iter().map(|instance| &instance.attributes));
        let names: std::collections::BTreeSet<_> = flags.chain(maps.flat_map(StringMap::keys)).collect();
        return Cause::Names { count: names.len(), first: names.into_iter().take(MAX_NAMES).cloned().collect() };
    }
    let expressions = term.expressions.as_deref().unwrap_or_default();
    if feature.flags.is_none() && feature.attributes.is_none() {
        let tried = feature.instances.iter().map(|instance| (instance, false_for(instance, expressions, meter)));
        let nearest = tried.min_by_key(|(_, failed)| failed.len());
        let (nearest, failed) =
            nearest.map(|(instance, failed)| (instance.attributes.clone(), failed)).unwrap_or_default();
        return Cause::Instances { count: feature.instances.len(), nearest, failed };
    }
    let is_false = |one: &&(String, CompiledExpression)| {
        match_elements(slice::from_ref(*one), feature, &mut Entries(None), meter) == Ok(false)
    };
    let met = |name: &String| match feature.attributes.and_then(|set| set.elements.get(name)) {
        Some(value) => Met::Value(value.clone()),
        None if feature.flags.is_some_and(|set| set.elements.contains_key(name)) => Met::Flag,
        None => Met::Nothing,
    };
    Cause::Elements(expressions.iter().filter(is_false).map(|(name, _)| (name.clone(), met(name))).collect())
}

fn false_for(instance: &Instance, expressions: &[(String, CompiledExpression)], meter: &Meter) -> Vec<(String, Met)> {
    let attributes = &instance.attributes;
    let paid = expressions.iter().take_while(|(name, _)| work(meter, lookup_steps(name, attributes.len())).is_ok());
    let failed = paid.filter(|(name, test)| test.holds(attributes.get(name).into(), meter) == Ok(false));
    failed.map(|(name, _)| (name.clone(), attributes.get(name).cloned().map_or(Met::Nothing, Met::Value))).collect()
}
