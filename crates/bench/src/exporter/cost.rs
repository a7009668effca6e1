//! CPU time, memory and the time of a scrape, under a steady load.

use std::time::Instant;

use anyhow::ensure;

use super::machine::Machine;
use super::meter::{Meter, PACKAGE_WATTS, ZONES};
use super::{ALL_LEVELS, PACKAGE, PROGRAM, RUNNING, Setup, UP_TO_PODS};
use crate::report::{Sheet, Target, grouped, percentile};
use crate::rig::{Daemon, Page, Rig, Side, Statistics, eventually, sleep_until};

const CPU: &str = "CPU per sample and scrape";
const MEMORY: &str = "Steady memory";
/// Scrapes that are not counted, while caches fill and timers settle.
const WARM_UP: u32 = 2;

pub fn cost(rig: &Rig) -> anyhow::Result<()> {
    let (meter, _statistics) = (Meter::start(rig)?, Statistics::enable()?);
    let mut smallest: Vec<Sheet> = Vec::new();
    for &processes in &rig.size.processes {
        let _machine = Machine::with_load(rig, processes)?;
        for (place, (levels, words)) in
            [(UP_TO_PODS, "node, containers and pods"), (ALL_LEVELS, "all levels")].into_iter().enumerate()
        {
            let title = format!("Exporter and Kepler: {} processes, {words}", grouped(processes));
            let base = smallest.get(place);
            let title = if base.is_some() { title.replace(" and Kepler", "") } else { title };
            let mut sheet = Sheet::new(format!("1-exporter-{processes:07}-{place}"), title);
            let setup = Setup { meter: &meter, levels, least_joules: 10 };
            for turn in rig.turns(PROGRAM, rig.places.kepler.as_deref().filter(|_| base.is_none()))? {
                let round = Round { rig, side: turn.0, processes, levels, has_ratios: base.is_none() };
                super::run(rig, &turn, &setup, |daemon| round.measure(daemon, &mut sheet))?;
            }
            if let Some(base) = base {
                sheet.hold_to(base, processes as f64 / rig.size.processes[0] as f64, &[CPU, MEMORY]);
            }
            rig.keep(&sheet)?;
            if base.is_none() {
                smallest.push(sheet);
            }
        }
    }
    Ok(())
}

struct Round<'a> {
    rig: &'a Rig,
    side: Side,
    processes: usize,
    levels: &'a [&'a str],
    has_ratios: bool,
}

impl Round<'_> {
    fn measure(&self, daemon: &Daemon, sheet: &mut Sheet) -> anyhow::Result<()> {
        let (interval, scrapes) = (self.rig.size.interval, self.rig.size.scrapes);
        eventually(|| self.check_series(&daemon.scrape()?.0))?;
        let start = Instant::now();
        let scrape = |number: u32| {
            sleep_until(start + interval * number);
            daemon.scrape()
        };
        (1..WARM_UP).try_for_each(|number| scrape(number).map(drop))?;
        let first = scrape(WARM_UP)?.0;
        let (began, cpu_before) = (Instant::now(), daemon.cpu()?);
        let (mut milliseconds, mut memory, mut pages) = (Vec::new(), Vec::new(), Vec::new());
        for number in 1..=scrapes {
            let (page, time) = scrape(WARM_UP + number)?;
            milliseconds.push(time.as_secs_f64() * 1e3);
            memory.push(daemon.memory()?);
            pages.push(page);
        }
        let (cpu, seconds) = (daemon.cpu()?.saturating_sub(cpu_before), began.elapsed().as_secs_f64());
        pages.iter().try_for_each(|page| self.check_series(page))?;
        check_joules(&first, pages.last().unwrap_or(&first), seconds)?;

        let mut add = |name, value: Option<f64>, unit, ratio: Option<f64>| {
            let target = ratio.filter(|_| self.has_ratios).map(Target::Ratio);
            sheet.add(self.side, name, value.unwrap_or_default(), unit, target.as_slice());
        };
        add(CPU, Some((cpu / scrapes).as_secs_f64() * 1e3), "ms", Some(20.0));
        add(MEMORY, percentile(&memory, 50), "MiB", Some(4.0));
        add("Peak memory", Some(daemon.peak_memory()?), "MiB", None);
        add("Scrape, p99", percentile(&milliseconds, 99), "ms", Some(10.0));
        Ok(())
    }

    fn check_series(&self, page: &Page) -> anyhow::Result<()> {
        let processes = if self.levels.contains(&"process") { self.processes } else { 0 };
        let containers = self.rig.size.containers;
        for (level, named, wanted) in [
            ("pod", r#"pod_name="web-"#, containers),
            ("container", r#"container_name="app""#, containers),
            ("process", r#"type="container""#, processes),
        ] {
            let series = page.values(&format!("kepler_{level}_cpu_joules_total"), &[RUNNING, named]).count();
            ensure!(series == wanted * ZONES.len(), "it has {series} series for {wanted} of the level {level}");
        }
        Ok(())
    }
}

fn check_joules(first: &Page, last: &Page, seconds: f64) -> anyhow::Result<()> {
    /// How far each of the two samples may be from its scrape.
    const SLACK_SECONDS: f64 = 2.0;
    let rise = |name| last.sum(name, &[PACKAGE]) - first.sum(name, &[PACKAGE]);
    let (node, watts) = (rise("kepler_node_cpu_joules_total"), f64::from(PACKAGE_WATTS));
    ensure!(
        (node / watts - seconds).abs() <= SLACK_SECONDS + seconds / 100.0,
        "it has {node} J for {seconds} s at {watts} W"
    );
    let [containers, pods] = ["kepler_container_cpu_joules_total", "kepler_pod_cpu_joules_total"].map(rise);
    ensure!(containers > 0.0 && containers <= node, "containers have {containers} J of the node's {node} J");
    ensure!((pods / containers - 1.0).abs() < 0.05, "pods have {pods} J, and their containers {containers} J");
    Ok(())
}
