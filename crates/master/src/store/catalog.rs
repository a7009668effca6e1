//! The NodeFeatureRules and NodeFeatureGroups, each compiled once for each generation.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use kube::api::ObjectMeta;
use kube::runtime::watcher::Event;
use nodewise_api_nfd::{NodeFeatureGroupSpec, NodeFeatureGroupStatus, NodeFeatureRuleStatus};
use nodewise_rules::{Group, RuleObject};
use nodewise_verdict::objects::{RawGroup, RawRule, Unparsed};
use serde::de::DeserializeOwned;

use super::{Delta, Listing};

/// The UID and generation of each object, by name.
pub type Revisions = BTreeMap<String, (String, i64)>;

pub struct Entry<C, S> {
    pub uid: String,
    pub generation: i64,
    pub compiled: C,
    /// As the cluster has it.
    pub status: S,
    /// The status that we last sent, and what the server made of it. Upstream's CRDs keep less than we send.
    answered: Option<(S, S)>,
}

impl<C, S: PartialEq> Entry<C, S> {
    /// The status as far as the server lets it be shown. There is no use in sending that again.
    pub fn shown(&self) -> &S {
        self.answered.as_ref().filter(|(_, kept)| *kept == self.status).map_or(&self.status, |(sent, _)| sent)
    }
}

/// Notes what came of sending a status. `kept` is None if the server takes none for this kind, or none from us.
pub fn answer<C, S>(entry: Option<&mut Entry<C, S>>, uid: &str, sent: S, kept: Option<Unparsed>)
where
    S: Clone + Default + DeserializeOwned,
{
    let Some(entry) = entry.filter(|entry| entry.uid == uid) else { return };
    if let Some(kept) = kept {
        entry.status = kept.parse().unwrap_or_default();
    }
    entry.answered = Some((sent, entry.status.clone()));
}

#[derive(Default)]
pub struct Catalog {
    pub rules: BTreeMap<String, Entry<Arc<RuleObject>, NodeFeatureRuleStatus>>,
    pub groups: BTreeMap<String, Entry<Rc<Group>, NodeFeatureGroupStatus>>,
    listed_rules: Listing<String>,
    listed_groups: Listing<String>,
}

impl Catalog {
    pub fn is_synced(&self) -> bool {
        self.listed_rules.is_synced() && self.listed_groups.is_synced()
    }

    pub fn revisions(&self) -> Revisions {
        self.rules.iter().map(|(name, entry)| (name.clone(), (entry.uid.clone(), entry.generation))).collect()
    }

    /// Says whether any rule has changed.
    pub fn observe_rule(&mut self, event: Event<RawRule>) -> bool {
        let mut changed = false;
        for delta in self.listed_rules.observe(event, |rule| rule.metadata.name.clone().unwrap_or_default()) {
            changed |= match delta {
                Delta::Gone(name) => self.rules.remove(&name).is_some(),
                Delta::Put(name, rule) => {
                    let compile = || Arc::new(rule.compile());
                    put(&mut self.rules, &name, &rule.metadata, rule.status.parse().unwrap_or_default(), compile)
                }
            };
        }
        changed
    }

    /// Says whether any group's rules have changed.
    pub fn observe_group(&mut self, event: Event<RawGroup>) -> bool {
        let mut changed = false;
        for delta in self.listed_groups.observe(event, |group| group.metadata.name.clone().unwrap_or_default()) {
            changed |= match delta {
                Delta::Gone(name) => self.groups.remove(&name).is_some(),
                Delta::Put(name, group) => {
                    let compile = || match group.spec.parse::<NodeFeatureGroupSpec>() {
                        Ok(spec) => Rc::new(Group::compile(&spec.feature_group_rules)),
                        Err(error) => Rc::new(Group::malformed(&format!("the object is malformed: {error}"))),
                    };
                    put(&mut self.groups, &name, &group.metadata, group.status.parse().unwrap_or_default(), compile)
                }
            };
        }
        changed
    }
}

fn put<C, S>(
    entries: &mut BTreeMap<String, Entry<C, S>>,
    name: &str,
    metadata: &ObjectMeta,
    status: S,
    compile: impl FnOnce() -> C,
) -> bool {
    let (uid, generation) = (metadata.uid.clone().unwrap_or_default(), metadata.generation.unwrap_or_default());
    match entries.get_mut(name) {
        Some(entry) if entry.uid == uid && entry.generation == generation => {
            entry.status = status;
            false
        }
        Some(entry) if entry.uid == uid => {
            (entry.generation, entry.compiled, entry.status) = (generation, compile(), status);
            true
        }
        _ => {
            entries.insert(name.to_owned(), Entry { uid, generation, compiled: compile(), status, answered: None });
            true
        }
    }
}
