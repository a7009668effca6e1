//! How busy the whole machine is, from `/proc/stat`.

use std::path::{Path, PathBuf};
use std::{fs, io};

use nodewise_energy::Load;

use crate::{SampleError, nanoseconds_per_tick};

/// Reads the load of one window after another.
#[derive(Debug)]
pub struct LoadReader {
    path: PathBuf,
    last: Ticks,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Ticks {
    cpus: u32,
    busy: u64,
    idle: u64,
}

impl LoadReader {
    /// Starts the first window.
    pub fn open(procfs: &Path) -> Result<Self, SampleError> {
        let path = procfs.join("stat");
        Ok(Self { last: read(&path)?, path })
    }

    /// The load since the last good read.
    pub fn read(&mut self) -> Result<Load, SampleError> {
        let now = read(&self.path)?;
        let before = std::mem::replace(&mut self.last, now);
        // The kernel's sums can fall, for one when a CPU goes offline.
        let elapsed = |now: u64, before| now.saturating_sub(before).saturating_mul(nanoseconds_per_tick());
        Ok(Load { cpus: now.cpus, busy_ns: elapsed(now.busy, before.busy), idle_ns: elapsed(now.idle, before.idle) })
    }
}

fn read(path: &Path) -> Result<Ticks, SampleError> {
    fs::read_to_string(path)
        .and_then(|text| parse(&text).ok_or_else(|| io::Error::other("it has no valid cpu line")))
        .map_err(|cause| SampleError::read(path, cause))
}

fn parse(text: &str) -> Option<Ticks> {
    let mut lines = text.lines();
    let mut fields = lines.next()?.strip_prefix("cpu ")?.split_ascii_whitespace();
    let mut next = || fields.next()?.parse::<u64>().ok();
    // Guest time follows these, and is part of user and nice already.
    let [user, nice, system, idle, iowait, irq, softirq, steal] =
        [next()?, next()?, next()?, next()?, next()?, next()?, next()?, next()?];
    Some(Ticks {
        cpus: lines.take_while(|line| line.starts_with("cpu")).count().try_into().ok()?,
        busy: [user, nice, system, irq, softirq, steal].into_iter().fold(0, u64::saturating_add),
        idle: idle.saturating_add(iowait),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn steal_is_busy_iowait_is_idle_and_guests_count_once() {
        let text = "cpu  1 2 4 8 16 32 64 128 256 512\ncpu0 0\ncpu2 0\nintr 5\n";
        assert_eq!(parse(text), Some(Ticks { cpus: 2, busy: 1 + 2 + 4 + 32 + 64 + 128, idle: 8 + 16 }));
    }

    #[test]
    fn other_text_is_refused() {
        for text in ["", "cpu 1 2 3", "cpu 1 2 3 4 5 6 7 x", "intr 1 2 3 4 5 6 7 8"] {
            assert_eq!(parse(text), None, "{text}");
        }
    }
}
