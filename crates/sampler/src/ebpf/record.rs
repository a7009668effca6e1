//! What the eBPF program writes. Keep it in step with `bpf/sampler.c`.

use bytemuck::{Pod, Zeroable};

pub(super) const RUNNING: u32 = 1;
pub(super) const END_OF_SWEEP: u32 = 3;
/// A thread's time as it changes its cgroup. The cgroup in the record is only a guess at the old one.
pub(super) const LEFT: u32 = 4;

/// One thread's CPU time so far. Alone in the ring, it means that the thread was freed.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Runtime {
    pub task: u64,
    pub started: u64,
    pub cpu_ns: u64,
}

/// One thread, met in a sweep, or as it exits or moves.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Thread {
    pub runtime: Runtime,
    pub process_started: u64,
    /// In the first sweep, for a process's first thread, the time of those that have ended.
    pub ended_threads_ns: u64,
    pub cgroup: u64,
    pub pid: u32,
    pub kind: u32,
    pub command: [u8; 16],
}

/// A cgroup's name and then its ancestors', each ending in a zero.
pub(super) type Names = [u8; 1024];

pub(super) fn path(names: &[u8]) -> String {
    let inner_first = names.split(|&byte| byte == 0).take_while(|name| !name.is_empty());
    let mut names: Vec<_> = inner_first.map(String::from_utf8_lossy).collect();
    names.reverse();
    format!("/{}", names.join("/"))
}

#[cfg(test)]
mod tests {
    #[test]
    fn names_become_a_path() {
        assert_eq!(super::path(b"leaf\0top\0\0stale\0"), "/top/leaf");
        assert_eq!(super::path(b"\0stale\0"), "/");
    }
}
