//! The running kernel: its version, configuration, modules and security.

use nodewise_api_nfd::Features;
use nodewise_api_nfd::syntax::is_name_character;

use crate::host::{Host, Result};
use crate::source::{Feature, Labels, Source};

pub(crate) const SOURCE: Source = Source {
    name: "kernel",
    features: &[
        ("kernel.config", config),
        ("kernel.enabledmodule", enabled_modules),
        ("kernel.kvm", |host| Ok(Feature::enabled(host.exists("sys/devices/virtual/misc/kvm")?))),
        ("kernel.loadedmodule", |host| Ok(Feature::Flags(loaded_modules(host)?.into_iter().collect()))),
        ("kernel.selinux", selinux),
        ("kernel.version", version),
    ],
    label,
};

const RELEASE: &str = "proc/sys/kernel/osrelease";
const LABELLED_OPTIONS: [&str; 4] = ["NO_HZ", "NO_HZ_FULL", "NO_HZ_IDLE", "PREEMPT"];

fn label(features: &Features, labels: &mut Labels) {
    labels.copy("version", features, "kernel.version", |_| true);
    labels.set_if_true("selinux.enabled", features, "kernel.selinux", "enabled");
    for option in LABELLED_OPTIONS {
        if let Some(value) = features.attribute("kernel.config", option) {
            labels.set(format!("config.{option}"), if matches!(value, "y" | "m") { "true" } else { value });
        }
    }
}

fn version(host: &Host) -> Result<Feature> {
    let release = host.read(RELEASE)?.replace(|character| !is_name_character(character), "_");
    let full = release.trim_matches(['-', '_', '.']);
    if full.is_empty() {
        return Err(host.invalid(RELEASE, "it names no release"));
    }
    let numbers: Vec<&str> = full.split('-').next().unwrap_or_default().split('.').collect();
    let is_plain = numbers.len() <= 3 && numbers.iter().all(|number| number.parse::<u64>().is_ok());
    let part = |index: usize| is_plain.then(|| numbers.get(index).copied().unwrap_or_default().to_owned());
    Ok(Feature::attributes([
        ("full", Some(full.to_owned())),
        ("major", part(0)),
        ("minor", part(1)),
        ("revision", part(2)),
    ]))
}

fn config(host: &Host) -> Result<Feature> {
    let release = host.read(RELEASE)?;
    let places = [
        "usr/src/linux-*/.config",
        "usr/src/linux-rt-*/.config",
        "usr/src/linux/.config",
        "usr/lib/modules/*/config",
        "usr/lib/ostree-boot/config-*",
        "usr/lib/kernel/config-*",
        "usr/src/linux-headers-*/.config",
        "lib/modules/*/build/.config",
        "usr/src/linux-rt-headers-*/.config",
        "boot/config-*",
    ];
    let text = host.read_first("proc/config.gz", &places.map(|place| place.replace('*', &release)))?;
    let options = text.lines().filter_map(|line| line.strip_prefix("CONFIG_")?.split_once('='));
    Ok(Feature::attributes(options.map(|(name, value)| (name, Some(value.trim_matches('"').to_owned())))))
}

/// A kernel that cannot load modules has no such list.
fn loaded_modules(host: &Host) -> Result<Vec<String>> {
    let text = host.read_if_present("proc/modules")?.unwrap_or_default();
    Ok(text.lines().filter_map(|line| line.split_whitespace().next()).map(str::to_owned).collect())
}

fn enabled_modules(host: &Host) -> Result<Feature> {
    let path = format!("lib/modules/{}/modules.builtin", host.read(RELEASE)?);
    let Some(text) = host.read_if_present(&path)? else { return Ok(Feature::Absent) };
    let built_in = text.lines().filter_map(|line| line.rsplit('/').next()?.strip_suffix(".ko")).map(str::to_owned);
    Ok(Feature::Flags(built_in.chain(loaded_modules(host)?).collect()))
}

fn selinux(host: &Host) -> Result<Feature> {
    Ok(Feature::enabled(host.read_if_present("sys/fs/selinux/enforce")?.is_some_and(|text| text.starts_with('1'))))
}
