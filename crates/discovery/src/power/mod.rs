//! Which energy meters the node has, by the exporter's criteria, as far as a reader without privileges can follow them.

mod acpi;
mod hwmon;

use nodewise_api_nfd::Features;

use crate::SourceConfig;
use crate::files::{Directory, Result};
use crate::pass::Pass;
use crate::source::{Feature, Labels, Source, true_if};

pub(crate) const SOURCE: Source = Source { read: |pass| pass.read(FEATURE, meters), label };

const FEATURE: &str = "power.meter";

#[derive(Debug, Default)]
pub(crate) struct Cache {
    is_guest: Option<bool>,
    acpi: acpi::Probe,
}

fn label(_: &SourceConfig, features: &Features, labels: &mut Labels) {
    if let Some(energy) = features.attribute(FEATURE, "energy") {
        labels.set("meter", energy);
    }
}

fn meters(pass: &mut Pass) -> Result<Feature> {
    let sysfs = pass.sysfs()?;
    let (powercap, perf) = (rapl(pass, has_powercap(sysfs)), rapl(pass, has_perf(sysfs)));
    let chips = hwmon::survey(sysfs);
    let acpi = chips.clone().and_then(|chips| acpi::find(sysfs, &chips.acpi_meters));
    let mut element = |name, found: Result<bool>| pass.element(name, found.map(true_if));
    let cpu_meters =
        [element("powercap", powercap), element("perf", perf), element("hwmon", chips.map(|it| it.has_cpu_sensor))];
    let others = [element("acpi", acpi.clone().map(|file| file.is_some())), element("gpu", has_gpu(sysfs))];

    // The exporter takes the whole machine's figure rather than an estimate.
    let is_measured = match acpi {
        _ if cpu_meters.iter().any(|(_, present)| present.is_some()) => Ok(true),
        Ok(Some(file)) => pass.cache.power.acpi.works(file),
        Ok(None) => Ok(false),
        Err(error) => Err(error),
    };
    let (_, energy) =
        pass.element("energy", is_measured.map(|yes| Some(if yes { "measured" } else { "estimated" }.to_owned())));
    let energy = ("energy", energy.or_else(|| Some("estimated".to_owned())));
    Ok(Feature::attributes(cpu_meters.into_iter().chain(others).chain([energy])))
}

/// Hypervisors offer counters that never move, and only root can see whether they do. So a guest's do not count.
fn rapl(pass: &mut Pass, is_offered: Result<bool>) -> Result<bool> {
    if !is_offered? {
        return Ok(false);
    }
    if pass.cache.power.is_guest.is_none() {
        let first_cpus = Directory::open(pass.host.path("proc"))?.read("cpuinfo")?.unwrap_or_default();
        pass.cache.power.is_guest = Some(first_cpus.split_whitespace().any(|flag| flag == "hypervisor"));
    }
    Ok(pass.cache.power.is_guest == Some(false))
}

fn has_powercap(sysfs: &Directory) -> Result<bool> {
    let Some(class) = sysfs.child("class/powercap")? else { return Ok(false) };
    for zone in class.names()?.iter().filter(|it| it.starts_with("intel-rapl:") || it.starts_with("intel-rapl-mmio:")) {
        if class.has(&format!("{zone}/energy_uj"))? && class.has(&format!("{zone}/name"))? {
            return Ok(true);
        }
    }
    Ok(false)
}

fn has_perf(sysfs: &Directory) -> Result<bool> {
    let Some(events) = sysfs.child("bus/event_source/devices/power/events")? else { return Ok(false) };
    for zone in ["pkg", "psys", "cores", "ram", "gpu"] {
        if events.read(&format!("energy-{zone}.unit"))?.is_some_and(|unit| unit == "Joules") {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The exporter reads GPUs through NVIDIA's library, which sees those that NVIDIA's driver has taken.
fn has_gpu(sysfs: &Directory) -> Result<bool> {
    Ok(sysfs.list("bus/pci/drivers/nvidia")?.iter().any(|entry| entry.contains(':')))
}
