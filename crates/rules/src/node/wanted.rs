//! What NodeFeatures and rules ask for. Each item is checked before it is merged, so a bad one hides no good one.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use nodewise_api_nfd::names::MATCHED_FEATURE;
use nodewise_api_nfd::syntax::canonical_time;
use nodewise_api_nfd::{OutputKeys, StringMap, Taint};

use super::claim::{Record, Unrecorded, Witness};
use super::state::set_taint;
use super::{Claim, Claimant, Fate, Item, Kind, NodeState, Policy, Refusal};
use crate::{Evaluation, Output};

/// Every key is listed in an annotation, and all of a node's annotations, others' too, must fit in 256 KiB.
const MAX_NODE_BYTES: usize = 192 * 1024;
/// NodeFeatures are merged first, and must leave some room for the rules.
const MAX_SOURCE_BYTES: usize = 160 * 1024;
/// No one object may crowd the others out.
const MAX_OBJECT_BYTES: usize = 64 * 1024;
/// The scheduler goes through these for every pod.
const MAX_RESOURCES: usize = 256;
const MAX_TAINTS: usize = 256;
const MAX_REFUSED: usize = 1024;

/// One NodeFeature's say about a node.
#[derive(Clone, Copy, Debug)]
pub struct Source<'a> {
    /// The object's namespace.
    pub namespace: &'a str,
    /// The object's name.
    pub name: &'a str,
    /// Its `spec.labels`.
    pub labels: &'a StringMap,
    /// Its `spec.labelsRequest`, which gives way to `spec.labels`.
    pub labels_request: &'a StringMap,
}

/// The key by which a node's NodeFeatures are sorted: the master's own namespace first, then by name, then by
/// namespace. The last one wins, so a third party overrides the worker.
pub fn merge_order<'a>(namespace: &'a str, name: &'a str, own_namespace: &str) -> impl Ord + use<'a> {
    (namespace != own_namespace, name, namespace)
}

/// What a node's NodeFeatures say.
#[derive(Clone, Copy)]
pub struct Inputs<'a> {
    /// In [`merge_order`], without those whose labels are denied.
    pub sources: &'a [Source<'a>],
    /// The value of an element of an attribute feature, for `@` values.
    pub attribute: &'a dyn Fn(&str, &str) -> Option<String>,
}

/// Something that was asked for and is left out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refused {
    /// Its kind.
    pub kind: Kind,
    /// Its full key. A taint's is `key:Effect`.
    pub key: String,
    /// Who asked: `NodeFeature <namespace>/<name>` or `NodeFeatureRule <name>`.
    pub origin: String,
    /// Why it is left out.
    pub reason: Refusal,
}

/// What a node should have, and what it does not get.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Wanted {
    /// What it should have.
    pub state: NodeState,
    /// The first 1,024 things that are left out. Kinds that are turned off as a whole are not listed.
    pub refused: Vec<Refused>,
    /// The accepted keys that each object asked for, also those that a later rule overrides.
    pub by_rule_object: BTreeMap<Arc<str>, OutputKeys>,
}

impl Policy {
    /// Merges the NodeFeatures' labels and then the rules' output. The last to set a key wins.
    pub fn wanted(&self, inputs: &Inputs<'_>, evaluation: &Evaluation) -> Wanted {
        self.merge(inputs, evaluation, &mut Unrecorded)
    }

    /// Every request that [`wanted`](Self::wanted) weighs, in its order.
    pub fn claims(&self, inputs: &Inputs<'_>, evaluation: &Evaluation) -> Vec<Claim> {
        let mut record = Record::default();
        self.merge(inputs, evaluation, &mut record);
        record.claims
    }

