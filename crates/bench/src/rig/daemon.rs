//! A daemon that is being measured.

use std::ffi::OsStr;
use std::io::Read;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use flate2::read::GzDecoder;
use tempfile::NamedTempFile;
use ureq::Agent;

use super::{Cgroup, NAMESPACE, Page, Process, Rig, THIS_NODE, bpf, field, read};

/// Where each serves its metrics. One runs at a time, in the cluster's own network namespace.
pub const PORT: u16 = 9103;
/// As Prometheus asks.
const ACCEPT: &str = "application/openmetrics-text;version=1.0.0;q=0.5,text/plain;version=0.0.4;q=0.2,*/*;q=0.1";
const MIB: f64 = 1024.0 * 1024.0;

pub struct Daemon {
    process: Process,
    cgroup: Cgroup,
    log: NamedTempFile,
    scraper: Agent,
}

impl Daemon {
    /// Starts it, lets `work` measure it, and ends it. An error is followed by the end of its log.
    pub fn run<T>(
        rig: &Rig,
        program: impl AsRef<OsStr>,
        set_up: impl FnOnce(&mut Command) -> &mut Command,
        work: impl FnOnce(&Self) -> anyhow::Result<T>,
    ) -> anyhow::Result<T> {
        let (cgroup, log) = (rig.cgroup.child("daemon")?, NamedTempFile::new()?);
        let mut command = cgroup.command(program);
        command
            .env("KUBECONFIG", &rig.kubeconfig)
            .envs([("KUBERNETES_NAMESPACE", NAMESPACE), ("NODE_NAME", THIS_NODE)]);
        let output = log.reopen()?;
        let process = Process::spawn(set_up(command.stdout(output.try_clone()?).stderr(output)))?;
        let scraper = Agent::config_builder().proxy(None).timeout_global(Some(Duration::from_mins(1))).build().into();
        let daemon = Self { process, cgroup, log, scraper };
        work(&daemon).inspect_err(|_| {
            let log = read(daemon.log.path()).unwrap_or_default();
            log.lines().skip(log.lines().count().saturating_sub(20)).for_each(|line| eprintln!("{line}"));
        })
    }

    fn pid(&self) -> u32 {
        self.process.0.id()
    }

    /// With what its eBPF programs take from others, as far as the kernel has timed that.
    pub fn cpu(&self) -> anyhow::Result<Duration> {
        Ok(self.cgroup.cpu()? + self.time_in_others()?.0)
    }

    pub fn time_in_others(&self) -> anyhow::Result<(Duration, u64)> {
        bpf::time_in_others(self.pid())
    }

    /// In MiB: all that is resident, its own code and its eBPF maps included.
    pub fn memory(&self) -> anyhow::Result<f64> {
        self.memory_by("VmRSS:")
    }

    /// The most of that since it started.
    pub fn peak_memory(&self) -> anyhow::Result<f64> {
        self.memory_by("VmHWM:")
    }

    fn memory_by(&self, key: &str) -> anyhow::Result<f64> {
        let kib = field(&read(format!("/proc/{}/status", self.pid()))?, key).context("the daemon has ended")?;
        Ok((kib * 1024 + bpf::memory(self.pid())?) as f64 / MIB)
    }

    /// Its metrics, and the time until their last byte had come.
    pub fn scrape(&self) -> anyhow::Result<(Page, Duration)> {
        let (start, mut body, mut text) = (Instant::now(), Vec::new(), String::new());
        let request = self.scraper.get(format!("http://127.0.0.1:{PORT}/metrics"));
        let mut answer = request.header("Accept", ACCEPT).header("Accept-Encoding", "gzip").call()?;
        answer.body_mut().as_reader().read_to_end(&mut body)?;
        let time = start.elapsed();
        ensure!(answer.headers().get("Content-Encoding").is_some_and(|name| name == "gzip"), "it did not compress");
        GzDecoder::new(&*body).read_to_string(&mut text)?;
        Ok((Page(text), time))
    }
}
