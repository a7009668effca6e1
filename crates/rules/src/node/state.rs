//! The four kinds of thing that we put on a node.

use std::fmt;

use nodewise_api_nfd::syntax::is_same_quantity;
use nodewise_api_nfd::{StringMap, Taint};
use serde::{Deserialize, Serialize};

/// A kind of thing on a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Kind {
    /// A label.
    Label,
    /// An annotation.
    Annotation,
    /// An extended resource.
    Resource,
    /// A taint.
    Taint,
}

impl Kind {
    pub(crate) fn is_same_value(self, one: &str, other: &str) -> bool {
        if self == Self::Resource { is_same_quantity(one, other) } else { one == other }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Label => "label",
            Self::Annotation => "annotation",
            Self::Resource => "extended resource",
            Self::Taint => "taint",
        })
    }
}

/// One thing on a node, whatever its value.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Item {
    /// Its kind.
    pub kind: Kind,
    /// Its full key. A taint's is `key:Effect`.
    pub key: String,
}

/// Things on a node, under their full keys.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct NodeState {
    /// Labels.
    pub labels: StringMap,
    /// Annotations, without those that track what is ours.
    pub annotations: StringMap,
    /// Extended resources.
    pub resources: StringMap,
    /// Taints, at most one for each key and effect.
    pub taints: Vec<Taint>,
}

impl NodeState {
    /// Whether it has nothing.
    pub fn is_empty(&self) -> bool {
        self.maps().iter().all(|(_, map)| map.is_empty()) && self.taints.is_empty()
    }

    /// The value of an item.
    pub fn get(&self, kind: Kind, key: &str) -> Option<&str> {
        let value = match kind {
            Kind::Label => self.labels.get(key),
            Kind::Annotation => self.annotations.get(key),
            Kind::Resource => self.resources.get(key),
            Kind::Taint => self.taints.iter().find(|taint| taint.has_id(key)).map(|taint| &taint.value),
        };
        value.map(String::as_str)
    }

    /// The items that `other` lacks.
    pub fn missing_from(&self, other: &Self) -> Vec<Item> {
        self.select(|kind, key, _| other.get(kind, key).is_none())
    }

    /// The items that `other` lacks, or has with another value.
    pub fn differing_from(&self, other: &Self) -> Vec<Item> {
        self.select(|kind, key, value| !other.get(kind, key).is_some_and(|theirs| kind.is_same_value(value, theirs)))
    }

    /// Copies one item, if `from` has it.
    pub fn keep(&mut self, item: &Item, from: &Self) {
        if let Some(map) = self.map_mut(item.kind) {
            map.extend(from.get(item.kind, &item.key).map(|value| (item.key.clone(), value.to_owned())));
        } else if let Some(taint) = from.taints.iter().find(|taint| taint.has_id(&item.key)) {
            set_taint(&mut self.taints, taint.clone());
        }
    }

    pub(crate) fn maps(&self) -> [(Kind, &StringMap); 3] {
        [(Kind::Label, &self.labels), (Kind::Annotation, &self.annotations), (Kind::Resource, &self.resources)]
    }

    pub(super) fn map_mut(&mut self, kind: Kind) -> Option<&mut StringMap> {
        match kind {
            Kind::Label => Some(&mut self.labels),
            Kind::Annotation => Some(&mut self.annotations),
            Kind::Resource => Some(&mut self.resources),
            Kind::Taint => None,
        }
    }

    fn select(&self, test: impl Fn(Kind, &str, &str) -> bool) -> Vec<Item> {
        let mut items = Vec::new();
        for (kind, map) in self.maps() {
            let selected = map.iter().filter(|(key, value)| test(kind, key, value));
            items.extend(selected.map(|(key, _)| Item { kind, key: key.clone() }));
        }
        for taint in &self.taints {
            let key = taint.id();
            if test(Kind::Taint, &key, &taint.value) {
                items.push(Item { kind: Kind::Taint, key });
            }
        }
        items
    }
}

/// Replaces the taint that has the same key and effect, in its place, or else adds it at the end.
pub(super) fn set_taint(taints: &mut Vec<Taint>, taint: Taint) {
    match taints.iter_mut().find(|present| present.is_same_as(&taint)) {
        Some(present) => *present = taint,
        None => taints.push(taint),
    }
}
