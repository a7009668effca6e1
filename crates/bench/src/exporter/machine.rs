//! Pods as a kubelet with containerd and systemd would run them: an object, two cgroups, and processes.

use std::collections::VecDeque;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, ensure};
use serde_json::{Value, json};

use crate::rig::{Api, Cgroup, Process, Rig, THIS_NODE};

const PODS: &str = "/api/v1/namespaces/bench/pods";
/// What all active processes together use each second, however many they are.
const WORK: Duration = Duration::from_millis(500);

/// The fields are in the order in which they must go.
pub struct Machine<'a> {
    pub pods: VecDeque<Pod<'a>>,
    class: Cgroup,
    _all: Cgroup,
    api: &'a Api,
    random: fastrand::Rng,
    /// Of an active process, each second.
    work: Duration,
}

pub struct Pod<'a> {
    processes: Vec<Process>,
    pub container: Cgroup,
    _cgroup: Cgroup,
    pub container_id: String,
    path: String,
    api: &'a Api,
}

impl<'a> Machine<'a> {
    pub fn empty(rig: &'a Rig) -> anyhow::Result<Self> {
        let all = rig.cgroup.child("kubepods.slice")?;
        let (class, random) = (all.child("kubepods-burstable.slice")?, fastrand::Rng::with_seed(1));
        Ok(Self { pods: VecDeque::new(), class, _all: all, api: &rig.api, random, work: Duration::ZERO })
    }

    /// A tenth of the processes are active, and some of those are in every container.
    pub fn with_load(rig: &'a Rig, processes: usize) -> anyhow::Result<Self> {
        let (mut machine, containers, active) = (Self::empty(rig)?, rig.size.containers, processes.div_ceil(10));
        ensure!(active >= containers, "{containers} containers take at least ten times as many processes");
        machine.work = (WORK / u32::try_from(active)?).min(WORK / 20);
        for place in 0..containers {
            let share = |count: usize| count / containers + usize::from(place < count % containers);
            machine.add_loaded_pod(share(processes), share(active))?;
        }
        Ok(machine)
    }

    fn add_loaded_pod(&mut self, processes: usize, active: usize) -> anyhow::Result<()> {
        let (mut pod, ourselves) = (self.new_pod()?, std::env::current_exe()?);
        for place in 0..processes {
            if place < active {
                pod.start(&ourselves, &["work", &self.work.as_micros().to_string()])?;
            } else {
                pod.start("sleep", &["infinity"])?;
            }
        }
        pod.container.wait_for_processes(processes)?;
        self.pods.push_back(pod);
        Ok(())
    }

    /// Ends the oldest pod, and starts one like it.
    pub fn replace_a_pod(&mut self) -> anyhow::Result<()> {
        let processes = self.pods.pop_front().context("there is no pod")?.processes.len();
        self.add_loaded_pod(processes, processes.div_ceil(10))
    }

    /// One with no process yet.
    pub fn new_pod(&mut self) -> anyhow::Result<Pod<'a>> {
        let container_id = format!("{:032x}{:032x}", self.random.u128(..), self.random.u128(..));
        let name = format!("web-7c9f8b6d54-{}", &container_id[..8]);
        let owner = json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web-7c9f8b6d54", "uid": "1", "controller": true});
        let object = json!({
            "metadata": {"name": name, "labels": {"pod-template-hash": "7c9f8b6d54"}, "ownerReferences": [owner]},
            "spec": {"nodeName": THIS_NODE, "containers": [{"name": "app", "image": "localhost/app"}]},
        });
        let made: Value = serde_json::from_str(&self.api.create(PODS, &object)?)?;
        let uid = made["metadata"]["uid"].as_str().context("a pod has no UID")?.replace('-', "_");
        let container = json!({
            "name": "app", "image": "localhost/app", "imageID": "", "ready": true, "restartCount": 0,
            "containerID": format!("containerd://{container_id}"), "state": {"running": {}},
        });
        let path = format!("{PODS}/{name}");
        self.api.patch(
            &format!("{path}/status"),
            &json!({"status": {"phase": "Running", "containerStatuses": [container]}}),
        )?;
        let cgroup = self.class.child(&format!("kubepods-burstable-pod{uid}.slice"))?;
        let container = cgroup.child(&format!("cri-containerd-{container_id}.scope"))?;
        Ok(Pod { processes: Vec::new(), container, _cgroup: cgroup, container_id, path, api: self.api })
    }
}

impl Pod<'_> {
    pub fn start(&mut self, program: impl AsRef<std::ffi::OsStr>, arguments: &[&str]) -> anyhow::Result<()> {
        self.processes.push(Process::spawn(self.container.command(program).args(arguments))?);
        Ok(())
    }

    /// Its processes stay, and do nothing more.
    pub fn pause(&self) -> anyhow::Result<()> {
        let pids = self.processes.iter().map(|process| process.0.id().to_string());
        let status = Command::new("sh").args(["-c", r#"kill -STOP "$@""#, "sh"]).args(pids).status()?;
        ensure!(status.success(), "a container's processes do not pause");
        Ok(())
    }

    /// Ends its processes, and gives the CPU time that the kernel has counted.
    pub fn stop(&mut self) -> anyhow::Result<Duration> {
        self.processes.clear();
        self.container.wait_for_processes(0)?;
        self.container.cpu()
    }

    /// Runs this many processes that end at once, one after another.
    pub fn run_short_processes(&self, count: u32) -> anyhow::Result<()> {
        let script = format!("i=0; while [ $i -lt {count} ]; do /bin/true; i=$((i + 1)); done");
        ensure!(self.container.command("sh").args(["-c", &script]).status()?.success(), "short processes do not run");
        Ok(())
    }
}

impl Drop for Pod<'_> {
    fn drop(&mut self) {
        if let Err(error) = self.api.delete(&self.path) {
            eprintln!("cannot delete a pod: {error:#}");
        }
    }
}
