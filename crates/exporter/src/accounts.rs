//! The ledger, with the labels of each account. Labels are rendered when they change, not when they are scraped.

use foldhash::{HashMap, HashSet};
use nodewise_energy::{CgroupId, Charge, Command, Ledger, Reading, Retention, Usage, Window};

use crate::identity::Owner;
use crate::labels;
use crate::pods::Directory;

/// An account's labels, and what they were made from. They are empty until it can be named.
#[derive(Debug, Default)]
pub struct Labelled<Source> {
    pub labels: String,
    source: Source,
}

type ProcessSource = Option<(Command, CgroupId)>;

#[derive(Debug, Default)]
pub struct ContainerSource {
    owner: Option<Owner>,
    known: Option<Known>,
}

/// How much the API server has told us about a container. It only grows, so labels survive their pod.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Known {
    Nothing,
    Pod,
    Name,
}

/// What the host has to say about a sample.
pub trait Host {
    fn cgroup_path(&self, cgroup: CgroupId) -> Option<&str>;
    /// Empty for a kernel thread, a process that has ended, or one that we may not inspect.
    fn executable(&self, pid: u32) -> String;
}

pub struct Accounts {
    pub ledger: Ledger<Labelled<ProcessSource>, Labelled<ContainerSource>, Labelled<()>>,
    owners: HashMap<CgroupId, Owner>,
    node_name: String,
    with_processes: bool,
}

impl Accounts {
    pub fn new(node_name: String, retention: Retention, with_processes: bool) -> Self {
        Self { ledger: Ledger::new(retention), owners: HashMap::default(), node_name, with_processes }
    }

    pub fn post(
        &mut self,
        window: Window,
        readings: &[Option<Reading>],
        usage: &[Usage],
        host: &impl Host,
        pods: &Directory,
    ) {
        self.find_owners(usage, host, pods);
        let charges = usage.iter().map(|usage| {
            let owner = self.owners.get(&usage.cgroup);
            Charge {
                process: usage.process.filter(|_| self.with_processes),
                container: owner.and_then(|owner| Some(owner.container.as_ref()?.id.as_str())),
                pod: owner.and_then(|owner| owner.pod.as_deref()),
                cpu_ns: usage.cpu_ns,
                earlier_ns: usage.earlier_ns,
                running: usage.running,
            }
        });
        self.ledger.post(window, readings, charges);

        for owner in self.owners.values() {
            if let Some(account) = owner.container.as_ref().and_then(|found| self.ledger.containers.get_mut(&found.id))
                && account.details.source.owner.as_ref() != Some(owner)
            {
                account.details.source.owner = Some(owner.clone());
            }
        }
        if self.with_processes {
            for usage in usage {
                self.label_process(usage, host);
            }
        }
        self.name_workloads(pods);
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

    fn label_process(&mut self, usage: &Usage, host: &impl Host) {
        let Some(process) = usage.process else { return };
        let Some(account) = self.ledger.processes.get_mut(&process) else { return };
        let (details, source) = (&mut account.details, Some((usage.command, usage.cgroup)));
        if details.source == source || (details.source.is_some() && !usage.running) {
            return;
        }
        let container = self.owners.get(&usage.cgroup).and_then(|owner| owner.container.as_ref());
        details.source = source;
        details.labels = labels::render(&[
            ("node_name", &self.node_name),
            ("pid", itoa::Buffer::new().format(process.pid)),
            ("comm", &String::from_utf8_lossy(usage.command.as_bytes())),
            // By now the PID of a process that has ended may be another's.
            ("exe", &if usage.running { host.executable(process.pid) } else { String::new() }),
            ("type", if container.is_some() { "container" } else { "regular" }),
            ("container_id", container.map_or("", |container| &container.id)),
            ("vm_id", ""),
        ]);
    }

    /// Gives containers and pods the names that have become known. Energy is kept for a pod whose name comes late.
    fn name_workloads(&mut self, pods: &Directory) {
        for (id, details) in self.ledger.containers.details_mut() {
            let ContainerSource { owner: Some(owner), known } = &mut details.source else { continue };
            let pod = owner.pod.as_ref().and_then(|uid| pods.get(uid));
            let name = pod.and_then(|pod| pod.containers.iter().find(|(other, _)| other == id));
            let now_known = Some(name.map(|_| Known::Name).or(pod.map(|_| Known::Pod)).unwrap_or(Known::Nothing));
            if now_known > *known {
                *known = now_known;
                details.labels = labels::render(&[
                    ("node_name", &self.node_name),
                    ("container_id", id),
                    ("container_name", name.map_or("", |(_, name)| name)),
                    ("runtime", owner.container.as_ref().map_or("", |container| container.runtime)),
                    ("pod_id", pod.map(|pod| &pod.uid).or(owner.pod.as_ref()).map_or("", String::as_str)),
                ]);
            }
        }
        for (uid, details) in self.ledger.pods.details_mut().filter(|(_, details)| details.labels.is_empty()) {
            if let Some(pod) = pods.get(uid) {
                details.labels = labels::render(&[
                    ("node_name", &self.node_name),
                    ("pod_id", &pod.uid),
                    ("pod_name", &pod.name),
                    ("pod_namespace", &pod.namespace),
                ]);
            }
        }
    }
}
