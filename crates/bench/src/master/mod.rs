//! The master beside Node Feature Discovery's, on a real API server with made-up Nodes.

mod fleet;
pub mod hardware;
mod rules;

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use anyhow::Context;

use self::fleet::{Fleet, Node};
use crate::report::{Sheet, Target, grouped, percentile};
use crate::rig::{Daemon, PORT, Rig, Side, sleep_until};

pub const NODES: &str = "/api/v1/nodes";
pub const NODE_FEATURES: &str = "/apis/nfd.k8s-sigs.io/v1alpha1/namespaces/bench/nodefeatures";
const CPU: &str = "CPU to converge";
const PEAK: &str = "Peak memory";
/// The ratios are wanted from this size on.
const LARGE: usize = 5000;
/// The longest that a master may leave every Node alone while there is work.
const PATIENCE: Duration = Duration::from_mins(15);
const CHANGE_INTERVAL: Duration = Duration::from_millis(400);
/// Upstream's master gathers changes for a second.
const QUIET: Duration = Duration::from_secs(2);

type Events = Receiver<(Instant, Node)>;

pub fn measure(rig: &Rig) -> anyhow::Result<()> {
    let has_vendors_rules = rules::create(rig)?;
    let (mut fleet, mut smallest) = (Fleet::new(&rig.api, has_vendors_rules), None);
    for &nodes in &rig.size.nodes {
        let rules = if has_vendors_rules { "" } else { ", without the vendors' rules" };
        let mut sheet =
            Sheet::new(format!("6-master-{nodes:06}"), format!("Master and NFD's: {} nodes{rules}", grouped(nodes)));
        fleet.grow_to(nodes)?;
        for (side, program) in rig.turns("nodewise-master", rig.places.nfd_master.as_deref())? {
            fleet.renew_nodes()?;
            Round { rig, side, program: &program, events: fleet.watch()?, sheet: &mut sheet }.run(&mut fleet)?;
        }
        if let Some((base, size)) = &smallest {
            sheet.hold_to(base, nodes as f64 / *size as f64, &[CPU]);
        }
        rig.keep(&sheet)?;
        smallest.get_or_insert((sheet, nodes));
    }
    Ok(())
}

struct Round<'a> {
    rig: &'a Rig,
    side: Side,
    program: &'a Path,
    events: Events,
    sheet: &'a mut Sheet,
}

