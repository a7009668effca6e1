//! What happens to all nodes, with like changes put together.

use std::collections::{BTreeMap, BTreeSet};

use nodewise_rules::{Change, Evaluation, Kind, Refused, RuleSet};
use nodewise_verdict::brake::{Brake, Record, Verdict};
use serde::Serialize;
use tokio::time::Instant;

use super::edits::{Action, Edit, by_name, edits};
use crate::master::{Installed, Node, counted, turned_off};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    /// Where the master's settings were taken from.
    pub settings_from: String,
    pub node_count: usize,
    pub changed_node_count: usize,
    /// Removals first.
    pub changes: Vec<Group>,
    pub failures: Vec<Failure>,
    pub refusals: Vec<Refusal>,
    /// For people.
    pub notes: Vec<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Group {
    #[serde(flatten)]
    pub edit: Edit,
    pub held_by_brake: bool,
    pub nodes: Vec<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Failure {
    pub object: String,
    pub rule: String,
    /// That of the first node.
    pub message: String,
    /// It is 0 if no node reaches the faulty part yet.
    pub node_count: usize,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Refusal {
    pub origin: String,
    #[serde(serialize_with = "by_name")]
    pub kind: Kind,
    pub key: String,
    pub reason: String,
    pub node_count: usize,
}

/// The kind, the key, the reason, and the NodeFeatureRule if one asks.
type RefusalKey = (Kind, String, String, Option<String>);

#[derive(Default)]
pub struct Tally {
    /// Kinds that are asked for, and of which the master gives none.
    pub turned_off: BTreeSet<Kind>,
    /// Nodes without a worker's object.
    pub unreported: usize,
    all_nodes: usize,
    /// Of all nodes, how many lose each label.
    losing: BTreeMap<String, usize>,
    shown_nodes: usize,
    changed_nodes: usize,
    only_tracking: usize,
    groups: BTreeMap<Edit, Vec<String>>,
    failures: BTreeMap<(String, String), (String, usize)>,
    /// Each worker's object has its own name, so the first origin stands for all NodeFeatures.
    refusals: BTreeMap<RefusalKey, (String, usize)>,
}

impl Tally {
    pub fn count_for_brake(&mut self, change: &Change) {
        self.all_nodes += 1;
        for (label, _) in change.labels.iter().filter(|(_, value)| value.is_none()) {
            *self.losing.entry(label.clone()).or_default() += 1;
        }
    }

    pub fn add(&mut self, node: &Node, change: &Change, evaluation: &Evaluation, refused: &[Refused]) {
        let edits = edits(&node.facts, change);
        self.shown_nodes += 1;
        self.changed_nodes += usize::from(!edits.is_empty());
        self.only_tracking += usize::from(edits.is_empty() && !change.is_empty());
        for edit in edits {
            self.groups.entry(edit).or_default().push(node.name.clone());
        }
        let failed = evaluation
            .outcomes
            .iter()
            .rev()
            .filter_map(|each| Some(((&each.object, &each.rule), each.error.as_ref()?)));
        for ((object, rule), error) in failed.collect::<BTreeMap<_, _>>() {
            self.failures.entry((object.to_string(), rule.to_string())).or_insert_with(|| (error.to_string(), 0)).1 +=
                1;
        }
        let refused = refused.iter().map(|Refused { kind, key, origin, reason }| {
            let rule_object = origin.starts_with("NodeFeatureRule").then(|| origin.clone());
            ((*kind, key.clone(), reason.to_string(), rule_object), origin)
        });
        for (what, origin) in refused.collect::<BTreeMap<_, _>>() {
            self.refusals.entry(what).or_insert_with(|| (origin.clone(), 0)).1 += 1;
        }
    }

    /// Adds what is wrong with these rules and has struck no node.
    pub fn add_faults(&mut self, rules: &RuleSet) {
        for object in rules.objects() {
            for fault in object.faults() {
                let rule = (object.name().to_owned(), fault.rule.clone());
                self.failures.entry(rule).or_insert_with(|| (fault.message.clone(), 0));
            }
        }
    }

    pub fn report(self, master: &Installed, record: &Record) -> Report {
        let held = self.held_labels(master, record);
        let is_held =
            |edit: &Edit| edit.action == Action::Remove && edit.kind == Kind::Label && held.contains(&edit.key);
        let notes = self.notes(master, self.groups.keys().any(is_held));
        let changes = self.groups.into_iter().map(|(edit, mut nodes)| {
            nodes.sort_unstable();
            Group { held_by_brake: is_held(&edit), edit, nodes }
        });
        let failures = self.failures.into_iter();
        let refusals = self.refusals.into_iter();
        Report {
            settings_from: master.origin.clone(),
            node_count: self.shown_nodes,
            changed_node_count: self.changed_nodes,
            changes: changes.collect(),
            failures: failures
                .map(|((object, rule), (message, node_count))| Failure { object, rule, message, node_count })
                .collect(),
            refusals: refusals
                .map(|((kind, key, reason, _), (origin, node_count))| Refusal { origin, kind, key, reason, node_count })
                .collect(),
            notes,
        }
    }

    fn held_labels(&self, master: &Installed, record: &Record) -> BTreeSet<String> {
        let (mut brake, now) = (Brake::new(master.settings.brake), Instant::now());
        brake.restore(record, now);
        for (label, nodes) in &self.losing {
            (0..*nodes).for_each(|_| brake.joined(label, now));
        }
        brake.review(self.all_nodes, now);
        self.losing.keys().filter(|label| brake.verdict(label, self.all_nodes, now) == Verdict::Held).cloned().collect()
    }

    fn notes(&self, master: &Installed, is_any_held: bool) -> Vec<String> {
        let (settings, mut notes) = (&master.settings, Vec::new());
        if is_any_held {
            let command = master.release_command("all");
            notes.push(format!("The brake would hold the marked labels on their nodes until you run: {command}"));
        }
        if !settings.removal_delay.is_zero() && self.groups.keys().any(|edit| edit.action == Action::Remove) {
            notes.push(format!("Removals wait for removalDelay, which is {:?}.", settings.removal_delay));
        }
        notes.extend(self.turned_off.iter().map(|kind| format!("No {kind} is set, because {}.", turned_off(*kind))));
        if self.unreported > 0 {
            let which = counted(self.unreported, "node");
            notes.push(format!(
                "No worker's NodeFeature counts for {which}. What a worker publishes later is not in this plan."
            ));
        }
        if self.only_tracking > 0 {
            let which = counted(self.only_tracking, "node");
            notes.push(format!("On {which}, only the annotations change in which the master tracks what is its own."));
        }
        if settings.no_publish {
            notes.push("The master has noPublish on, and writes none of this until that is off.".to_owned());
        }
        notes
    }
}
