//! Memory: NUMA nodes, swap, huge pages and non-volatile devices.

use nodewise_api_nfd::{Features, StringMap};

use crate::SourceConfig;
use crate::devices::read_named;
use crate::files::Result;
use crate::pass::Pass;
use crate::source::{Feature, Labels, Source, instances};

pub(crate) const SOURCE: Source = Source { read, label };

fn read(pass: &mut Pass) {
    pass.read("memory.hugepages", huge_pages);
    pass.read("memory.numa", numa);
    pass.read("memory.nv", non_volatile);
    pass.read("memory.swap", swap);
}

fn label(_: &SourceConfig, features: &Features, labels: &mut Labels) {
    labels.set_if_true("numa", features, "memory.numa", "is_numa");
    labels.set_if_true("swap", features, "memory.swap", "enabled");
    for device in instances(features, "memory.nv") {
        labels.set("nv.present", "true");
        if device.get("devtype").is_some_and(|kind| kind == "nd_dax") {
            labels.set("nv.dax", "true");
        }
    }
}

fn numa(pass: &mut Pass) -> Result<Feature> {
    Ok(match pass.sysfs()?.list("bus/node/devices")?.len() {
        0 => Feature::Absent,
        count => {
            Feature::attributes([("node_count", Some(count.to_string())), ("is_numa", Some((count > 1).to_string()))])
        }
    })
}

/// The list has a heading.
fn swap(pass: &mut Pass) -> Result<Feature> {
    Ok(Feature::enabled(pass.host.read_list("proc/swaps")?.trim().lines().count() > 1))
}

fn huge_pages(pass: &mut Pass) -> Result<Feature> {
    const SIZES: &str = "kernel/mm/hugepages";
    let (sysfs, mut elements) = (pass.sysfs()?, StringMap::new());
    for name in sysfs.list(SIZES)? {
        let size = name.strip_prefix("hugepages-").and_then(|rest| rest.strip_suffix("kB")?.parse().ok());
        let Some(key) = size.map(|kibibytes| format!("hugepages-{}", quantity(kibibytes))) else { continue };
        let (_, count) = pass.element(&key, sysfs.read(&format!("{SIZES}/{name}/nr_hugepages")));
        elements.extend(count.map(|count| (key, count)));
    }
    let enabled = elements.values().any(|count| count.parse::<u64>().is_ok_and(|count| count > 0));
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

fn non_volatile(pass: &mut Pass) -> Result<Feature> {
    let Some(bus) = pass.sysfs()?.child("bus/nd/devices")? else { return Ok(Feature::Instances(Vec::new())) };
    let device = |name: &String| read_named(pass, "memory.nv", &bus, name, &["devtype", "mode"]);
    Ok(Feature::Instances(bus.names()?.iter().filter_map(device).collect()))
}
