//! One pass over the sources: what they read from, and how the last known values stand in for failures.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::time::SystemTime;

use nodewise_api_nfd::{Features, StringMap};

use crate::files::{Directory, ReadError, Result};
use crate::source::Feature;
use crate::{CATALOGUE, FeatureFiles, Host, Scan, SourceConfig, kernel, power};

const MAX_PROBLEMS: usize = 200;

/// What one pass leaves for the next. Each part is replaced whole, so none grows.
#[derive(Debug, Default)]
pub(crate) struct Cache {
    pub kernel: kernel::Cache,
    pub power: power::Cache,
    /// The list of online CPUs, and their topology.
    pub topology: Option<(String, StringMap)>,
    pub dmi: Option<StringMap>,
    /// By the inode of the device's entry, which sysfs does not give to the next device in the same slot.
    pub pci_ids: BTreeMap<u64, StringMap>,
    /// The address of each network port's device, by the port's name.
    pub port_addresses: StringMap,
    pub feature_files: Option<FeatureFiles>,
}

pub(crate) struct Pass<'a> {
    pub host: &'a Host,
    pub config: &'a SourceConfig,
    pub previous: &'a Features,
    pub now: SystemTime,
    pub cache: &'a mut Cache,
    pub found: Scan,
    sysfs: &'a OnceCell<Result<Directory>>,
    /// The feature that is being read.
    feature: &'static str,
}

impl<'a> Pass<'a> {
    pub fn new(
        host: &'a Host,
        config: &'a SourceConfig,
        previous: &'a Features,
        now: SystemTime,
        sysfs: &'a OnceCell<Result<Directory>>,
        cache: &'a mut Cache,
    ) -> Self {
        Self { host, config, previous, now, cache, found: Scan::default(), sysfs, feature: "" }
    }

    pub fn sysfs(&self) -> Result<&'a Directory> {
        self.sysfs.get_or_init(|| self.host.open_sysfs()).as_ref().map_err(Clone::clone)
    }

    /// Adds a feature, or its last known value if `reader` fails.
    pub fn read(&mut self, name: &'static str, reader: impl FnOnce(&mut Self) -> Result<Feature>) {
        self.feature = name;
        match reader(self) {
            Ok(feature) => self.add(name, feature),
            Err(error) => {
                self.found.features.copy_from(self.previous, name);
                self.report(format!("{name} keeps its last known value, if any: {error}"));
            }
        }
    }

    pub fn add(&mut self, name: &str, feature: Feature) {
        debug_assert!(CATALOGUE.iter().any(|(known, _)| *known == name), "{name} is not in the catalogue");
        feature.add_to(&mut self.found.features, name);
    }

    /// An element of the attribute feature that is being read, or its last known value.
    pub fn element<'n>(&mut self, name: &'n str, value: Result<Option<String>>) -> (&'n str, Option<String>) {
        let value = value.unwrap_or_else(|error| {
            self.keeps(name, &error);
            self.previous.attribute(self.feature, name).map(str::to_owned)
        });
        (name, value)
    }

    /// Reports that a part of the feature that is being read stays as it was.
    pub fn keeps(&mut self, part: &str, error: &ReadError) {
        self.report(format!("{part} in {} keeps its last known value, if any: {error}", self.feature));
    }

    pub fn report(&mut self, problem: String) {
        self.found.report(problem);
    }
}

impl Scan {
    pub(crate) fn report(&mut self, problem: String) {
        match self.problems.len() {
            ..MAX_PROBLEMS => self.problems.push(problem),
            MAX_PROBLEMS => self.problems.push("there are more problems than these".to_owned()),
            _ => {}
        }
    }
}