    fn merge(&self, inputs: &Inputs<'_>, evaluation: &Evaluation, witness: &mut impl Witness) -> Wanted {
        let mut merge = Merge { policy: self, inputs, evaluation, witness, wanted: Wanted::default(), bytes: 0 };
        for source in inputs.sources {
            let origin = || format!("NodeFeature {}/{}", source.namespace, source.name);
            let mut asker = Asker { origin: &origin, node_limit: MAX_SOURCE_BYTES, bytes: 0, keys: None };
            merge.witness.turn_to(|| Claimant::Source(source.namespace.to_owned(), source.name.to_owned()));
            merge.add_map(Kind::Label, source.labels_request, &mut asker);
            merge.add_map(Kind::Label, source.labels, &mut asker);
        }
        let mut positions = 0..;
        for outcomes in evaluation.outcomes.chunk_by(|one, other| one.object == other.object) {
            let Some(object) = outcomes.first().map(|outcome| &outcome.object) else { continue };
            let origin = || format!("NodeFeatureRule {object}");
            let keys = Some(OutputKeys::default());
            let mut asker = Asker { origin: &origin, node_limit: MAX_NODE_BYTES, bytes: 0, keys };
            for (outcome, position) in outcomes.iter().zip(&mut positions) {
                merge.witness.turn_to(|| Claimant::Outcome(position));
                merge.add_output(&outcome.output, &mut asker);
            }
            merge.wanted.by_rule_object.extend(asker.keys.map(|keys| (object.clone(), keys)));
        }
        merge.wanted
    }
}

/// The feature and the element that an `@` value names, or nothing if the value is plain.
pub(crate) fn reference(value: &str) -> Option<Result<(&str, &str), Refusal>> {
    let path = value.strip_prefix('@')?;
    let second_dot = path.match_indices('.').nth(1);
    let parts = second_dot.and_then(|(dot, _)| path.get(..dot).zip(path.get(dot + 1..)));
    Some(parts.ok_or(Refusal::MalformedReference))
}

/// The object whose items are being merged.
struct Asker<'a> {
    origin: &'a dyn Fn() -> String,
    node_limit: usize,
    bytes: usize,
    keys: Option<OutputKeys>,
}

impl Asker<'_> {
    fn keys(&mut self, kind: Kind) -> Option<&mut BTreeSet<String>> {
        self.keys.as_mut().map(|keys| match kind {
            Kind::Label => &mut keys.labels,
            Kind::Annotation => &mut keys.annotations,
            Kind::Resource => &mut keys.extended_resources,
            Kind::Taint => &mut keys.taints,
        })
    }
}

struct Merge<'a, W> {
    witness: &'a mut W,
    policy: &'a Policy,
    inputs: &'a Inputs<'a>,
    evaluation: &'a Evaluation,
    wanted: Wanted,
    /// An upper bound on what the state adds to the node's annotations.
    bytes: usize,
}

