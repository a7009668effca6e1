//! How far each exporter's bill is from the truth, for work that is hard to see.
//!
//! The meter's power is constant, and both exporters bill the busy share of it. So a second of CPU time is worth the
//! power over the number of CPUs, whatever else runs, and a cgroup's own counter says what it should pay.

use std::collections::BTreeMap;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use anyhow::{Context, ensure};

use super::machine::Machine;
use super::meter::{Meter, PACKAGE_WATTS};
use super::{PACKAGE, PROGRAM, Setup, UP_TO_PODS};
use crate::report::Sheet;
use crate::rig::{Daemon, Page, Rig, read};

const BURN: &str = "while :; do :; done";
const STORM: &str = "while :; do /bin/true; done";
const SHORT_LIFE: Duration = Duration::from_millis(300);

/// The CPU time of each container, by id.
type Used = BTreeMap<String, Duration>;

pub fn attribution(rig: &Rig) -> anyhow::Result<()> {
    let mut sheet = Sheet::new("4-attribution", "Exporter and Kepler: the error of a container's joules");
    let (meter, mut machine) = (Meter::start(rig)?, Machine::empty(rig)?);
    let cpus = read("/proc/stat")?.lines().filter(|line| line.starts_with("cpu") && !line.starts_with("cpu ")).count();
    let joules_per_second = f64::from(PACKAGE_WATTS) / cpus as f64;
    for turn in rig.turns(PROGRAM, rig.places.kepler.as_deref())? {
        let setup = Setup { meter: &meter, levels: UP_TO_PODS, least_joules: 0 };
        let (used, pages) = super::run(rig, &turn, &setup, |daemon| scraping(rig, daemon, || work(rig, &mut machine)))?;
        let names = ["A steady container", "A storm of /bin/true beside it", "Containers that live for 300 ms"];
        for (name, used) in names.into_iter().zip(used) {
            let due: f64 = used.values().map(|time| time.as_secs_f64() * joules_per_second).sum();
            let billed: f64 = used.keys().map(|id| bill(&pages, id)).sum();
            ensure!(due > 0.0, "the containers did not run");
            sheet.add(turn.0, name, (billed / due - 1.0) * 100.0, "%", &[]);
        }
    }
    rig.keep(&sheet)
}

fn work(rig: &Rig, machine: &mut Machine) -> anyhow::Result<[Used; 3]> {
    let (interval, scrapes) = (rig.size.interval, rig.size.scrapes);
    let (mut steady, mut storm, mut short) = (machine.new_pod()?, machine.new_pod()?, Used::new());
    steady.start("sh", &["-c", BURN])?;
    storm.start("sh", &["-c", STORM])?;
    std::thread::sleep(interval * scrapes / 3);
    // They stay for two more samples with nothing to do, so that none of their work falls after their last.
    steady.pause()?;
    storm.pause()?;
    std::thread::sleep(2 * interval);
    // Their pace is out of step with the samples, so some are met by one and most are not.
    for _ in 0..scrapes {
        let mut pod = machine.new_pod()?;
        pod.start("sh", &["-c", BURN])?;
        std::thread::sleep(SHORT_LIFE);
        short.insert(pod.container_id.clone(), pod.stop()?);
        drop(pod);
        std::thread::sleep(interval / 7);
    }
    std::thread::sleep(2 * interval);
    let [steady, storm] =
        [steady, storm].map(|mut pod| pod.stop().map(|time| Used::from([(pod.container_id.clone(), time)])));
    Ok([steady?, storm?, short])
}

/// Gives what `work` does, and the pages that were served meanwhile.
fn scraping<T>(rig: &Rig, daemon: &Daemon, work: impl FnOnce() -> anyhow::Result<T>) -> anyhow::Result<(T, Vec<Page>)> {
    let ((stop, stopped), interval) = (channel::<()>(), rig.size.interval);
    std::thread::scope(|scope| {
        let scraper = scope.spawn(move || {
            let is_due = || (stopped.recv_timeout(interval) == Err(RecvTimeoutError::Timeout)).then_some(());
            std::iter::from_fn(is_due).map(|()| Ok(daemon.scrape()?.0)).collect::<anyhow::Result<_>>()
        });
        let outcome = work();
        drop(stop);
        Ok((outcome?, scraper.join().ok().context("the scraper panicked")??))
    })
}

/// The most that any page shows, since Kepler lists a container that has ended only once.
fn bill(pages: &[Page], container_id: &str) -> f64 {
    pages.iter().map(|page| page.sum("kepler_container_cpu_joules_total", &[PACKAGE, container_id])).fold(0.0, f64::max)
}
