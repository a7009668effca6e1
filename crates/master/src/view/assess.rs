//! Works out what a node should have, and keeps count of what it has and should not.

use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::rc::Rc;
use std::sync::Arc;

use nodewise_rules::{Kind, NodeState, Owned, Refused, RuleSet, Wanted};
use nodewise_verdict::store::NotKept;
use nodewise_verdict::{Case, Judgement};
use tokio::time::Instant;

use super::{FIRST_REPORT_GRACE, View};

const MAX_LOGGED_REFUSALS: usize = 4096;
/// Of one node at a time. An object may ask for thousands of labels that are all refused.
const MAX_LOG_LINES: usize = 10;

impl View {
    /// Assesses one of the nodes that are due for it. Gives its key if there may be something to do.
    pub fn assess_next(&mut self, now: Instant) -> Option<String> {
        if self.revisions.is_none() {
            let rules = RuleSet::new(self.catalog.rules.values().map(|entry| Arc::clone(&entry.compiled)));
            let groups = self.catalog.groups.values().map(|entry| Rc::clone(&entry.compiled)).collect();
            self.sources.need_only(self.judge.load(rules, groups));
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
            self.meters.rule_errors.inc_by(judgement.evaluation.failing().count() as u64);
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
        let is_selected =
            |namespace: &str| self.settings.namespace_selector.is_none() || self.namespaces.contains(namespace);
        let objects = self.sources.accepted(key, |key| self.nodes.contains_key(key), is_selected);
        let case = Case {
            settings: &self.settings,
            objects: &objects,
            on_node,
            earlier: node.judgement.as_ref().map(|judgement| &judgement.evaluation),
            had_excess: !node.leaving.is_empty(),
            status_of: &|name| Some(self.catalog.rules.get(name)?.shown()),
        };
        let (judgement, wanted) = self.judge.want(case, &|| self.meters.rule_duration.start_timer())?;
        Ok(Some((judgement, wanted, !objects.is_empty())))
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
