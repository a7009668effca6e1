//! The time that the exporter's eBPF programs add to other processes.

use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use anyhow::{Context, ensure};

use super::machine::Machine;
use super::meter::Meter;
use super::{PROGRAM, Setup, UP_TO_PODS};
use crate::report::{Sheet, Target};
use crate::rig::{Daemon, Rig, Side, Statistics, eventually, read};

pub fn overhead(rig: &Rig) -> anyhow::Result<()> {
    let mut sheet = Sheet::new("3-overhead", "Exporter: what its eBPF programs add to others");
    let (meter, _statistics) = (Meter::start(rig)?, Statistics::enable()?);
    let mut machine = Machine::empty(rig)?;
    let (pod, exits) = (machine.new_pod()?, rig.size.exits);
    for turn in rig.turns(PROGRAM, None)? {
        super::run(rig, &turn, &Setup { meter: &meter, levels: UP_TO_PODS, least_joules: 10 }, |daemon| {
            let (switches_before, time_before) = (context_switches()?, daemon.time_in_others()?.0);
            exchange_messages(10 * exits)?;
            let time = daemon.time_in_others()?.0.saturating_sub(time_before);
            let each = time.as_secs_f64() * 1e9 / (context_switches()? - switches_before) as f64;
            sheet.add(Side::Ours, "To a context switch", each, "ns", &[Target::AtMost(50.0)]);

            let each = time_of_exits(daemon, exits, || pod.run_short_processes(exits))? / exits;
            sheet.add(Side::Ours, "To a process's exit", each.as_secs_f64() * 1e6, "µs", &[Target::AtMost(2.0)]);
            Ok(())
        })?;
    }
    rig.keep(&sheet)
}

fn time_of_exits(daemon: &Daemon, exits: u32, cause: impl FnOnce() -> anyhow::Result<()>) -> anyhow::Result<Duration> {
    let (time_before, runs_before) = daemon.time_in_others()?;
    cause()?;
    // One program runs as a process exits, and another when the kernel frees it. It skips about one run in 1,000.
    eventually(|| {
        let (time, runs) = daemon.time_in_others()?;
        ensure!(runs - runs_before >= u64::from(exits) * 2 * 99 / 100, "the programs missed exits");
        Ok(time.saturating_sub(time_before))
    })
}

fn context_switches() -> anyhow::Result<u64> {
    let text = read("/proc/stat")?;
    text.lines().find_map(|line| line.strip_prefix("ctxt ")?.parse().ok()).context("/proc/stat counts no switches")
}

/// Two threads that wait for each other.
fn exchange_messages(count: u32) -> anyhow::Result<()> {
    let (mut near, far) = UnixStream::pair()?;
    let echo = std::thread::spawn(move || std::io::copy(&mut &far, &mut &far));
    for _ in 0..count {
        near.write_all(&[0])?;
        near.read_exact(&mut [0])?;
    }
    drop(near);
    echo.join().ok().context("the echo panicked")??;
    Ok(())
}
