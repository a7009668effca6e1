//! One rule against one node.

use std::sync::Arc;

use nodewise_api_nfd::names::MATCHED_FEATURE;
use nodewise_api_nfd::{Rule, StringMap, Term};
use nodewise_template::Meter;

use super::limits::{Budget, Patterns};
use super::templates::{Matches, Templates};
use super::term::{CompiledTerm, Entries};
use super::{Error, FeatureView, Output};

#[derive(Debug, Default)]
pub(crate) struct CompiledRule {
    pub name: Arc<str>,
    /// What it gives without its templates. All nodes share it.
    pub fixed: Arc<Output>,
    /// Set on the one rule that stands for an object which could not be read.
    malformed: Option<Error>,
    pub(super) any: Vec<Vec<CompiledTerm>>,
    pub(super) all: Vec<CompiledTerm>,
    templates: Templates,
}

impl CompiledRule {
    pub(super) fn new(rule: &Rule, patterns: &mut Patterns) -> Self {
        let mut compile = |terms: &[Term]| terms.iter().map(|term| CompiledTerm::new(term, patterns)).collect();
        Self {
            name: rule.name.as_str().into(),
            fixed: Arc::new(Output {
                labels: rule.labels.clone(),
                annotations: rule.annotations.clone(),
                vars: rule.vars.clone(),
                extended_resources: rule.extended_resources.clone(),
                taints: rule.taints.clone(),
            }),
            malformed: None,
            any: rule.match_any.iter().map(|branch| compile(&branch.match_features)).collect(),
            all: compile(&rule.match_features),
            templates: Templates::new(rule),
        }
    }

    pub(super) fn malformed(cause: &str) -> Self {
        Self { malformed: Some(cause.into()), ..Self::default() }
    }

    pub fn is_malformed(&self) -> bool {
        self.malformed.is_some()
    }

    fn terms(&self) -> impl Iterator<Item = &CompiledTerm> {
        self.any.iter().flatten().chain(&self.all)
    }

    pub fn features(&self) -> impl Iterator<Item = &str> {
        self.terms().map(|term| term.feature.as_str())
    }

    pub fn reads_matched(&self) -> bool {
        self.features().any(|feature| feature == MATCHED_FEATURE)
    }

    /// Whether it may give labels besides those of `fixed`.
    pub fn has_unknown_labels(&self) -> bool {
        self.is_malformed() || self.templates.gives_labels()
    }

    /// Whether it may put more into `rule.matched` than `fixed` shows.
    pub fn has_unknown_vars(&self) -> bool {
        self.is_malformed() || !self.templates.is_empty()
    }

    /// Elements of `rule.matched` that would make the rule's tests of it give `result`.
    pub fn example_vars(&self, result: bool, meter: &Meter) -> StringMap {
        self.terms().flat_map(|term| term.example_vars(result, meter)).collect()
    }

    pub(super) fn faults(&self) -> impl Iterator<Item = &Error> {
        self.malformed.iter().chain(self.terms().flat_map(CompiledTerm::faults)).chain(self.templates.faults())
    }

    /// What the rule gives, or nothing if it does not match.
    pub(super) fn run(&self, view: &dyn FeatureView, budget: &mut Budget) -> Result<Option<Arc<Output>>, Error> {
        if let Some(error) = &self.malformed {
            return Err(error.clone());
        }
        let mut expanded = Output::default();
        let mut has_branch = self.any.is_empty();
        for branch in &self.any {
            has_branch |= self.run_terms(branch, view, &mut expanded, budget)?;
            if has_branch && self.templates.is_empty() {
                break;
            }
        }
        if !has_branch || !(self.all.is_empty() || self.run_terms(&self.all, view, &mut expanded, budget)?) {
            return Ok(None);
        }
        if expanded.is_empty() {
            return Ok(Some(self.fixed.clone()));
        }
        let mut output = Output::clone(&self.fixed);
        expanded.labels.append(&mut output.labels);
        expanded.vars.append(&mut output.vars);
        Ok(Some(Arc::new(Output { labels: expanded.labels, vars: expanded.vars, ..output })))
    }

    /// Whether all the terms hold. If they do, the templates are expanded over what they matched.
    fn run_terms(
        &self,
        terms: &[CompiledTerm],
        view: &dyn FeatureView,
        expanded: &mut Output,
        budget: &mut Budget,
    ) -> Result<bool, Error> {
        let mut matches = Matches::new();
        for term in terms {
            let mut entries = Entries((!self.templates.is_empty()).then(Vec::new));
            if !term.holds(view, &mut entries, &budget.meter)? {
                return Ok(false);
            }
            if let Some(entries) = entries.0 {
                budget.read_elements(entries.len())?;
                let (domain, name) = &term.path;
                matches.entry(domain).or_default().entry(name).or_default().extend(entries);
            }
        }
        if !self.templates.is_empty() {
            self.templates.expand(&matches, expanded, budget)?;
        }
        Ok(true)
    }
}
