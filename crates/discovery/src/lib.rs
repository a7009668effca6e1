//! What a machine is made of: raw features, and the labels that follow from them.
//!
//! Each source reads some features, and derives its labels from features alone. A feature that cannot be read keeps
//! its last value, and so its labels stay too.

mod cpu;
mod host;
mod kernel;
mod memory;
mod pci;
mod source;
mod system;

use nodewise_api_nfd::names::FEATURE_PREFIX;
use nodewise_api_nfd::syntax::{check_key, check_value};
use nodewise_api_nfd::{Features, StringMap};

pub use host::Host;
use source::{Labels, Source};

const SOURCES: [Source; 5] = [cpu::SOURCE, kernel::SOURCE, memory::SOURCE, pci::SOURCE, system::SOURCE];

/// The result of one pass over all sources.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Discovery {
    /// The raw features.
    pub features: Features,
    /// The labels, with their prefix.
    pub labels: StringMap,
    /// What could not be read, and labels that Kubernetes would refuse, each as a sentence.
    pub problems: Vec<String>,
}

/// Reads every source. `previous` stands in for whatever fails.
pub fn discover(host: &Host, previous: &Features) -> Discovery {
    let mut found = Discovery::default();
    for source in SOURCES {
        for (name, read) in source.features {
            match read(host) {
                Ok(feature) => feature.add_to(&mut found.features, name),
                Err(error) => {
                    found.features.copy_from(previous, name);
                    found.problems.push(format!("{name} keeps its last known value, if any: {error}"));
                }
            }
        }
        let mut labels = Labels::default();
        (source.label)(&found.features, &mut labels);
        for (name, value) in labels.0 {
            let key = format!("{FEATURE_PREFIX}/{}-{name}", source.name);
            match check_key(&key).and_then(|()| check_value(&value)) {
                Ok(()) => drop(found.labels.insert(key, value)),
                Err(error) => found.problems.push(format!("the label {key:?}={value:?} is left out: {error}")),
            }
        }
    }
    found
}
