//! What is to be done about one node now.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::BuildHasher;
use std::rc::Rc;

use nodewise_rules::{Item, Kind, NodeState};
use nodewise_verdict::brake::Verdict;
use nodewise_verdict::objects::ObjectName;
use tokio::time::Instant;

use super::{OUTAGE_GRACE, View};
use crate::store::Revisions;

#[derive(Debug, PartialEq, Eq)]
pub enum Task {
    Update(Update),
    Collect(Collection),
}

/// A node that is not as it should be.
#[derive(Debug, PartialEq, Eq)]
pub struct Update {
    pub node_name: String,
    pub wanted: NodeState,
    /// Whatever else the node has beyond `wanted` stays.
    pub removals: BTreeSet<Item>,
    /// The version of each NodeFeature that `wanted` follows from.
    pub sources: BTreeMap<ObjectName, String>,
    pub rules: Rc<Revisions>,
}

/// NodeFeatures whose node seems not to exist.
#[derive(Debug, PartialEq, Eq)]
pub struct Collection {
    pub node_name: String,
    /// The UID and version of each.
    pub objects: Vec<(ObjectName, String, String)>,
}

#[derive(Debug, Default)]
pub struct Step {
    pub task: Option<Task>,
    pub again_at: Option<Instant>,
}

impl View {
    pub fn step(&mut self, key: &str, now: Instant) -> Step {
        if let Some(node_name) = self.doomed.get(key).cloned() {
            let objects = self.sources.of(key).iter();
            let objects = objects.map(|object| (object.name.clone(), object.uid.clone(), object.version.clone()));
            return Step {
                task: Some(Task::Collect(Collection { node_name, objects: objects.collect() })),
                again_at: None,
            };
        }
        let assessed = self.assess(key, now);
        let mut times: Vec<_> = self.sources.of(key).iter().filter_map(|object| object.lingers_until).collect();
        let Some((owned, wanted)) = assessed else { return Step { task: None, again_at: times.into_iter().min() } };
        let all_nodes = self.nodes.len();
        let (Some(node), Some(rules)) = (self.nodes.get(key), self.revisions.clone()) else { return Step::default() };

        let (mut removals, mut for_now, mut is_braked) = (BTreeSet::new(), wanted.clone(), false);
        for (item, due) in &node.leaving {
            let verdict = match item.kind {
                _ if now < *due => Verdict::AskAgain(*due),
                Kind::Label => self.brake.verdict(&item.key, all_nodes, now),
                Kind::Annotation | Kind::Resource | Kind::Taint => Verdict::Go,
            };
            match verdict {
                Verdict::Go => drop(removals.insert(Item::clone(item))),
                Verdict::AskAgain(time) => times.push(time),
                Verdict::Held => is_braked = true,
            }
            if verdict != Verdict::Go {
                for_now.keep(item, &owned.state);
            }
        }
        if is_braked {
            self.needs_survey |= self.braked.insert(key.to_owned());
        } else {
            self.braked.remove(key);
        }

        let is_off = !self.settings.policy.is_settled(&owned, &for_now);
        let pause = node.repairs.pause(self.hasher.hash_one((&wanted, &removals)), now).filter(|_| is_off);
        times.extend(pause);
        let task = (is_off && pause.is_none()).then(|| {
            let present = self.sources.of(key).iter().filter(|object| object.lingers_until.is_none());
            let sources = present.map(|object| (object.name.clone(), object.version.clone())).collect();
            Task::Update(Update { node_name: node.name.clone(), wanted, removals, sources, rules })
        });
        Step { task, again_at: times.into_iter().min() }
    }

    pub fn written(&mut self, key: &str, task: &Update, now: Instant) {
        let goal = self.hasher.hash_one((&task.wanted, &task.removals));
        if self.nodes.get_mut(key).is_some_and(|node| node.repairs.note(goal, now)) {
            tracing::warn!(
                node = task.node_name,
                "someone keeps undoing our changes to a node; repairing it ever more slowly"
            );
        }
    }

    pub fn collected(&mut self, key: &str) {
        self.doomed.remove(key);
    }

    /// An update has failed. A worker that has no object may be unable to write too, so it gets more time.
    pub fn allow_for_outage(&mut self, key: &str, now: Instant) {
        let has_worker = self.sources.of(key).iter().any(|object| object.is_own_workers);
        for due in
            self.nodes.get_mut(key).filter(|_| !has_worker).into_iter().flat_map(|node| node.leaving.values_mut())
        {
            *due = (now + OUTAGE_GRACE).max(*due);
        }
    }
}
