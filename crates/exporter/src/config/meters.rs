//! The settings of the meters.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, ensure};
use nodewise_exporter_config::{Estimate, File, PreferredMeter, given};
use nodewise_meters::cpuinfo::Cpu;
use nodewise_meters::{ChipRule, Model, Settings, Source, gpu, redfish};
use nodewise_runtime::config::read_text;

use super::bmc::{self, BmcError};

/// BMCs are slow, and some lock up when they are asked too often.
const MIN_REDFISH_INTERVAL: Duration = Duration::from_millis(100);

pub fn settings(
    file: &File,
    sysfs: &Path,
    cpu: Option<&Cpu>,
    redfish_node_name: &str,
    warnings: &mut Vec<String>,
) -> anyhow::Result<Settings> {
    let names = |names: &[String]| names.iter().filter_map(|name| given(name)).map(str::to_owned).collect();
    let (hwmon, gpu) = (&file.experimental.hwmon, &file.experimental.gpu);
    let mut settings = Settings::new(sysfs, estimate(&file.nodewise.estimate, cpu)?);
    if file.dev.fake_cpu_meter.enabled {
        settings.cpu_meters = vec![Source::Fake];
    } else if hwmon.enabled || hwmon.force_enabled {
        settings.cpu_meters = vec![Source::Hwmon];
    } else if !file.cpu.preferred_meters.is_empty() {
        settings.cpu_meters = file.cpu.preferred_meters.iter().flat_map(|&meter| sources(meter)).copied().collect();
    }
    settings.acpi = file.nodewise.acpi;
    settings.dies_share_counter = cpu.is_some_and(Cpu::dies_share_counter);
    settings.rapl_zones = names(&file.rapl.zones);
    settings.hwmon_zones = names(&hwmon.zones);
    settings.fake_zones = names(&file.dev.fake_cpu_meter.zones);
    settings.chip_rules = (hwmon.chip_rules.iter())
        .map(|rule| ChipRule {
            name: rule.name.trim().to_owned(),
            pairings: rule.pairings.clone(),
            skip_voltages: rule.skip_voltages.clone(),
            skip_currents: rule.skip_currents.clone(),
            use_same_index: rule.use_same_index,
        })
        .collect();
    let idle = milliwatts(gpu.idle_power);
    let idle_microwatts = (idle > 0).then(|| u64::from(idle) * 1000);
    settings.gpu = gpu.enabled.then_some(gpu::Settings { idle_microwatts, library: None });
    if file.experimental.platform.redfish.enabled {
        settings.redfish = redfish(file, redfish_node_name, warnings)?;
    }
    Ok(settings)
}

fn sources(meter: PreferredMeter) -> &'static [Source] {
    match meter {
        PreferredMeter::Rapl => &[Source::Powercap, Source::Perf],
        PreferredMeter::Powercap => &[Source::Powercap],
        PreferredMeter::Perf => &[Source::Perf],
        PreferredMeter::Hwmon => &[Source::Hwmon],
        PreferredMeter::Fake => &[Source::Fake],
    }
}

fn estimate(wanted: &Estimate, cpu: Option<&Cpu>) -> anyhow::Result<Option<Model>> {
    const IDLE: &str = "nodewise.estimate.idleWatts (--estimate.idle-watts)";
    const FULL: &str = "nodewise.estimate.fullWatts (--estimate.full-watts)";
    let mut model = Model::for_cpu(cpu);
    if let Some(watts) = wanted.idle_watts {
        model = Model { name: "custom", idle_milliwatts: milliwatts(watts), ..model };
    }
    if let Some(watts) = wanted.full_watts {
        model = Model { name: "custom", full_milliwatts: milliwatts(watts), ..model };
    }
    let [idle, full] = [model.idle_milliwatts, model.full_milliwatts].map(|milliwatts| f64::from(milliwatts) / 1000.0);
    ensure!(idle <= full, "{IDLE} is {idle}, which is more than {FULL}, {full}");
    Ok(wanted.enabled.then_some(model))
}

#[expect(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "`File::check` has checked the range")]
fn milliwatts(watts: f64) -> u32 {
    (watts * 1000.0).round() as u32
}

/// One file serves a whole fleet, so a node that it leaves out has no BMC. A file that is broken may be mended, and is
/// read again before every login.
fn redfish(file: &File, node_name: &str, warnings: &mut Vec<String>) -> anyhow::Result<Option<redfish::Settings>> {
    const KEY: &str = "experimental.platform.redfish.configFile (--experimental.platform.redfish.config-file)";
    let (wanted, polling) = (&file.experimental.platform.redfish, &file.nodewise.redfish);
    let path = PathBuf::from(wanted.config_file.trim());
    if let Err(error @ BmcError::NotListed { .. }) = bmc::find(&path, &read_text(&path).context(KEY)?, node_name) {
        warnings.push(format!("Redfish is off: {error}"));
        return Ok(None);
    }
    let (node_name, insecure) = (node_name.to_owned(), polling.insecure);
    let bmc = move || {
        let text = read_text(&path).map_err(|error| error.to_string())?;
        let bmc = bmc::find(&path, &text, &node_name).map_err(|error| error.to_string())?;
        Ok(redfish::Bmc { insecure: bmc.insecure || insecure, ..bmc })
    };
    // To Kepler zero means no deadline, and there must be one.
    let timeout = Some(wanted.http_timeout.0).filter(|timeout| !timeout.is_zero()).unwrap_or(Duration::from_secs(5));
    Ok(Some(redfish::Settings { bmc: Box::new(bmc), timeout, interval: polling.interval.0.max(MIN_REDFISH_INTERVAL) }))
}
