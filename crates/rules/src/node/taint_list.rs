//! The annotation that lists which taints are ours.
//!
//! NFD's instances share one list, and so remove each other's taints. Each of ours has its own.

use std::borrow::Cow;

use nodewise_api_nfd::Taint;
use nodewise_api_nfd::names::{TRACKED_TAINTS_ANNOTATION, instance_annotation};
use serde::{Deserialize, Serialize};

use super::key_list::{entries, join};
use super::policy::is_effect;
use super::{Kind, NodeFacts, Policy};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct TaintList {
    /// The list, as it is written.
    listed: Option<String>,
    /// Taints that only the shared list names. They become ours if we want them, and are left alone if not.
    inherited: Vec<Taint>,
    /// Listed taints that the node has and that we could never have set. They stay listed, for NFD's sake.
    foreign: Vec<Taint>,
}

impl TaintList {
    /// Reads the list, and gives the node's taints that are ours.
    pub fn read(policy: &Policy, node: &NodeFacts) -> (Self, Vec<Taint>) {
        let listed = node.annotations.get(annotation_key(policy).as_ref());
        let is_ownable = |taint: &Taint| policy.check_ownable(Kind::Taint, &taint.key).is_ok();
        let (owned, foreign): (Vec<_>, _) = named(listed, &node.taints).into_iter().partition(is_ownable);
        let mut inherited = named(node.annotations.get(TRACKED_TAINTS_ANNOTATION), &node.taints);
        inherited.retain(|taint| is_ownable(taint) && !owned.contains(taint));
        (Self { listed: listed.cloned(), inherited, foreign }, owned)
    }

    /// NFD neither sorts its list nor drops repeats, so neither counts. Listing an inherited taint is not worth a
    /// write of its own, so it waits for the next.
    pub fn is_settled(&self, owned: &[Taint], wanted: &[Taint]) -> bool {
        let listed = || entries(self.listed.as_ref()).map(parse);
        let is_there = |taint: &Taint| {
            let is_equal = |other: &Taint| other.is_same_as(taint) && other.value == taint.value;
            let is_listed = || listed().any(|entry| entry == Some((&taint.key, &taint.value, &taint.effect)));
            owned.iter().any(is_equal) && is_listed() || self.inherited.iter().any(is_equal)
        };
        let is_needed = |entry| wanted.iter().chain(&self.foreign).any(|taint| names(entry, taint));
        wanted.iter().all(is_there) && listed().all(|entry| entry.is_some_and(is_needed))
    }

    /// The annotation for a node on which `wanted` is ours.
    pub fn write(&self, policy: &Policy, wanted: &[Taint]) -> (Cow<'static, str>, Option<String>) {
        let entries: Vec<String> = wanted.iter().chain(&self.foreign).map(Taint::to_string).collect();
        (annotation_key(policy), join(&entries))
    }
}

fn annotation_key(policy: &Policy) -> Cow<'static, str> {
    instance_annotation(&policy.instance, TRACKED_TAINTS_ANNOTATION)
}

/// Key, value and effect.
type Entry<'a> = (&'a str, &'a str, &'a str);

fn parse(entry: &str) -> Option<Entry<'_>> {
    let (start, effect) = entry.split_once(':').filter(|(_, effect)| is_effect(effect))?;
    let (key, value) = start.split_once('=').unwrap_or((start, ""));
    Some((key, value, effect))
}

fn names((key, _, effect): Entry<'_>, taint: &Taint) -> bool {
    taint.key == key && taint.effect == effect
}

/// The taints that a list names, in its order and once each.
fn named(list: Option<&String>, present: &[Taint]) -> Vec<Taint> {
    let mut taints = Vec::new();
    for entry in entries(list).filter_map(parse) {
        let new = present.iter().find(|taint| names(entry, taint)).filter(|taint| !taints.contains(*taint));
        taints.extend(new.cloned());
    }
    taints
}
