//! An estimate of the whole machine's power, for where there is no meter.
//!
//! The model is Cloud Carbon Footprint's: watts = vCPUs × (idle + load × (full − idle)). `docs/energy.md` gives the
//! source of the coefficients and says how far to trust them.

use nodewise_energy::{Reading, Window};

use crate::cpuinfo::Cpu;
use crate::{Meter, MeterError, Zone};

/// The zone of estimated energy. No meter has this name, so an estimate never passes for a measurement.
pub const ESTIMATE_ZONE: &str = "estimate";

/// The mean power of a whole server for each of its hardware threads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Model {
    /// The microarchitecture that the figures are for.
    pub name: &'static str,
    /// Milliwatts with nothing to do.
    pub idle_milliwatts: u32,
    /// Milliwatts at full load.
    pub full_milliwatts: u32,
}

impl Model {
    /// The model for a CPU. It goes by family and model numbers, because clouds replace the CPU's name.
    pub fn for_cpu(cpu: Option<&Cpu>) -> Self {
        const ARM_LIMITED: u32 = 0x41;
        let known = cpu.and_then(|cpu| match cpu.vendor_id.as_str() {
            "GenuineIntel" if cpu.family == 6 => intel(cpu.model, cpu.stepping),
            "AuthenticAMD" => amd(cpu.family, cpu.model),
            _ if cpu.arm_implementer == ARM_LIMITED => arm(cpu.arm_part),
            _ => None,
        });
        let (name, idle_milliwatts, full_milliwatts) = known.unwrap_or(("unknown", 740, 3500));
        Self { name, idle_milliwatts, full_milliwatts }
    }
}

type Row = (&'static str, u32, u32);

fn intel(model: u32, stepping: u32) -> Option<Row> {
    Some(match (model, stepping) {
        (0x2a | 0x2d, _) => ("sandy-bridge", 2212, 8631),
        (0x3a | 0x3e, _) => ("ivy-bridge", 1707, 5557),
        (0x3c | 0x3f | 0x45 | 0x46, _) => ("haswell", 1857, 5595),
        (0x3d | 0x47 | 0x4f | 0x56, _) => ("broadwell", 713, 3685),
        (0x55, ..=4) | (0x4e | 0x5e, _) => ("skylake", 613, 4104),
        (0x55, _) => ("cascade-lake", 690, 4063),
        (0x9e, _) => ("coffee-lake", 1138, 5422),
        (0x6a | 0x6c, _) => ("ice-lake", 767, 3758),
        (0x8f, _) => ("sapphire-rapids", 1036, 4160),
        (0xcf, _) => ("emerald-rapids", 814, 4482),
        (0xad | 0xae, _) => ("granite-rapids", 582, 2527),
        _ => return None,
    })
}

fn amd(family: u32, model: u32) -> Option<Row> {
    Some(match (family, model) {
        (0x17, ..=0x2f | 0x50..=0x5f) => ("zen", 847, 2604),
        (0x17, _) => ("zen-2", 474, 1693),
        (0x19, ..=0x0f | 0x20..=0x5f) => ("zen-3", 456, 1957),
        (0x19, _) => ("zen-4", 739, 2282),
        // The published row is several times any result in its own data, so this one is the mean of that data.
        (0x1a, ..=0x4f | 0x60..=0x7f) => ("zen-5", 235, 1323),
        _ => return None,
    })
}

/// The Neoverse cores of Graviton 2, 3 and 4, for which the source repeats its figures for Zen 2.
fn arm(part: u32) -> Option<Row> {
    matches!(part, 0xd0c | 0xd40 | 0xd4f).then_some(("neoverse", 474, 1693))
}

/// Energy worked out from the load.
#[derive(Debug)]
pub struct Estimate {
    model: Model,
    zone: Zone,
}

impl Estimate {
    /// An estimate by this model.
    pub fn new(model: Model) -> Self {
        Self { model, zone: Zone { name: ESTIMATE_ZONE.to_owned(), path: format!("model-{}", model.name) } }
    }
}

impl Meter for Estimate {
    fn zone(&self) -> &Zone {
        &self.zone
    }

    #[expect(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "the energy is positive and small")]
    fn read(&mut self, window: &Window) -> Result<Reading, MeterError> {
        let (idle, full) = (f64::from(self.model.idle_milliwatts), f64::from(self.model.full_milliwatts));
        let milliwatts = f64::from(window.load.cpus) * (idle + window.load.ratio() * (full - idle));
        let microjoules = (milliwatts * 1000.0 * window.duration.as_secs_f64()).round() as u64;
        Ok(Reading { microjoules, span: window.duration })
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use nodewise_energy::Load;

    use super::*;
    use crate::cpuinfo::parse;

    #[test]
    fn the_cpus_of_common_cloud_machines_are_known() {
        for (fields, name) in [
            ("vendor_id: GenuineIntel\ncpu family: 6\nmodel: 85\nstepping: 4", "skylake"),
            ("vendor_id: GenuineIntel\ncpu family: 6\nmodel: 85\nstepping: 7", "cascade-lake"),
            ("vendor_id: GenuineIntel\ncpu family: 6\nmodel: 143", "sapphire-rapids"),
            ("vendor_id: GenuineIntel\ncpu family: 15\nmodel: 143", "unknown"),
            ("vendor_id: AuthenticAMD\ncpu family: 23\nmodel: 49", "zen-2"),
            ("vendor_id: AuthenticAMD\ncpu family: 25\nmodel: 1", "zen-3"),
            ("vendor_id: AuthenticAMD\ncpu family: 25\nmodel: 17", "zen-4"),
            ("vendor_id: AuthenticAMD\ncpu family: 26\nmodel: 2", "zen-5"),
            ("CPU implementer: 0x41\nCPU part: 0xd40", "neoverse"),
            ("CPU implementer: 0x41\nCPU part: 0xd08", "unknown"),
        ] {
            assert_eq!(Model::for_cpu(parse(&format!("processor: 0\n{fields}")).first()).name, name, "{fields}");
        }
        assert_eq!(Model::for_cpu(None).name, "unknown");
    }

    #[test]
    fn power_rises_in_a_line_from_idle_to_full() {
        let mut estimate = Estimate::new(Model { name: "test", idle_milliwatts: 1000, full_milliwatts: 3000 });
        for (busy_ns, watts) in [(0, 4), (25, 6), (100, 12)] {
            let window =
                Window { duration: Duration::from_secs(2), load: Load { cpus: 4, busy_ns, idle_ns: 100 - busy_ns } };
            assert_eq!(estimate.read(&window).unwrap().microjoules, watts * 2_000_000);
        }
    }
}
