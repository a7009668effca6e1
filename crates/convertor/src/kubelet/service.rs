//! The kubelet's unit: whether a drop-in can redirect it, and whether restarting it is harmless.

use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use super::config_files;
use crate::disk::Disk;
use crate::host::{Host, Process};
use crate::paths::{DROP_IN, KUBELET};
use crate::systemd::{Properties, Systemd};
use crate::unit::Service;

/// Installations that run the kubelet in a way of their own.
const DISTRIBUTIONS: [(&str, &[&str]); 4] = [
    ("k3s", &["k3s.service", "k3s-agent.service"]),
    ("RKE2", &["rke2-server.service", "rke2-agent.service"]),
    ("k0s", &["k0sworker.service", "k0scontroller.service"]),
    ("a snap", &["snap.microk8s.daemon-kubelite.service", "snap.kubelet.daemon.service", "snap.k8s.kubelet.service"]),
];
/// Processes that containers depend on, by the start of their names.
const CONTAINER_PROCESSES: [&str; 4] = ["containerd-shim", "conmon", "dockerd", "pause"];
/// The ages of a file and of a process come from two clocks.
const CLOCK_SLACK: Duration = Duration::from_secs(2);

pub struct KubeletService {
    /// The owner's `ExecStart`.
    pub command: String,
    /// What that expands to, if we can tell.
    pub arguments: Option<Vec<String>>,
    program: PathBuf,
}

/// The state of `kubelet.service`, which must exist.
pub fn find(host: &dyn Host) -> Result<Properties> {
    let unit = Systemd(host).show(KUBELET)?;
    if !unit.is_active() {
        for (distribution, units) in DISTRIBUTIONS {
            for name in units {
                let runs = Systemd(host).show(name)?.is_active();
                ensure!(!runs, "the kubelet is run by {distribution} ({name}), which is not supported");
            }
        }
    }
    ensure!(unit.exists(), "the host has no {KUBELET}");
    ensure!(unit.get("Id") == KUBELET, "{KUBELET} is only an alias of {}", unit.get("Id"));
    ensure!(unit.get("LoadState") == "loaded", "{KUBELET} is not loaded but {}", unit.get("LoadState"));
    Ok(unit)
}

impl KubeletService {
    pub fn read(host: &dyn Host, unit: &Properties) -> Result<Self> {
        let (disk, ours) = (Disk(host), Path::new(DROP_IN));
        let service = Service::read(Systemd(host), unit, Some(ours))?;
        if let Some(later) = service.commands_from.as_ref().filter(|path| path.file_name() >= ours.file_name()) {
            bail!("{} sets ExecStart, and would override {DROP_IN}", later.display());
        }
        let program = service.program(disk)?;
        let mut magic = Vec::new();
        disk.open(&program).context("the kubelet would not start again")?.take(4).read_to_end(&mut magic)?;
        let is_kubelet = program.file_name().is_some_and(|name| name.to_string_lossy().contains("kubelet"));
        let name = program.display();
        ensure!(
            is_kubelet && magic == b"\x7fELF",
            "ExecStart runs {name}, a wrapper or a shell and not the kubelet itself"
        );
        let arguments = service.arguments(Systemd(host)).context("the kubelet would not start again")?;
        let ends_flags = arguments.iter().flatten().any(|argument| argument == "--");
        ensure!(!ends_flags, "ExecStart has the argument --, after which the kubelet would ignore our flags");
        Ok(Self { command: service.command()?.to_owned(), arguments, program })
    }

    /// A rollback can only bring back what is on the disk, so that must be what is known to work.
    pub fn check_unchanged(&self, disk: Disk, process: &Process) -> Result<()> {
        let (program, advice) = (disk.real(&self.program).metadata()?, "reload systemd and restart the kubelet first");
        let name = self.program.display();
        ensure!(
            (program.dev(), program.ino()) == process.program,
            "the running kubelet is not the {name} on the disk: {advice}"
        );
        // A time that is yet to come tells nothing, and no restart would get past it.
        let age = |file: &Path| disk.real(file).metadata().ok()?.modified().ok()?.elapsed().ok();
        for file in config_files(disk, &process.arguments, &process.directory) {
            let is_newer = age(&file).is_some_and(|age| age + CLOCK_SLACK < process.age);
            ensure!(!is_newer, "{} was written after the kubelet started: restart the kubelet first", file.display());
        }
        let Some(arguments) = self.arguments.as_ref().filter(|&arguments| *arguments != process.arguments) else {
            return Ok(());
        };
        let only_in = |these: &[String], those: &[String]| these.iter().find(|one| !those.contains(one)).cloned();
        let odd = only_in(arguments, &process.arguments).or_else(|| only_in(&process.arguments, arguments));
        let flag = odd.as_ref().and_then(|odd| odd.split('=').next()).unwrap_or("the order of the flags");
        bail!("{KUBELET} has changed on the disk since the kubelet started ({flag}): {advice}")
    }
}

pub fn check_containers_survive(disk: Disk, unit: &Properties) -> Result<()> {
    let mut dependents = ["RequiredBy", "BoundBy", "ConsistsOf"].iter().flat_map(|name| unit.get(name).split(' '));
    ensure!(
        !dependents.any(|name| name == "docker.service"),
        "a restart of {KUBELET} would restart docker.service too"
    );
    let (mode, group) = (unit.get("KillMode"), unit.get("ControlGroup"));
    if matches!(mode, "process" | "none") || group.is_empty() {
        return Ok(());
    }
    for tree in ["", "/unified", "/systemd"] {
        let directory = format!("/sys/fs/cgroup{tree}{group}");
        let pids = disk.read(format!("{directory}/cgroup.procs")).unwrap_or_default();
        let mut names = pids.lines().filter_map(|pid| disk.read(format!("/proc/{pid}/comm")).ok());
        let holds_containers = names.any(|name| CONTAINER_PROCESSES.iter().any(|known| name.starts_with(known)))
            || disk.exists(format!("{directory}/kubepods"));
        ensure!(
            !holds_containers,
            "containers run in the cgroup of {KUBELET}, and with KillMode={mode} a restart would end them"
        );
    }
    Ok(())
}
