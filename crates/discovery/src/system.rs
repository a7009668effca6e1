//! The operating system, and what the firmware says about the machine.

use nodewise_api_nfd::{Features, StringMap};

use crate::host::{Host, Result};
use crate::source::{Feature, Labels, Source};

pub(crate) const SOURCE: Source = Source {
    name: "system",
    features: &[
        ("system.dmiid", dmi),
        ("system.name", |host| Ok(Feature::attributes([("nodename", Some(host.node_name.clone()))]))),
        ("system.osrelease", os_release),
    ],
    label,
};

const DMI_FIELDS: [&str; 16] = [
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

fn label(features: &Features, labels: &mut Labels) {
    let wanted = |key: &str| matches!(key, "ID" | "VERSION_ID" | "VERSION_ID.major" | "VERSION_ID.minor");
    labels.copy("os_release", features, "system.osrelease", wanted);
}

fn os_release(host: &Host) -> Result<Feature> {
    const PATH: &str = "etc/os-release";
    let text = host.read_first(PATH, &["usr/lib/os-release".to_owned()])?;
    let is_key = |key: &str| !key.is_empty() && key.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    let mut elements: StringMap = text
        .lines()
        .filter_map(|line| line.trim().split_once('='))
        .filter(|(key, value)| is_key(key) && !value.is_empty())
        .map(|(key, value)| (key.to_owned(), value.trim_matches(['"', '\'']).to_owned()))
        .collect();
    // An upgrade may be rewriting the file at this moment.
    if elements.is_empty() {
        return Err(host.invalid(PATH, "it sets nothing"));
    }

    let version = elements.get("VERSION_ID").cloned().unwrap_or_default();
    let numbers =
        version.split('.').take_while(|part| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit()));
    let keys = ["VERSION_ID.major", "VERSION_ID.minor"].into_iter();
    elements.extend(keys.zip(numbers).map(|(key, number)| (key.to_owned(), number.to_owned())));
    Ok(Feature::Attributes(elements))
}

fn dmi(host: &Host) -> Result<Feature> {
    const DIRECTORY: &str = "sys/devices/virtual/dmi/id";
    if !host.exists(DIRECTORY)? {
        return Ok(Feature::Absent);
    }
    // Some systems keep single fields from ordinary users.
    Ok(Feature::attributes(DMI_FIELDS.map(|field| (field, host.read(&format!("{DIRECTORY}/{field}")).ok()))))
}
