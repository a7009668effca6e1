//! The answer: the nodes' readings, added up for the view. It is also the JSON.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::jiff::Timestamp;
use serde::Serialize;

use super::args::{Order, Query, View};
use super::reading::{Reading, Usage};
use super::shares::{Key, Share, shares};
use super::survey::Survey;

pub const JOULES_PER_KWH: f64 = 3.6e6;
const SECONDS_PER_DAY: f64 = 86_400.0;
/// Below the exporter's microjoule, a difference is only rounding.
const NOTHING: f64 = 5e-6;

/// A node's latest answer.
#[derive(Default)]
pub struct Answer {
    /// The last good one. It stays through a failure, so that the next one covers the gap.
    pub reading: Option<Reading>,
    pub failure: Option<String>,
}

impl Answer {
    pub fn update(&mut self, result: Result<Reading, String>) {
        match result {
            Ok(mut reading) => {
                if let Some(earlier) = &self.reading {
                    reading.follow(earlier);
                }
                *self = Self { reading: Some(reading), failure: None };
            }
            Err(cause) => self.failure = Some(cause),
        }
    }
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub view: View,
    pub time: Timestamp,
    pub items: Vec<Row>,
    /// What pods that have ended used, where no item holds it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ended: Option<Row>,
    pub total: Row,
    pub answered_nodes: usize,
    /// The nodes that are left out.
    pub unanswered: Vec<Problem>,
    pub warnings: Vec<Problem>,
    /// When the youngest of the exporters started.
    #[serde(skip)]
    pub latest_start: Option<Timestamp>,
}

#[derive(Debug, Serialize)]
pub struct Problem {
    pub node: String,
    pub cause: String,
}

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Row {
    #[serde(flatten)]
    pub key: Key,
    /// How many are running.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pods: Option<usize>,
    pub zones: BTreeSet<String>,
    /// Some of it is not measured.
    pub estimated: bool,
    /// When the oldest of its exporters started.
    pub counted_since: Option<Timestamp>,
    pub watts: f64,
    pub joules: f64,
    #[serde(flatten)]
    pub extras: BTreeMap<Extra, f64>,
}

/// A number that not every row has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Extra {
    ActiveWatts,
    IdleWatts,
    PodWatts,
    PlatformWatts,
    WatchedJoules,
    Cost,
    CostPerDay,
    Co2eGrams,
    Co2eGramsPerDay,
}

impl Row {
    fn add(&mut self, share: &Share, (reading, started): (&Reading, Option<Timestamp>), query: &Query) {
        self.zones.extend(reading.zones.iter().cloned());
        self.estimated |= reading.is_estimated;
        self.counted_since = self.counted_since.into_iter().chain(started).min();
        self.watts += share.usage.watts;
        self.joules += share.usage.joules;
        let mut extras = vec![(Extra::WatchedJoules, query.args.watch.then_some(share.usage.watched))];
        if query.args.view == View::Nodes {
            extras.extend([
                (Extra::ActiveWatts, reading.active_watts),
                (Extra::IdleWatts, reading.idle_watts),
                (Extra::PodWatts, reading.pod_watts),
                (Extra::PlatformWatts, reading.platform_watts),
            ]);
        } else if query.args.view != View::Pods {
            self.pods = Some(self.pods.unwrap_or_default() + share.running_pods);
        }
        for (extra, value) in extras.into_iter().filter_map(|(extra, value)| Some((extra, value?))) {
            *self.extras.entry(extra).or_default() += value;
        }
    }

    fn finished(mut self, key: Key, query: &Query) -> Self {
        for value in self.extras.values_mut().chain([&mut self.watts, &mut self.joules]) {
            *value = (*value * 1e6).round() / 1e6;
        }
        for (rate, so_far, per_day) in [
            (query.args.price, Extra::Cost, Extra::CostPerDay),
            (query.args.carbon_intensity, Extra::Co2eGrams, Extra::Co2eGramsPerDay),
        ] {
            let at_rate = |joules: f64| rate.map(|rate| joules * rate / JOULES_PER_KWH);
            self.extras.extend(at_rate(self.joules).map(|value| (so_far, value)));
            self.extras.extend(at_rate(self.watts * SECONDS_PER_DAY).map(|value| (per_day, value)));
        }
        Self { key, ..self }
    }
}

impl Report {
    pub fn new(query: &Query, survey: &Survey, answers: &BTreeMap<String, Answer>, time: Timestamp) -> Self {
        let (mut rows, mut total) = (BTreeMap::<Option<Key>, Row>::new(), Row::default());
        let (mut unanswered, mut warnings, mut latest_start) = (Vec::new(), Vec::new(), None);
        for (node, exporter) in &survey.nodes {
            let problem = |cause: &str| Problem { node: node.clone(), cause: cause.to_owned() };
            let found = match (exporter, answers.get(node)) {
                (None, _) => Err("no exporter runs there"),
                (_, Some(Answer { failure: Some(cause), .. })) => Err(cause.as_str()),
                (Some(exporter), Some(Answer { reading: Some(reading), .. })) => Ok((reading, exporter.started)),
                _ => Err("no answer yet"),
            };
            let Ok(source @ (reading, started)) = found.inspect_err(|cause| unanswered.push(problem(cause))) else {
                continue;
            };
            let failing = reading.failing.iter();
            warnings.extend(failing.map(|zone| problem(&format!("the meter of {zone} fails, so watts are missing"))));
            for (key, share) in shares(node, reading, query, survey.pods.as_ref()) {
                let Usage { watts, joules, watched } = share.usage;
                if key.is_some() || watts.max(joules).max(watched) > NOTHING {
                    rows.entry(key).or_default().add(&share, source, query);
                    total.add(&share, source, query);
                    latest_start = latest_start.max(started);
                }
            }
        }

        let ended = rows.remove(&None).map(|row| row.finished(Key::default(), query));
        let mut items: Vec<_> = rows.into_iter().filter_map(|(key, row)| Some(row.finished(key?, query))).collect();
        match query.args.sort_by {
            Order::Watts => {
                items.sort_by(|one, other| other.watts.total_cmp(&one.watts).then(other.joules.total_cmp(&one.joules)));
            }
            Order::Energy => items.sort_by(|one, other| other.joules.total_cmp(&one.joules)),
            Order::Name => {}
        }
        // A sum over some of the nodes would pass for one over all.
        total.extras.retain(|extra, _| items.iter().all(|row| row.extras.contains_key(extra)));
        let (total, answered_nodes) = (total.finished(Key::default(), query), survey.nodes.len() - unanswered.len());
        Self { view: query.args.view, time, items, ended, total, answered_nodes, unanswered, warnings, latest_start }
    }
}
