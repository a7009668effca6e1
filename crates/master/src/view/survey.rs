//! What the status of each rule and group should say, from the assessments of all nodes.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::rc::Rc;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use k8s_openapi::jiff::Timestamp;
use nodewise_api_nfd::{GroupNode, NodeFeatureGroupStatus, NodeFeatureRuleStatus, OutputKeys, RuleFailure};
use nodewise_rules::Fault;
use nodewise_verdict::store::ByAddress;
use tokio::time::Instant;

use super::View;
use crate::store::Entry;

const MAX_ERRORS: usize = 20;
const MAX_MESSAGE_CHARACTERS: usize = 500;
/// Past this, a rule's outputs are left out, which means that they are unknown.
const MAX_OUTPUT_KEYS: usize = 500;
/// etcd takes 1.5 MiB for an object, and each name is stored twice, once in the record of who wrote it.
const MAX_MEMBER_BYTES: usize = 1 << 20;

#[derive(Clone, Debug, PartialEq, serde::Serialize)]
#[serde(untagged)]
pub enum Status {
    Rule(NodeFeatureRuleStatus),
    Group(NodeFeatureGroupStatus),
}

/// A status that is to be written.
#[derive(Debug)]
pub struct Report {
    pub name: String,
    pub uid: String,
    pub status: Status,
    /// A failure that the present status does not show yet.
    pub news: Option<String>,
    /// The status is another master's to write, and ours is only kept in mind.
    pub is_withheld: bool,
}

#[derive(Debug, Default)]
pub struct Survey {
    pub reports: Vec<Report>,
    pub failing_objects: usize,
    /// When a status changes by the mere passing of time.
    pub again_at: Option<Instant>,
}

/// The failures of one object's rules. Each has the message of its first node, so that it does not change at random.
#[derive(Default)]
struct Failures<'a>(BTreeMap<&'a str, (&'a str, &'a str, usize)>);

impl<'a> Failures<'a> {
    fn add(&mut self, rule: &'a str, message: &'a str, first_node: &'a str, nodes: usize) {
        let (node, text, count) = self.0.entry(rule).or_insert((first_node, message, 0));
        (*node, *text) = (*node, *text).min((first_node, message));
        *count += nodes;
    }

    /// A fault that has struck no node yet is listed too.
    fn list(mut self, faults: &'a [Fault]) -> Vec<RuleFailure> {
        for fault in faults {
            self.0.entry(&fault.rule).or_insert(("", &fault.message, 0));
        }
        let failures = self.0.into_iter().take(MAX_ERRORS).map(|(rule, (_, message, nodes))| RuleFailure {
            rule: shorten(rule),
            message: shorten(message),
            nodes: count(nodes),
        });
        failures.collect()
    }
}

impl View {
    /// A status must speak of all nodes.
    pub fn can_survey(&self) -> bool {
        self.is_assessed() && self.lacking.is_empty()
    }

    pub fn survey(&mut self, now: Instant, clock: Timestamp) -> Survey {
        if self.brake.review(self.nodes.len(), now) {
            self.dirty.extend(self.braked.drain());
        }
        let mut survey = Survey::default();
        self.survey_rules(&mut survey, clock);
        self.survey_groups(&mut survey, now, clock);
        survey
    }

