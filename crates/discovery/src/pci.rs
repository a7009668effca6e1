//! PCI devices.

use nodewise_api_nfd::{Features, StringMap};

use crate::host::{Host, Result};
use crate::source::{Feature, Labels, Source, instances};

pub(crate) const SOURCE: Source = Source { name: "pci", features: &[("pci.device", devices)], label };

const DEVICES: &str = "sys/bus/pci/devices";
/// Display controllers, co-processors and accelerators.
const LABELLED_CLASSES: [&str; 3] = ["03", "0b40", "12"];

fn label(features: &Features, labels: &mut Labels) {
    for device in instances(features, "pci.device") {
        if let (Some(class), Some(vendor)) = (device.get("class"), device.get("vendor"))
            && LABELLED_CLASSES.iter().any(|prefix| class.starts_with(prefix))
        {
            labels.set(format!("{class}_{vendor}.present"), "true");
            if device.contains_key("sriov_totalvfs") {
                labels.set(format!("{class}_{vendor}.sriov.capable"), "true");
            }
        }
    }
}

fn devices(host: &Host) -> Result<Feature> {
    let devices = host.list(DEVICES)?.into_iter().filter_map(|address| device(host, &address).transpose());
    Ok(Feature::Instances(devices.collect::<Result<_>>()?))
}

/// Nothing if the device was unplugged meanwhile.
fn device(host: &Host, address: &str) -> Result<Option<StringMap>> {
    let mut attributes = StringMap::new();
    for name in ["class", "vendor", "device", "subsystem_vendor", "subsystem_device"] {
        let Some(value) = host.read_if_present(&format!("{DEVICES}/{address}/{name}"))? else { return Ok(None) };
        // Ids have four digits. The class has two more, for the programming interface.
        attributes.insert(name.to_owned(), value.trim_start_matches("0x").chars().take(4).collect());
    }
    for name in ["sriov_totalvfs", "iommu_group/type", "iommu/intel-iommu/version"] {
        let value = host.read_if_present(&format!("{DEVICES}/{address}/{name}"))?;
        attributes.extend(value.map(|value| (name.to_owned(), value)));
    }
    Ok(Some(attributes))
}
