//! PCI devices.

use nodewise_api_nfd::{Features, StringMap};

use crate::SourceConfig;
use crate::devices::{Device, Naming, complete};
use crate::files::{Directory, Result};
use crate::pass::Pass;
use crate::source::{Feature, Labels, Source, instances};

pub(crate) const SOURCE: Source = Source { read: |pass| pass.read(FEATURE, devices), label };

pub(crate) const DEVICES: &str = "bus/pci/devices";
const FEATURE: &str = "pci.device";
pub(crate) const IDS: [&str; 5] = ["class", "vendor", "device", "subsystem_vendor", "subsystem_device"];
pub(crate) const OPTIONAL: [&str; 3] = ["sriov_totalvfs", "iommu_group/type", "iommu/intel-iommu/version"];

fn label(config: &SourceConfig, features: &Features, labels: &mut Labels) {
    let naming = Naming::new(&config.pci.device_class_whitelist, &config.pci.device_label_fields, &IDS, 2);
    for device in instances(features, FEATURE) {
        let Some(name) = naming.name(device) else { continue };
        labels.set(format!("{name}.present"), "true");
        if device.contains_key("sriov_totalvfs") {
            labels.set(format!("{name}.sriov.capable"), "true");
        }
    }
}

fn devices(pass: &mut Pass) -> Result<Feature> {
    let sysfs = pass.sysfs()?;
    let Some(bus) = sysfs.child(DEVICES)? else {
        // Small boards have no such bus, but no machine loses it.
        let had_devices = instances(pass.previous, FEATURE).next().is_some();
        return if had_devices { Err(sysfs.missing(DEVICES)) } else { Ok(Feature::Instances(Vec::new())) };
    };
    let (entries, ids_are_fixed) = (bus.entries()?, bus.is_sysfs());
    let mut known_ids = std::mem::take(&mut pass.cache.pci_ids);
    let mut devices = Vec::new();
    for entry in entries {
        let directory = match bus.child(&entry.name) {
            Ok(Some(directory)) => directory,
            Ok(None) => continue,
            Err(error) => {
                pass.keeps("a device", &error);
                devices.push(Device::unreadable());
                continue;
            }
        };
        let known =
            known_ids.remove(&entry.inode).map(|attributes: StringMap| Device { attributes, is_partial: false });
        let mut device = known.unwrap_or_else(|| ids(pass, &directory));
        if !device.is_partial && ids_are_fixed {
            pass.cache.pci_ids.insert(entry.inode, device.attributes.clone());
        }
        for name in OPTIONAL {
            device.set(pass, name, directory.read(name));
        }
        // It may have been unplugged meanwhile.
        if !device.is_partial || !matches!(bus.has(&entry.name), Ok(false)) {
            devices.push(device);
        }
    }
    Ok(Feature::Instances(complete(devices, instances(pass.previous, FEATURE), &IDS)))
}

/// Every device has them all, so one that is missing is a failure like any other.
fn ids(pass: &mut Pass, directory: &Directory) -> Device {
    let mut device = Device::default();
    for name in IDS {
        let id = directory.read(name).and_then(|text| {
            let text = text.ok_or_else(|| directory.missing(name))?;
            // Ids have four digits. The class has two more, for the programming interface.
            let digits = text.trim_start_matches("0x").get(..4).filter(|it| u16::from_str_radix(it, 16).is_ok());
            digits.map(|digits| Some(digits.to_owned())).ok_or_else(|| directory.invalid(name, "it holds no id"))
        });
        device.set(pass, name, id);
    }
    device
}
