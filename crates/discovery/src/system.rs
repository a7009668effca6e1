//! The operating system, and what the firmware says about the machine.

use nodewise_api_nfd::{Features, StringMap};

use crate::SourceConfig;
use crate::files::{ReadError, Result, read_first};
use crate::pass::Pass;
use crate::source::{Feature, Labels, Source};

pub(crate) const SOURCE: Source = Source { read, label };

pub(crate) const DMI_FIELDS: [&str; 16] = [
    "bios_date",
    "bios_vendor",
    "bios_version",
    "board_asset_tag",
    "board_name",
    "board_vendor",
    "board_version",
    "chassis_asset_tag",
    "chassis_type",
    "chassis_vendor",
    "chassis_version",
    "product_family",
    "product_name",
    "product_sku",
    "product_version",
    "sys_vendor",
];

fn read(pass: &mut Pass) {
    pass.read("system.dmiid", dmi);
    pass.add("system.name", Feature::attributes([("nodename", Some(pass.host.node_name.clone()))]));
    pass.read("system.osrelease", os_release);
}

fn label(_: &SourceConfig, features: &Features, labels: &mut Labels) {
    let wanted = |key: &str| matches!(key, "ID" | "VERSION_ID" | "VERSION_ID.major" | "VERSION_ID.minor");
    labels.copy("os_release", features, "system.osrelease", wanted);
}

fn os_release(pass: &mut Pass) -> Result<Feature> {
    let path = pass.host.path("etc/os-release");
    let text = read_first(&path, [pass.host.path("usr/lib/os-release")])?;
    let is_key = |key: &str| !key.is_empty() && key.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    let mut elements: StringMap = text
        .lines()
        .filter_map(|line| line.trim().split_once('='))
        .filter(|(key, value)| is_key(key) && !value.is_empty())
        .map(|(key, value)| (key.to_owned(), value.trim_matches(['"', '\'']).to_owned()))
        .collect();
    // An upgrade may be rewriting the file at this moment.
    if elements.is_empty() {
        return Err(ReadError::invalid(path, "it sets nothing"));
    }

    let version = elements.get("VERSION_ID").cloned().unwrap_or_default();
    let numbers =
        version.split('.').take_while(|part| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit()));
    let keys = ["VERSION_ID.major", "VERSION_ID.minor"].into_iter();
    elements.extend(keys.zip(numbers).map(|(key, number)| (key.to_owned(), number.to_owned())));
    Ok(Feature::Attributes(elements))
}

fn dmi(pass: &mut Pass) -> Result<Feature> {
    if let Some(fields) = &pass.cache.dmi {
        return Ok(Feature::Attributes(fields.clone()));
    }
    let Some(directory) = pass.sysfs()?.child("devices/virtual/dmi/id")? else { return Ok(Feature::Absent) };
    let (mut fields, mut is_whole) = (StringMap::new(), true);
    for field in DMI_FIELDS {
        let (_, value) = pass.element(field, directory.read(field).inspect_err(|_| is_whole = false));
        fields.extend(value.map(|value| (field.to_owned(), value)));
    }
    if fields.is_empty() {
        return Ok(Feature::Absent);
    }
    // The kernel copies them from the firmware at boot.
    pass.cache.dmi = (is_whole && directory.is_sysfs()).then(|| fields.clone());
    Ok(Feature::Attributes(fields))
}
