//! The options that the kernel was built with.

use std::fmt::Write;
use std::fs;
use std::io::ErrorKind;
use std::time::SystemTime;

use nodewise_api_nfd::StringMap;

use super::release;
use crate::files::{ReadError, Result, read_first, read_text};
use crate::pass::Pass;
use crate::source::Feature;

pub(super) const FEATURE: &str = "kernel.config";

/// A configured file can be replaced. The kernel's own options cannot change while it runs.
#[derive(Debug, PartialEq)]
pub(super) struct Origin {
    file: String,
    stamp: Option<(SystemTime, u64)>,
}

pub(super) fn read(pass: &mut Pass) -> Result<Feature> {
    let file = pass.config.kernel.kconfig_file.clone();
    let metadata = if file.is_empty() { None } else { fs::metadata(pass.host.own_path(&file)).ok() };
    let origin = Origin { file, stamp: metadata.and_then(|it| Some((it.modified().ok()?, it.len()))) };
    if let Some((_, lines)) = pass.cache.kernel.options.as_ref().filter(|(known, _)| *known == origin) {
        let options = lines.lines().filter_map(|line| line.split_once('='));
        return Ok(Feature::Attributes(options.map(|(name, value)| (name.to_owned(), value.to_owned())).collect()));
    }

    let text = find(pass)?;
    let options = text.lines().filter_map(|line| line.strip_prefix("CONFIG_")?.split_once('='));
    let options: StringMap = options.map(|(name, value)| (name.into(), value.trim_matches('"').into())).collect();
    if options.is_empty() {
        return Err(ReadError::invalid("the kernel's configuration", "it sets no option"));
    }
    // Sorted lines take a fraction of a map's memory, and make a map as quickly as a map is copied.
    let mut lines = String::new();
    for (name, value) in &options {
        let _infallible = writeln!(lines, "{name}={value}");
    }
    lines.shrink_to_fit();
    pass.cache.kernel.options = Some((origin, lines));
    Ok(Feature::Attributes(options))
}

fn find(pass: &mut Pass) -> Result<String> {
    let (host, configured, release) = (pass.host, &pass.config.kernel.kconfig_file, release(pass)?);
    let places = [
        host.own_path("proc/config.gz"),
        host.path(&format!("usr/src/linux-{release}/.config")),
        host.path(&format!("usr/src/linux-rt-{release}/.config")),
        host.path("usr/src/linux/.config"),
        host.path(&format!("usr/lib/modules/{release}/config")),
        host.path(&format!("usr/lib/ostree-boot/config-{release}")),
        host.path(&format!("usr/lib/kernel/config-{release}")),
        host.path(&format!("usr/src/linux-headers-{release}/.config")),
        host.own_path(&format!("lib/modules/{release}/build/.config")),
        host.path(&format!("usr/src/linux-rt-headers-{release}/.config")),
        host.path(&format!("boot/config-{release}")),
    ];
    if !configured.is_empty() {
        match read_text(&host.own_path(configured)) {
            Ok(text) => return Ok(text),
            Err(error) if error.kind != ErrorKind::NotFound && pass.previous.attributes.contains_key(FEATURE) => {
                return Err(error);
            }
            Err(error) => pass.report(format!("kconfigFile is passed over: {error}")),
        }
    }
    let [first, others @ ..] = places;
    read_first(&first, others)
}
