//! The body of `/metrics`. It is encoded at the first scrape after a sample, and shared by all scrapes until the next.

#[cfg(test)]
mod tests;
mod text;

use std::hash::Hash;

use bytes::Bytes;
use foldhash::HashSet;
use nodewise_energy::{Account, Book, Energy, NodeZone, State};
use nodewise_meters::Zone;
use nodewise_runtime::metrics::Metrics;

use self::text::{Family, Kind, Micro};
use crate::accounts::{Accounts, Labelled};
use crate::args::Level;
use crate::labels;

pub struct Exposition {
    accounts: Accounts,
    levels: Vec<Level>,
    node_label: String,
    zones: Vec<ZoneLabels>,
    own_metrics: Metrics,
    body: Option<Bytes>,
    last_size: usize,
}

struct ZoneLabels {
    name: String,
    path: String,
}

type NodePart = fn(&NodeZone) -> Energy;

impl Exposition {
    pub fn new(accounts: Accounts, levels: Vec<Level>, node_name: &str, zones: &[Zone], own_metrics: Metrics) -> Self {
        let label = |name, value: &str| labels::render(&[(name, value)]);
        let zones =
            zones.iter().map(|zone| ZoneLabels { name: label("zone", &zone.name), path: label("path", &zone.path) });
        let node_label = label("node_name", node_name);
        Self { accounts, levels, node_label, zones: zones.collect(), own_metrics, body: None, last_size: 0 }
    }

    /// The accounts, to be changed. The next scrape is encoded anew.
    pub fn update(&mut self) -> &mut Accounts {
        self.body = None;
        &mut self.accounts
    }

    pub fn body(&mut self) -> Bytes {
        let body = self.body.take().unwrap_or_else(|| self.encode().into());
        self.last_size = body.len();
        self.body.insert(body).clone()
    }

    fn encode(&self) -> String {
        let mut text = String::with_capacity(self.last_size + self.last_size / 8);
        let ledger = &self.accounts.ledger;
        if self.levels.contains(&Level::Node) {
            self.encode_node(&mut text);
        }
        if self.levels.contains(&Level::Process) {
            self.encode_workloads(&mut text, "process", &ledger.processes);
            let help = "CPU time that a process has used in its life.";
            let mut family = Family::new(&mut text, "kepler_process_cpu_seconds_total", Kind::Counter, help);
            for (_, account) in ledger.processes.iter().filter(|(_, account)| account.state() == State::Running) {
                family.series(&[&account.details.labels], Micro(account.cpu_ns() / 1000));
            }
        }
        if self.levels.contains(&Level::Container) {
            self.encode_workloads(&mut text, "container", &ledger.containers);
        }
        if self.levels.contains(&Level::Pod) {
            self.encode_workloads(&mut text, "pod", &ledger.pods);
        }
        self.own_metrics.encode_into(&mut text);
        text
    }

    fn encode_node(&self, text: &mut String) {
        let ledger = &self.accounts.ledger;
        let zones = self.zones.iter().zip(ledger.zones());
        let parts: [(&str, &str, NodePart); 3] = [
            ("", "", |zone| zone.total),
            ("active_", ", in the CPUs' busy share of time", |zone| zone.active),
            ("idle_", ", in the CPUs' idle share of time", |zone| zone.idle),
        ];
        for (infix, meaning, part) in parts {
            let (name, help) = (format!("kepler_node_cpu_{infix}joules_total"), format!("The node's energy{meaning}."));
            let mut family = Family::new(text, &name, Kind::Counter, &help);
            for (labels, zone) in zones.clone() {
                family.series(&[&self.node_label, &labels.path, &labels.name], Micro(part(zone).total));
            }

            let (name, help) = (format!("kepler_node_cpu_{infix}watts"), format!("The node's power{meaning}."));
            let mut family = Family::new(text, &name, Kind::Gauge, &help);
            for (labels, zone) in zones.clone() {
                if let Some(power) = zone.microwatts(part(zone)) {
                    family.series(&[&self.node_label, &labels.path, &labels.name], Micro(power));
                }
            }
        }

        let help = "Active energy that no known workload used.";
        let mut family = Family::new(text, "nodewise_node_cpu_unattributed_joules_total", Kind::Counter, help);
        for (labels, zone) in zones {
            family.series(&[&self.node_label, &labels.name], Micro(zone.unattributed.total));
        }

        #[expect(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "the ratio is between 0 and 1")]
        let ratio = Micro((ledger.window().load.ratio() * 1e6).round() as u64);
        Family::new(text, "kepler_node_cpu_usage_ratio", Kind::Gauge, "The CPUs' busy share of time, from 0 to 1.")
            .series(&[&self.node_label], ratio);
    }

    fn encode_workloads<K, S>(&self, text: &mut String, kind: &str, book: &Book<K, Labelled<S>>)
    where
        K: Hash + Eq + Clone,
        S: Default,
    {
        let accounts = listed(book);
        let zones = self.zones.iter().zip(self.accounts.ledger.zones()).enumerate();

        let (name, help) = (format!("kepler_{kind}_cpu_joules_total"), format!("Active energy billed to a {kind}."));
        let mut family = Family::new(text, &name, Kind::Counter, &help);
        for (state, account) in &accounts {
            for (index, (labels, _)) in zones.clone() {
                family.series(&[&account.details.labels, state, &labels.name], Micro(account.energy(index).total));
            }
        }

        let (name, help) = (format!("kepler_{kind}_cpu_watts"), format!("Active power billed to a {kind}."));
        let mut family = Family::new(text, &name, Kind::Gauge, &help);
        for (state, account) in &accounts {
            for (index, (labels, zone)) in zones.clone() {
                if let Some(power) = zone.microwatts(account.energy(index)) {
                    family.series(&[&account.details.labels, state, &labels.name], Micro(power));
                }
            }
        }
    }
}

/// The accounts that get series, each with its `state` label.
fn listed<K: Hash + Eq + Clone, S: Default>(book: &Book<K, Labelled<S>>) -> Vec<(&'static str, &Account<Labelled<S>>)> {
    let (mut listed, mut terminated) = (Vec::new(), Vec::new());
    for (_, account) in book.iter().filter(|(_, account)| !account.details.labels.is_empty()) {
        match account.state() {
            State::Running => listed.push((r#"state="running""#, account)),
            State::Terminated { since } => terminated.push((since, account)),
        }
    }
    // Two that had the same PID can have the same labels. The later one then waits for the earlier to go.
    terminated.sort_unstable_by_key(|(since, account)| (*since, account.energy(0).total));
    let mut taken = HashSet::default();
    terminated.retain(|(_, account)| taken.insert(account.details.labels.as_str()));
    listed.extend(terminated.into_iter().map(|(_, account)| (r#"state="terminated""#, account)));
    listed
}
