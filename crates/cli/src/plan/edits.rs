//! The master's patch for one node, item by item.

use nodewise_api_nfd::Taint;
use nodewise_api_nfd::names::ANNOTATION_PREFIX;
use nodewise_rules::{Change, Kind, NodeFacts};
use serde::{Serialize, Serializer};

use crate::master::kind_name;

/// The gravest comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Action {
    Remove,
    Change,
    Add,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Edit {
    pub action: Action,
    #[serde(serialize_with = "by_name")]
    pub kind: Kind,
    /// A taint's is `key:Effect`.
    pub key: String,
    pub from: Option<String>,
    pub to: Option<String>,
}

pub fn by_name<S: Serializer>(kind: &impl std::borrow::Borrow<Kind>, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(kind_name(*kind.borrow()))
}

impl Edit {
    fn new(kind: Kind, key: &str, from: Option<&String>, to: Option<&String>) -> Option<Self> {
        let action = match (from, to) {
            _ if from == to => return None,
            (_, None) => Action::Remove,
            (None, _) => Action::Add,
            _ => Action::Change,
        };
        Some(Self { action, kind, key: key.to_owned(), from: from.cloned(), to: to.cloned() })
    }

    /// Whether pods that do not tolerate it are evicted.
    pub fn evicts(&self) -> bool {
        self.kind == Kind::Taint && self.action != Action::Remove && self.key.ends_with(":NoExecute")
    }
}

/// Without the annotations in which the master tracks what is its own.
pub fn edits(node: &NodeFacts, change: &Change) -> Vec<Edit> {
    let maps = [
        (Kind::Label, &node.labels, &change.labels),
        (Kind::Annotation, &node.annotations, &change.annotations),
        (Kind::Resource, &node.capacity, &change.capacity),
    ];
    let mut all = Vec::new();
    for (kind, present, edits) in maps {
        let shown = edits.iter().filter(|(key, _)| kind != Kind::Annotation || !is_tracking(key));
        all.extend(shown.filter_map(|(key, to)| Edit::new(kind, key, present.get(key), to.as_ref())));
    }
    if let Some(taints) = &change.taints {
        let added = taints.iter().filter(|taint| value_of(&node.taints, taint).is_none());
        for taint in node.taints.iter().chain(added) {
            all.extend(Edit::new(Kind::Taint, &taint.id(), value_of(&node.taints, taint), value_of(taints, taint)));
        }
    }
    all
}

fn value_of<'a>(taints: &'a [Taint], like: &Taint) -> Option<&'a String> {
    taints.iter().find(|taint| taint.is_same_as(like)).map(|taint| &taint.value)
}

/// No rule may use that prefix, with or without an instance before it.
fn is_tracking(key: &str) -> bool {
    let start = key.split_once('/').and_then(|(prefix, _)| prefix.strip_suffix(ANNOTATION_PREFIX));
    start.is_some_and(|start| start.is_empty() || start.ends_with('.'))
}
