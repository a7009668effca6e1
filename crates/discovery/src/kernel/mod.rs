//! The running kernel: its version, configuration, modules and security.

mod config;

use std::io::ErrorKind;
use std::sync::LazyLock;

use nodewise_api_nfd::syntax::is_name_character;
use nodewise_api_nfd::{Features, FlagSet};

use crate::SourceConfig;
use crate::files::{ReadError, Result, read_text};
use crate::host::RELEASE;
use crate::pass::Pass;
use crate::source::{Feature, Labels, Source};

pub(crate) const SOURCE: Source = Source { read, label };

const VERSION: &str = "kernel.version";
const LOADED: &str = "kernel.loadedmodule";
const ENABLED: &str = "kernel.enabledmodule";

/// What cannot change while the kernel runs.
#[derive(Debug, Default)]
pub(crate) struct Cache {
    release: Option<String>,
    options: Option<(config::Origin, String)>,
    built_in_modules: Option<Vec<String>>,
}

fn read(pass: &mut Pass) {
    static NOTHING: LazyLock<Features> = LazyLock::new(Features::default);
    pass.read(VERSION, version);
    pass.read("kernel.kvm", |pass| Ok(Feature::enabled(pass.sysfs()?.has("devices/virtual/misc/kvm")?)));
    pass.read(LOADED, loaded_modules);
    pass.read("kernel.selinux", selinux);
    // What another kernel was built with says nothing about this one.
    let previous = pass.previous;
    if previous.attribute(VERSION, "full") != pass.found.features.attribute(VERSION, "full") {
        pass.previous = &NOTHING;
    }
    pass.read(config::FEATURE, config::read);
    pass.read(ENABLED, enabled_modules);
    pass.previous = previous;
}

fn label(config: &SourceConfig, features: &Features, labels: &mut Labels) {
    labels.copy("version", features, VERSION, |_| true);
    labels.set_if_true("selinux.enabled", features, "kernel.selinux", "enabled");
    for option in &config.kernel.config_opts {
        if let Some(value) = features.attribute(config::FEATURE, option) {
            labels.set(format!("config.{option}"), if matches!(value, "y" | "m") { "true" } else { value });
        }
    }
}

fn release(pass: &mut Pass) -> Result<String> {
    if let Some(release) = &pass.cache.kernel.release {
        return Ok(release.clone());
    }
    let path = pass.host.path(RELEASE);
    let release = read_text(&path)?.trim().to_owned();
    if !release.contains(|character: char| character.is_ascii_alphanumeric()) {
        return Err(ReadError::invalid(path, "it names no release"));
    }
    Ok(pass.cache.kernel.release.insert(release).clone())
}

fn version(pass: &mut Pass) -> Result<Feature> {
    let release = release(pass)?.replace(|character| !is_name_character(character), "_");
    let full = release.trim_matches(['-', '_', '.']);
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

fn loaded_modules(pass: &mut Pass) -> Result<Feature> {
    let text = pass.host.read_list("proc/modules")?;
    Ok(Feature::Flags(text.lines().filter_map(|line| line.split_whitespace().next()).collect()))
}

/// Loaded or built in.
fn enabled_modules(pass: &mut Pass) -> Result<Feature> {
    let mut enabled: FlagSet = match (built_in_modules(pass), pass.previous.flags.get(ENABLED)) {
        (Ok(built_in), _) => built_in.into_iter().collect(),
        (Err(error), None) if error.kind == ErrorKind::NotFound => return Ok(Feature::Absent),
        (Err(error), None) => return Err(error),
        // An upgrade can remove the running kernel's list, and the loaded modules must still be followed.
        (Err(error), Some(earlier)) => {
            pass.keeps("each built-in module", &error);
            let was_loaded = |name| pass.previous.flags.get(LOADED).is_some_and(|set| set.elements.contains_key(name));
            earlier.elements.keys().filter(|name| !was_loaded(*name)).collect()
        }
    };
    enabled.elements.extend(pass.found.features.flags.get(LOADED).into_iter().flat_map(|set| set.elements.clone()));
    Ok(Feature::Flags(enabled))
}

fn built_in_modules(pass: &mut Pass) -> Result<Vec<String>> {
    if let Some(modules) = &pass.cache.kernel.built_in_modules {
        return Ok(modules.clone());
    }
    let text = read_text(&pass.host.path(&format!("lib/modules/{}/modules.builtin", release(pass)?)))?;
    let names = text.lines().filter_map(|line| line.trim().rsplit('/').next()?.strip_suffix(".ko"));
    let mut modules: Vec<_> = names.map(str::to_owned).collect();
    modules.sort_unstable();
    Ok(pass.cache.kernel.built_in_modules.insert(modules).clone())
}

fn selinux(pass: &mut Pass) -> Result<Feature> {
    Ok(Feature::enabled(pass.sysfs()?.read("fs/selinux/enforce")?.is_some_and(|text| text.starts_with('1'))))
}
