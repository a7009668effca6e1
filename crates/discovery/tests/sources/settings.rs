//! What the configuration changes.

use std::fs;
use std::io::Write;
use std::time::SystemTime;

use flate2::{Compression, write::GzEncoder};
use nodewise_api_nfd::Features;
use nodewise_discovery::{SOURCE_NAMES, SourceConfig, scan};
use serde_json::{Value, json};

use crate::hosts::{Root, SERVER, VM, lines};
use crate::short_labels;

fn config(value: Value) -> SourceConfig {
    serde_json::from_value(value).unwrap()
}

#[test]
fn a_scan_has_the_features_of_the_named_source_alone() {
    let root = Root::new(SERVER);
    let previous = root.features();
    for source in SOURCE_NAMES {
        let found = scan(&root.host(), &SourceConfig::default(), &[source, "other"], &previous, SystemTime::now());
        assert!(!found.features.is_empty(), "{source}");
        assert!(lines(&found.features).iter().all(|line| line.starts_with(&format!("{source}."))), "{source}");
    }
}

#[test]
fn a_section_that_is_null_or_empty_keeps_its_defaults() {
    assert_eq!(config(json!({"cpu": {"cpuid": null}, "pci": {}, "usb": null, "local": null})), SourceConfig::default());
}

#[test]
fn devices_are_named_by_the_chosen_fields_in_a_fixed_order() {
    let features = Root::new(SERVER).features();
    for (source, classes, fields, wanted) in [
        (
            "pci",
            json!(["02", "0302"]),
            json!(["vendor"]),
            "10de.present 10de.sriov.capable 8086.present 8086.sriov.capable",
        ),
        ("pci", json!(["0B"]), json!(["device", "other", "class"]), "0b40_4940.present"),
        ("pci", json!(["0b"]), json!(["other"]), "0b40_8086.present"),
        ("pci", json!(null), json!([]), ""),
        ("usb", json!(["FF", "01"]), json!(["serial", "vendor"]), "046d_.present 1a6e_A1.present"),
        ("usb", json!(["09"]), json!([]), "09_1d6b_0002.present"),
    ] {
        let config = config(json!({source: {"deviceClassWhitelist": classes, "deviceLabelFields": fields}}));
        let labels = short_labels(source, &config, &features).join(" ");
        assert_eq!(labels.replace("=true", "").replace(&format!("{source}-"), ""), wanted);
    }
}

#[test]
fn a_whitelist_of_flags_overrides_the_blacklist() {
    let mut features = Features::default();
    features.flags.insert("cpu.cpuid".to_owned(), ["ADX", "SSE2"].into_iter().collect());
    for (filter, wanted) in [
        (json!({}), "cpu-cpuid.ADX=true"),
        (json!({"attributeBlacklist": ["ADX"]}), "cpu-cpuid.SSE2=true"),
        (json!({"attributeWhitelist": ["SSE2"]}), "cpu-cpuid.SSE2=true"),
    ] {
        assert_eq!(short_labels("cpu", &config(json!({"cpu": {"cpuid": filter}})), &features), [wanted]);
    }
}

#[test]
fn a_configured_kernel_config_comes_first_and_is_followed() {
    let root = Root::new(VM);
    let (host, config) = (root.host(), config(json!({"kernel": {"kconfigFile": "/mine", "configOpts": ["HZ"]}})));
    let label = || {
        let found = scan(&host, &config, &["kernel"], &Features::default(), SystemTime::now());
        (short_labels("kernel", &config, &found.features).remove(0), found.problems.len())
    };
    let mut packed = GzEncoder::new(Vec::new(), Compression::fast());
    packed.write_all(b"CONFIG_HZ=1\n").unwrap();
    fs::write(root.path("proc/config.gz"), packed.finish().unwrap()).unwrap();
    assert_eq!(label(), ("kernel-config.HZ=1".to_owned(), 1));
    for value in ["250", "1000"] {
        root.add(&format!("mine = CONFIG_HZ={value}"));
        assert_eq!([label(), label()], [0, 0].map(|problems| (format!("kernel-config.HZ={value}"), problems)));
    }
}

#[test]
fn fake_lists_replace_their_defaults_and_maps_add_to_them() {
    let fake = json!({"labels": {"a": "1", "example.com/b": "2"}, "flagFeatures": ["f"], "attributeFeatures": null});
    let config = config(json!({"fake": fake}));
    let features = scan(&Root::new("").host(), &config, &["fake"], &Features::default(), SystemTime::now()).features;
    assert_eq!(
        short_labels("fake", &config, &features).join(" "),
        "example.com/b=2 fake-a=1 fake-fakefeature1=true fake-fakefeature2=true fake-fakefeature3=true"
    );
    assert_eq!(
        lines(&features),
        [
            "fake.flag: flags",
            "fake.flag f",
            "fake.attribute: attributes",
            "fake.instance: instances",
            "fake.instance name=instance_1 attr_1=true attr_2=false attr_3=10 attr_4=foobar",
            "fake.instance name=instance_2 attr_1=true attr_2=true attr_3=100",
            "fake.instance name=instance_3",
        ]
    );
}
