//! The difference between a node as it is and as it should be.

use std::collections::BTreeMap;

use nodewise_api_nfd::names::TRACKED_LABELS_ANNOTATION;

use crate::Owned;

/// New values by key, as in a JSON merge patch: no value removes the key.
type Edits = BTreeMap<String, Option<String>>;

/// One write to a node. Labels and their tracking change together, so that neither is ever left without the other.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Change {
    /// The labels to set or remove.
    pub labels: Edits,
    /// The annotations to set or remove.
    pub annotations: Edits,
}

impl Change {
    /// The change from `actual` to `wanted`, or nothing if there is none.
    pub fn between(actual: &Owned, wanted: &Owned) -> Option<Self> {
        let set = wanted.labels.iter().filter(|(key, value)| actual.labels.get(*key) != Some(value));
        let removed = actual.labels.keys().filter(|key| !wanted.labels.contains_key(*key));
        let mut change = Self::default();
        change.labels.extend(set.map(|(key, value)| (key.clone(), Some(value.clone()))));
        change.labels.extend(removed.map(|key| (key.clone(), None)));
        if actual.annotation != wanted.annotation {
            change.annotations.insert(TRACKED_LABELS_ANNOTATION.to_owned(), wanted.annotation.clone());
        }
        (change != Self::default()).then_some(change)
    }

    /// The labels that it removes.
    pub fn removals(&self) -> impl Iterator<Item = &str> {
        self.labels.iter().filter(|(_, value)| value.is_none()).map(|(key, _)| key.as_str())
    }
}
