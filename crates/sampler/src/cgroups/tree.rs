//! Follows the tree of cgroups, and reads the counters of the workloads in it.
//!
//! A counter includes all that is below it. So nothing under an idle pod is read, and the time of a container that has
//! gone is still its pod's.

use std::fs::File;
use std::io;

use foldhash::HashSet;
use nodewise_energy::CgroupId;

use super::mount::{CgroupMount, MAX_CGROUPS, MAX_DEPTH};

/// Tells from a cgroup's name and its parent's whether it is that of a container or a pod.
pub type IsWorkload = fn(name: &str, parent: &str) -> bool;

/// Neither sampler gives an id this high.
const FIRST_ID: u64 = 0xff << 56;
/// Now and then idle pods are entered too, to forget what was removed from them, and so are a pod's containers.
const READS_PER_FULL_READ: u32 = 12;
/// More than any delay between two reads could explain.
const MAX_AHEAD_NS: u64 = 1_000_000_000;

pub(super) struct Tree {
    root: Node,
    walk: Walk,
    reads: u32,
}

struct Walk {
    mount: CgroupMount,
    is_workload: IsWorkload,
    is_full: bool,
    room: usize,
    /// Opening a counter costs several times as much as reading it.
    max_open: usize,
    open: usize,
    next_id: u64,
}

struct Node {
    path: String,
    children: Vec<Node>,
    /// Whether `children` was whole at the last look, so that any other was made since and began at zero.
    is_listed: bool,
    counter: Option<Counter>,
}

struct Counter {
    id: CgroupId,
    file: Option<File>,
    /// Its parent is a workload too.
    is_inner: bool,
    total_ns: Option<u64>,
    /// In the latest window, without what the counters below it cover. Nothing if that is not known.
    own_ns: Option<u64>,
    /// Children are read a moment after their parent, so their sum can be ahead of it by this much.
    ahead_ns: u64,
    sight: Sight,
}

/// Whether the sampler can see a workload's processes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Sight {
    Seen,
    /// It is new, or has had one window of work with no process in it, as the last one of its life can be.
    Unsure,
    Hidden,
}

impl Sight {
    pub fn is_hidden_after(&mut self, is_sampled: bool, has_worked: bool) -> bool {
        *self = match *self {
            _ if is_sampled => Self::Seen,
            Self::Seen if has_worked => Self::Unsure,
            Self::Unsure if has_worked => Self::Hidden,
            same => same,
        };
        *self == Self::Hidden
    }
}

/// A workload's cgroup whose time in the window is known.
pub(super) struct Workload<'a> {
    pub id: CgroupId,
    pub name: &'a str,
    pub path: &'a str,
    pub own_ns: u64,
    pub sight: &'a mut Sight,
}

impl Tree {
    pub fn new(mount: CgroupMount, is_workload: IsWorkload) -> Self {
        let root = Node { path: ".".to_owned(), children: Vec::new(), is_listed: false, counter: None };
        let max_open = mount.max_open_counters();
        let walk = Walk { mount, is_workload, is_full: true, room: 0, max_open, open: 0, next_id: FIRST_ID };
        Self { root, walk, reads: 0 }
    }

    /// Ends a window. The first has no workloads, since it has no beginning.
    pub fn read(&mut self) -> Vec<Workload<'_>> {
        self.walk.is_full = self.reads.is_multiple_of(READS_PER_FULL_READ);
        self.walk.room = MAX_CGROUPS.saturating_sub(self.root.count(|_| true));
        self.walk.open = self.root.count(|node| node.counter.as_ref().is_some_and(|counter| counter.file.is_some()));
        self.reads = self.reads.wrapping_add(1);
        self.root.read(&mut self.walk, 0);
        let mut workloads = Vec::new();
        self.root.collect(&mut workloads);
        workloads
    }
}

impl Node {
    /// Gives the time in the window that the counters here and below cover, or nothing if the cgroup is gone.
    fn read(&mut self, walk: &mut Walk, depth: usize) -> Option<u64> {
        let used_ns = self.counter.as_mut().and_then(|counter| counter.advance(walk, &self.path));
        let below_ns = if used_ns == Some(0) && !walk.is_full {
            self.children.iter_mut().for_each(Self::rest);
            0
        } else {
            self.read_children(walk, depth, used_ns)?
        };
        if let Some(counter) = &mut self.counter {
            let covered_ns = below_ns.saturating_add(counter.ahead_ns);
            counter.own_ns = used_ns.map(|used_ns| used_ns.saturating_sub(covered_ns));
            counter.ahead_ns = used_ns.map_or(0, |used_ns| covered_ns.saturating_sub(used_ns).min(MAX_AHEAD_NS));
        }
        Some(used_ns.unwrap_or(below_ns))
    }

