//! The processor.
//!
//! What the processor says about itself comes from the one that we run on, whatever the host's root.

#[cfg(any(target_arch = "aarch64", test))]
mod arm64;
#[cfg(any(not(any(target_arch = "aarch64", target_arch = "x86_64")), test))]
mod other;
#[cfg(target_arch = "x86_64")]
mod x86;

use std::collections::BTreeSet;

use nodewise_api_nfd::{Features, StringMap};

#[cfg(target_arch = "aarch64")]
use self::arm64 as this;
#[cfg(not(any(target_arch = "aarch64", target_arch = "x86_64")))]
use self::other as this;
#[cfg(target_arch = "x86_64")]
use self::x86 as this;
use crate::SourceConfig;
use crate::files::{Directory, Result};
use crate::pass::Pass;
use crate::source::{Feature, Labels, Source};

pub(crate) const SOURCE: Source = Source { read, label };

const CPUS: &str = "bus/cpu/devices";
/// The kinds of core in a hybrid processor, as the kernel names their performance counters.
pub(crate) const CORE_KINDS: [&str; 2] = ["cpu_atom", "cpu_core"];

fn read(pass: &mut Pass) {
    this::read(pass);
    pass.add("cpu.coprocessor", empty());
    pass.read("cpu.topology", topology);
}

fn label(config: &SourceConfig, features: &Features, labels: &mut Labels) {
    let filter = &config.cpu.cpuid;
    let is_labelled = |flag: &&String| match filter.attribute_whitelist.as_slice() {
        [] => !filter.attribute_blacklist.contains(flag),
        whitelist => whitelist.contains(flag),
    };
    for flag in features.flags.get("cpu.cpuid").into_iter().flat_map(|set| set.elements.keys()).filter(is_labelled) {
        labels.set(format!("cpuid.{flag}"), "true");
    }
    for kind in CORE_KINDS {
        labels.set_if_true(kind, features, "cpu.topology", kind);
    }
    for group in ["cpuid", "cstate", "model", "pstate"] {
        labels.copy(group, features, &format!("cpu.{group}"), |_| true);
    }
    // The others are counts, which are for extended resources.
    labels.copy("security", features, "cpu.security", |name| name.ends_with(".enabled") || name == "tdx.protected");
    labels.set_if_true("power.sst_bf.enabled", features, "cpu.sst", "bf.enabled");
    if let Some(value) = features.attribute("cpu.topology", "hardware_multithreading") {
        labels.set("hardware_multithreading", value);
    }
}

/// A feature that this machine cannot have. It is there but empty, so that rules about it are no error.
fn empty() -> Feature {
    Feature::attributes([])
}

fn model(vendor: &str, family: u32, id: u32, hypervisor: String) -> Feature {
    Feature::attributes([
        ("vendor_id", Some(vendor.to_owned())),
        ("family", Some(family.to_string())),
        ("id", Some(id.to_string())),
        ("hypervisor", Some(hypervisor)),
    ])
}

/// It changes only when a CPU goes on or off line, which one read tells.
fn topology(pass: &mut Pass) -> Result<Feature> {
    let sysfs = pass.sysfs()?;
    let online = sysfs.read("devices/system/cpu/online").ok().flatten().filter(|_| sysfs.is_sysfs());
    let elements = match pass.cache.topology.take() {
        Some((known, elements)) if online.as_ref() == Some(&known) => elements,
        _ => read_topology(sysfs)?,
    };
    pass.cache.topology = online.map(|online| (online, elements.clone()));
    Ok(Feature::Attributes(elements))
}

fn read_topology(sysfs: &Directory) -> Result<StringMap> {
    let cpus = sysfs.required_child(CPUS)?;
    let (mut sockets, mut multithreading) = (BTreeSet::new(), false);
    for cpu in cpus.names()? {
        // An offline CPU has no topology.
        sockets.extend(cpus.read(&format!("{cpu}/topology/physical_package_id"))?);
        multithreading = multithreading
            || cpus.read(&format!("{cpu}/topology/thread_siblings_list"))?.is_some_and(|it| it.contains([',', '-']));
    }
    if sockets.is_empty() {
        return Err(sysfs.invalid(CPUS, "it lists no CPU with a topology"));
    }
    let mut elements = StringMap::from([
        ("hardware_multithreading".to_owned(), multithreading.to_string()),
        ("socket_count".to_owned(), sockets.len().to_string()),
    ]);
    for kind in CORE_KINDS {
        if sysfs.read(&format!("devices/{kind}/cpus"))?.is_some_and(|cpus| !cpus.is_empty()) {
            elements.insert(kind.to_owned(), "true".to_owned());
        }
    }
    Ok(elements)
}
