//! What the watches have told us, and which nodes need a look because of it. It does no I/O and reads no clock.
//!
//! Nodes are keyed by the value that the node-name label has for them.

mod assess;
mod repairs;
mod survey;
mod task;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};
use std::rc::Rc;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use kube::runtime::watcher::Event;
use nodewise_api_nfd::names::node_label_value;
use nodewise_rules::{Item, Kind, Owned};
use nodewise_verdict::brake::Brake;
use nodewise_verdict::objects::{ObjectName, RawGroup, RawRule, SlimNode, SlimNodeFeature};
use nodewise_verdict::store::{Pool, Sources};
use nodewise_verdict::{Judge, Judgement, Settings};
use tokio::time::Instant;

use self::repairs::Repairs;
pub use self::survey::{Report, Status};
pub use self::task::{Collection, Task, Update};
use crate::meters::Meters;
use crate::store::{Catalog, Delta, Listing, Revisions};

/// After an install or a move to another namespace, the master may be up before the workers. The same goes for a
/// worker whose object went with its pod.
const FIRST_REPORT_GRACE: Duration = Duration::from_mins(1);
/// A running worker replaces its deleted object within a second or two.
const REPUBLISH_GRACE: Duration = Duration::from_secs(5);
/// After an outage, a worker may wait this long before its next try.
const OUTAGE_GRACE: Duration = Duration::from_secs(40);

pub struct View {
    settings: Rc<Settings>,
    meters: Meters,
    nodes: HashMap<String, Node>,
    sources: Sources,
    pub catalog: Catalog,
    pub brake: Brake,
    judge: Judge,
    /// Those of the rules that `judge` has. None if it has yet to take in a change.
    revisions: Option<Rc<Revisions>>,
    listed_nodes: Listing<String>,
    listed_sources: Listing<ObjectName>,
    /// Those that the namespace selector picks.
    namespaces: Listing<String>,
    /// Nodes that have not been assessed since something changed.
    dirty: BTreeSet<String>,
    /// Nodes that cannot be assessed until the NodeFeatures have been listed again.
    lacking: HashSet<String>,
    is_listing_sources: bool,
    /// Nodes on which the brake holds a label.
    braked: HashSet<String>,
    /// Nodes that seem not to exist and yet have NodeFeatures, with their names.
    doomed: HashMap<String, String>,
    /// A status, or the brake's record, may be out of date.
    pub needs_survey: bool,
    /// Hashes of the refusals that have been logged.
    logged: HashSet<u64>,
    texts: Pool<str>,
    items: Pool<Item>,
    hasher: RandomState,
}

#[derive(Default)]
struct Node {
    name: String,
    version: u64,
    /// The JSON of [`Owned`].
    owned: Rc<str>,
    /// A hash of all its keys. They matter only if others' keys may not be overwritten.
    keys: u64,
    written_by_upstream: Option<Timestamp>,
    judgement: Option<Judgement>,
    /// The JSON of the keys that each rule object gives.
    outputs: Rc<str>,
    /// A hash of what was refused.
    refusals: u64,
    /// What it has and should not, and when each may go.
    leaving: BTreeMap<Rc<Item>, Instant>,
    repairs: Repairs,
    has_sources: bool,
    /// Until then, having no NodeFeature says nothing about it.
    unreported_until: Option<Instant>,
}

impl Node {
    fn owned(&self) -> Option<Owned> {
        serde_json::from_str(&self.owned).ok()
    }
}

impl View {
    pub fn new(settings: Rc<Settings>, own_namespace: String, meters: Meters) -> Self {
        Self {
            meters,
            nodes: HashMap::new(),
            sources: Sources::new(own_namespace),
            catalog: Catalog::default(),
            brake: Brake::new(settings.brake),
            judge: Judge::default(),
            revisions: None,
            listed_nodes: Listing::default(),
            listed_sources: Listing::default(),
            namespaces: Listing::default(),
            dirty: BTreeSet::new(),
            lacking: HashSet::new(),
            is_listing_sources: false,
            braked: HashSet::new(),
            doomed: HashMap::new(),
            needs_survey: true,
            logged: HashSet::new(),
            texts: Pool::default(),
            items: Pool::default(),
            hasher: RandomState::new(),
            settings,
        }
    }

    /// Whether every kind has been listed in full. Until then nothing is assessed.
    pub fn is_synced(&self) -> bool {
        let knows_namespaces = self.settings.namespace_selector.is_none() || self.namespaces.is_synced();
        self.listed_nodes.is_synced() && self.listed_sources.is_synced() && self.catalog.is_synced() && knows_namespaces
    }

    /// Whether every node has been assessed. Until then nothing is written, for the brake has not counted them all.
    pub fn is_assessed(&self) -> bool {
        self.is_synced() && self.dirty.is_empty() && self.revisions.is_some()
    }

    /// Whether a feature that was not kept is now needed.
    pub fn needs_new_list(&self) -> bool {
        // No list can bring back what a deleted object said, so such a node waits until that has ceased to count.
        let is_helped = |key: &String| self.sources.of(key).iter().all(|object| object.lingers_until.is_none());
        !self.is_listing_sources && self.lacking.iter().any(is_helped)
    }

    pub fn knows_nodes(&self) -> bool {
        self.listed_nodes.is_synced()
    }

    pub fn node_count(&self) -> usize {
        self.nodes.len()
    }

    /// Says whether upstream's master has just changed what we track.
    pub fn observe_node(&mut self, event: Event<SlimNode>) -> bool {
        // A server that was restored from a backup counts from lower down, and shows that in a new list.
        let is_listed = matches!(event, Event::InitApply(_));
        let mut rival_wrote = false;
        for delta in self.listed_nodes.observe(event, |node| node_label_value(node.name()).into_owned()) {
            match delta {
                Delta::Put(key, node) => rival_wrote |= self.put_node(key, node, is_listed),
                Delta::Gone(key) => self.remove_node(key),
            }
        }
        rival_wrote
    }