    fn read_children(&mut self, walk: &mut Walk, depth: usize, used_ns: Option<u64>) -> Option<u64> {
        let mut below_ns = 0_u64;
        let read = |child: &mut Self, walk: &mut Walk, sum_ns: &mut u64| {
            child.read(walk, depth + 1).map(|used_ns| *sum_ns = sum_ns.saturating_add(used_ns)).is_some()
        };
        self.children.retain_mut(|child| read(child, walk, &mut below_ns));

        if let (Some(counter), Some(used_ns), false) = (&self.counter, used_ns, walk.is_full) {
            // No new child has worked.
            if used_ns <= below_ns.saturating_add(counter.ahead_ns) {
                return Some(below_ns);
            }
            // A pod's container seldom gets workloads of its own, and its counter covers them until they are found.
            if counter.is_inner && self.children.is_empty() {
                self.is_listed = false;
                return Some(0);
            }
        }

        let new_names = self.new_children(&walk.mount, depth);
        let was_listed = std::mem::replace(&mut self.is_listed, new_names.is_ok());
        if new_names.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::NotFound) {
            return None;
        }
        for name in new_names.unwrap_or_default() {
            let Some(mut child) = walk.make_child(self, &name, was_listed) else {
                self.is_listed = false;
                break;
            };
            if read(&mut child, walk, &mut below_ns) {
                self.children.push(child);
            }
        }
        Some(below_ns)
    }

    fn new_children(&self, mount: &CgroupMount, depth: usize) -> io::Result<Vec<String>> {
        if mount.has_children(&self.path, self.children.len())? || depth >= MAX_DEPTH {
            return Ok(Vec::new());
        }
        let known: HashSet<&str> = self.children.iter().map(|child| name_in(&child.path)).collect();
        let mut names = mount.children(&self.path)?;
        names.retain(|name| !known.contains(name.as_str()));
        Ok(names)
    }

    fn rest(&mut self) {
        if let Some(counter) = &mut self.counter {
            counter.own_ns = counter.total_ns.map(|_| 0);
        }
        self.children.iter_mut().for_each(Self::rest);
    }

    fn count(&self, counts: fn(&Self) -> bool) -> usize {
        usize::from(counts(self)) + self.children.iter().map(|child| child.count(counts)).sum::<usize>()
    }

    fn collect<'a>(&'a mut self, workloads: &mut Vec<Workload<'a>>) {
        if let Some(Counter { id, own_ns: Some(own_ns), sight, .. }) = &mut self.counter {
            let (name, path) = (name_in(&self.path), self.path.strip_prefix("./").unwrap_or(&self.path));
            workloads.push(Workload { id: *id, name, path, own_ns: *own_ns, sight });
        }
        self.children.iter_mut().for_each(|child| child.collect(workloads));
    }
}

impl Walk {
    fn make_child(&mut self, parent: &Node, name: &str, is_new: bool) -> Option<Node> {
        self.room = self.room.checked_sub(1)?;
        let counter = (self.is_workload)(name, name_in(&parent.path)).then(|| {
            self.next_id += 1;
            let (id, is_inner, total_ns) = (CgroupId(self.next_id), parent.counter.is_some(), is_new.then_some(0));
            Counter { id, file: None, is_inner, total_ns, own_ns: None, ahead_ns: 0, sight: Sight::Unsure }
        });
        Some(Node { path: format!("{}/{name}", parent.path), children: Vec::new(), is_listed: is_new, counter })
    }

    /// A file that has failed is opened anew, since another cgroup may have taken the name.
    fn cpu_ns(&mut self, kept: &mut Option<File>, path: &str) -> Option<u64> {
        if let Some(cpu_ns) = kept.as_ref().and_then(|file| self.mount.cpu_ns(file).ok()) {
            return Some(cpu_ns);
        }
        *kept = None;
        let file = self.mount.open_counter(path).ok()?;
        let cpu_ns = self.mount.cpu_ns(&file).ok()?;
        if self.open < self.max_open {
            self.open += 1;
            *kept = Some(file);
        }
        Some(cpu_ns)
    }
}

impl Counter {
    /// The time since the last read, if both reads were good.
    fn advance(&mut self, walk: &mut Walk, path: &str) -> Option<u64> {
        let now_ns = walk.cpu_ns(&mut self.file, path);
        let before_ns = std::mem::replace(&mut self.total_ns, now_ns);
        // A counter that fell was reset, or its cgroup was made anew.
        now_ns.zip(before_ns).map(|(now, before)| now.checked_sub(before).unwrap_or(now))
    }
}

fn name_in(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}
