//! What the brake remembers across restarts, in a ConfigMap, where an annotation also releases it.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::ConfigMap;
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use super::{Brake, Label, State};

/// With the longest keys, this many fill half a ConfigMap. What is left out is counted anew after a restart.
const MAX_LABELS: usize = 1000;

/// Users keep this in their clusters, so fields may be added but never changed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Record(BTreeMap<String, Entry>);

impl Record {
    /// Each label that is held, with the number of nodes that are to lose it.
    pub fn held(&self) -> impl Iterator<Item = (&str, u32)> {
        self.0.iter().filter(|(_, entry)| entry.state == State::Held).map(|(label, entry)| (&**label, entry.waiting))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
struct Entry {
    state: State,
    /// Nodes that have lost the label lately.
    removed: u32,
    /// Nodes on which it is held. Only people read this.
    waiting: u32,
}

impl Record {
    /// Whether a label's removal is held.
    pub fn holds(&self, label: &str) -> bool {
        self.0.get(label).is_some_and(|entry| entry.state == State::Held)
    }
}

/// The ConfigMap, as the cluster has it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Stored {
    /// None if there is no ConfigMap.
    pub version: Option<String>,
    /// What the brake remembers.
    pub record: Record,
    /// The labels that someone asks to release.
    pub release: Option<String>,
}

impl Stored {
    /// The key of the record in the ConfigMap.
    pub const DATA_KEY: &str = "labels.json";
    /// The annotation that releases labels.
    pub const RELEASE_ANNOTATION: &str = "release";

    /// The ConfigMap's name, for a master's `-instance`.
    pub fn name(instance: &str) -> String {
        let suffix = instance.to_lowercase().replace(['_', '.'], "-");
        if suffix.is_empty() { "nodewise-brake".to_owned() } else { format!("nodewise-brake-{suffix}") }
    }
}

impl From<ConfigMap> for Stored {
    fn from(map: ConfigMap) -> Self {
        let text = map.data.as_ref().and_then(|data| data.get(Self::DATA_KEY));
        let record = text.map_or_else(|| Ok(Record::default()), |text| serde_json::from_str(text));
        Self {
            version: map.metadata.resource_version,
            record: record.unwrap_or_else(|error| {
                tracing::warn!(%error, "the brake's ConfigMap is malformed, and will be written anew");
                Record::default()
            }),
            release: map.metadata.annotations.and_then(|mut all| all.remove(Self::RELEASE_ANNOTATION)),
        }
    }
}

impl Brake {
    /// What is to be stored.
    pub fn record(&self) -> Record {
        let count = |nodes: usize| u32::try_from(nodes).unwrap_or(u32::MAX);
        let entries = self.labels.iter().map(|(label, entry)| {
            let waiting = if entry.state == State::Held { count(entry.waiting) } else { 0 };
            (label, Entry { state: entry.state, removed: count(entry.removed()), waiting })
        });
        let mut entries: Vec<_> = entries.filter(|(_, entry)| *entry != Entry::default()).collect();
        entries.sort_by_key(|(_, entry)| (entry.state, Reverse(entry.removed)));
        Record(entries.into_iter().take(MAX_LABELS).map(|(label, entry)| (label.clone(), entry)).collect())
    }

    /// The record has no times, so what it holds counts as new. That errs on the side of holding.
    pub fn restore(&mut self, record: &Record, now: Instant) {
        for (label, stored) in &record.0 {
            let entry = self.labels.entry(label.clone()).or_insert_with(|| Label::new(now));
            (entry.state, entry.inherited) = (stored.state, (stored.removed as usize, now));
        }
    }
}
