//! USB devices.

use nodewise_api_nfd::Features;

use crate::SourceConfig;
use crate::devices::{Device, Naming, complete};
use crate::files::{Directory, Result};
use crate::pass::Pass;
use crate::source::{Feature, Labels, Source, instances};

pub(crate) const SOURCE: Source = Source { read: |pass| pass.read(FEATURE, devices), label };

const FEATURE: &str = "usb.device";
pub(crate) const FIELDS: [&str; 4] = ["class", "vendor", "device", "serial"];
/// The class of a device that leaves it to each of its interfaces.
const PER_INTERFACE: &str = "00";

fn label(config: &SourceConfig, features: &Features, labels: &mut Labels) {
    let naming = Naming::new(&config.usb.device_class_whitelist, &config.usb.device_label_fields, &FIELDS, 3);
    for name in instances(features, FEATURE).filter_map(|device| naming.name(device)) {
        labels.set(format!("{name}.present"), "true");
    }
}

fn devices(pass: &mut Pass) -> Result<Feature> {
    let Some(bus) = pass.sysfs()?.child("bus/usb/devices")? else { return Ok(Feature::Instances(Vec::new())) };
    let mut devices = Vec::new();
    for name in bus.names()?.iter().filter(|name| !is_interface(name)) {
        match bus.child(name) {
            Ok(Some(directory)) => devices.extend(functions(pass, &directory)),
            Ok(None) => {}
            Err(error) => {
                pass.keeps("a device", &error);
                devices.push(Device::unreadable());
            }
        }
    }
    Ok(Feature::Instances(complete(devices, instances(pass.previous, FEATURE), &FIELDS[..3])))
}

/// As in `1-2:1.0`.
fn is_interface(name: &str) -> bool {
    name.contains(':')
}

/// The device, or each of its interfaces. None if it was unplugged meanwhile.
fn functions(pass: &mut Pass, directory: &Directory) -> Vec<Device> {
    let mut device = Device::default();
    for (name, file) in FIELDS.into_iter().zip(["bDeviceClass", "idVendor", "idProduct", "serial"]) {
        let value = directory.read(file);
        if name == "device" && matches!(value, Ok(None)) {
            return Vec::new();
        }
        device.set(pass, name, value.map(|value| value.filter(|value| !value.is_empty())));
    }
    if device.attributes.get("class").is_none_or(|class| class != PER_INTERFACE) {
        return vec![device];
    }

    device.attributes.remove("class");
    let names = directory.names().inspect_err(|error| pass.keeps("a device", error)).unwrap_or_default();
    let mut interfaces = Vec::new();
    for name in names.iter().filter(|name| is_interface(name)) {
        let Some(class) = directory.read(&format!("{name}/bInterfaceClass")).transpose() else { continue };
        let mut interface = Device { attributes: device.attributes.clone(), ..device };
        interface.set(pass, "class", class.map(Some));
        interfaces.push(interface);
    }
    // It has none for a moment when a program that uses it sets its configuration.
    if interfaces.is_empty() { vec![Device { is_partial: true, ..device }] } else { interfaces }
}
