//! Reconciling, on fixtures in the shape of each kind of cgroup mount.

#![cfg(test)]

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use nodewise_sampler::{CgroupMount, Procfs, Reconciled, Sampler};
use tempfile::TempDir;

/// A host whose procfs shows no process, as from another PID namespace.
struct Host {
    directory: TempDir,
    tree: PathBuf,
    is_unified: bool,
}

impl Host {
    fn each() -> impl Iterator<Item = Self> {
        [("", true), ("unified", true), ("cpu,cpuacct", false)].into_iter().map(|(mount, is_unified)| {
            let directory = TempDir::new().unwrap();
            let host = Self { tree: directory.path().join("fs/cgroup").join(mount), directory, is_unified };
            host.count("", 0);
            host.write("", if is_unified { "cgroup.controllers" } else { "tasks" }, "");
            host
        })
    }

    fn write(&self, cgroup: &str, file: &str, text: &str) {
        fs::create_dir_all(self.tree.join(cgroup)).unwrap();
        fs::write(self.tree.join(cgroup).join(file), text).unwrap();
    }

    fn set_counter(&self, cgroup: &str, microseconds: &str) {
        if self.is_unified {
            self.write(cgroup, "cpu.stat", &format!("usage_usec {microseconds}\nuser_usec 1\n"));
        } else {
            self.write(cgroup, "cpuacct.usage", &format!("{microseconds}000\n"));
        }
    }

    fn count(&self, cgroup: &str, microseconds: u64) {
        self.set_counter(cgroup, &microseconds.to_string());
    }

    fn start(&self) -> Reconciled {
        let mount = CgroupMount::find(self.directory.path()).unwrap();
        let procfs = Box::new(Procfs::new(self.directory.path(), None));
        let mut sampler = Reconciled::new(procfs, mount, |name, _| name.starts_with("pod") || name.starts_with("box"));
        assert_eq!(billed(&mut sampler), "");
        sampler
    }
}

/// `path=microseconds` for each cgroup that is billed.
fn billed(sampler: &mut Reconciled) -> String {
    let usage = sampler.sample().unwrap();
    let billed = usage.iter().filter(|usage| usage.cpu_ns > 0);
    let sorted: BTreeMap<_, _> =
        billed.map(|usage| (sampler.cgroup_path(usage.cgroup).unwrap(), usage.cpu_ns)).collect();
    sorted.iter().map(|(path, cpu_ns)| format!("{path}={}", cpu_ns / 1000)).collect::<Vec<_>>().join(" ")
}

#[test]
fn time_before_the_start_is_not_billed_but_a_new_cgroup_pays_from_zero() {
    for host in Host::each() {
        host.count("k/pod1", 900);
        host.count("k/pod1/box1", 900);
        let mut sampler = host.start();
        for (cgroup, microseconds) in [("k/pod1", 957), ("k/pod1/box1", 950), ("k/pod2", 30), ("k/pod2/box2", 30)] {
            host.count(cgroup, microseconds);
        }
        host.count("service", 500);
        assert_eq!(billed(&mut sampler), "/k/pod1=7 /k/pod1/box1=50 /k/pod2/box2=30");
        assert_eq!(billed(&mut sampler), "");
    }
}

#[test]
fn a_container_that_takes_the_place_of_another_is_found_and_the_pod_pays_for_the_one_that_left() {
    for host in Host::each() {
        host.count("pod", 100);
        host.count("pod/box1", 100);
        let mut sampler = host.start();
        fs::remove_dir_all(host.tree.join("pod/box1")).unwrap();
        host.count("pod", 130);
        host.count("pod/box2", 20);
        assert_eq!(billed(&mut sampler), "/pod=10 /pod/box2=20");
    }
}

#[test]
fn a_child_that_is_read_ahead_of_its_parent_is_not_billed_again() {
    for host in Host::each() {
        let mut sampler = host.start();
        host.count("pod", 96);
        host.count("pod/box", 100);
        assert_eq!(billed(&mut sampler), "/pod/box=100");
        host.count("pod", 100);
        assert_eq!(billed(&mut sampler), "");
    }
}

#[test]
fn a_new_container_whose_time_a_late_read_of_another_hides_is_billed_a_window_later() {
    for host in Host::each() {
        host.count("pod/box1", 0);
        host.count("pod", 0);
        let mut sampler = host.start();
        for (cgroup, microseconds) in [("pod", 100), ("pod/box1", 100), ("pod/box2", 4)] {
            host.count(cgroup, microseconds);
        }
        assert_eq!(billed(&mut sampler), "/pod/box1=100");
        host.count("pod", 104);
        assert_eq!(billed(&mut sampler), "/pod/box2=4");
    }
}

#[test]
fn a_pods_container_pays_for_a_workload_inside_it_until_that_is_found() {
    for host in Host::each() {
        host.count("pod/box", 0);
        host.count("pod", 0);
        let mut sampler = host.start();
        let bills: Vec<_> = (1..=14)
            .map(|window| {
                for cgroup in ["pod", "pod/box", "pod/box/box2"] {
                    host.count(cgroup, 10 * window);
                }
                billed(&mut sampler)
            })
            .collect();
        assert_eq!(bills, [vec!["/pod/box=10"; 12], vec!["/pod/box/box2=10"; 2]].concat());
    }
}

#[test]
fn the_pod_pays_for_a_container_whose_counter_is_garbage_and_nothing_is_billed_twice() {
    for host in Host::each() {
        host.count("pod", 100);
        host.count("pod/box", 100);
        let mut sampler = host.start();
        for (pod, container, wanted) in [(110, "-", "/pod=10"), (120, "120", "/pod=10"), (130, "130", "/pod/box=10")] {
            host.count("pod", pod);
            host.set_counter("pod/box", container);
            assert_eq!(billed(&mut sampler), wanted);
        }
    }
}

#[test]
fn a_container_whose_processes_are_hidden_runs_until_its_cgroup_goes() {
    for host in Host::each() {
        let mut sampler = host.start();
        host.count("box", 5);
        let mut running = || sampler.sample().unwrap().iter().filter(|usage| usage.running).count();
        assert_eq!([running(), running()], [1, 1]);
        fs::remove_dir_all(host.tree.join("box")).unwrap();
        assert_eq!(running(), 0);
    }
}

#[test]
fn a_container_that_works_on_after_its_last_visible_process_is_running_again() {
    for host in Host::each() {
        let process = host.directory.path().join("7");
        fs::create_dir(&process).unwrap();
        fs::write(process.join("stat"), "7 (a) S 1 7 7 0 -1 0 0 0 0 0 0 0 0 0 20 0 1 0 5 0 0").unwrap();
        fs::write(process.join("cgroup"), "0::/box").unwrap();
        host.count("box", 0);
        let mut sampler = host.start();
        let mut is_running_at = |microseconds| {
            host.count("box", microseconds);
            sampler.sample().unwrap().iter().any(|usage| usage.running)
        };
        assert!(is_running_at(1));
        fs::remove_dir_all(&process).unwrap();
        assert_eq!([2, 2, 3, 3].map(is_running_at), [false, false, true, true]);
    }
}

#[test]
fn a_cgroup_that_is_made_anew_under_its_old_name_is_followed() {
    for host in Host::each() {
        host.count("box", 100);
        let mut sampler = host.start();
        fs::remove_dir_all(host.tree.join("box")).unwrap();
        for microseconds in [20, 40] {
            host.count("box", microseconds);
            assert_eq!(billed(&mut sampler), "/box=20");
        }
    }
}
