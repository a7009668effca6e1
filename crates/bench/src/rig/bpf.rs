//! What a process's eBPF programs and maps cost, by the kernel's own account.

use std::collections::BTreeMap;
use std::fs;
use std::os::fd::OwnedFd;
use std::time::Duration;

use super::field;

/// It runs within its reader's system call, so that process's CPU time includes it.
const ITERATOR: &[u8] = b"sweep";

/// The kernel times eBPF programs until this is dropped.
pub struct Statistics(#[expect(dead_code, reason = "it is only held")] OwnedFd);

impl Statistics {
    pub fn enable() -> anyhow::Result<Self> {
        Ok(Self(aya::sys::enable_stats(aya::sys::Stats::RunTime)?))
    }
}

/// The time that its programs have taken from other processes, and how often they ran.
pub fn time_in_others(pid: u32) -> anyhow::Result<(Duration, u64)> {
    let held = held(pid, "prog_id:")?;
    // Someone else's program may go while it is being listed.
    let programs = aya::programs::loaded_programs().flatten();
    let own = programs.filter(|program| held.contains_key(&program.id().into()) && program.name() != ITERATOR);
    Ok(own.fold((Duration::ZERO, 0), |(time, runs), program| (time + program.run_time(), runs + program.run_count())))
}

/// The bytes of its maps and programs.
pub fn memory(pid: u32) -> anyhow::Result<u64> {
    Ok(held(pid, "map_id:")?.values().chain(held(pid, "prog_id:")?.values()).sum())
}

/// The size of each object that the process has a descriptor of, by its id.
fn held(pid: u32, id_key: &str) -> anyhow::Result<BTreeMap<u64, u64>> {
    let descriptors = fs::read_dir(format!("/proc/{pid}/fdinfo"))?.flatten();
    let texts = descriptors.filter_map(|entry| fs::read_to_string(entry.path()).ok());
    Ok(texts.filter_map(|text| Some((field(&text, id_key)?, field(&text, "memlock:")?))).collect())
}
