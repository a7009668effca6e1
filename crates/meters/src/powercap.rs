//! RAPL counters, as the kernel's powercap class shows them for Intel and AMD.

use std::collections::BTreeMap;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use nodewise_energy::{Reading, Window};

use crate::{Meter, MeterError, Zone};

/// Zones nest. This is their order from the widest down.
const WIDEST_FIRST: [&str; 5] = ["psys", "package", "core", "dram", "uncore"];

/// One zone, summed over every socket and die that has it.
pub(crate) struct Rapl {
    zone: Zone,
    counters: Vec<Counter>,
    unread: Duration,
}

struct Counter {
    directory: PathBuf,
    /// The value at which the counter starts again from zero.
    range: u64,
    last: u64,
}

impl Counter {
    fn open(directory: PathBuf) -> Result<Self, MeterError> {
        let range = read_number(&directory.join("max_energy_range_uj")).unwrap_or(0);
        Ok(Self { last: read_number(&directory.join("energy_uj"))?, range, directory })
    }

    fn advance(&mut self, now: u64) -> u64 {
        let before = std::mem::replace(&mut self.last, now);
        // With no known range, a fall says nothing about the energy used.
        now.checked_sub(before).or_else(|| self.range.checked_sub(before)?.checked_add(now)).unwrap_or(0)
    }
}

impl Meter for Rapl {
    fn zone(&self) -> &Zone {
        &self.zone
    }

    fn read(&mut self, window: &Window) -> Result<Reading, MeterError> {
        self.unread = self.unread.saturating_add(window.duration);
        // All or none move on, so that the next good read covers the same time for every socket.
        let values = self.counters.iter().map(|counter| read_number(&counter.directory.join("energy_uj")));
        let values: Vec<u64> = values.collect::<Result<_, _>>()?;
        let steps = self.counters.iter_mut().zip(values).map(|(counter, now)| counter.advance(now));
        Ok(Reading { microjoules: steps.fold(0, u64::saturating_add), span: std::mem::take(&mut self.unread) })
    }
}

/// Every zone that can be read, widest first, and the reasons why others cannot.
pub(crate) fn find(sysfs: &Path) -> (Vec<Rapl>, Vec<MeterError>) {
    let class = sysfs.join("class/powercap");
    let mut zones = named_zones(&class, "intel-rapl:");
    // The MMIO interface shows the same energy a second time, so it only fills gaps.
    for (name, directories) in named_zones(&class, "intel-rapl-mmio:") {
        zones.entry(name).or_insert(directories);
    }

    let (mut meters, mut problems) = (Vec::new(), Vec::new());
    for (name, directories) in zones {
        let path = match directories.as_slice() {
            [only] => only.display().to_string(),
            _ => format!("aggregated-{name}"),
        };
        match directories.into_iter().map(Counter::open).collect() {
            Ok(counters) => meters.push(Rapl { zone: Zone { name, path }, counters, unread: Duration::ZERO }),
            Err(problem) => problems.push(problem),
        }
    }
    meters.sort_by_key(|meter| WIDEST_FIRST.iter().position(|name| *name == meter.zone.name).unwrap_or(usize::MAX));
    (meters, problems)
}

/// The directories of one interface, by zone name. `package-0` and `package-1-die-0` both belong to `package`.
fn named_zones(class: &Path, prefix: &str) -> BTreeMap<String, Vec<PathBuf>> {
    let mut zones = BTreeMap::<String, Vec<PathBuf>>::new();
    for entry in fs::read_dir(class).into_iter().flatten().flatten() {
        if entry.file_name().to_string_lossy().starts_with(prefix)
            && let Ok(name) = fs::read_to_string(entry.path().join("name"))
            && let Some(word) = name.trim().split('-').next().filter(|word| !word.is_empty())
        {
            zones.entry(word.to_lowercase()).or_default().push(entry.path());
        }
    }
    zones
}

fn read_number(path: &Path) -> Result<u64, MeterError> {
    let parse = |text: String| text.trim().parse().map_err(|error| io::Error::new(io::ErrorKind::InvalidData, error));
    fs::read_to_string(path).and_then(parse).map_err(|cause| MeterError { path: path.to_owned(), cause })
}
