//! Which part of a worker gave a label.

use std::collections::BTreeMap;

use kube::api::ObjectMeta;
use nodewise_api_nfd::names::strip_feature_prefix;
use nodewise_discovery::SOURCE_NAMES;
use nodewise_rules::Policy;
use serde::Deserialize;

const ANNOTATION: &str = "nfd.node.kubernetes.io/worker.origins";

/// What our worker records on its object. Upstream's records nothing.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Origins {
    files: BTreeMap<String, Vec<String>>,
    rules: BTreeMap<String, BTreeMap<String, Vec<String>>>,
}

impl Origins {
    pub fn of(metadata: &ObjectMeta) -> Self {
        #[derive(Deserialize)]
        struct Versions {
            v1: Origins,
        }
        let text = metadata.annotations.as_ref().and_then(|all| all.get(ANNOTATION));
        text.and_then(|text| serde_json::from_str::<Versions>(text).ok()).map(|all| all.v1).unwrap_or_default()
    }

    /// A feature file wins over a custom rule, and that over a built-in source.
    pub fn describe(&self, policy: &Policy, label: &str) -> String {
        let has_it = |keys: &[String]| keys.iter().any(|key| policy.full_key(key) == label);
        if let Some((file, _)) = self.files.iter().rfind(|(_, keys)| has_it(keys)) {
            return format!("the worker's feature file {file}");
        }
        let mut rules = self.rules.iter().flat_map(|(place, rules)| rules.iter().map(move |rule| (place, rule)));
        if let Some((place, (name, _))) = rules.rfind(|(_, (_, keys))| has_it(keys)) {
            return format!("the worker's custom rule {name:?} ({place})");
        }
        built_in_source(label).map_or("the worker".to_owned(), |source| format!("the worker's source {source}"))
    }
}

/// The source whose labels are named like this one.
pub fn built_in_source(label: &str) -> Option<&str> {
    let (source, _) = strip_feature_prefix(label)?.split_once('-')?;
    (SOURCE_NAMES.contains(&source) && source != "local").then_some(source)
}
