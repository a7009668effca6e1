//! Works out what a node should have, and keeps count of what it has and should not.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::rc::Rc;

use nodewise_api_nfd::StringMap;
use nodewise_api_nfd::names::node_label_value;
use nodewise_api_nfd::syntax::MAX_NAME_LENGTH;
use nodewise_rules::{Evaluation, Inputs, Kind, NodeState, Owned, Refused, Source, Wanted};
use tokio::time::Instant;

use super::judge::Judgement;
use super::{FIRST_REPORT_GRACE, View};
use crate::objects::ObjectName;
use crate::store::{NotKept, Object};

const MAX_LOGGED_REFUSALS: usize = 4096;
/// Of one node at a time. An object may ask for thousands of labels that are all refused.
const MAX_LOG_LINES: usize = 10;

impl View {
    /// Assesses one of the nodes that are due for it. Gives its key if there may be something to do.
    pub fn assess_next(&mut self, now: Instant) -> Option<String> {
        if self.revisions.is_none() {
            self.sources.need_only(self.judge.load(&self.catalog));
            self.revisions = Some(Rc::new(self.catalog.revisions()));
            self.look_at_all();
        }
        let key = self.dirty.pop_first()?;
        let is_off =
            self.assess(&key, now).is_some_and(|(owned, wanted)| !self.settings.policy.is_settled(&owned, &wanted));
        let lingers = self.sources.of(&key).iter().any(|object| object.lingers_until.is_some());
        (is_off || lingers || self.doomed.contains_key(&key)).then_some(key)
    }

    /// What the node has and what it should have, if both are known.
    pub(super) fn assess(&mut self, key: &str, now: Instant) -> Option<(Owned, NodeState)> {
        self.sources.expire(key, |until| until <= now);
        let owned = self.nodes.get(key)?.owned()?;
        let (judgement, wanted, has_sources) = match self.want(key, &owned.state) {
            Ok(found) => found?,
            Err(NotKept(feature)) => {
                self.sources.need(&feature);
                self.lacking.insert(key.to_owned());
                return None;
            }
        };
        self.lacking.remove(key);
        self.count_leaving(key, &owned.state, &wanted.state, now);
        self.report_refusals(key, &wanted.refused);

        let outputs: BTreeMap<_, _> = wanted.by_rule_object.iter().map(|(name, keys)| (&**name, keys)).collect();
        let outputs = self.texts.share_as_json(&outputs);
        let node = self.nodes.get_mut(key)?;
        let is_same = node.judgement.as_ref().is_some_and(|before| {
            Rc::ptr_eq(&before.evaluation, &judgement.evaluation) && before.groups == judgement.groups
        });
        if !is_same {
            self.meters.rule_errors.inc_by(failing(&judgement.evaluation).count() as u64);
        }
        self.needs_survey |= !is_same || node.has_sources != has_sources || node.outputs != outputs;
        node.unreported_until = match node.judgement {
            _ if has_sources => None,
            None => Some(now + FIRST_REPORT_GRACE),
            Some(_) => node.unreported_until,
        };
        (node.judgement, node.outputs, node.has_sources) = (Some(judgement), outputs, has_sources);
        Some((owned, wanted.state))
    }

    fn want(&mut self, key: &str, on_node: &NodeState) -> Result<Option<(Judgement, Wanted, bool)>, NotKept> {
        let Some(node) = self.nodes.get(key) else { return Ok(None) };
        let (settings, policy) = (&self.settings, &self.settings.policy);
        let objects: Vec<&Object> = self.sources.of(key).iter().filter(|object| self.accepts(object, key)).collect();

        let earlier = node.judgement.as_ref().map(|judgement| &judgement.evaluation);
        let mut judgement = self.judge.judge(&objects, earlier, &self.meters.rule_duration)?;
        // What we remember may not account for all that the node has. A rule that starts to fail may have given the rest.
        let must_recover = (earlier.is_none() || !node.leaving.is_empty())
            && failing(&judgement.evaluation)
                .any(|rule| earlier.is_none_or(|earlier| failing(earlier).all(|other| other != rule)));
        let features = must_recover.then(|| self.judge.merge(&objects)).transpose()?;

        let may_label = objects.iter().filter(|object| object.is_own_workers || !settings.deny_third_party_labels);
        let maps: Vec<_> = may_label
            .map(|object| {
                (
                    object,
                    [&object.content.labels, &object.content.labels_request].map(|json| parse(object, json.as_deref())),
                )
            })
            .collect();
        let sources: Vec<_> = maps
            .iter()
            .map(|(object, [labels, labels_request])| Source {
                namespace: &object.name.namespace,
                name: &object.name.name,
                labels,
                labels_request,
            })
            .collect();

        let (cache, not_kept) = (RefCell::new(&mut self.judge.cache), RefCell::new(None));
        let attribute = |feature: &str, element: &str| {
            let found = cache.borrow_mut().attribute(&objects, feature, element);
            found.unwrap_or_else(|error| not_kept.replace(Some(error)).and(None))
        };
        let inputs = Inputs { sources: &sources, attribute: &attribute };
        let recorded = |name: &str| {
            let status = self.catalog.rules.get(name)?.shown();
            status.outputs.as_ref().filter(|_| status.instance == policy.instance)
        };
        let recovered =
            features.map(|features| self.judge.rules.recover(&features, policy, &inputs, on_node, &recorded));
        let wanted = policy.wanted(&inputs, recovered.as_ref().unwrap_or(&judgement.evaluation));
        if let Some(error) = not_kept.into_inner() {
            return Err(error);
        }
        if let Some(recovered) = recovered {
            judgement.evaluation = self.judge.share(&recovered);
        }
        Ok(Some((judgement, wanted, !objects.is_empty())))
    }

