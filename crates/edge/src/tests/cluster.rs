//! A cluster in memory, which carries out plans as the operator does.

use std::collections::BTreeMap;

use k8s_openapi::jiff::{SignedDuration, Timestamp};
use nodewise_api_yurt::names::EDGE_WORKER_LABEL;
use nodewise_api_yurt::{Hub, Left, Order, Outcome, Report, Role};
use serde_json::Value;

use super::{checked, ready_node};
use crate::{Autonomy, Marks, Node, Plan, Policy, Record, Run, State, Step, World, plan};

#[derive(Default)]
pub struct Cluster {
    pub policy: Option<Policy>,
    pub nodes: BTreeMap<String, Node>,
    pub records: BTreeMap<String, Record>,
    pub runs: BTreeMap<String, Run>,
    /// By node, of the Jobs that exist.
    pub orders: BTreeMap<String, Order>,
    /// What really is on each host. `None` stands for parts.
    pub hosts: BTreeMap<String, Option<Hub>>,
    pub jobs_made: usize,
    pub lacks_prerequisite: bool,
    pub now: Timestamp,
}

impl Cluster {
    pub fn new(names: &[&str], spec: &Value) -> Self {
        let nodes = names.iter().map(|name| ((*name).to_owned(), ready_node(&[]))).collect();
        let mut cluster = Self { nodes, ..Self::default() };
        cluster.declare(spec);
        cluster
    }

    pub fn declare(&mut self, spec: &Value) {
        self.policy = checked(spec).ok();
        self.settle();
    }

    pub fn plan(&self) -> Plan {
        let Self { policy, nodes, records, runs, now, .. } = self;
        let can_convert = !self.lacks_prerequisite;
        plan(World { policy: policy.as_ref(), nodes, records, runs, can_convert, can_run_jobs: true, now: *now })
    }

    /// Does all that can be done without a convertor.
    pub fn settle(&mut self) {
        for _ in 0..20 {
            let steps = self.plan().steps;
            if steps.is_empty() {
                return;
            }
            for (node, step) in steps {
                self.take(&node, step, false);
            }
        }
        panic!("the plans never end: {:?}", self.plan().steps);
    }

    /// With `crash`, only the first of its writes happens.
    pub fn take(&mut self, name: &str, step: Step, crash: bool) {
        self.now += SignedDuration::from_millis(1);
        match step {
            Step::Save(record, _) => self.store(name, Some(record)),
            Step::Start(record, order, _) => {
                let job = record.attempt.clone().unwrap().job;
                assert!(job.len() <= 63 && !self.orders.contains_key(name), "{job}");
                self.store(name, Some(record));
                if !crash {
                    self.runs.insert(job, Run::Running);
                    self.orders.insert(name.to_owned(), order);
                    self.jobs_made += 1;
                }
            }
            Step::Mark(record) => {
                self.mark(name, record.marks);
                if !crash {
                    self.store(name, Some(record));
                }
            }
            Step::Forget => {
                self.mark(name, None);
                if !crash {
                    self.store(name, None);
                }
            }
        }
    }

    fn store(&mut self, name: &str, record: Option<Record>) {
        if let Some(job) = self.job(name).filter(|_| record.as_ref().is_none_or(|record| record.attempt.is_none())) {
            self.runs.remove(&job);
            self.orders.remove(name);
        }
        self.records.remove(name);
        self.records.extend(record.map(|record| (name.to_owned(), Record::decode(&record.encode()).unwrap())));
    }

    fn mark(&mut self, name: &str, marks: Option<Marks>) {
        let Some(node) = self.nodes.get_mut(name) else { return };
        node.labels.remove(EDGE_WORKER_LABEL);
        node.labels.extend(marks.map(|marks| (EDGE_WORKER_LABEL.to_owned(), (marks.role == Role::Edge).to_string())));
        if !node.limits_autonomy {
            node.autonomy = marks.filter(|marks| marks.autonomy).map(|_| Autonomy::Unlimited);
        }
    }

    fn job(&self, name: &str) -> Option<String> {
        Some(self.records.get(name)?.attempt.as_ref()?.job.clone())
    }

    pub fn set_run(&mut self, name: &str, run: Run) {
        self.runs.insert(self.job(name).unwrap(), run);
    }

    /// The nodes on which a convertor runs.
    pub fn running(&self) -> Vec<String> {
        let runs = |name: &&String| self.job(name).is_some_and(|job| self.runs.get(&job) == Some(&Run::Running));
        self.nodes.keys().filter(runs).cloned().collect()
    }

    /// Ends a node's convertor. Without an outcome, it is killed halfway.
    pub fn end(&mut self, name: &str, outcome: Option<Outcome>) {
        match (outcome, self.orders[name].hub.clone()) {
            (Some(Outcome::Done), Some(hub)) => drop(self.hosts.insert(name.to_owned(), Some(hub))),
            (Some(Outcome::Done), None) => drop(self.hosts.remove(name)),
            (None, _) => drop(self.hosts.insert(name.to_owned(), None)),
            _ => {}
        }
        let left =
            self.hosts.get(name).map_or(Left::Nothing, |hub| if hub.is_some() { Left::Hub } else { Left::Parts });
        let report = outcome.map(|outcome| Report { outcome, left, message: "the cause".into() });
        self.set_run(name, report.map_or(Run::Lost("killed".into()), Run::Reported));
    }

    pub fn finish(&mut self, name: &str, outcome: Outcome) {
        self.end(name, Some(outcome));
        self.settle();
    }

    pub fn finish_all(&mut self) {
        while let Some(name) = self.running().pop() {
            self.finish(&name, Outcome::Done);
        }
    }

    pub fn wait(&mut self, seconds: i64) {
        self.now += SignedDuration::from_secs(seconds);
        self.settle();
    }

    pub fn node(&mut self, name: &str) -> &mut Node {
        self.nodes.get_mut(name).unwrap()
    }

    pub fn state(&self, name: &str) -> (State, String) {
        self.plan()
            .entries
            .into_iter()
            .find(|entry| entry.node == name)
            .map(|entry| (entry.state, entry.message))
            .unwrap()
    }

    pub fn label(&self, name: &str) -> Option<&str> {
        self.nodes[name].labels.get(EDGE_WORKER_LABEL).map(String::as_str)
    }
}
