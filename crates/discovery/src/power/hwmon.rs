//! Sensor chips. Only their names and labels are read: asking for a value goes to a bus, which may hang.

use std::collections::BTreeMap;

use crate::files::{Directory, Result};

const CLASS: &str = "class/hwmon";

#[derive(Clone, Default)]
pub(super) struct Chips {
    /// Whether some chip measures the processor or the board.
    pub has_cpu_sensor: bool,
    /// The directories of those that are the firmware's meter.
    pub acpi_meters: Vec<String>,
}

pub(super) fn survey(sysfs: &Directory) -> Result<Chips> {
    let mut chips = Chips::default();
    let Some(class) = sysfs.child(CLASS)? else { return Ok(chips) };
    for entry in class.names()? {
        let Some(chip) = class.child(&entry)? else { continue };
        let name = chip.read("name")?.map_or_else(|| chip.read("device/name"), |name| Ok(Some(name)))?;
        let name = name.unwrap_or_default().to_lowercase();
        if name == "power_meter" {
            chips.acpi_meters.push(format!("{CLASS}/{entry}"));
        } else if !chips.has_cpu_sensor && !has_a_peripherals_name(&name) {
            chips.has_cpu_sensor = has_sensor(&chip, &name)? && !is_on_a_peripheral(&chip)?;
        }
    }
    Ok(chips)
}

fn has_a_peripherals_name(name: &str) -> bool {
    ["ac", "amdgpu", "i915", "nouveau", "nvidia", "radeon", "xe"].contains(&name)
        || ["adp1", "bat", "nvme", "sfp", "tcpm", "ucsi", "usb"].iter().any(|prefix| name.starts_with(prefix))
        || ["battery", "charger"].iter().any(|word| name.contains(word))
}

/// A PCI card or a power supply. AMD's processors show their sensors on a host bridge, which is neither.
fn is_on_a_peripheral(chip: &Directory) -> Result<bool> {
    let is_a_supply = |path: std::path::PathBuf| path.iter().any(|part| part == "power_supply");
    Ok(chip.read("device/class")?.is_some_and(|class| !class.starts_with("0x06"))
        || ["", "device"].iter().any(|below| chip.path.join(below).canonicalize().is_ok_and(is_a_supply)))
}

/// An energy counter for more than one core, else a power sensor, else a voltage that goes with a current.
fn has_sensor(chip: &Directory, name: &str) -> Result<bool> {
    let files = chip.names()?;
    let numbers = |kind: &'static str, attribute: &'static str| {
        files.iter().filter_map(move |file| file.strip_prefix(kind)?.strip_suffix(attribute)?.parse::<u32>().ok())
    };
    let labels = |kind| -> Result<BTreeMap<u32, String>> {
        let label = |number| Ok((number, chip.read(&format!("{kind}{number}_label"))?.unwrap_or_default()));
        numbers(kind, "_input").map(label).collect()
    };
    let counters = labels("energy")?;
    if !counters.is_empty() {
        return Ok(counters.values().any(|label| !label.to_lowercase().starts_with("ecore")));
    }
    if numbers("power", "_input").chain(numbers("power", "_average")).next().is_some() {
        return Ok(true);
    }
    for (current, label) in labels("curr")? {
        // These chips do not give a voltage the number of its current.
        let wired = match (name, current) {
            ("ltc2947" | "ltc2992", 1) => 0,
            ("max20730" | "max20751", 1) => 2,
            _ => current,
        };
        let goes_with_it = |(voltage, other): (&u32, &String)| {
            [current, wired].contains(voltage) || !label.is_empty() && label.eq_ignore_ascii_case(other)
        };
        if labels("in")?.iter().any(goes_with_it) {
            return Ok(true);
        }
    }
    Ok(false)
}