    fn accepts(&self, object: &Object, key: &str) -> bool {
        let ObjectName { namespace, name } = &object.name;
        // The admission policy cannot work out the hash in a long node's label, so its worker could name another's.
        let is_forged = name.len() > MAX_NAME_LENGTH
            && namespace == self.sources.own_namespace()
            && Some(node_label_value(name)).is_some_and(|own| own != key && self.nodes.contains_key(&*own));
        !is_forged && (self.settings.namespace_selector.is_none() || self.namespaces.contains(namespace))
    }

    fn count_leaving(&mut self, key: &str, on_node: &NodeState, wanted: &NodeState, now: Instant) {
        let Some(node) = self.nodes.get_mut(key) else { return };
        let has_worker = self.sources.of(key).iter().any(|object| object.is_own_workers);
        let soonest = now + self.settings.removal_delay;
        // What a node has when we first see it may come from a worker that has yet to report.
        let due = if node.judgement.is_none() && !has_worker { soonest.max(now + FIRST_REPORT_GRACE) } else { soonest };

        let mut before = std::mem::take(&mut node.leaving);
        for item in on_node.missing_from(wanted) {
            let (item, due) = before.remove_entry(&item).unwrap_or_else(|| {
                if item.kind == Kind::Label {
                    self.brake.joined(&item.key, now);
                    self.needs_survey = true;
                }
                (self.items.share_with(&item, |item| Rc::new(item.clone())), due)
            });
            node.leaving.insert(item, if has_worker { due.min(soonest) } else { due });
        }
        self.needs_survey |= !before.is_empty();
        for item in before.into_keys().filter(|item| item.kind == Kind::Label) {
            if on_node.labels.contains_key(&item.key) || wanted.labels.contains_key(&item.key) {
                self.brake.left(&item.key);
            } else {
                self.brake.lost(&item.key, self.hasher.hash_one(key), now);
            }
        }
    }

    /// Counts a node's refusals when they change, and logs each once for all nodes.
    fn report_refusals(&mut self, key: &str, refused: &[Refused]) {
        let hash = |each: &Refused| self.hasher.hash_one((&each.origin, each.kind, &each.key));
        let hashes: Vec<u64> = refused.iter().map(hash).collect();
        let all = self.hasher.hash_one(&hashes);
        if self.nodes.get_mut(key).is_none_or(|node| std::mem::replace(&mut node.refusals, all) == all) {
            return;
        }
        for each in refused {
            self.meters.count_refusal(each.kind);
        }
        if self.logged.len() > MAX_LOGGED_REFUSALS {
            self.logged.clear();
        }
        let new = refused.iter().zip(hashes).filter(|(_, hash)| self.logged.insert(*hash));
        for (Refused { kind, key: item, origin, reason }, _) in new.take(MAX_LOG_LINES) {
            let item: String = item.chars().take(320).collect();
            tracing::warn!(node = key, origin, ?kind, key = item, %reason, "refused what an object asks for");
        }
    }
}

fn failing(evaluation: &Evaluation) -> impl Iterator<Item = (&str, &str)> {
    evaluation.outcomes.iter().filter(|each| each.error.is_some()).map(|each| (&*each.object, &*each.rule))
}

fn parse(object: &Object, json: Option<&str>) -> StringMap {
    json.map_or_else(|| Ok(StringMap::new()), serde_json::from_str).unwrap_or_else(|error| {
        tracing::warn!(object = %object.name, %error, "a NodeFeature's labels are malformed, and are left out");
        StringMap::new()
    })
}
