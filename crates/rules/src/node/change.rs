//! The difference between a node as it is and as it should be.

use std::borrow::Cow;
use std::collections::BTreeMap;

use nodewise_api_nfd::names::{
    ANNOTATION_PREFIX, MASTER_VERSION_ANNOTATION, WORKER_VERSION_ANNOTATION, instance_annotation,
};
use nodewise_api_nfd::{StringMap, Taint};

use super::key_list::annotation_keys;
use super::state::set_taint;
use super::{Kind, NodeFacts, NodeState, Owned, Policy};

/// New values by key, as in a JSON merge patch: no value removes the key.
pub type Edits = BTreeMap<String, Option<String>>;

/// At most two writes, one to the Node and one to its status. In each, items change together with their tracking, so
/// that neither is ever left without the other.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Change {
    /// For the Node.
    pub labels: Edits,
    /// For the Node.
    pub annotations: Edits,
    /// For the Node: the whole new list, with others' taints as they are.
    pub taints: Option<Vec<Taint>>,
    /// For the status.
    pub capacity: Edits,
    /// For the status.
    pub allocatable: Edits,
    /// For the status: the annotations that track resources.
    pub resource_tracking: Edits,
}

impl Change {
    /// Whether there is nothing to write.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

impl Policy {
    /// The change after which `wanted` is our part of the node.
    pub fn change(&self, node: &NodeFacts, wanted: &NodeState) -> Change {
        let owned = self.owned(node);
        let wanted = self.without_protected(node, &owned, wanted);
        if self.is_settled(&owned, &wanted) {
            return Change::default();
        }
        let mut change = edit_items(node, &owned.state, &wanted);
        for (list, (kind, wanted)) in owned.tracking.keys.iter().zip(wanted.maps()) {
            let edits = if kind == Kind::Resource { &mut change.resource_tracking } else { &mut change.annotations };
            annotate(edits, node, list.write(self, kind, wanted));
        }
        annotate(&mut change.annotations, node, [owned.tracking.taints.write(self, &wanted.taints)]);
        if !change.is_empty() {
            let obsolete = [MASTER_VERSION_ANNOTATION, WORKER_VERSION_ANNOTATION];
            annotate(
                &mut change.annotations,
                node,
                obsolete.map(|key| (instance_annotation(&self.instance, key), None)),
            );
        }
        change
    }

    /// The change that removes all that is ours, and every annotation under this instance's prefix.
    pub fn prune(&self, node: &NodeFacts) -> Change {
        let mut change = edit_items(node, &self.owned(node).state, &NodeState::default());
        let prefix = instance_annotation(&self.instance, ANNOTATION_PREFIX);
        let resource_lists = annotation_keys(self, Kind::Resource);
        for key in node.annotations.keys().filter(|key| key.starts_with(prefix.as_ref())) {
            let tracks_resources = resource_lists.iter().any(|list| list == key);
            let edits = if tracks_resources { &mut change.resource_tracking } else { &mut change.annotations };
            edits.insert(key.clone(), None);
        }
        change
    }

    /// Leaves out the keys that someone else holds, if we may not take them over.
    fn without_protected<'a>(&self, node: &NodeFacts, owned: &Owned, wanted: &'a NodeState) -> Cow<'a, NodeState> {
        if self.allow_overwrite {
            return Cow::Borrowed(wanted);
        }
        let mut wanted = wanted.clone();
        for ((list, (kind, ours)), present) in owned.tracking.keys.iter().zip(owned.state.maps()).zip(node.maps()) {
            if let Some(map) = wanted.map_mut(kind) {
                map.retain(|key, _| !present.contains_key(key) || ours.contains_key(key) || list.is_inherited(key));
            }
        }
        Cow::Owned(wanted)
    }
}

fn edit_items(node: &NodeFacts, owned: &NodeState, wanted: &NodeState) -> Change {
    let capacity = edit_map(Kind::Resource, &node.capacity, &owned.resources, &wanted.resources);
    // The kubelet makes a new resource allocatable by itself.
    let mut allocatable = capacity.clone();
    allocatable.retain(|key, _| node.allocatable.contains_key(key));
    Change {
        labels: edit_map(Kind::Label, &node.labels, &owned.labels, &wanted.labels),
        annotations: edit_map(Kind::Annotation, &node.annotations, &owned.annotations, &wanted.annotations),
        taints: edit_taints(&node.taints, &owned.taints, &wanted.taints),
        capacity,
        allocatable,
        resource_tracking: Edits::new(),
    }
}

fn edit_map(kind: Kind, present: &StringMap, owned: &StringMap, wanted: &StringMap) -> Edits {
    let is_there = |key: &str, value: &str| present.get(key).is_some_and(|present| kind.is_same_value(present, value));
    let set = wanted.iter().filter(|(key, value)| !is_there(key, value));
    let removed = owned.keys().filter(|key| !wanted.contains_key(*key));
    set.map(|(key, value)| (key.clone(), Some(value.clone()))).chain(removed.map(|key| (key.clone(), None))).collect()
}

fn edit_taints(present: &[Taint], owned: &[Taint], wanted: &[Taint]) -> Option<Vec<Taint>> {
    let has = |list: &[Taint], taint: &Taint| list.iter().any(|other| other.is_same_as(taint));
    let mut taints: Vec<_> = present.iter().filter(|taint| has(wanted, taint) || !has(owned, taint)).cloned().collect();
    for taint in wanted {
        // A taint that is there keeps its `timeAdded`.
        if !present.iter().any(|other| other.is_same_as(taint) && other.value == taint.value) {
            set_taint(&mut taints, taint.clone());
        }
    }
    (taints != present).then_some(taints)
}

/// Adds those of the annotations that differ from the node's.
fn annotate<'a>(edits: &mut Edits, node: &NodeFacts, values: impl IntoIterator<Item = (Cow<'a, str>, Option<String>)>) {
    let differing = values.into_iter().filter(|(key, value)| node.annotations.get(key.as_ref()) != value.as_ref());
    edits.extend(differing.map(|(key, value)| (key.into_owned(), value)));
}
