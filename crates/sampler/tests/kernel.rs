//! Both samplers against the running kernel, with the kernel's own cgroup counter as the judge.

#![cfg(test)]

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use nodewise_energy::Usage;
use nodewise_sampler::{Ebpf, Procfs, Sampler};

/// A cgroup of the test's own, in the tree that counts CPU time.
struct Cgroup {
    name: String,
    directory: PathBuf,
}

impl Cgroup {
    fn new(purpose: &str) -> Self {
        let v1 = Path::new("/sys/fs/cgroup/cpuacct");
        let name = format!("nodewise-{purpose}-{}", std::process::id());
        let directory = if v1.exists() { v1 } else { Path::new("/sys/fs/cgroup") }.join(&name);
        fs::create_dir(&directory).unwrap();
        Self { name, directory }
    }

    /// Runs a script in the cgroup to its end while the sampler waits, and gives the CPU time that the kernel counted.
    fn run(&self, script: &str, sampler: &mut dyn Sampler) -> u64 {
        let script = format!("echo $$ > {}/cgroup.procs; {script}", self.directory.display());
        let mut child = Command::new("bash").args(["-c", &script]).spawn().unwrap();
        while child.try_wait().unwrap().is_none() {
            sampler.wait(Duration::from_millis(20));
        }
        if let Ok(text) = fs::read_to_string(self.directory.join("cpuacct.usage")) {
            return text.trim().parse().unwrap();
        }
        let text = fs::read_to_string(self.directory.join("cpu.stat")).unwrap();
        text.split_whitespace().nth(1).unwrap().parse::<u64>().unwrap() * 1000
    }
}

impl Drop for Cgroup {
    fn drop(&mut self) {
        let _ = fs::remove_dir(&self.directory);
    }
}

/// Samples until the kernel has had time to free the last thread, and keeps what was used in the named cgroup.
fn usage_in(name: &str, sampler: &mut dyn Sampler) -> Vec<Usage> {
    let mut found = Vec::new();
    for _ in 0..5 {
        let usage = sampler.sample().unwrap();
        found.extend(
            usage.iter().filter(|usage| sampler.cgroup_path(usage.cgroup).is_some_and(|path| path.ends_with(name))),
        );
        sampler.wait(Duration::from_millis(200));
    }
    found
}

fn assert_within(percent: u64, sampled_ns: u64, counted_ns: u64) {
    println!("sampled {sampled_ns} ns, the kernel counted {counted_ns} ns");
    assert!(sampled_ns.abs_diff(counted_ns) * 100 <= counted_ns * percent);
}

fn started_ebpf() -> Ebpf {
    let mut sampler = Ebpf::load().unwrap();
    sampler.sample().unwrap();
    sampler
}

#[test]
#[ignore = "needs root, to load eBPF and make a cgroup"]
fn ebpf_bills_a_storm_of_short_processes_to_a_cgroup_that_is_gone() {
    let mut sampler = started_ebpf();
    let cgroup = Cgroup::new("storm");
    let name = cgroup.name.clone();
    let counted_ns = cgroup.run("for ((i = 0; i < 3000; i++)); do /bin/true; done", &mut sampler);
    drop(cgroup);

    let usage = usage_in(&name, &mut sampler);
    assert_within(2, usage.iter().map(|usage| usage.cpu_ns).sum(), counted_ns);
    let short = usage.iter().filter(|usage| usage.command.as_bytes() == b"true" && !usage.running);
    let listed = short.map(|usage| usage.process).collect::<std::collections::BTreeSet<_>>().len();
    // Most of them have no time yet when they exit, and about one in a thousand is freed without an event.
    assert!((2970..=3000).contains(&listed), "{listed}");
    assert_eq!(sampler.lost_events(), 0);

    let start = Instant::now();
    while sampler.cgroup_path(usage[0].cgroup).is_some() {
        assert!(start.elapsed() < Duration::from_secs(30), "an empty cgroup is never forgotten");
        sampler.wait(Duration::from_millis(200));
        sampler.sample().unwrap();
    }
}

#[test]
#[ignore = "needs root, to load eBPF"]
fn ebpf_counts_the_exits_that_overflow_its_ring() {
    let sampler = started_ebpf();
    let start = Instant::now();
    while sampler.lost_events() == 0 {
        assert!(start.elapsed() < Duration::from_mins(1));
        std::thread::spawn(|| {}).join().unwrap();
    }
}

fn own_cpu_ns() -> u64 {
    let time = rustix::time::clock_gettime(rustix::time::ClockId::ProcessCPUTime);
    Duration::try_from(time).unwrap().as_nanos().try_into().unwrap()
}

/// Burns a second of CPU time in threads that end, and checks what the sampler bills to this process.
fn threads_are_billed_to_their_process(sampler: &mut dyn Sampler) {
    sampler.sample().unwrap();
    let before = own_cpu_ns();
    while own_cpu_ns() - before < 1_000_000_000 {
        let start = Instant::now();
        std::thread::spawn(move || while start.elapsed() < Duration::from_millis(20) {}).join().unwrap();
    }
    let usage = sampler.sample().unwrap();
    let counted_ns = own_cpu_ns() - before;

    let own: Vec<_> =
        usage.iter().filter(|usage| usage.process.is_some_and(|id| id.pid == std::process::id())).collect();
    assert_eq!(own.len(), 1);
    assert!(own[0].running);
    assert_eq!(own[0].command.as_bytes(), fs::read("/proc/self/comm").unwrap().trim_ascii_end());
    assert_within(10, own[0].cpu_ns, counted_ns);
}

#[test]
#[ignore = "needs root, to load eBPF"]
fn ebpf_bills_threads_to_their_process() {
    threads_are_billed_to_their_process(&mut Ebpf::load().unwrap());
}

#[test]
fn procfs_bills_threads_to_their_process() {
    threads_are_billed_to_their_process(&mut Procfs::new(Path::new("/proc")));
}

#[test]
#[ignore = "needs root, to load eBPF and make a PID namespace"]
fn ebpf_uses_the_pids_of_its_own_namespace() {
    let output = Command::new("unshare")
        .args(["--pid", "--fork", "--mount-proc"])
        .arg(std::env::current_exe().unwrap())
        .args(["--ignored", "--exact", "ebpf_bills_threads_to_their_process"])
        .stderr(Stdio::inherit())
        .output()
        .unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(report.contains("1 passed"), "{report}");
}
