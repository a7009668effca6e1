//! Memory: NUMA nodes, swap, huge pages and non-volatile devices.

use nodewise_api_nfd::{Features, StringMap};

use crate::host::{Host, Result};
use crate::source::{Feature, Labels, Source, instances};

pub(crate) const SOURCE: Source = Source {
    name: "memory",
    features: &[
        ("memory.hugepages", huge_pages),
        ("memory.numa", numa),
        ("memory.nv", non_volatile),
        ("memory.swap", swap),
    ],
    label,
};

fn label(features: &Features, labels: &mut Labels) {
    labels.set_if_true("numa", features, "memory.numa", "is_numa");
    labels.set_if_true("swap", features, "memory.swap", "enabled");
    for device in instances(features, "memory.nv") {
        labels.set("nv.present", "true");
        if device.get("devtype").is_some_and(|kind| kind == "nd_dax") {
            labels.set("nv.dax", "true");
        }
    }
}

fn numa(host: &Host) -> Result<Feature> {
    Ok(match host.list("sys/bus/node/devices")?.len() {
        0 => Feature::Absent,
        count => {
            Feature::attributes([("node_count", Some(count.to_string())), ("is_numa", Some((count > 1).to_string()))])
        }
    })
}

/// The list has a heading, and is missing from a kernel that cannot swap.
fn swap(host: &Host) -> Result<Feature> {
    Ok(Feature::enabled(host.read_if_present("proc/swaps")?.is_some_and(|text| text.lines().count() > 1)))
}

fn huge_pages(host: &Host) -> Result<Feature> {
    const SIZES: &str = "sys/kernel/mm/hugepages";
    let mut elements = StringMap::new();
    for name in host.list(SIZES)? {
        if let Some(Ok(kibibytes)) =
            name.strip_prefix("hugepages-").and_then(|rest| rest.strip_suffix("kB")).map(str::parse)
        {
            elements.insert(
                format!("hugepages-{}", quantity(kibibytes)),
                host.read(&format!("{SIZES}/{name}/nr_hugepages"))?,
            );
        }
    }
    let enabled = elements.values().any(|count| count != "0");
    elements.insert("enabled".to_owned(), enabled.to_string());
    Ok(Feature::Attributes(elements))
}

/// As Kubernetes writes a size: in the largest unit that keeps it whole.
fn quantity(kibibytes: u64) -> String {
    match kibibytes.trailing_zeros() {
        20.. => format!("{}Gi", kibibytes >> 20),
        10.. => format!("{}Mi", kibibytes >> 10),
        _ => format!("{kibibytes}Ki"),
    }
}

fn non_volatile(host: &Host) -> Result<Feature> {
    const DEVICES: &str = "sys/bus/nd/devices";
    let mut devices = Vec::new();
    for name in host.list(DEVICES)? {
        let mut device = StringMap::new();
        for attribute in ["devtype", "mode"] {
            let value = host.read_if_present(&format!("{DEVICES}/{name}/{attribute}"))?;
            device.extend(value.map(|value| (attribute.to_owned(), value)));
        }
        device.insert("name".to_owned(), name);
        devices.push(device);
    }
    Ok(Feature::Instances(devices))
}