impl Round<'_> {
    fn run(mut self, fleet: &mut Fleet) -> anyhow::Result<()> {
        let (rig, program) = (self.rig, self.program);
        let flags = [
            format!("-kubeconfig={}", rig.kubeconfig.display()),
            format!("-port={PORT}"),
            "-config=/nonexistent".to_owned(),
        ];
        let start = Instant::now();
        Daemon::run(
            rig,
            program,
            // Upstream's ends if the node that it runs on is not there.
            |command| command.args(&flags).env("NODE_NAME", "n0"),
            |daemon| {
                self.converge(fleet, daemon, start)?;
                self.change(fleet)?;
                fleet.check()?;
                let limits = [Target::Ratio(10.0), Target::AtMost(100.0)];
                self.sheet.add(self.side, PEAK, daemon.peak_memory()?, "MiB", if_large(fleet, &limits));
                self.sheet.add(self.side, "Steady memory", daemon.memory()?, "MiB", &[]);
                Ok(())
            },
        )?;
        // Upstream's writes to every node again, which takes it as long as the first time.
        if self.side == Side::Ours {
            Daemon::run(rig, program, |command| command.args(&flags), |_| self.restart(fleet))?;
        }
        Ok(())
    }

    fn converge(&mut self, fleet: &Fleet, daemon: &Daemon, start: Instant) -> anyhow::Result<()> {
        let (mut done, mut done_at) = (HashSet::new(), start);
        while done.len() < fleet.firmware.len() {
            let (seen_at, node) = self.next_event(daemon)?;
            if fleet.is_done(&node)? && done.insert(node.number()?) {
                done_at = seen_at;
            }
        }
        self.sheet.add(self.side, CPU, daemon.cpu()?.as_secs_f64(), "s", if_large(fleet, &[Target::Ratio(5.0)]));
        let seconds = done_at.duration_since(start).as_secs_f64();
        self.sheet.add(self.side, "Time to converge", seconds, "s", if_large(fleet, &[Target::Ratio(1.0)]));
        self.wait_for_quiet()
    }

    fn next_event(&self, daemon: &Daemon) -> anyhow::Result<(Instant, Node)> {
        let start = Instant::now();
        loop {
            match self.events.recv_timeout(QUIET) {
                Err(std::sync::mpsc::RecvTimeoutError::Timeout) if start.elapsed() < PATIENCE => drop(daemon.memory()?),
                outcome => return outcome.context("no Node changes"),
            }
        }
    }

    /// Changes come at a fixed pace, whether or not the last has shown.
    fn change(&mut self, fleet: &mut Fleet) -> anyhow::Result<()> {
        let (changes, nodes) = (self.rig.size.changes.min(fleet.firmware.len()), fleet.firmware.len());
        let (writes, start, mut pending) = (self.rig.api.node_writes()?, Instant::now(), HashMap::new());
        for (place, number) in (0..).zip(nodes - changes..nodes) {
            sleep_until(start + CHANGE_INTERVAL * place);
            pending.insert(number, [Instant::now(), fleet.update_firmware(number)?]);
        }
        let due = changes + pending.keys().filter(|number| Fleet::has_resource(**number)).count();
        let (mut since_sent, mut since_stored) = (Vec::new(), Vec::new());
        while !pending.is_empty() {
            let (seen_at, node) = self.events.recv_timeout(PATIENCE).context("a change does not show")?;
            let number = node.number()?;
            if node.firmware() == fleet.firmware.get(number).copied()
                && let Some(times) = pending.remove(&number)
            {
                let [sent, stored] = times.map(|time| seen_at.saturating_duration_since(time).as_secs_f64() * 1e3);
                since_sent.push(sent);
                since_stored.push(stored);
            }
        }
        self.wait_for_quiet()?;
        for (name, values, percent, targets) in [
            ("From a stored change to its label, p50", &since_stored, 50, &[][..]),
            ("From a stored change to its label, p99", &since_stored, 99, &[Target::AtMost(100.0)]),
            ("From sending it, p99", &since_sent, 99, &[]),
        ] {
            self.sheet.add(self.side, name, percentile(values, percent).unwrap_or_default(), "ms", targets);
        }
        let name = format!("Node writes for {changes} changes, {} of them to a resource too", due - changes);
        self.sheet.add(self.side, &name, self.rig.api.node_writes()? - writes, "", &[Target::AtMost(due as f64)]);
        Ok(())
    }

    /// One change shows when the new master has caught up. Its write is not counted.
    fn restart(&mut self, fleet: &mut Fleet) -> anyhow::Result<()> {
        let (writes, start, number) = (self.rig.api.node_writes()?, Instant::now(), fleet.firmware.len() - 1);
        fleet.update_firmware(number)?;
        let seen_at = loop {
            let (seen_at, node) = self.events.recv_timeout(PATIENCE).context("it does not catch up")?;
            if node.number()? == number && fleet.is_done(&node)? {
                break seen_at;
            }
        };
        self.wait_for_quiet()?;
        let writes = self.rig.api.node_writes()? - writes - 1.0 - f64::from(Fleet::has_resource(number));
        self.sheet.add(self.side, "Time to restart", seen_at.duration_since(start).as_secs_f64(), "s", &[]);
        self.sheet.add(self.side, "Node writes at a restart", writes, "", &[Target::AtMost(0.0)]);
        fleet.check()
    }

    fn wait_for_quiet(&self) -> anyhow::Result<()> {
        let (start, mut requests) = (Instant::now(), self.rig.api.requests()?);
        loop {
            std::thread::sleep(QUIET);
            if std::mem::replace(&mut requests, self.rig.api.requests()?) >= requests {
                return Ok(());
            }
            anyhow::ensure!(start.elapsed() < PATIENCE, "it never stops sending requests");
        }
    }
}

fn if_large<'a>(fleet: &Fleet, targets: &'a [Target]) -> &'a [Target] {
    if fleet.firmware.len() >= LARGE { targets } else { &[] }
}
