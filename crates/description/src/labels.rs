//! From features to the labels that are published.

use nodewise_api_nfd::names::strip_feature_prefix;
use nodewise_api_nfd::syntax::{check_key, check_value};
use nodewise_api_nfd::{Features, StringMap};

use crate::custom::CustomRules;
use crate::scope::{self, CUSTOM, LOCAL};
use crate::settings::Settings;

/// The labels, and what was left out of them.
#[derive(Default)]
pub struct Derived {
    /// All are valid.
    pub labels: StringMap,
    /// A sentence for each label that Kubernetes would refuse.
    pub refusals: Vec<String>,
}

/// Custom rules win over the built-in sources, and feature files over both.
pub fn derive(settings: &Settings, rules: &mut CustomRules, features: &Features) -> Derived {
    let mut derived = Derived::default();
    for source in built_in_sources().chain([CUSTOM, LOCAL]).filter(|source| settings.label_sources.contains(source)) {
        let labels = match source {
            CUSTOM => rules.evaluate(features),
            _ => nodewise_discovery::labels(source, &settings.sources, features),
        };
        for (key, value) in labels {
            match check_key(&key).and_then(|()| check_value(&value)) {
                Ok(()) if is_wanted(settings, &key) => drop(derived.labels.insert(key, value)),
                Ok(()) => {}
                Err(error) => {
                    derived.refusals.push(format!("the {source} label {key:?}={value:?} is left out: {error}"));
                }
            }
        }
    }
    derived
}

/// Whether `labelWhiteList` lets the key pass.
pub fn is_wanted(settings: &Settings, key: &str) -> bool {
    let name = key.split_once('/').map_or(key, |(_, name)| name);
    settings.label_filter.as_ref().is_none_or(|filter| filter.is_match(name))
}

/// The built-in source whose name the key bears, and the rest of the key.
pub fn built_in_source_of(key: &str) -> Option<(&'static str, &str)> {
    let (name, rest) = strip_feature_prefix(key)?.split_once('-')?;
    built_in_sources().find(|source| *source == name).map(|source| (source, rest))
}

fn built_in_sources() -> impl Iterator<Item = &'static str> {
    scope::sources().filter(|source| ![CUSTOM, LOCAL].contains(source))
}
