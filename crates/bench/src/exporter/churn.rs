//! Memory, while pods and processes come and go.

use std::time::Instant;

use anyhow::{Context, ensure};

use super::machine::Machine;
use super::meter::Meter;
use super::{ALL_LEVELS, PACKAGE, PROGRAM, RUNNING, Setup};
use crate::report::{Sheet, Target, percentile};
use crate::rig::{Rig, Side, eventually, sleep_until};

const PODS_PER_SCRAPE: u32 = 2;
const SHORT_PROCESSES_PER_POD: u32 = 125;
/// What still counts as flat.
const MAX_GROWTH_PERCENT: f64 = 3.0;

pub fn churn(rig: &Rig) -> anyhow::Result<()> {
    let (interval, scrapes) = (rig.size.interval, rig.size.churn);
    let minutes = (interval * scrapes).as_secs() / 60;
    let mut sheet = Sheet::new("2-churn", format!("Exporter: {minutes} minutes of churn, all levels"));
    let (meter, mut machine) = (Meter::start(rig)?, Machine::with_load(rig, rig.size.processes[0])?);
    let turn = rig.turns(PROGRAM, None)?.swap_remove(0);
    super::run(rig, &turn, &Setup { meter: &meter, levels: ALL_LEVELS, least_joules: 0 }, |daemon| {
        let (start, mut memory) = (Instant::now(), Vec::new());
        for step in 1..=scrapes * PODS_PER_SCRAPE {
            machine.replace_a_pod()?;
            machine.pods.back().context("there is no pod")?.run_short_processes(SHORT_PROCESSES_PER_POD)?;
            sleep_until(start + interval * step / PODS_PER_SCRAPE);
            if step % PODS_PER_SCRAPE == 0 {
                daemon.scrape()?;
                memory.push(daemon.memory()?);
            }
        }
        eventually(|| {
            let page = daemon.scrape()?.0;
            let joules = |labels: &[&str]| page.values("kepler_container_cpu_joules_total", labels).collect::<Vec<_>>();
            ensure!(joules(&[PACKAGE, RUNNING]).len() == machine.pods.len(), "containers that have ended still run");
            let is_billed = |id| joules(&[PACKAGE, RUNNING, id]).iter().any(|joules| *joules > 0.0);
            ensure!(machine.pods.iter().all(|pod| is_billed(&pod.container_id)), "a container is not billed");
            Ok(())
        })?;

        // In the first quarter, the lists of what has ended are still filling.
        let quarters: Vec<_> =
            memory.chunks(memory.len().div_ceil(4)).filter_map(|part| percentile(part, 50)).collect();
        let [_, early, _, late] = quarters[..] else { anyhow::bail!("the run is too short") };
        sheet.add(Side::Ours, "Memory in the second quarter", early, "MiB", &[]);
        sheet.add(
            Side::Ours,
            "Memory in the last quarter",
            late,
            "MiB",
            &[Target::AtMost(early * (1.0 + MAX_GROWTH_PERCENT / 100.0))],
        );
        sheet.add(Side::Ours, "Peak memory", daemon.peak_memory()?, "MiB", &[]);
        Ok(())
    })?;
    rig.keep(&sheet)
}
