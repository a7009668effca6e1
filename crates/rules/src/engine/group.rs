//! One NodeFeatureGroup, compiled.

use std::collections::BTreeSet;
use std::sync::Arc;

use nodewise_api_nfd::{GroupRule, Rule};

use super::{Fault, FeatureView, RuleObject, RuleSet};

/// A group's rules, ready to run. They see each other's vars, and nothing from any NodeFeatureRule.
#[derive(Clone, Debug)]
pub struct Group {
    object: Arc<RuleObject>,
    rules: RuleSet,
}

/// Whether a node belongs to a group.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Membership {
    /// Whether any rule matched.
    pub matched: bool,
    /// The rules that failed. If there are any, a node that did not match might have.
    pub failures: Vec<Fault>,
}

impl Group {
    /// As [`RuleObject::compile`].
    pub fn compile(rules: &[GroupRule]) -> Self {
        let as_rule = |GroupRule { name, vars, vars_template, match_features, match_any }| Rule {
            name,
            vars,
            vars_template,
            match_features,
            match_any,
            ..Rule::default()
        };
        Self::new(RuleObject::compile("", &rules.iter().cloned().map(as_rule).collect::<Vec<_>>()))
    }

    /// A group that could not be parsed. It fails on every node.
    pub fn malformed(cause: &str) -> Self {
        Self::new(RuleObject::malformed("", cause))
    }

    fn new(object: RuleObject) -> Self {
        let object = Arc::new(object);
        Self { rules: RuleSet::new([object.clone()]), object }
    }

    /// Every feature that [`evaluate`](Self::evaluate) may ask the view for.
    pub fn features(&self) -> &BTreeSet<String> {
        self.rules.features()
    }

    /// All that is wrong whatever the node.
    pub fn faults(&self) -> &[Fault] {
        self.object.faults()
    }

    /// Runs every rule.
    pub fn evaluate(&self, view: &dyn FeatureView) -> Membership {
        let mut membership = Membership::default();
        for outcome in self.rules.evaluate(view, None).outcomes {
            match outcome.error {
                Some(error) => {
                    membership.failures.push(Fault { rule: outcome.rule.to_string(), message: error.to_string() });
                }
                None => membership.matched = true,
            }
        }
        membership
    }
}
