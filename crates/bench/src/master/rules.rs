//! The rules that both masters get.

use std::fs;
use std::path::Path;

use anyhow::Context;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::rig::{Rig, read};

const RULES: &str = "/apis/nfd.k8s-sigs.io/v1alpha1/nodefeaturerules";
pub const LABEL: &str = "example.com/firmware";
pub const RESOURCE: &str = "example.com/firmware";
/// What the vendors' rules make of the first variant.
pub const FROM_VENDORS: [&str; 3] = [
    "feature.node.kubernetes.io/pci-15b3.present",
    "intel.feature.node.kubernetes.io/dsa",
    "amd.feature.node.kubernetes.io/snp",
];
const VENDORS: [&str; 5] =
    ["amd-gpu-operator", "intel-device-plugins", "kata-containers", "nvidia-gpu-operator", "nvidia-network-operator"];

/// Says whether the vendors' are among them.
pub fn create(rig: &Rig) -> anyhow::Result<bool> {
    let is_confidential =
        json!([{"feature": "cpu.security", "matchExpressions": {"sev.snp.enabled": {"op": "IsTrue"}}}]);
    let rules = json!([
        {"name": "label", "labels": {LABEL: "@system.dmiid.bios_version"}},
        {"name": "resource", "extendedResources": {RESOURCE: "@system.dmiid.bios_version"}, "matchFeatures": is_confidential},
    ]);
    let own = json!({"apiVersion": "nfd.k8s-sigs.io/v1alpha1", "kind": "NodeFeatureRule", "metadata": {"name": "firmware"}, "spec": {"rules": rules}});
    rig.api.create(RULES, &own)?;
    let Some(data) = rig.places.public_data.as_deref().filter(|data| data.is_dir()) else { return Ok(false) };
    for vendor in VENDORS {
        published(&data.join("features").join(vendor))?
            .iter()
            .try_for_each(|object| rig.api.create(RULES, object).map(drop))?;
    }
    Ok(true)
}

fn published(directory: &Path) -> anyhow::Result<Vec<Value>> {
    let mut objects = Vec::new();
    for entry in fs::read_dir(directory).with_context(|| format!("cannot read {}", directory.display()))? {
        let file = entry?.path();
        if file.extension().is_some_and(|extension| extension == "yaml") {
            for document in serde_yaml::Deserializer::from_str(&read(&file)?) {
                objects.push(Value::deserialize(document)?);
            }
        }
    }
    objects.retain(|object| object["kind"] == "NodeFeatureRule");
    Ok(objects)
}
