//! The processor.
//!
//! What the processor says about itself comes from the one that we run on, whatever the host's root.

#[cfg(any(not(target_arch = "x86_64"), test))]
mod arm64;
#[cfg(target_arch = "x86_64")]
mod x86;

use std::collections::BTreeSet;

use nodewise_api_nfd::Features;

#[cfg(not(target_arch = "x86_64"))]
use self::arm64 as this;
#[cfg(target_arch = "x86_64")]
use self::x86 as this;
use crate::host::{Host, Result};
use crate::source::{Feature, Labels, Source};

pub(crate) const SOURCE: Source = Source { name: "cpu", features: this::FEATURES, label };

const CPUS: &str = "sys/bus/cpu/devices";

/// Flags that nearly every processor has, or that have a label of their own.
const UNLABELLED_FLAGS: [&str; 26] = [
    "AVX10",
    "BMI1",
    "BMI2",
    "CLMUL",
    "CMOV",
    "CX16",
    "ERMS",
    "F16C",
    "HTT",
    "LZCNT",
    "MMX",
    "MMXEXT",
    "NX",
    "POPCNT",
    "RDRAND",
    "RDSEED",
    "RDTSCP",
    "SGX",
    "SGXLC",
    "SSE",
    "SSE2",
    "SSE3",
    "SSE4",
    "SSE42",
    "SSSE3",
    "TDX_GUEST",
];

fn label(features: &Features, labels: &mut Labels) {
    let flags = features.flags.get("cpu.cpuid").into_iter().flat_map(|set| set.elements.keys());
    for flag in flags.filter(|flag| !UNLABELLED_FLAGS.contains(&flag.as_str())) {
        labels.set(format!("cpuid.{flag}"), "true");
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

/// A feature that this architecture cannot have. It is there but empty, so that rules about it are no error.
#[expect(clippy::unnecessary_wraps, reason = "it has the signature of every reader")]
fn empty(_: &Host) -> Result<Feature> {
    Ok(Feature::attributes([]))
}

fn model(vendor: &str, family: u32, id: u32, hypervisor: String) -> Feature {
    Feature::attributes([
        ("vendor_id", Some(vendor.to_owned())),
        ("family", Some(family.to_string())),
        ("id", Some(id.to_string())),
        ("hypervisor", Some(hypervisor)),
    ])
}

fn topology(host: &Host) -> Result<Feature> {
    let (mut sockets, mut multithreading) = (BTreeSet::new(), false);
    for cpu in host.list(CPUS)? {
        // An offline CPU has no topology.
        sockets.extend(host.read_if_present(&format!("{CPUS}/{cpu}/topology/physical_package_id"))?);
        let siblings = host.read_if_present(&format!("{CPUS}/{cpu}/topology/thread_siblings_list"))?;
        multithreading |= siblings.is_some_and(|list| list.contains([',', '-']));
    }
    if sockets.is_empty() {
        return Err(host.invalid(CPUS, "it lists no CPU with a topology"));
    }
    Ok(Feature::attributes([
        ("hardware_multithreading", Some(multithreading.to_string())),
        ("socket_count", Some(sockets.len().to_string())),
    ]))
}
