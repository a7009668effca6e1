//! Turns each thread's running total into CPU time for each process, cgroup and window. It does no I/O.
//!
//! Sweeps and exit events race with each other. Both carry totals, so their order does not matter: only the rise over
//! the highest total yet seen is billed.

use std::collections::hash_map::Entry;

use foldhash::{HashMap, HashSet};
use nodewise_energy::{CgroupId, Command, ProcessId, Usage};

use super::record::{LEFT, RUNNING, Runtime, Thread};

/// How long an exited thread's final time is awaited. It can be late by a lazy RCU grace period, or lost.
const FREE_DEADLINE_NS: u64 = 15_000_000_000;
/// No more threads than the kernel has ids for are followed.
const MAX_THREADS: usize = 4 << 20;
/// Past this many processes that ended in one window, the rest are summed for each cgroup.
const MAX_ENDED_PROCESSES: usize = 8192;

#[derive(Debug, Default)]
pub(super) struct Tracker {
    threads: HashMap<(u64, u64), Tracked>,
    /// In the sweep's order, where neighbours often share a cgroup.
    window: Vec<Usage>,
    places: HashMap<(Option<ProcessId>, CgroupId), usize>,
    ended_processes: usize,
    /// Every cgroup that a record of this window named, or moved from. The kernel keeps its name until we let go.
    cgroups: HashSet<CgroupId>,
    /// When the last sweep began, by the kernel's clock. Nothing before the first.
    swept_at: Option<u64>,
}

#[derive(Clone, Copy, Debug)]
struct Tracked {
    process: ProcessId,
    command: Command,
    cgroup: CgroupId,
    billed_ns: u64,
    /// The value of `swept_at` when it was last heard of.
    heard_at: Option<u64>,
}

impl Tracker {
    /// Takes in a thread from a sweep, its exit or its move.
    pub fn saw(&mut self, thread: &Thread) {
        let Runtime { task, started, cpu_ns } = thread.runtime;
        self.cgroups.insert(CgroupId(thread.cgroup));
        let is_full = self.threads.len() >= MAX_THREADS;
        let entry = self.threads.entry((task, started));
        let known = if let Entry::Occupied(known) = &entry { Some(*known.get()) } else { None };
        let billed_ns = match known {
            Some(known) => known.billed_ns,
            None if is_full => return,
            None if self.swept_at.is_some_and(|swept_at| started >= swept_at) => 0,
            // It is older than our view of it: this is the first sweep, or exec gave it its leader's start time.
            None => cpu_ns,
        };
        let tracked = Tracked {
            process: ProcessId { pid: thread.pid, started: thread.process_started },
            command: Command(thread.command),
            cgroup: known.filter(|_| thread.kind == LEFT).map_or(CgroupId(thread.cgroup), |known| known.cgroup),
            billed_ns: billed_ns.max(cpu_ns),
            heard_at: self.swept_at,
        };
        entry.insert_entry(tracked);
        let unbilled_ns = if self.swept_at.is_none() { cpu_ns.saturating_add(thread.ended_threads_ns) } else { 0 };
        self.bill(&tracked, cpu_ns.saturating_sub(billed_ns), unbilled_ns, thread.kind == RUNNING);
        if let Some(known) = known.filter(|known| known.cgroup != tracked.cgroup)
            && let Some(&place) = self.places.get(&(Some(tracked.process), tracked.cgroup))
        {
            self.window[place].moved_from = Some(known.cgroup);
            self.cgroups.insert(known.cgroup);
        }
    }

    /// Takes in a thread's final time.
    pub fn freed(&mut self, runtime: &Runtime) {
        if let Some(tracked) = self.threads.remove(&(runtime.task, runtime.started))
            && self.swept_at.is_some()
        {
            self.bill(&tracked, runtime.cpu_ns.saturating_sub(tracked.billed_ns), 0, false);
        }
    }

    fn bill(&mut self, thread: &Tracked, cpu_ns: u64, unbilled_ns: u64, running: bool) {
        let mut process = Some(thread.process);
        if !running && !self.places.contains_key(&(process, thread.cgroup)) {
            if cpu_ns == 0 {
                return;
            }
            self.ended_processes += 1;
            process = process.filter(|_| self.ended_processes <= MAX_ENDED_PROCESSES);
        }
        let (command, cgroup) = (thread.command, thread.cgroup);
        let blank = Usage { process, command, cgroup, moved_from: None, cpu_ns: 0, unbilled_ns: 0, running };
        let place = *self.places.entry((process, cgroup)).or_insert_with(|| {
            self.window.push(blank);
            self.window.len() - 1
        });
        let usage = &mut self.window[place];
        usage.cpu_ns = usage.cpu_ns.saturating_add(cpu_ns);
        if running {
            usage.unbilled_ns = usage.unbilled_ns.saturating_add(unbilled_ns);
            usage.command = command;
            usage.running = true;
        }
    }

