//! One NodeFeatureRule, compiled.

use std::sync::Arc;

use nodewise_api_nfd::Rule;

use super::layout::Layout;
use super::limits::{MAX_RULES, Patterns};
use super::{CompiledRule, Place};

/// Something wrong with a rule.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Fault {
    /// The rule's name. It is empty if the whole object is at fault.
    pub rule: String,
    /// The cause.
    pub message: String,
}

/// The rules of one object, ready to run.
#[derive(Debug)]
pub struct RuleObject {
    pub(crate) name: Arc<str>,
    pub(crate) rules: Vec<CompiledRule>,
    pub(super) layout: Arc<Layout>,
    faults: Vec<Fault>,
}

impl RuleObject {
    /// Compiles patterns, numbers and templates. A part that is wrong fails its rule on the nodes that reach it.
    pub fn compile(name: &str, rules: &[Rule]) -> Self {
        if rules.len() > MAX_RULES {
            return Self::malformed(name, &format!("one object may have at most {MAX_RULES} rules"));
        }
        let mut patterns = Patterns::default();
        Self::new(name, rules.iter().map(|rule| CompiledRule::new(rule, &mut patterns)).collect(), Layout::new(rules))
    }

    /// An object that could not be parsed. It fails on every node, and so every node keeps what it gave before.
    pub fn malformed(name: &str, cause: &str) -> Self {
        Self::new(name, vec![CompiledRule::malformed(cause)], Layout::default())
    }

    fn new(name: &str, rules: Vec<CompiledRule>, layout: Layout) -> Self {
        let faults = rules.iter().flat_map(|rule| {
            rule.faults().map(|message| Fault { rule: rule.name.to_string(), message: message.to_string() })
        });
        Self { name: name.into(), faults: faults.collect(), rules, layout: Arc::new(layout) }
    }

    /// The object's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether it fails as a whole, and none of its rules runs.
    pub fn is_malformed(&self) -> bool {
        self.rules.iter().any(CompiledRule::is_malformed)
    }

    /// All that is wrong whatever the node.
    pub fn faults(&self) -> &[Fault] {
        &self.faults
    }

    pub(crate) fn place(&self, index: usize) -> Place {
        Place { layout: self.layout.clone(), index }
    }
}
