//! The ledger, and all that is needed to say whose each account is.

mod names;
mod totals;
mod vms;
mod zones;

use std::sync::Mutex;

use foldhash::{HashMap, HashSet};
use nodewise_energy::{CgroupId, Charge, GpuReading, GpuShare, Ledger, Readings, Usage, Window};
use nodewise_meters::Report;

use self::names::{ContainerSource, ProcessSource, TotalKeys};
pub use self::names::{Labelled, Labels};
pub use self::totals::PodTotals;
use self::vms::VmFinder;
pub use self::zones::{MeteredZone, OTHER, Part, Zones};
use crate::config::{Books, Level};
use crate::identity::Owner;
use crate::lock;
use crate::pods::Directory;

/// What the host has to say about a sample.
pub trait Host {
    fn cgroup_path(&self, cgroup: CgroupId) -> Option<&str>;
    /// Empty for a kernel thread, a process that has ended, or one that we may not inspect.
    fn executable(&self, pid: u32) -> String;
    /// The arguments, each ending in a zero. Empty for a kernel thread or a process that has ended.
    fn command_line(&self, pid: u32) -> Vec<u8>;
}

pub struct Accounts {
    pub books: Books,
    pub ledger: Ledger<Labelled<ProcessSource>, Labelled<ContainerSource>, Labelled<Option<TotalKeys>>, Labelled<()>>,
    pub zones: Zones,
    pub totals: Option<PodTotals>,
    owners: HashMap<CgroupId, Owner>,
    vms: VmFinder,
}

impl Accounts {
    pub fn new(books: Books) -> Self {
        let totals = books.totals.map(PodTotals::new);
        Self {
            books,
            totals,
            ledger: Ledger::default(),
            zones: Zones::default(),
            owners: HashMap::default(),
            vms: VmFinder::default(),
        }
    }

    /// A read of a process's files can hang, so `pods` is never locked during one.
    pub fn post(&mut self, window: Window, report: Report, usage: &[Usage], host: &impl Host, pods: &Mutex<Directory>) {
        self.find_owners(usage, host, &lock(pods));
        if self.books.has(Level::Vm) || self.books.has(Level::Process) {
            let in_container =
                |usage: &Usage| self.owners.get(&usage.cgroup).is_some_and(|owner| owner.container.is_some());
            self.vms.inspect(usage.iter().filter(|usage| !in_container(usage)), host);
        }
        self.zones.report = report;
        self.post_to_ledger(window, usage);

        let mut directory = lock(pods);
        names::name_pods(&mut self.ledger.pods, &directory, &self.books);
        if let Some(totals) = &mut self.totals {
            totals.post(self.ledger.age(), &self.ledger.pods, &directory);
        }
        self.ledger.prune(&self.books.retention);
        names::name_containers(&mut self.ledger.containers, self.owners.values(), &directory, &self.books);
        directory.age(self.ledger.age());
        drop(directory);

        names::name_vms(&mut self.ledger.vms, self.vms.all(), &self.books);
        if self.books.has(Level::Process) {
            self.name_processes(usage, host);
        }
    }

    /// A process that has moved and ended is named after the cgroup in which it did most.
    fn name_processes(&mut self, usage: &[Usage], host: &impl Host) {
        let (running, mut ended): (Vec<&Usage>, Vec<&Usage>) = usage.iter().partition(|usage| usage.running);
        ended.sort_unstable_by_key(|usage| std::cmp::Reverse(usage.cpu_ns));
        for usage in running.into_iter().chain(ended) {
            let (owner, vm) = (self.owners.get(&usage.cgroup), self.vms.of(usage));
            names::name_process(&mut self.ledger.processes, usage, (owner, vm), host, &self.books);
        }
    }

    fn find_owners(&mut self, usage: &[Usage], host: &impl Host, pods: &Directory) {
        let used: HashSet<CgroupId> = usage.iter().map(|usage| usage.cgroup).collect();
        self.owners.retain(|cgroup, _| used.contains(cgroup));
        for cgroup in used {
            if let Some(path) = host.cgroup_path(cgroup) {
                self.owners.entry(cgroup).or_insert_with(|| Owner::of(path)).choose_pod(|uid| pods.get(uid).is_some());
            }
        }
    }

    fn post_to_ledger(&mut self, window: Window, usage: &[Usage]) {
        let with_processes = self.books.has(Level::Process);
        let charge = |usage: &Usage| {
            let owner = self.owners.get(&usage.cgroup);
            Charge {
                process: usage.process.filter(|_| with_processes),
                container: owner.and_then(|owner| Some(owner.container.as_ref()?.id.as_str())),
                pod: owner.and_then(|owner| owner.pod.as_deref()),
                vm: self.vms.of(usage).map(|vm| vm.id.as_str()),
                cpu_ns: usage.cpu_ns,
                unbilled_ns: usage.unbilled_ns,
                gpu: None,
                running: usage.running,
            }
        };
        // Most processes sleep. Unless each has an account, one of them keeps its owners' open as well as all do.
        let mut kept_open = HashSet::default();
        let mut adds_something = |usage: &Usage| {
            let is_asleep = usage.running && usage.cpu_ns == 0;
            with_processes || !is_asleep || self.vms.of(usage).is_some() || kept_open.insert(usage.cgroup)
        };
        let mut charges: Vec<Charge> = Vec::with_capacity(if with_processes { usage.len() } else { 0 });
        charges.extend(usage.iter().filter(|usage| adds_something(usage)).map(charge));
        for (usage, share) in gpu_shares(&self.zones.report, usage) {
            charges.push(Charge { gpu: Some(share), cpu_ns: 0, unbilled_ns: 0, ..charge(usage) });
        }

        let gpus = self.zones.report.gpus.iter().map(|gpu| {
            let total_weight = gpu.processes.iter().fold(0_u64, |sum, (_, weight)| sum.saturating_add(*weight));
            Some(GpuReading { reading: gpu.reading?, idle_microwatts: gpu.idle_microwatts, total_weight })
        });
        let gpus: Vec<_> = gpus.collect();
        let zones = self.zones.readings(window.duration, self.books.legacy);
        self.ledger.post(window, Readings { zones: &zones, gpus: &gpus }, charges.iter().copied());
    }
}

/// The driver knows a process only by its PID. Of several that had it, the one that still runs is meant.
fn gpu_shares<'a>(report: &Report, usage: &'a [Usage]) -> Vec<(&'a Usage, GpuShare)> {
    let claims =
        report.gpus.iter().enumerate().flat_map(|(gpu, report)| {
            report.processes.iter().map(move |&(pid, weight)| (pid, GpuShare { gpu, weight }))
        });
    let mut by_pid: HashMap<u32, Option<&Usage>> = claims.clone().map(|(pid, _)| (pid, None)).collect();
    for usage in usage {
        if let Some(found) = usage.process.and_then(|process| by_pid.get_mut(&process.pid))
            && (found.is_none() || usage.running)
        {
            *found = Some(usage);
        }
    }
    claims.filter_map(|(pid, share)| Some(((*by_pid.get(&pid)?)?, share))).collect()
}
