//! The annotations that list which labels, annotations and resources are ours.
//!
//! The list is in NFD's format, where the entry `a` stands both for `feature.node.kubernetes.io/a` and, with
//! `DisableAutoPrefix`, for `a`. A second list of our own says which entries are of the second sort.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use nodewise_api_nfd::StringMap;
use nodewise_api_nfd::names::{
    TRACKED_ANNOTATIONS_ANNOTATION, TRACKED_LABELS_ANNOTATION, TRACKED_RESOURCES_ANNOTATION,
    UNPREFIXED_ANNOTATIONS_ANNOTATION, UNPREFIXED_LABELS_ANNOTATION, UNPREFIXED_RESOURCES_ANNOTATION,
    instance_annotation, strip_feature_prefix,
};
use serde::{Deserialize, Serialize};

use super::policy::prefixed;
use super::{Kind, Policy};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct KeyList {
    /// The list, as it is written.
    listed: Option<String>,
    /// The list of keys without a prefix, as it is written.
    unprefixed: Option<String>,
    /// Keys without a prefix that NFD seems to have set. They become ours if we want them, and are left alone if not.
    inherited: StringMap,
    /// Listed keys that the node has and that we could never have set. They stay listed, for NFD's sake.
    foreign: Vec<String>,
}

impl KeyList {
    /// Reads the lists for one kind, and gives the part of `present` that is ours.
    pub fn read(policy: &Policy, kind: Kind, annotations: &StringMap, present: &StringMap) -> (Self, StringMap) {
        let [listed, unprefixed] = annotation_keys(policy, kind).map(|key| annotations.get(key.as_ref()));
        let unprefixed_entries: BTreeSet<&str> = entries(unprefixed).collect();
        let mut counts: BTreeMap<&str, usize> = BTreeMap::new();
        for entry in entries(listed) {
            *counts.entry(entry).or_default() += 1;
        }

        let mut list = Self { listed: listed.cloned(), unprefixed: unprefixed.cloned(), ..Self::default() };
        let mut owned = StringMap::new();
        for (entry, count) in counts {
            let is_bare = !entry.contains('/');
            let is_recorded = is_bare && unprefixed_entries.contains(entry);
            let full = if is_bare { Cow::Owned(prefixed(entry)) } else { Cow::Borrowed(entry) };
            let full = (count > usize::from(is_recorded)).then(|| present.get_key_value(full.as_ref())).flatten();
            let bare = is_bare.then(|| present.get_key_value(entry)).flatten();
            // A kubelet may edit its node's annotations, so being listed is not enough.
            for (key, value) in full.into_iter().chain(bare.filter(|_| is_recorded)) {
                if policy.check_ownable(kind, key).is_ok() {
                    owned.insert(key.clone(), value.clone());
                } else if key.contains('/') {
                    list.foreign.push(entry.to_owned());
                }
            }
            if !policy.auto_prefix && !is_recorded && count > usize::from(full.is_some()) {
                list.inherited.extend(bare.map(|(key, value)| (key.clone(), value.clone())));
            }
        }
        (list, owned)
    }

    pub fn is_inherited(&self, key: &str) -> bool {
        self.inherited.contains_key(key)
    }

    /// Recording an inherited key is not worth a write of its own, so it waits for the next.
    pub fn is_settled(&self, kind: Kind, owned: &StringMap, wanted: &StringMap) -> bool {
        let is_there = |(key, value): (&String, &String)| {
            let present = owned.get(key).or_else(|| self.inherited.get(key));
            present.is_some_and(|present| kind.is_same_value(present, value))
        };
        wanted.iter().all(is_there)
            && owned.keys().all(|key| wanted.contains_key(key))
            && entries(self.unprefixed.as_ref()).all(|key| wanted.contains_key(key))
            && self.listed == self.list(wanted)
    }

    /// The two annotations for a node on which `wanted` is ours.
    pub fn write(&self, policy: &Policy, kind: Kind, wanted: &StringMap) -> [(Cow<'static, str>, Option<String>); 2] {
        let [listed, unprefixed] = annotation_keys(policy, kind);
        let bare: Vec<&str> = wanted.keys().map(String::as_str).filter(|key| !key.contains('/')).collect();
        [(listed, self.list(wanted)), (unprefixed, join(&bare))]
    }

    fn list(&self, wanted: &StringMap) -> Option<String> {
        let short = wanted.keys().map(|key| strip_feature_prefix(key).unwrap_or(key));
        let mut entries: Vec<&str> = short.chain(self.foreign.iter().map(String::as_str)).collect();
        entries.sort_unstable();
        join(&entries)
    }
}

/// The keys of the list, and of the list of keys without a prefix.
pub(super) fn annotation_keys(policy: &Policy, kind: Kind) -> [Cow<'static, str>; 2] {
    let keys = match kind {
        Kind::Annotation => [TRACKED_ANNOTATIONS_ANNOTATION, UNPREFIXED_ANNOTATIONS_ANNOTATION],
        Kind::Resource => [TRACKED_RESOURCES_ANNOTATION, UNPREFIXED_RESOURCES_ANNOTATION],
        _ => [TRACKED_LABELS_ANNOTATION, UNPREFIXED_LABELS_ANNOTATION],
    };
    keys.map(|key| instance_annotation(&policy.instance, key))
}

pub(super) fn entries(list: Option<&String>) -> impl Iterator<Item = &str> {
    list.into_iter().flat_map(|list| list.split(','))
}

/// An empty list is no annotation at all.
pub(super) fn join<S: std::borrow::Borrow<str>>(entries: &[S]) -> Option<String> {
    (!entries.is_empty()).then(|| entries.join(","))
}
