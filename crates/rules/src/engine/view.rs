//! The features that a rule can see.

use nodewise_api_nfd::names::MATCHED_FEATURE;
use nodewise_api_nfd::{AttributeSet, Features, FlagSet, InstanceSet};

/// One node's features, however they are stored.
pub trait FeatureView {
    /// A feature as a set of names, if it has that shape.
    fn flags(&self, feature: &str) -> Option<&FlagSet>;
    /// A feature as names with values, if it has that shape.
    fn attributes(&self, feature: &str) -> Option<&AttributeSet>;
    /// A feature as a list of things, if it has that shape.
    fn instances(&self, feature: &str) -> Option<&InstanceSet>;
}

impl FeatureView for Features {
    fn flags(&self, feature: &str) -> Option<&FlagSet> {
        self.flags.get(feature)
    }

    fn attributes(&self, feature: &str) -> Option<&AttributeSet> {
        self.attributes.get(feature)
    }

    fn instances(&self, feature: &str) -> Option<&InstanceSet> {
        self.instances.get(feature)
    }
}

/// A node's features, and what the rules so far have given.
pub(super) struct Scope<'a> {
    node: &'a dyn FeatureView,
    /// `rule.matched`. It does not exist until one rule has run without an error.
    matched: Option<AttributeSet>,
}

impl<'a> Scope<'a> {
    pub fn new(node: &'a dyn FeatureView) -> Self {
        Self { node, matched: None }
    }

    /// Adds to `rule.matched`, and says whether that created it.
    pub fn record<'b>(&mut self, values: impl Iterator<Item = (&'b String, &'b String)>) -> bool {
        let is_new = self.matched.is_none();
        let published = || self.node.attributes(MATCHED_FEATURE).cloned().unwrap_or_default();
        let matched = self.matched.get_or_insert_with(published);
        matched.elements.extend(values.map(|(key, value)| (key.clone(), value.clone())));
        is_new
    }
}

impl FeatureView for Scope<'_> {
    fn flags(&self, feature: &str) -> Option<&FlagSet> {
        self.node.flags(feature)
    }

    fn attributes(&self, feature: &str) -> Option<&AttributeSet> {
        self.matched.as_ref().filter(|_| feature == MATCHED_FEATURE).or_else(|| self.node.attributes(feature))
    }

    fn instances(&self, feature: &str) -> Option<&InstanceSet> {
        self.node.instances(feature)
    }
}
