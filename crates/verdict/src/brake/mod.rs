//! Holds back the removal of a label from many nodes. It does no I/O and reads no clock.
//!
//! A mistake may strike all nodes at once, as a deleted rule does, or one by one, as a worker's rollout does. So the
//! nodes that are to lose a label are counted together with those that have lost it lately.

mod record;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use nodewise_api_nfd::names::strip_feature_prefix;
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

pub use self::record::{Record, Stored};

/// How long a removal counts, and how long a release lasts after the last removal that it let through.
const MEMORY: Duration = Duration::from_hours(1);
/// A burst of events is counted to its end before any node loses the label.
const SETTLE: Duration = Duration::from_secs(1);

/// How many nodes may lose a label unasked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub struct Limits {
    /// A removal is held if it concerns more than this share of the nodes,
    pub percent: u8,
    /// and at least this many.
    pub nodes: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { percent: 20, nodes: 10 }
    }
}

impl Limits {
    fn are_passed(self, count: usize, all_nodes: usize) -> bool {
        self.percent < 100 && count >= self.nodes && count * 100 > all_nodes * usize::from(self.percent)
    }
}

/// Where the removal of one label stands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    /// No node loses it.
    Held,
    /// Someone has let it through.
    Released,
    /// It is within the limits so far.
    #[default]
    Counting,
}

/// Whether a node may lose a label.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// It may.
    Go,
    /// That is not known until then.
    AskAgain(Instant),
    /// Not until someone releases it.
    Held,
}

struct Label {
    state: State,
    /// Nodes that have it and should not.
    waiting: usize,
    /// When a node last joined those, or lost the label.
    active: Instant,
    /// When a node last joined those.
    joined: Instant,
    /// Nodes that have lost it, and when.
    lost: HashMap<u64, Instant>,
    /// Nodes that lost it under an earlier master, and when we learnt of them.
    inherited: (usize, Instant),
}

impl Label {
    fn new(now: Instant) -> Self {
        let (state, lost) = (State::Counting, HashMap::new());
        Self { state, waiting: 0, active: now, joined: now, lost, inherited: (0, now) }
    }

    fn removed(&self) -> usize {
        self.lost.len() + self.inherited.0
    }
}

/// A label that has just come to be held.
#[derive(Debug, PartialEq, Eq)]
pub struct Engaged {
    /// Its full key.
    pub label: String,
    /// The nodes that are to lose it.
    pub waiting: usize,
}

/// The count of each label that is leaving nodes.
pub struct Brake {
    limits: Limits,
    labels: BTreeMap<String, Label>,
    engaged: Vec<Engaged>,
}

impl Brake {
    /// One that remembers nothing yet.
    pub fn new(limits: Limits) -> Self {
        Self { limits, labels: BTreeMap::new(), engaged: Vec::new() }
    }

    /// A node has come to have a label that it should not.
    pub fn joined(&mut self, label: &str, now: Instant) {
        let entry = self.labels.entry(label.to_owned()).or_insert_with(|| Label::new(now));
        (entry.waiting, entry.joined, entry.active) = (entry.waiting + 1, now, now);
    }

    /// Such a node is to keep the label after all, or is gone.
    pub fn left(&mut self, label: &str) {
        if let Some(entry) = self.labels.get_mut(label) {
            entry.waiting = entry.waiting.saturating_sub(1);
        }
    }

    /// Such a node has lost the label.
    pub fn lost(&mut self, label: &str, node: u64, now: Instant) {
        self.left(label);
        if let Some(entry) = self.labels.get_mut(label) {
            entry.active = now;
            if entry.state != State::Released {
                entry.lost.insert(node, now);
            }
        }
    }

    /// A node has gained a label. One that comes and goes on a node is counted once.
    pub fn gained(&mut self, label: &str, node: u64) {
        let Some(entry) = self.labels.get_mut(label) else { return };
        if entry.lost.remove(&node).is_none() {
            entry.inherited.0 = entry.inherited.0.saturating_sub(1);
        }
        // What was released is over, and the next removal is another matter.
        if entry.state == State::Released && entry.waiting == 0 {
            entry.state = State::Counting;
        }
    }

    /// Engages the brake if the limits are passed.
    pub fn verdict(&mut self, label: &str, all_nodes: usize, now: Instant) -> Verdict {
        let limits = self.limits;
        let Some(entry) = self.labels.get_mut(label) else { return Verdict::Go };
        match entry.state {
            State::Held => Verdict::Held,
            State::Counting if limits.are_passed(entry.waiting + entry.removed(), all_nodes) => {
                entry.state = State::Held;
                self.engaged.push(Engaged { label: label.to_owned(), waiting: entry.waiting });
                Verdict::Held
            }
            State::Counting if limits.are_passed(all_nodes, all_nodes) && now < entry.joined + SETTLE => {
                Verdict::AskAgain(entry.joined + SETTLE)
            }
            State::Counting | State::Released => Verdict::Go,
        }
    }

    /// Takes `all`, or labels joined by commas. Only what is held can be released.
    pub fn release(&mut self, which: &str, now: Instant) -> Vec<String> {
        let is_named = |label: &str| {
            let short = strip_feature_prefix(label);
            which.split(',').map(str::trim).any(|name| name == "all" || name == label || Some(name) == short)
        };
        let named = self.labels.iter_mut().filter(|(label, entry)| entry.state == State::Held && is_named(label));
        named
            .map(|(label, entry)| {
                *entry = Label { state: State::Released, waiting: entry.waiting, ..Label::new(now) };
                label.clone()
            })
            .collect()
    }

    /// Forgets what is old, and lets go of labels that no node is to lose any more. Says whether it let go of anything.
    ///
    /// Every node must have been counted.
    pub fn review(&mut self, all_nodes: usize, now: Instant) -> bool {
        let (limits, mut let_go) = (self.limits, false);
        // In a cluster that is too small for the brake, there is nothing to remember.
        let is_recent = |time: Instant| now < time + MEMORY && limits.are_passed(all_nodes, all_nodes);
        self.labels.retain(|_, entry| {
            // Falling below the limits is not enough: in a rollback, the last nodes would lose the label until their turn.
            let is_over = entry.waiting == 0 || limits.percent >= 100;
            match entry.state {
                State::Held if is_over => (entry.state, let_go) = (State::Counting, true),
                // Nothing ages while it is held, or time alone would release it.
                State::Held => return true,
                State::Released if entry.waiting == 0 && !is_recent(entry.active) => entry.state = State::Counting,
                State::Released | State::Counting => {}
            }
            entry.lost.retain(|_, time| is_recent(*time));
            if !is_recent(entry.inherited.1) {
                entry.inherited.0 = 0;
            }
            entry.state != State::Counting || entry.waiting + entry.removed() > 0
        });
        let_go
    }

    /// The labels that have come to be held since the last call.
    pub fn take_engaged(&mut self) -> Vec<Engaged> {
        std::mem::take(&mut self.engaged)
    }

    /// How many labels are held.
    pub fn held(&self) -> usize {
        self.labels.values().filter(|entry| entry.state == State::Held).count()
    }
}
