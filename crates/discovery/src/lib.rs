//! What a machine is made of: raw features, and the labels that follow from them.
//!
//! Each source reads some features, and derives its labels from features alone. Whatever cannot be read keeps its
//! last value, and so its labels stay too. Only what is known to be gone goes.

mod catalogue;
mod config;
mod cpu;
mod devices;
mod fake;
mod files;
mod host;
mod kernel;
mod local;
mod memory;
mod network;
mod pass;
mod pci;
mod power;
mod source;
mod storage;
mod system;
mod usb;

use std::cell::OnceCell;
use std::time::SystemTime;

use nodewise_api_nfd::names::FEATURE_PREFIX;
use nodewise_api_nfd::{Features, StringMap};

pub use catalogue::{CATALOGUE, Elements, FLAG_WITH_VALUE};
pub use config::{CpuConfig, CpuidConfig, FakeConfig, KernelConfig, LocalConfig, PciConfig, SourceConfig, UsbConfig};
pub use host::Host;
pub use local::{FeatureFiles, FileKeys, LOCAL_FEATURE, LOCAL_LABEL, Listing, UNKNOWN_FILE};
use pass::Pass;
use source::{Labels, Source};

/// The name of every source. It is the first word of the source's features.
pub const SOURCE_NAMES: &[&str] =
    &["cpu", "fake", "kernel", "local", "memory", "network", "pci", "power", "storage", "system", "usb"];

/// In the order of their names.
const SOURCES: [Source; SOURCE_NAMES.len()] = [
    cpu::SOURCE,
    fake::SOURCE,
    kernel::SOURCE,
    local::SOURCE,
    memory::SOURCE,
    network::SOURCE,
    pci::SOURCE,
    power::SOURCE,
    storage::SOURCE,
    system::SOURCE,
    usb::SOURCE,
];

/// The result of one pass over some sources.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Scan {
    /// The raw features of those sources, and of no other.
    pub features: Features,
    /// What could not be read or makes no sense, each as a sentence.
    pub problems: Vec<String>,
    /// When the next entry of a feature file expires.
    pub next_expiry: Option<SystemTime>,
}

/// Reads the named sources. `previous` stands in for whatever cannot be read.
///
/// Keep one [`Host`] for all scans: it remembers what cannot change, and what each feature file last said.
pub fn scan(host: &Host, config: &SourceConfig, sources: &[&str], previous: &Features, now: SystemTime) -> Scan {
    let (sysfs, mut cache) = (OnceCell::new(), host.cache());
    let mut pass = Pass::new(host, config, previous, now, &sysfs, &mut cache);
    for (_, source) in SOURCE_NAMES.iter().zip(SOURCES).filter(|(name, _)| sources.contains(name)) {
        (source.read)(&mut pass);
    }
    pass.found
}

/// The labels of one source, which may not all be valid. Those of `local` have their keys as they were written.
pub fn labels(source: &str, config: &SourceConfig, features: &Features) -> StringMap {
    let mut labels = Labels::default();
    if let Some((_, found)) = SOURCE_NAMES.iter().zip(SOURCES).find(|(name, _)| **name == source) {
        (found.label)(config, features, &mut labels);
    }
    let key = |name: String| {
        if source == "local" || name.contains('/') { name } else { format!("{FEATURE_PREFIX}/{source}-{name}") }
    };
    labels.0.into_iter().map(|(name, value)| (key(name), value)).collect()
}
