//! Rules and NodeFeatures from files or the cluster, in the forms that the master has them in.

use std::collections::BTreeMap;
use std::sync::Arc;

use nodewise_api_nfd::{NodeFeatureRule, NodeFeatureRuleSpec, NodeFeatureRuleStatus, Rule};
use nodewise_rules::{RuleObject, RuleSet};
use nodewise_verdict::objects::RawRule;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::input::Manifest;
use crate::output;

/// An object as the master would read it from the API server.
pub fn slim<T: DeserializeOwned>(object: &impl Serialize) -> anyhow::Result<T> {
    Ok(serde_json::from_str(&serde_json::to_string(object)?)?)
}

#[derive(Clone)]
struct Entry {
    compiled: Arc<RuleObject>,
    written: Vec<Rule>,
    status: NodeFeatureRuleStatus,
}

/// NodeFeatureRules, by name.
#[derive(Clone, Default)]
pub struct Rules(BTreeMap<String, Entry>);

impl Rules {
    pub fn put(&mut self, object: &RawRule) {
        let (compiled, status) = (Arc::new(object.compile()), object.status.parse().unwrap_or_default());
        let written = object.spec.parse::<NodeFeatureRuleSpec>().unwrap_or_default().rules;
        self.0.insert(compiled.name().to_owned(), Entry { compiled, written, status });
    }

    /// Of two objects with one name the later counts, as with `kubectl apply`.
    pub fn read(&mut self, manifest: &Manifest) -> anyhow::Result<()> {
        let object = NodeFeatureRule { status: None, ..manifest.parse()? };
        if manifest.name().is_empty() {
            return Err(manifest.fault("/metadata/name", "it needs a name, which decides when it runs").into());
        }
        if self.contains(manifest.name()) {
            let (place, name) = (manifest.place(""), manifest.name());
            output::warn(&format!("{place}: the NodeFeatureRule {name} replaces an earlier one of that name"));
        }
        self.put(&slim(&object)?);
        Ok(())
    }

    /// An edit leaves an object's status as it is.
    pub fn apply(&mut self, edits: &Self) {
        for (name, entry) in &edits.0 {
            let status = self.0.remove(name).map(|stored| stored.status).unwrap_or_default();
            self.0.insert(name.clone(), Entry { status, ..entry.clone() });
        }
    }

    pub fn remove(&mut self, name: &str) -> bool {
        self.0.remove(name).is_some()
    }

    pub fn contains(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    pub fn set(&self) -> RuleSet {
        RuleSet::new(self.0.values().map(|entry| Arc::clone(&entry.compiled)))
    }

    pub fn status(&self, name: &str) -> Option<&NodeFeatureRuleStatus> {
        self.0.get(name).map(|entry| &entry.status)
    }

    /// Nothing for the one that stands for a malformed object.
    pub fn rule(&self, object: &str, index: usize) -> Option<&Rule> {
        let entry = self.0.get(object)?;
        let is_malformed = entry.compiled.is_malformed();
        entry.written.get(index).filter(|_| !is_malformed)
    }
}