    /// Takes in the answer to a read or a write of ours, which the watch may be slow to show.
    pub fn refresh_node(&mut self, key: &str, node: SlimNode) -> bool {
        self.nodes.contains_key(key) && self.put_node(key.to_owned(), node, false)
    }

    fn put_node(&mut self, key: String, seen: SlimNode, is_listed: bool) -> bool {
        let version = seen.metadata.resource_version.as_deref().and_then(|text| text.parse().ok()).unwrap_or_default();
        let is_known = self.nodes.contains_key(&key);
        let node =
            self.nodes.entry(key.clone()).or_insert_with(|| Node { name: seen.name().to_owned(), ..Node::default() });
        if version < node.version && !is_listed {
            return false;
        }
        node.version = version;
        let written = seen.written_by_upstream();
        let upstream_wrote = std::mem::replace(&mut node.written_by_upstream, written) < written;

        let (facts, policy) = (seen.into_facts(), &self.settings.policy);
        let owned = policy.owned(&facts);
        let text = self.texts.share_as_json(&owned);
        let all_keys = [&facts.labels, &facts.annotations, &facts.capacity].into_iter().flat_map(BTreeMap::keys);
        let keys = if policy.allow_overwrite { 0 } else { self.hasher.hash_one(all_keys.collect::<Vec<_>>()) };
        let has_changed = !Rc::ptr_eq(&text, &node.owned);
        if has_changed && let Some(before) = node.owned() {
            for label in owned.state.labels.keys().filter(|label| !before.state.labels.contains_key(*label)) {
                self.brake.gained(label, self.hasher.hash_one(&key));
                self.needs_survey = true;
            }
        }
        if has_changed || keys != node.keys {
            (node.owned, node.keys) = (text, keys);
            self.doomed.remove(&key);
            self.dirty.insert(key);
        }
        is_known && has_changed && upstream_wrote
    }

    fn remove_node(&mut self, key: String) {
        let Some(node) = self.nodes.remove(&key) else { return };
        for item in node.leaving.keys().filter(|item| item.kind == Kind::Label) {
            self.brake.left(&item.key);
        }
        self.sources.expire(&key, |_| true);
        self.lacking.remove(&key);
        self.braked.remove(&key);
        self.needs_survey = true;
        self.doom(key, node.name);
    }

    fn doom(&mut self, key: String, name: String) {
        if !self.sources.of(&key).is_empty() {
            self.doomed.insert(key.clone(), name);
            self.dirty.insert(key);
        }
    }

    pub fn observe_source(&mut self, event: Event<SlimNodeFeature>, now: Instant) {
        match event {
            Event::Init => self.is_listing_sources = true,
            Event::InitDone => {
                self.is_listing_sources = false;
                self.dirty.extend(self.lacking.drain());
            }
            _ => {}
        }
        for delta in self.listed_sources.observe(event, |object| ObjectName::of(&object.metadata)) {
            let touched = match delta {
                Delta::Put(name, object) => [self.sources.put(name, &object), Some(object.node().to_owned())],
                Delta::Gone(name) => [self.delete_source(&name, now), None],
            };
            self.dirty.extend(touched.into_iter().flatten().filter(|key| self.nodes.contains_key(key)));
        }
    }

    fn delete_source(&mut self, name: &ObjectName, now: Instant) -> Option<String> {
        match self.sources.find(name)? {
            (key, object) if object.is_workers && self.nodes.contains_key(key) => {
                let grace = if object.is_owned_by_workload { FIRST_REPORT_GRACE } else { REPUBLISH_GRACE };
                object.lingers_until = Some(now + grace);
                Some(key.to_owned())
            }
            _ => self.sources.remove(name).map(|(key, _)| key),
        }
    }

    pub fn observe_rule(&mut self, event: Event<RawRule>) {
        let changed = self.catalog.observe_rule(event);
        self.after_catalog(changed);
    }

    pub fn observe_group(&mut self, event: Event<RawGroup>) {
        let changed = self.catalog.observe_group(event);
        self.after_catalog(changed);
    }

    fn after_catalog(&mut self, changed: bool) {
        self.needs_survey = true;
        if changed {
            self.revisions = None;
        }
    }

    pub fn observe_namespace(&mut self, event: Event<String>) {
        let is_known = matches!(&event, Event::Apply(name) | Event::InitApply(name) if self.namespaces.contains(name));
        if !self.namespaces.observe(event, String::clone).is_empty() && !is_known {
            self.look_at_all();
        }
    }

    pub fn look_at_all(&mut self) {
        self.dirty.extend(self.nodes.keys().cloned());
    }

    /// Finds the NodeFeatures whose node does not exist.
    pub fn look_for_orphans(&mut self) {
        // The longest values may stand for longer names, whose absence no read could confirm.
        let is_name = |key: &str| (1..nodewise_api_nfd::syntax::MAX_NAME_LENGTH).contains(&key.len());
        let orphaned = self.sources.nodes().filter(|key| !self.nodes.contains_key(*key) && is_name(key));
        for key in orphaned.cloned().collect::<Vec<_>>() {
            self.doom(key.clone(), key);
        }
    }

    pub fn release(&mut self, which: &str, now: Instant) -> Vec<String> {
        self.dirty.extend(self.braked.drain());
        self.brake.release(which, now)
    }

    /// Gives back the memory of values that nothing uses any more.
    pub fn sweep(&mut self) {
        self.judge.sweep();
        self.sources.sweep();
        self.texts.sweep();
        self.items.sweep();
    }
}
