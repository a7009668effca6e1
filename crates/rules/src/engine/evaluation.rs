//! What the rules gave one node.

use std::sync::Arc;

use nodewise_api_nfd::{StringMap, Taint};

use super::Place;

/// What one rule gives, as it is written: keys may lack a prefix, and `@` values are not resolved.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Output {
    /// From `labels` and `labelsTemplate`.
    pub labels: StringMap,
    /// From `annotations`.
    pub annotations: StringMap,
    /// From `vars` and `varsTemplate`.
    pub vars: StringMap,
    /// From `extendedResources`.
    pub extended_resources: StringMap,
    /// From `taints`.
    pub taints: Vec<Taint>,
}

impl Output {
    /// Whether it gives nothing.
    pub fn is_empty(&self) -> bool {
        [&self.labels, &self.annotations, &self.vars, &self.extended_resources].iter().all(|map| map.is_empty())
            && self.taints.is_empty()
    }
}

/// A rule that matched or failed.
///
/// A failing rule that stands for several earlier ones, as a malformed object does, has an outcome for each. Only the
/// first carries the error.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Outcome {
    /// The name of the rule's object.
    pub object: Arc<str>,
    /// The rule's name. It is empty for a malformed object.
    pub rule: Arc<str>,
    /// What it gives. If it failed, that is what it gave before.
    pub output: Arc<Output>,
    /// Why it failed.
    pub error: Option<Arc<str>>,
    pub(crate) place: Place,
    /// The labels were read from the node, so they are not spelled as the rule spelled them, and may be another's.
    pub(crate) is_recovered: bool,
}

impl Outcome {
    fn visible_labels(&self) -> Option<&StringMap> {
        (!self.is_recovered).then_some(&self.output.labels)
    }

    /// What it adds to `rule.matched`. Of two equal keys the later wins.
    pub(super) fn matched(&self) -> impl Iterator<Item = (&String, &String)> {
        self.visible_labels().into_iter().flatten().chain(&self.output.vars)
    }
}

/// What all rules gave one node. It is also the memory from which a rule that fails later takes its output.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Evaluation {
    /// In the order of the rules.
    pub outcomes: Vec<Outcome>,
    /// The rule that created `rule.matched`, and its object. Even a rule that does not match does that, and a later
    /// `DoesNotExist` holds only once it is done.
    pub(crate) opener: Option<(Arc<str>, Place)>,
}

impl Evaluation {
    /// Whether any rule failed.
    pub fn has_failures(&self) -> bool {
        self.outcomes.iter().any(|outcome| outcome.error.is_some())
    }

    /// The object and the name of each rule that failed.
    pub fn failing(&self) -> impl Iterator<Item = (&str, &str)> {
        self.outcomes.iter().filter(|each| each.error.is_some()).map(|each| (&*each.object, &*each.rule))
    }

    /// An element of `rule.matched`, after the last rule.
    pub fn matched(&self, element: &str) -> Option<&str> {
        let mut latest_first = self.outcomes.iter().rev();
        let value = latest_first
            .find_map(|outcome| outcome.output.vars.get(element).or_else(|| outcome.visible_labels()?.get(element)));
        value.map(String::as_str)
    }
}