    fn survey_rules(&self, survey: &mut Survey, clock: Timestamp) {
        let mut alike = HashMap::<_, (&str, usize)>::new();
        for node in self.nodes.values() {
            let Some(judgement) = &node.judgement else { continue };
            let (first, nodes) = alike.entry(ByAddress(Rc::clone(&judgement.evaluation))).or_insert((&node.name, 0));
            (*first, *nodes) = ((*first).min(&node.name), *nodes + 1);
        }
        let (mut matched, mut failures) = (HashMap::<&str, usize>::new(), HashMap::<&str, Failures>::new());
        for (ByAddress(evaluation), (first, nodes)) in &alike {
            for outcomes in evaluation.outcomes.chunk_by(|one, next| one.object == next.object) {
                let Some(object) = outcomes.first().map(|outcome| &*outcome.object) else { continue };
                let mut failed = HashSet::new();
                for (rule, error) in outcomes.iter().filter_map(|each| Some((&*each.rule, each.error.as_deref()?))) {
                    if failed.insert(rule) {
                        failures.entry(object).or_default().add(rule, error, first, *nodes);
                    }
                }
                if outcomes.iter().any(|outcome| outcome.error.is_none()) {
                    *matched.entry(object).or_default() += nodes;
                }
            }
        }

        let (mut outputs, instance) = (self.outputs(), &self.settings.policy.instance);
        let is_all_explained = self.nodes.values().all(|node| node.leaving.is_empty());
        for (name, entry) in &self.catalog.rules {
            let errors = failures.remove(&**name).unwrap_or_default().list(entry.compiled.faults());
            let shown = entry.shown();
            let ready = condition(describe(&errors).map(|text| ("RuleFailed", text)), entry, &shown.conditions, clock);
            let news = news(&ready, &errors, &shown.conditions, &shown.errors);
            survey.failing_objects += usize::from(!errors.is_empty());
            let mut outputs = outputs.remove(name).unwrap_or_else(|| Some(OutputKeys::default()));
            if !is_all_explained {
                // What a node has and should not may be this object's, and a restart must still know that.
                let recorded = shown.outputs.clone().filter(|_| shown.instance == *instance);
                outputs = outputs.zip(recorded).and_then(|(now, before)| unite(now, before));
            }
            let status = NodeFeatureRuleStatus {
                conditions: vec![ready],
                matched_nodes: Some(count(matched.get(&**name).copied().unwrap_or_default())),
                errors,
                outputs,
                instance: instance.clone(),
            };
            if *shown != status {
                let is_current =
                    entry.status.conditions.iter().any(|each| each.observed_generation == Some(entry.generation));
                let is_others = !instance.is_empty() && is_current && entry.status.instance != *instance;
                let (name, uid, is_withheld) = (name.clone(), entry.uid.clone(), is_others || self.settings.no_publish);
                survey.reports.push(Report { name, uid, status: Status::Rule(status), news, is_withheld });
            }
        }
    }

    /// The keys that each object gives on any node, unless they are too many.
    fn outputs(&self) -> HashMap<String, Option<OutputKeys>> {
        let distinct: HashSet<_> = self.nodes.values().map(|node| ByAddress(Rc::clone(&node.outputs))).collect();
        let parsed =
            distinct.iter().filter_map(|text| serde_json::from_str::<BTreeMap<String, OutputKeys>>(&text.0).ok());
        let mut all = HashMap::new();
        for (object, more) in parsed.flatten() {
            let slot = all.entry(object).or_insert_with(|| Some(OutputKeys::default()));
            *slot = slot.take().and_then(|keys| unite(keys, more));
        }
        all
    }