    /// Ends the window with the sweep that began at `swept_at`. Also gives the cgroups that are or may yet be billed.
    pub fn close_window(&mut self, swept_at: u64) -> (Vec<Usage>, HashSet<CgroupId>) {
        let next = Vec::with_capacity(self.window.len() + self.window.len() / 8);
        let usage = std::mem::replace(&mut self.window, next);
        let mut cgroups = std::mem::take(&mut self.cgroups);
        cgroups.extend(usage.iter().map(|usage| usage.cgroup));
        let window_start = self.swept_at.replace(swept_at);
        self.threads.retain(|_, thread| {
            let silent_ns = window_start.unwrap_or(0).saturating_sub(thread.heard_at.unwrap_or(0));
            let keep = silent_ns <= FREE_DEADLINE_NS;
            if keep {
                cgroups.insert(thread.cgroup);
            }
            keep
        });
        self.ended_processes = 0;
        self.threads.shrink_to(2 * self.threads.len());
        self.places.clear();
        self.places.shrink_to(usage.len() + usage.len() / 2);
        (usage, cgroups)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const EXITED: u32 = 2;
    const ENTERED: u32 = 5;

    /// The only thread of process `pid`.
    fn thread(pid: u32, started: u64, cpu_ns: u64, kind: u32) -> Thread {
        let runtime = Runtime { task: pid.into(), started, cpu_ns };
        Thread { runtime, process_started: started, ended_threads_ns: 0, cgroup: 1, pid, kind, command: [0; 16] }
    }

    /// A tracker whose first sweep, at time 100, met these threads.
    fn after_first_sweep(threads: &[Thread]) -> Tracker {
        let mut tracker = Tracker::default();
        for thread in threads {
            tracker.saw(thread);
        }
        tracker.close_window(100);
        tracker
    }

    fn close(tracker: &mut Tracker, at: u64) -> Vec<(u64, bool)> {
        let mut lines: Vec<_> = tracker.close_window(at).0.iter().map(|usage| (usage.cpu_ns, usage.running)).collect();
        lines.sort_unstable();
        lines
    }

    #[test]
    fn the_first_sweep_bills_nothing() {
        let mut tracker = Tracker::default();
        tracker.saw(&Thread { ended_threads_ns: 7, ..thread(1, 5, 30, RUNNING) });
        let usage = tracker.close_window(100).0[0];
        assert_eq!((usage.cpu_ns, usage.unbilled_ns), (0, 37));
    }

    #[test]
    fn a_process_born_and_gone_between_sweeps_is_billed_with_its_teardown() {
        let mut tracker = after_first_sweep(&[]);
        tracker.saw(&thread(1, 150, 30, EXITED));
        tracker.freed(&thread(1, 150, 45, EXITED).runtime);
        assert_eq!(close(&mut tracker, 200), [(45, false)]);
        assert!(tracker.threads.is_empty());
    }

    #[test]
    fn an_exit_that_is_read_after_a_later_sweep_is_not_billed_twice() {
        let mut tracker = after_first_sweep(&[thread(1, 5, 10, RUNNING)]);
        tracker.saw(&thread(1, 5, 40, EXITED));
        tracker.saw(&thread(1, 5, 35, EXITED));
        assert_eq!(close(&mut tracker, 200), [(30, false)]);
        tracker.freed(&thread(1, 5, 42, EXITED).runtime);
        assert_eq!(close(&mut tracker, 300), [(2, false)]);
    }

    #[test]
    fn a_thread_that_moves_twice_in_a_window_pays_in_three_cgroups() {
        let mut tracker = after_first_sweep(&[]);
        for (cgroup, cpu_ns, kind) in [(1, 1, LEFT), (2, 1, ENTERED), (1, 11, LEFT), (3, 11, ENTERED), (3, 111, EXITED)]
        {
            tracker.saw(&Thread { cgroup, ..thread(1, 150, cpu_ns, kind) });
        }
        let mut usage: Vec<_> =
            tracker.close_window(200).0.iter().map(|usage| (usage.cgroup.0, usage.cpu_ns)).collect();
        usage.sort_unstable();
        assert_eq!(usage, [(1, 1), (2, 10), (3, 100)]);
    }

    #[test]
    fn a_cgroup_that_a_thread_only_passes_through_is_named_once_so_that_it_can_be_let_go() {
        let mut tracker = after_first_sweep(&[]);
        for cgroup in [7, 8] {
            tracker.saw(&Thread { cgroup, ..thread(1, 150, 0, ENTERED) });
        }
        assert_eq!([200, 300].map(|at| tracker.close_window(at).1.contains(&CgroupId(7))), [true, false]);
    }

    #[test]
    fn a_reused_pid_and_address_are_a_new_process() {
        let mut tracker = after_first_sweep(&[thread(1, 5, 1000, RUNNING)]);
        tracker.saw(&thread(1, 150, 20, RUNNING));
        tracker.saw(&thread(1, 5, 1001, EXITED));
        assert_eq!(close(&mut tracker, 200), [(1, false), (20, true)]);
    }

    #[test]
    fn a_thread_that_exec_makes_leader_is_not_billed_again() {
        let second =
            |started, cpu_ns| Thread { runtime: Runtime { task: 2, started, cpu_ns }, ..thread(1, 5, 0, RUNNING) };
        let mut tracker = after_first_sweep(&[thread(1, 5, 10, RUNNING), second(9, 5000)]);
        tracker.saw(&second(5, 5003));
        assert_eq!(close(&mut tracker, 200), [(0, true)]);
    }

    #[test]
    fn a_thread_whose_end_was_lost_is_forgotten_but_a_long_window_forgets_no_live_one() {
        let mut tracker = after_first_sweep(&[thread(1, 5, 10, RUNNING), thread(2, 5, 10, RUNNING)]);
        for window in 1..=3 {
            tracker.saw(&thread(1, 5, 10 + window, RUNNING));
            assert_eq!(close(&mut tracker, window * 2 * FREE_DEADLINE_NS), [(1, true)]);
        }
        assert_eq!(tracker.threads.len(), 1);
    }

    #[test]
    fn a_storm_is_summed_and_loses_no_time() {
        let mut tracker = after_first_sweep(&[]);
        (1..=20_000).for_each(|pid| tracker.saw(&thread(pid, 150, 3, EXITED)));
        let usage = tracker.close_window(200).0;
        assert_eq!(usage.len(), MAX_ENDED_PROCESSES + 1);
        assert_eq!(usage.iter().map(|usage| usage.cpu_ns).sum::<u64>(), 60_000);
    }
}
