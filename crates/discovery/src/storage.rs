//! Block devices, without those that come and go with pods' volumes.

use nodewise_api_nfd::Features;

use crate::SourceConfig;
use crate::devices::{earlier, read_named};
use crate::files::Result;
use crate::pass::Pass;
use crate::source::{Feature, Labels, Source, instances};

pub(crate) const SOURCE: Source = Source { read: |pass| pass.read(FEATURE, disks), label };

const FEATURE: &str = "storage.block";
const FILES: [&str; 4] = ["queue/dax", "queue/nr_zones", "queue/rotational", "queue/zoned"];
/// Remote volumes, and layers over disks that are listed themselves.
const VOLUME_DRIVERS: [&str; 5] = ["dm-", "drbd", "nbd", "rbd", "ublkb"];
/// Most kernels make this many at boot, and more on demand.
const STANDING_LOOP_DEVICES: u32 = 8;

fn label(_: &SourceConfig, features: &Features, labels: &mut Labels) {
    if instances(features, FEATURE).any(|disk| disk.get("rotational").is_some_and(|value| value == "0")) {
        labels.set("nonrotationaldisk", "true");
    }
}

fn disks(pass: &mut Pass) -> Result<Feature> {
    let block = pass.sysfs()?.required_child("block")?;
    let mut disks = Vec::new();
    for name in block.names()? {
        let number = |driver: &str| name.strip_prefix(driver)?.parse::<u32>().ok();
        if number("loop") >= Some(STANDING_LOOP_DEVICES) || VOLUME_DRIVERS.into_iter().any(|it| number(it).is_some()) {
            continue;
        }
        // A loop device takes on the traits of each volume that it holds. Many nodes owe their label to one, so it
        // cannot be left out, and stays as it was first seen.
        let first_seen = number("loop").and_then(|_| earlier(pass, FEATURE, &name));
        let first_seen = first_seen.filter(|device| device.contains_key("rotational")).cloned();
        disks.extend(first_seen.or_else(|| read_named(pass, FEATURE, &block, &name, &FILES)));
    }
    Ok(Feature::Instances(disks))
}
