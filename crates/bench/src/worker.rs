//! The worker beside Node Feature Discovery's, on this machine.

use std::process::Command;
use std::time::Duration;

use anyhow::ensure;
use serde_json::{Value, json};

use crate::master::{NODE_FEATURES, NODES};
use crate::report::{Sheet, Target};
use crate::rig::{Daemon, PORT, Rig, Side, THIS_NODE, eventually, read};

/// The shortest that either takes.
const INTERVAL: Duration = Duration::from_secs(1);

pub fn measure(rig: &Rig) -> anyhow::Result<()> {
    let mut sheet = Sheet::new("5-worker", "Worker and NFD's: this machine, unchanged");
    rig.api.create(NODES, &json!({"metadata": {"name": THIS_NODE}}))?;
    for (side, program) in rig.turns("nodewise-worker", rig.places.nfd_worker.as_deref())? {
        let flags = [
            format!("-kubeconfig={}", rig.kubeconfig.display()),
            format!("-port={PORT}"),
            format!("-options={}", json!({"core": {"sleepInterval": format!("{}s", INTERVAL.as_secs())}})),
        ];
        let requests = rig.api.requests()?;
        let set_up: &dyn Fn(&mut Command) -> &mut Command = &|command| {
            command.args(["--mount", "hack/lib/as-in-a-pod"]).arg(rig.scratch.path()).arg(&program).args(&flags)
        };
        Daemon::run(rig, "unshare", set_up, |daemon| {
            eventually(|| check_object(rig))?;
            ensure!(rig.api.requests()? > requests, "its requests are not counted");
            passes(rig, side, daemon, &mut sheet)
        })?;
        rig.api.delete_all(NODE_FEATURES)?;
    }
    rig.api.delete_all(NODES)?;
    rig.keep(&sheet)
}

fn passes(rig: &Rig, side: Side, daemon: &Daemon, sheet: &mut Sheet) -> anyhow::Result<()> {
    let count = || anyhow::Ok(daemon.scrape()?.0.sum("nfd_worker_feature_discovery_duration_seconds_count", &[]));
    // Half way between two passes, so that each is counted whole.
    let started = eventually(count)?;
    while count()? <= started {
        std::thread::sleep(INTERVAL / 10);
    }
    std::thread::sleep(INTERVAL / 3);
    let (requests, passes, cpu) = (rig.api.requests()?, count()?, daemon.cpu()?);
    std::thread::sleep(INTERVAL * rig.size.worker_passes);
    let (cpu, memory) = (daemon.cpu()?.saturating_sub(cpu), daemon.memory()?);
    let passes = count()? - passes;
    ensure!(passes > 0.0, "it makes no passes");
    check_object(rig)?;
    sheet.add(side, "CPU per pass", cpu.as_secs_f64() * 1e3 / passes, "ms", &[Target::Ratio(5.0)]);
    sheet.add(side, "Steady memory", memory, "MiB", &[Target::Ratio(4.0)]);
    sheet.add(side, "Peak memory", daemon.peak_memory()?, "MiB", &[]);
    sheet.add(side, "Requests per pass", (rig.api.requests()? - requests) / passes, "", &[Target::AtMost(0.0)]);
    Ok(())
}

fn check_object(rig: &Rig) -> anyhow::Result<()> {
    let object: Value = rig.api.get(&format!("{NODE_FEATURES}/{THIS_NODE}"))?;
    let (features, release) = (&object["spec"]["features"], read("/proc/sys/kernel/osrelease")?);
    let version = features["attributes"]["kernel.version"]["elements"]["full"].as_str().unwrap_or("none");
    let is_close = |(found, real): (char, char)| found == real || found == '_';
    ensure!(version.chars().zip(release.chars()).all(is_close), "it gives the kernel's version as {version}");
    for (shape, name) in [("flags", "cpu.cpuid"), ("attributes", "system.osrelease"), ("attributes", "memory.numa")] {
        ensure!(features[shape][name]["elements"].as_object().is_some_and(|all| !all.is_empty()), "it lacks {name}");
    }
    Ok(())
}
