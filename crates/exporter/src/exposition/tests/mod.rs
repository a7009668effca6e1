//! From samples to series, on a made-up machine.

mod current;
mod legacy;
mod reference;
mod totals;

use std::sync::Mutex;
use std::time::Duration;

use nodewise_energy::{CgroupId, Command, Load, ProcessId, Reading, Retention, Usage, Window};
use nodewise_meters::{GpuReport, Report, Scope, Source, Status, Zone, ZoneReport, gpu};
use nodewise_runtime::metrics::Format;

use super::*;
use crate::accounts::Host;
use crate::config::Books;
use crate::pods::{Directory, PodNames, Workload};

const PLAIN_TEXT: View = View::Metrics(Representation { format: Format::Text, is_gzipped: false });
const POD: &str = "0a1b2c3d-0000-4000-8000-00000000beef";
const CONTAINER: &str = "cccccccccccccccccccccccccccccccccccccccccccccccccccccccccccccccc";
const SECOND: u64 = 1_000_000_000;
const WINDOW: Duration = Duration::from_secs(2);
/// The cgroups.
const IN_POD: u64 = 1;
const ON_HOST: u64 = 2;
const QEMU_PID: u32 = 9;

struct Machine(String);

impl Host for Machine {
    fn cgroup_path(&self, cgroup: CgroupId) -> Option<&str> {
        Some(if cgroup.0 == IN_POD { &self.0 } else { "/" })
    }

    fn executable(&self, _: u32) -> String {
        "/bin/web".to_owned()
    }

    fn command_line(&self, pid: u32) -> Vec<u8> {
        if pid == QEMU_PID { b"qemu-kvm\0-name\0db\0-uuid\0U\0".to_vec() } else { b"web\0".to_vec() }
    }
}

struct Bench {
    exposition: Exposition,
    pods: Mutex<Directory>,
    report: Report,
}

impl Bench {
    /// A package that uses 80 J in each window.
    fn new(levels: &[Level], change: impl FnOnce(&mut Books)) -> Self {
        let retention = Retention { max_accounts: 10, min_microjoules: 1, linger: Duration::from_mins(1) };
        let (node_name, redfish_node_name) = ("n".to_owned(), "rack-1".to_owned());
        let mut books =
            Books { node_name, redfish_node_name, levels: levels.to_vec(), legacy: false, retention, totals: None };
        change(&mut books);
        let exposition = Exposition::new(Accounts::new(books), Metrics::new("build_info").unwrap(), "zen-4");
        let report = Report { zones: vec![zone("package", Source::Powercap, 80)], ..Report::default() };
        Self { exposition, pods: Mutex::default(), report }
    }

    fn name_the_pod(&self) {
        let names = PodNames {
            uid: POD.to_owned(),
            name: "web".to_owned(),
            namespace: "shop".to_owned(),
            workload: Workload { kind: "Job".to_owned(), name: "import".to_owned() },
            containers: vec![(CONTAINER.to_owned(), "main".to_owned())],
        };
        self.pods.lock().unwrap().insert(POD.to_owned(), names);
    }

    /// Posts a window in which four CPUs were busy for three of their eight seconds.
    fn post(&mut self, usage: &[Usage]) {
        let window = Window { duration: WINDOW, load: Load { cpus: 4, busy_ns: 3 * SECOND, idle_ns: 5 * SECOND } };
        let host = Machine(format!("/kubepods/pod{POD}/{CONTAINER}"));
        self.exposition.update().post(window, self.report.clone(), usage, &host, &self.pods);
    }

    /// The series whose line holds `part`, sorted. On the way, the whole page is checked for repeats.
    #[track_caller]
    fn series(&mut self, part: &str) -> Vec<String> {
        let body = self.exposition.view(PLAIN_TEXT);
        let text = str::from_utf8(&body).unwrap().replace(POD, "UID").replace(CONTAINER, "ID");
        let mut seen = std::collections::BTreeSet::new();
        for line in text.lines() {
            assert!(seen.insert(line.rsplit_once(' ').unwrap().0), "{line} is there twice");
        }
        let mut lines: Vec<_> =
            text.lines().filter(|line| !line.starts_with('#') && line.contains(part)).map(str::to_owned).collect();
        lines.sort();
        lines
    }

    #[track_caller]
    fn values(&mut self, part: &str) -> Vec<String> {
        self.series(part).iter().map(|line| line.rsplit(' ').next().unwrap().to_owned()).collect()
    }
}

fn joules(count: u64) -> Reading {
    Reading { microjoules: count * 1_000_000, span: WINDOW }
}

fn zone(name: &str, source: Source, count: u64) -> ZoneReport {
    let scope = if name == "platform" { Scope::Platform } else { Scope::Cpu };
    let zone = Zone { name: name.to_owned(), path: format!("/{name}"), source, scope };
    ZoneReport { zone, reading: Some(joules(count)), status: Status { up: true, ..Status::default() }, retired: false }
}

/// It uses 100 J in each window, 20 of them idle. Process 7 does three quarters of the work, and a stranger the rest.
fn gpu() -> GpuReport {
    let device = gpu::Device { index: 0, uuid: "GPU-0".to_owned(), name: "H".to_owned(), vendor: "nvidia" };
    let (reading, status) = (Some(joules(100)), Status { up: true, ..Status::default() });
    GpuReport { device, reading, idle_microwatts: 10_000_000, processes: vec![(7, 3), (99, 1)], status }
}

fn one_second(pid: u32, cgroup: u64, running: bool) -> Usage {
    let (process, command) = (Some(ProcessId { pid, started: 1 }), Command::new(b"web"));
    Usage { process, command, cgroup: CgroupId(cgroup), moved_from: None, cpu_ns: SECOND, unbilled_ns: 0, running }
}

fn sorted<const COUNT: usize>(mut lines: [String; COUNT]) -> [String; COUNT] {
    lines.sort();
    lines
}