impl<W: Witness> Merge<'_, W> {
    fn add_output(&mut self, output: &Output, asker: &mut Asker<'_>) {
        self.add_map(Kind::Label, &output.labels, asker);
        self.add_map(Kind::Annotation, &output.annotations, asker);
        self.add_map(Kind::Resource, &output.extended_resources, asker);
        for taint in &output.taints {
            let item = || Item { kind: Kind::Taint, key: taint.id() };
            if !self.policy.allows(Kind::Taint) {
                self.witness.note(&taint.value, || (item(), Fate::TurnedOff));
                continue;
            }
            let admitted = self.admit_taint(taint, asker);
            let fate = || admitted.map_or_else(Fate::Refused, |()| Fate::Granted(taint.value.clone()));
            self.witness.note(&taint.value, || (item(), fate()));
            match admitted {
                Ok(()) => {
                    let time_added = taint.time_added.as_deref().and_then(canonical_time);
                    set_taint(&mut self.wanted.state.taints, Taint { time_added, ..taint.clone() });
                    asker.keys(Kind::Taint).map(|keys| keys.insert(taint.id()));
                }
                Err(reason) => self.refuse(Kind::Taint, taint.id(), reason, asker),
            }
        }
    }

    fn add_map(&mut self, kind: Kind, map: &StringMap, asker: &mut Asker<'_>) {
        if !self.policy.allows(kind) {
            for (key, value) in map {
                self.witness.note(value, || (Item { kind, key: self.policy.full_key(key) }, Fate::TurnedOff));
            }
            return;
        }
        // Where a map has a key both with and without the prefix, the one with it wins.
        let with_prefix = |wanted| map.iter().filter(move |(key, _)| key.contains('/') == wanted);
        for (key, value) in with_prefix(false).chain(with_prefix(true)) {
            let key = self.policy.full_key(key);
            let admitted = self.admit(kind, &key, value, asker);
            let fate = || admitted.clone().map_or_else(Fate::Refused, Fate::Granted);
            self.witness.note(value, || (Item { kind, key: key.clone() }, fate()));
            match admitted {
                Ok(value) => {
                    asker.keys(kind).map(|keys| keys.insert(key.clone()));
                    self.wanted.state.map_mut(kind).map(|map| map.insert(key, value));
                }
                Err(reason) => self.refuse(kind, key, reason, asker),
            }
        }
    }

    /// Checks an item, makes room for it, and gives its value.
    fn admit(&mut self, kind: Kind, key: &str, value: &str, asker: &mut Asker<'_>) -> Result<String, Refusal> {
        let value = if kind == Kind::Annotation { value.to_owned() } else { self.resolve(value)? };
        self.policy.check(kind, key, &value)?;
        // A key without a prefix is in a second list too.
        let listed = (key.len() + 1) * if key.contains('/') { 1 } else { 2 };
        let bytes = match (kind, self.wanted.state.get(kind, key)) {
            (Kind::Annotation, Some(present)) => value.len().saturating_sub(present.len()),
            (Kind::Annotation, None) => listed + key.len() + value.len(),
            (_, Some(_)) => 0,
            (Kind::Resource, None) if self.wanted.state.resources.len() >= MAX_RESOURCES => {
                return Err(Refusal::NoRoom);
            }
            (_, None) => listed,
        };
        self.spend(bytes, asker)?;
        Ok(value)
    }

    fn admit_taint(&mut self, taint: &Taint, asker: &mut Asker<'_>) -> Result<(), Refusal> {
        self.policy.check_taint(taint)?;
        let taints = &self.wanted.state.taints;
        let bytes = match taints.iter().find(|present| present.is_same_as(taint)) {
            Some(present) => taint.value.len().saturating_sub(present.value.len()),
            None if taints.len() >= MAX_TAINTS => return Err(Refusal::NoRoom),
            None => taint.key.len() + taint.value.len() + taint.effect.len() + "=:,".len(),
        };
        self.spend(bytes, asker)
    }

    fn resolve(&self, value: &str) -> Result<String, Refusal> {
        let Some((feature, element)) = reference(value).transpose()? else { return Ok(value.to_owned()) };
        let matched = (feature == MATCHED_FEATURE).then(|| self.evaluation.matched(element)).flatten();
        matched
            .map(str::to_owned)
            .or_else(|| (self.inputs.attribute)(feature, element))
            .ok_or(Refusal::DanglingReference)
    }

    fn spend(&mut self, bytes: usize, asker: &mut Asker<'_>) -> Result<(), Refusal> {
        if asker.bytes + bytes > MAX_OBJECT_BYTES {
            return Err(Refusal::TooMany);
        }
        if self.bytes + bytes > asker.node_limit {
            return Err(Refusal::NoRoom);
        }
        asker.bytes += bytes;
        self.bytes += bytes;
        Ok(())
    }

    fn refuse(&mut self, kind: Kind, key: String, reason: Refusal, asker: &Asker<'_>) {
        if self.wanted.refused.len() < MAX_REFUSED {
            self.wanted.refused.push(Refused { kind, key, origin: (asker.origin)(), reason });
        }
    }
}
