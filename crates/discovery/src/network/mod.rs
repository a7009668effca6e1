//! Network interfaces, without those that come and go with pods.

mod lent;
mod pods;

use nodewise_api_nfd::{Features, StringMap};

use self::pods::Kind;
use crate::SourceConfig;
use crate::devices::{earlier, read_named};
use crate::files::Result;
use crate::pass::Pass;
use crate::source::{Feature, Labels, Source, instances};

pub(crate) const SOURCE: Source = Source { read, label };

const DEVICE: &str = "network.device";
const VIRTUAL: &str = "network.virtual";
const DEVICE_FILES: [&str; 5] = ["operstate", "speed", "mtu", "device/sriov_numvfs", "device/sriov_totalvfs"];
const VIRTUAL_FILES: [&str; 3] = ["operstate", "speed", "mtu"];

fn label(_: &SourceConfig, features: &Features, labels: &mut Labels) {
    for (attribute, label) in [("sriov_totalvfs", "sriov.capable"), ("sriov_numvfs", "sriov.configured")] {
        if instances(features, DEVICE).any(|device| is_positive(device, attribute)) {
            labels.set(label, "true");
        }
    }
}

fn is_positive(device: &StringMap, attribute: &str) -> bool {
    device.get(attribute).is_some_and(|count| count.parse::<u64>().is_ok_and(|count| count > 0))
}

fn read(pass: &mut Pass) {
    // One walk finds both, and each takes its half.
    let mut virtuals = Ok(Vec::new());
    pass.read(DEVICE, |pass| {
        let (devices, others) = interfaces(pass).inspect_err(|error| virtuals = Err(error.clone()))?;
        virtuals = Ok(others);
        Ok(Feature::Instances(devices))
    });
    pass.read(VIRTUAL, |_| virtuals.map(Feature::Instances));
}

fn interfaces(pass: &mut Pass) -> Result<(Vec<StringMap>, Vec<StringMap>)> {
    let sysfs = pass.sysfs()?;
    let class = sysfs.required_child("class/net")?;
    let names = class.names()?;
    let (mut devices, mut virtuals) = (Vec::new(), Vec::new());
    for (name, kind) in pods::classify(&class, &names) {
        match kind {
            Ok(Kind::Device) => devices.extend(read_named(pass, DEVICE, &class, name, &DEVICE_FILES)),
            Ok(Kind::Virtual) => virtuals.extend(read_named(pass, VIRTUAL, &class, name, &VIRTUAL_FILES)),
            Ok(Kind::ForPods) => {}
            Err(error) => {
                pass.keeps(name, &error);
                devices.extend(earlier(pass, DEVICE, name).cloned());
                virtuals.extend(earlier(pass, VIRTUAL, name).cloned());
            }
        }
    }
    devices.retain(|device| !is_positive(device, "sriov_numvfs") || !pods::is_representor(&class, device));

    let is_missing = |port: &&StringMap| port.get("name").is_some_and(|name| names.binary_search(name).is_err());
    let missing: Vec<_> = instances(pass.previous, DEVICE).filter(is_missing).collect();
    let mut addresses = std::mem::take(&mut pass.cache.port_addresses);
    let present = devices.iter().filter_map(|port| port.get("name"));
    addresses.extend(present.filter_map(|name| Some((name.clone(), class.link_name(&format!("{name}/device"))?))));
    match lent::among(sysfs, &missing, &addresses) {
        Ok(ports) => devices.extend(ports),
        Err(error) => {
            pass.keeps("a missing port", &error);
            devices.extend(missing.into_iter().cloned());
        }
    }
    devices.sort_by(|a, b| a.get("name").cmp(&b.get("name")));
    pass.cache.port_addresses = devices.iter().filter_map(|port| addresses.remove_entry(port.get("name")?)).collect();
    Ok((devices, virtuals))
}