    fn survey_groups(&self, survey: &mut Survey, now: Instant, clock: Timestamp) {
        for (place, (name, entry)) in self.catalog.groups.iter().enumerate() {
            let shown = entry.shown();
            let were_members: HashSet<&str> = shown.nodes.iter().map(|node| &*node.name).collect();
            let (mut members, mut failures) = (Vec::new(), Failures::default());
            for node in self.nodes.values() {
                let Some(found) = node.judgement.as_ref().and_then(|judgement| judgement.groups.get(place)) else {
                    continue;
                };
                let found = Some(found).filter(|_| node.has_sources);
                for fault in found.iter().flat_map(|found| &found.failures) {
                    failures.add(&fault.rule, &fault.message, &node.name, 1);
                }
                let unreported_until = node.unreported_until.filter(|until| now < *until);
                let is_unknown = unreported_until.is_some() || found.is_some_and(|found| !found.failures.is_empty());
                let stays = is_unknown && were_members.contains(&*node.name);
                if stays || found.is_some_and(|found| found.matched) {
                    members.push(&node.name);
                    survey.again_at = survey.again_at.into_iter().chain(unreported_until).min();
                }
            }
            members.sort_unstable();
            let mut bytes = 0;
            let listed = members.iter().take_while(|name| {
                bytes += 2 * name.len() + 40;
                bytes <= MAX_MEMBER_BYTES
            });
            let nodes: Vec<_> = listed.map(|name| GroupNode { name: String::clone(name) }).collect();

            let errors = failures.list(entry.compiled.faults());
            let cut = format!("Only the first {} of {} nodes fit in the status", nodes.len(), members.len());
            let problem = describe(&errors).map(|text| ("RuleFailed", text));
            let problem = problem.or((nodes.len() < members.len()).then_some(("TooManyNodes", cut)));
            let ready = condition(problem, entry, &shown.conditions, clock);
            let news = news(&ready, &errors, &shown.conditions, &shown.errors);
            survey.failing_objects += usize::from(!errors.is_empty());
            let status = NodeFeatureGroupStatus {
                nodes,
                node_count: Some(count(members.len())),
                conditions: vec![ready],
                errors,
            };
            if *shown != status {
                survey.reports.push(Report {
                    name: name.clone(),
                    uid: entry.uid.clone(),
                    status: Status::Group(status),
                    news,
                    is_withheld: false,
                });
            }
        }
    }
}

fn unite(mut keys: OutputKeys, more: OutputKeys) -> Option<OutputKeys> {
    keys.labels.extend(more.labels);
    keys.annotations.extend(more.annotations);
    keys.extended_resources.extend(more.extended_resources);
    keys.taints.extend(more.taints);
    let sets = [&keys.labels, &keys.annotations, &keys.extended_resources, &keys.taints];
    (sets.into_iter().map(BTreeSet::len).sum::<usize>() <= MAX_OUTPUT_KEYS).then_some(keys)
}

fn describe(errors: &[RuleFailure]) -> Option<String> {
    let (RuleFailure { rule, message, .. }, others) = errors.split_first()?;
    let first = if rule.is_empty() { message.clone() } else { format!("The rule {rule:?} fails: {message}") };
    Some(if others.is_empty() { first } else { format!("{first} (and {} more)", others.len()) })
}

fn condition<C, S>(
    problem: Option<(&str, String)>,
    entry: &Entry<C, S>,
    shown: &[Condition],
    clock: Timestamp,
) -> Condition {
    let status = if problem.is_some() { "False" } else { "True" };
    let (reason, message) = problem.unwrap_or(("Evaluated", "Every rule runs on every node".to_owned()));
    let same = shown.iter().find(|condition| condition.type_ == "Ready" && condition.status == status);
    // The API keeps whole seconds.
    let clock = Time(Timestamp::from_second(clock.as_second()).unwrap_or(clock));
    Condition {
        type_: "Ready".to_owned(),
        status: status.to_owned(),
        reason: reason.to_owned(),
        message,
        observed_generation: Some(entry.generation),
        last_transition_time: same.map_or(clock, |condition| condition.last_transition_time.clone()),
    }
}

/// A failure is news once for each generation, and not each time that it spreads to another node.
fn news(
    ready: &Condition,
    errors: &[RuleFailure],
    shown: &[Condition],
    shown_errors: &[RuleFailure],
) -> Option<String> {
    let is_current = shown.iter().any(|condition| condition.observed_generation == ready.observed_generation);
    let is_new = |error: &&RuleFailure| !is_current || shown_errors.iter().all(|shown| shown.rule != error.rule);
    describe(&errors.iter().filter(is_new).cloned().collect::<Vec<_>>())
}

fn shorten(text: &str) -> String {
    text.chars().take(MAX_MESSAGE_CHARACTERS).collect()
}

fn count(nodes: usize) -> i32 {
    i32::try_from(nodes).unwrap_or(i32::MAX)
}
