//! Sources of energy readings: one module for each, behind [`Meter`].

pub mod cpuinfo;
mod estimate;
mod powercap;

use std::io;
use std::path::{Path, PathBuf};

use nodewise_energy::{Reading, Window};

pub use estimate::{ESTIMATE_ZONE, Estimate, Model};

/// A part of the machine whose energy is counted as one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Zone {
    /// Its name, such as `package`.
    pub name: String,
    /// Where its numbers come from.
    pub path: String,
}

/// The energy counter of one zone.
pub trait Meter: Send {
    /// What it counts.
    fn zone(&self) -> &Zone;

    /// The energy used since the last good read. It is called once at the end of every window.
    fn read(&mut self, window: &Window) -> Result<Reading, MeterError>;
}

/// A file of a meter could not be read or understood.
#[derive(Debug, thiserror::Error)]
#[error("cannot read {}: {cause}", path.display())]
pub struct MeterError {
    path: PathBuf,
    cause: io::Error,
}

/// The outcome of a search for meters.
pub struct Found {
    /// At least one meter. The first covers the most of the machine.
    pub meters: Vec<Box<dyn Meter>>,
    /// Meters that exist but cannot be used.
    pub problems: Vec<MeterError>,
    /// The model that stands in, if no meter can be used.
    pub model: Option<Model>,
}

/// Finds the machine's meters, and falls back on an estimate for its CPU.
pub fn find(sysfs: &Path, cpus: &[cpuinfo::Cpu]) -> Found {
    let (zones, problems) = powercap::find(sysfs);
    let model = zones.is_empty().then(|| Model::for_cpu(cpus.first()));
    let measured = zones.into_iter().map(|zone| Box::new(zone) as Box<dyn Meter>);
    let estimated = model.map(|model| Box::new(Estimate::new(model)) as Box<dyn Meter>);
    Found { meters: measured.chain(estimated).collect(), problems, model }
}
