//! Both samplers against the running kernel, with the kernel's own cgroup counter as the judge.

#![cfg(test)]

mod cgroup;

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use nodewise_energy::Usage;
use nodewise_sampler::{CgroupMount, Ebpf, Procfs, Reconciled, Sampler};

use self::cgroup::Cgroup;

const STORM: &str = "for ((i = 0; i < 3000; i++)); do /bin/true; done";
const SPIN: &str = "for ((i = 0; i < 100000; i++)); do :; done";

/// Runs a script in the cgroup to its end, while the sampler waits.
fn run(cgroup: &Cgroup, script: &str, sampler: &mut dyn Sampler) {
    let mut child = cgroup.command(script).spawn().unwrap();
    while child.try_wait().unwrap().is_none() {
        sampler.wait(Duration::from_millis(20), None);
    }
}

/// Samples until the kernel has had time to free the last thread. Each usage comes with the name of its cgroup.
fn settle(sampler: &mut dyn Sampler) -> Vec<(String, Usage)> {
    let mut found = Vec::new();
    for _ in 0..5 {
        for usage in sampler.sample().unwrap() {
            let path = sampler.cgroup_path(usage.cgroup).unwrap_or_default();
            found.push((path.rsplit('/').next().unwrap().to_owned(), usage));
        }
        std::thread::sleep(Duration::from_millis(200));
    }
    found
}

fn under<'a>(name: &'a str, usage: &'a [(String, Usage)]) -> impl Iterator<Item = &'a Usage> {
    usage.iter().filter(move |(cgroup, _)| cgroup == name).map(|(_, usage)| usage)
}

fn sum_ns<'a>(usage: impl Iterator<Item = &'a Usage>) -> u64 {
    usage.map(|usage| usage.cpu_ns).sum()
}

#[track_caller]
fn assert_within(percent: u64, sampled_ns: u64, counted_ns: u64) {
    println!("sampled {sampled_ns} ns, the kernel counted {counted_ns} ns");
    assert!(counted_ns > 0 && sampled_ns.abs_diff(counted_ns) * 100 <= counted_ns * percent);
}

fn started<S: Sampler>(mut sampler: S) -> S {
    sampler.sample().unwrap();
    sampler
}

fn procfs() -> Procfs {
    Procfs::new(Path::new("/proc"), None)
}

fn reconciled(sampler: impl Sampler + 'static) -> Reconciled {
    let mount = CgroupMount::find(Path::new("/sys")).unwrap();
    started(Reconciled::new(Box::new(sampler), mount, |name, _| name.starts_with("workload-")))
}

fn workload(purpose: &str) -> Cgroup {
    Cgroup::new(&format!("workload-{purpose}-{}", std::process::id()))
}

#[test]
#[ignore = "needs root, to load eBPF and make a cgroup"]
fn ebpf_bills_a_storm_of_short_processes_to_a_cgroup_that_is_gone() {
    let mut sampler = started(Ebpf::load().unwrap());
    let cgroup = workload("storm");
    run(&cgroup, STORM, &mut sampler);
    let (name, counted_ns) = (cgroup.name(), cgroup.cpu_ns());
    drop(cgroup);

    let usage = settle(&mut sampler);
    assert_within(2, sum_ns(under(&name, &usage)), counted_ns);
    let short = under(&name, &usage).filter(|usage| usage.command.as_bytes() == b"true" && !usage.running);
    let listed = short.map(|usage| usage.process).collect::<BTreeSet<_>>().len();
    // Most of them have no time yet when they exit, and about one in a thousand is freed without an event.
    assert!((2970..=3000).contains(&listed), "{listed}");
    assert_eq!(sampler.lost_events(), 0);

    let (start, id) = (Instant::now(), under(&name, &usage).next().unwrap().cgroup);
    while sampler.cgroup_path(id).is_some() {
        assert!(start.elapsed() < Duration::from_secs(30), "an empty cgroup is never forgotten");
        std::thread::sleep(Duration::from_millis(200));
        sampler.sample().unwrap();
    }
}

/// The sampler does not wait meanwhile, so it can miss what it likes.
fn a_storm_is_billed_to_the_nanosecond(sampler: &mut Reconciled) {
    let cgroup = workload("exact");
    assert!(cgroup.command(STORM).status().unwrap().success());
    assert_within(0, sum_ns(under(&cgroup.name(), &settle(sampler))), cgroup.cpu_ns());
}

#[test]
#[ignore = "needs root, to make a cgroup"]
fn counters_make_up_for_procfs_as_root() {
    a_storm_is_billed_to_the_nanosecond(&mut reconciled(procfs()));
}

#[test]
#[ignore = "needs root, to make a cgroup"]
fn an_open_counter_is_let_go_with_its_cgroup_and_its_successor_is_read_as_root() {
    let mut sampler = reconciled(procfs());
    let is_open = |cgroup: &Path| {
        let mut files = fs::read_dir("/proc/self/fd").unwrap().flatten();
        files.any(|file| fs::read_link(file.path()).is_ok_and(|target| target.starts_with(cgroup)))
    };
    let mut directory = None;
    // The second counts less, or it could pass for the first.
    for script in [SPIN, "true"] {
        let cgroup = workload("anew");
        assert!(cgroup.command(script).status().unwrap().success());
        assert_within(0, sum_ns(under(&cgroup.name(), &settle(&mut sampler))), cgroup.cpu_ns());
        assert!(is_open(directory.insert(cgroup.0.clone())));
    }
    sampler.sample().unwrap();
    assert!(!is_open(&directory.unwrap()));
}

