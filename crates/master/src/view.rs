//! What the watches have told us, and which nodes need a look because of it. It does no I/O and reads no clock.
//!
//! Nodes are keyed by the value that the node-name label has for them.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use kube::api::ObjectMeta;
use kube::runtime::watcher::Event;
use nodewise_api_nfd::StringMap;
use nodewise_api_nfd::names::node_label_value;
use nodewise_rules::Owned;
use tokio::time::Instant;

use crate::object::{ObjectName, Parsed};
use crate::sources::{Entry, Sources};

/// After an install or a move to another namespace, the master may be up before the workers.
const FIRST_REPORT_GRACE: Duration = Duration::from_mins(1);
/// A running worker replaces its deleted object within a second or two.
const REPUBLISH_GRACE: Duration = Duration::from_secs(5);
/// After an outage, a worker may wait this long before its next try.
const OUTAGE_GRACE: Duration = Duration::from_secs(40);

pub struct View {
    own_namespace: String,
    nodes: HashMap<String, Node>,
    sources: Sources,
    /// While a list is under way, what it has not yet come to.
    unlisted_nodes: HashSet<String>,
    unlisted_sources: HashSet<ObjectName>,
    nodes_synced: bool,
    sources_synced: bool,
    hasher: RandomState,
}

struct Node {
    name: String,
    /// A hash of the part that we own. That is enough to see that nothing needs doing, which is nearly always so.
    fingerprint: u64,
    hold: Option<Hold>,
}

/// While we wait for a node's worker, a label that nobody asks for may be that worker's, and stays.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hold {
    pub until: Instant,
    /// Labels that we saw their source give up. These go at once.
    pub withdrawn: BTreeSet<String>,
}

/// A node that is not as it should be.
#[derive(Debug, PartialEq, Eq)]
pub struct Task {
    pub node_name: String,
    pub wanted: StringMap,
    pub hold: Option<Hold>,
}

/// The part of a Node that is ours.
pub fn owned(node: &ObjectMeta) -> Owned {
    let empty = StringMap::new();
    Owned::of_node(node.labels.as_ref().unwrap_or(&empty), node.annotations.as_ref().unwrap_or(&empty))
}

impl View {
    pub fn new(own_namespace: String) -> Self {
        Self {
            own_namespace,
            nodes: HashMap::new(),
            sources: Sources::default(),
            unlisted_nodes: HashSet::new(),
            unlisted_sources: HashSet::new(),
            nodes_synced: false,
            sources_synced: false,
            hasher: RandomState::new(),
        }
    }

    /// Whether both kinds have been listed in full. Until then no node has a task.
    pub fn is_synced(&self) -> bool {
        self.nodes_synced && self.sources_synced
    }

    /// Takes in an event, and gives the nodes to look at.
    pub fn observe_node(&mut self, event: Event<ObjectMeta>, now: Instant) -> Vec<String> {
        let key_of = |node: &ObjectMeta| node_label_value(node.name.as_deref().unwrap_or_default()).into_owned();
        match event {
            Event::Init => self.unlisted_nodes = self.nodes.keys().cloned().collect(),
            Event::Apply(node) | Event::InitApply(node) => {
                let (key, fingerprint) = (key_of(&node), self.hasher.hash_one(owned(&node)));
                // A gap in the watch may hide a change and its undoing.
                let after_gap = self.unlisted_nodes.remove(&key);
                let new = || Node { name: node.name.unwrap_or_default(), fingerprint: !fingerprint, hold: None };
                let known = self.nodes.entry(key.clone()).or_insert_with(new);
                if std::mem::replace(&mut known.fingerprint, fingerprint) != fingerprint || after_gap {
                    return vec![key];
                }
            }
            Event::Delete(node) => drop(self.nodes.remove(&key_of(&node))),
            Event::InitDone => {
                for key in std::mem::take(&mut self.unlisted_nodes) {
                    self.nodes.remove(&key);
                }
                if !std::mem::replace(&mut self.nodes_synced, true) {
                    return self.start(now);
                }
            }
        }
        Vec::new()
    }

    /// Takes in an event, and gives the nodes to look at.
    pub fn observe_source(&mut self, event: Event<Parsed>, now: Instant) -> Vec<String> {
        match event {
            Event::Init => {
                self.unlisted_sources = self.sources.names();
                Vec::new()
            }
            Event::Apply(Parsed { name, node, request }) | Event::InitApply(Parsed { name, node, request }) => {
                self.unlisted_sources.remove(&name);
                let before = self.sources.insert(name, node.clone(), request.labels);
                before.map(|before| self.withdraw(before)).into_iter().chain([node]).collect()
            }
            Event::Delete(object) => self.delete_source(&object.name, now).into_iter().collect(),
            Event::InitDone if !std::mem::replace(&mut self.sources_synced, true) => {
                for name in std::mem::take(&mut self.unlisted_sources) {
                    self.sources.remove(&name);
                }
                self.start(now)
            }
            Event::InitDone => {
                let gone = std::mem::take(&mut self.unlisted_sources);
                gone.iter().filter_map(|name| self.delete_source(name, now)).collect()
            }
        }
    }

    fn start(&mut self, now: Instant) -> Vec<String> {
        for node in self.nodes.values_mut() {
            node.hold = Some(Hold { until: now + FIRST_REPORT_GRACE, withdrawn: BTreeSet::new() });
        }
        self.nodes.keys().cloned().collect()
    }

    fn delete_source(&mut self, name: &ObjectName, now: Instant) -> Option<String> {
        let before = self.sources.remove(name)?;
        match self.nodes.get_mut(&before.node) {
            Some(node) if name.namespace == self.own_namespace && name.name == node.name => {
                node.hold = Some(Hold { until: now + REPUBLISH_GRACE, withdrawn: BTreeSet::new() });
                Some(before.node)
            }
            _ => Some(self.withdraw(before)),
        }
    }

    fn withdraw(&mut self, before: Entry) -> String {
        if let Some(hold) = self.nodes.get_mut(&before.node).and_then(|node| node.hold.as_mut()) {
            hold.withdrawn.extend(before.labels.keys().cloned());
        }
        before.node
    }

    /// What is to be done about a node, if anything.
    pub fn task(&mut self, key: &str, now: Instant) -> Option<Task> {
        let is_synced = self.is_synced();
        let node = self.nodes.get_mut(key).filter(|_| is_synced)?;
        let worker = ObjectName { namespace: self.own_namespace.clone(), name: node.name.clone() };
        node.hold.take_if(|_| self.sources.contains(&worker));

        let wanted = Owned::of_labels(self.sources.merged(key, &self.own_namespace));
        if self.hasher.hash_one(&wanted) == node.fingerprint {
            node.hold.take_if(|hold| hold.until <= now);
            return None;
        }
        // One that has run out is kept until the node is right, in case the API server turns out to be away.
        let hold = node.hold.clone().filter(|hold| hold.until > now);
        Some(Task { node_name: node.name.clone(), wanted: wanted.labels, hold })
    }

    /// An update has failed. A worker that we wait for may be unable to write too, so it gets more time.
    pub fn prolong_hold(&mut self, key: &str, now: Instant) {
        if let Some(hold) = self.nodes.get_mut(key).and_then(|node| node.hold.as_mut()) {
            hold.until = hold.until.max(now + OUTAGE_GRACE);
        }
    }
}

#[cfg(test)]
mod tests;