#[test]
#[ignore = "needs root, to load eBPF and make a cgroup"]
fn counters_make_up_for_a_full_ebpf_ring() {
    let mut sampler = reconciled(Ebpf::load().unwrap());
    let start = Instant::now();
    while sampler.lost_events() == 0 {
        assert!(start.elapsed() < Duration::from_mins(1));
        std::thread::spawn(|| {}).join().unwrap();
    }
    a_storm_is_billed_to_the_nanosecond(&mut sampler);
}

#[test]
#[ignore = "needs root, to load eBPF and make a cgroup"]
fn counters_make_up_for_a_full_ebpf_map_and_nothing_is_claimed_twice() {
    let mut sampler = reconciled(Ebpf::load_with_room_for(1).unwrap());
    let cgroup = workload("nameless");
    run(&cgroup, SPIN, &mut sampler);

    let usage = settle(&mut sampler);
    assert_within(0, sum_ns(under(&cgroup.name(), &usage)), cgroup.cpu_ns());
    assert!(under(&cgroup.name(), &usage).all(|usage| usage.process.is_none()));
    let shells: Vec<_> = under("", &usage).filter(|usage| usage.command.as_bytes() == b"bash").collect();
    assert!(shells.iter().any(|usage| usage.cpu_ns == 0 && usage.unbilled_ns > cgroup.cpu_ns() / 2), "{shells:?}");
    assert!(sampler.lost_events() > 0);
}

fn a_process_that_moves_pays_in_both_cgroups(sampler: &mut Reconciled) {
    let (first, second) = (workload("first"), workload("second"));
    let script = format!("echo; read; {SPIN}; {SPIN}; {}; {SPIN}; echo; read", second.join_command());
    let mut child = first.command(&script).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut usage = Vec::new();
    for _ in 0..2 {
        std::io::Read::read_exact(child.stdout.as_mut().unwrap(), &mut [0]).unwrap();
        usage.extend(settle(sampler));
        std::io::Write::write_all(child.stdin.as_mut().unwrap(), b"\n").unwrap();
    }
    assert!(child.wait().unwrap().success());

    for cgroup in [first, second] {
        let name = cgroup.name();
        let own = under(&name, &usage).filter(|usage| usage.process.is_some_and(|id| id.pid == child.id()));
        // procfs counts in steps of 10 ms.
        assert_within(15, sum_ns(own), cgroup.cpu_ns());
    }
}

#[test]
#[ignore = "needs root, to load eBPF and make cgroups"]
fn ebpf_follows_a_move_between_cgroups() {
    a_process_that_moves_pays_in_both_cgroups(&mut reconciled(Ebpf::load().unwrap()));
}

#[test]
#[ignore = "needs root, to load eBPF and make cgroups"]
fn ebpf_follows_a_move_between_cgroups_that_are_gone_by_the_next_sample() {
    let mut sampler = reconciled(Ebpf::load().unwrap());
    let cgroups = [workload("first"), workload("second")];
    run(&cgroups[0], &format!("{SPIN}; {SPIN}; {}; {SPIN}", cgroups[1].join_command()), &mut sampler);
    let counted = cgroups.map(|cgroup| (cgroup.name(), cgroup.cpu_ns()));

    let usage = settle(&mut sampler);
    for (name, counted_ns) in counted {
        assert_within(2, sum_ns(under(&name, &usage)), counted_ns);
    }
}

#[test]
#[ignore = "needs root, to make cgroups"]
fn procfs_follows_a_move_between_cgroups_as_root() {
    a_process_that_moves_pays_in_both_cgroups(&mut reconciled(procfs()));
}

#[test]
#[ignore = "needs root, to make cgroups"]
fn the_parent_pays_for_a_cgroup_that_procfs_never_saw_as_root() {
    let mut sampler = reconciled(procfs());
    let pod = workload("pod");
    run(&pod.child("workload-container"), SPIN, &mut sampler);
    assert_within(0, sum_ns(under(&pod.name(), &settle(&mut sampler))), pod.cpu_ns());
}

fn own_cpu_ns() -> u64 {
    let time = rustix::time::clock_gettime(rustix::time::ClockId::ProcessCPUTime);
    Duration::try_from(time).unwrap().as_nanos().try_into().unwrap()
}

/// Burns a second of CPU time in threads that end, and checks what the sampler bills to this process.
fn threads_are_billed_to_their_process(sampler: &mut dyn Sampler) {
    let earliest = own_cpu_ns();
    sampler.sample().unwrap();
    let before = own_cpu_ns();
    while own_cpu_ns() - before < 1_000_000_000 {
        let start = Instant::now();
        std::thread::spawn(move || while start.elapsed() < Duration::from_millis(20) {}).join().unwrap();
    }
    // A sample takes time itself, and reads the kernel's figure somewhere in that.
    let least_ns = own_cpu_ns() - before;
    let usage = sampler.sample().unwrap();
    let most_ns = own_cpu_ns() - earliest;

    let own: Vec<_> =
        usage.iter().filter(|usage| usage.process.is_some_and(|id| id.pid == std::process::id())).collect();
    assert_eq!(own.len(), 1);
    assert!(own[0].running);
    assert_eq!(own[0].command.as_bytes(), fs::read("/proc/self/comm").unwrap().trim_ascii_end());
    assert_within(4, own[0].cpu_ns, own[0].cpu_ns.clamp(least_ns, most_ns));
}

#[test]
#[ignore = "needs root, to load eBPF"]
fn ebpf_bills_threads_to_their_process() {
    threads_are_billed_to_their_process(&mut Ebpf::load().unwrap());
}

#[test]
fn procfs_bills_threads_to_their_process() {
    threads_are_billed_to_their_process(&mut procfs());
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
