//! Made-up machines, with as much to say as real servers have.

use serde_json::{Map, Value, json};

pub const VARIANTS: usize = 20;
/// The size of a worker's spec as JSON. The API server adds about as much again, to record who wrote each field.
const SPEC_BYTES: usize = 100_000;

/// Our own rules turn its firmware's version into an extended resource as well as a label.
pub fn has_resource(variant: usize) -> bool {
    variant.is_multiple_of(5)
}

/// A worker's spec, less what differs between nodes of one variant. Each variant has a kernel of its own.
pub fn spec(variant: usize) -> Value {
    let mut random = fastrand::Rng::with_seed(variant as u64);
    let mut word = |length| (0..length).map(|_| random.uppercase()).collect::<String>();
    let mut flags = |count, known: &[&str]| -> Map<_, _> {
        (0..count)
            .map(|_| word(9))
            .chain(known.iter().map(|name| (*name).to_owned()))
            .map(|name| (name, json!({})))
            .collect()
    };
    let drivers: &[&str] = [&["idxd", "i915"][..], &["nvidia_peermem", "gdrdrv"], &["amdgpu"], &[]][variant % 4];
    let (cpuid, loaded, built_in) = (flags(60, &["AVX512F"]), flags(150, drivers), flags(300, &[]));
    let mut labels: Map<_, _> =
        cpuid.keys().map(|name| (format!("feature.node.kubernetes.io/cpu-cpuid.{name}"), "true".into())).collect();
    labels.insert("feature.node.kubernetes.io/kernel-version.full".to_owned(), format!("6.8.{variant}").into());
    let security = if has_resource(variant) {
        json!({"sev.snp.enabled": "true", "sev.encrypted_state_ids": "99"})
    } else {
        json!({})
    };
    let mut spec = json!({"labels": labels, "features": {
        "flags": {
            "cpu.cpuid": {"elements": cpuid},
            "kernel.loadedmodule": {"elements": loaded},
            "kernel.enabledmodule": {"elements": built_in},
        },
        "attributes": {
            "cpu.model": {"elements": {"vendor_id": "Intel", "family": "6", "id": (100 + variant).to_string()}},
            "cpu.security": {"elements": security},
            "kernel.version": {"elements": {"full": format!("6.8.{variant}"), "major": "6", "minor": "8"}},
            "system.osrelease": {"elements": {"ID": "ubuntu", "VERSION_ID": "24.04"}},
        },
        "instances": {"pci.device": {"elements": pci_devices(variant)}, "usb.device": {"elements": []}},
    }});
    // `"NAME":"y",` with a name of 20 letters, as is usual.
    let options = (SPEC_BYTES - spec.to_string().len()) / 27;
    let config: Map<_, _> = (0..options).map(|number| (word(20), ["y", "m"][number % 2].into())).collect();
    spec["features"]["attributes"]["kernel.config"] = json!({"elements": config});
    spec
}

fn pci_devices(variant: usize) -> Vec<Value> {
    let accelerator =
        [("0880", "8086", "0b25"), ("0302", "10de", "2330"), ("1200", "1002", "74a1"), ("0108", "144d", "a80a")];
    let adapter = [("0200", "15b3", "101d"), ("0200", "8086", "1593")];
    let device = |(class, vendor, device): (&str, &str, &str)| json!({"attributes": {"class": class, "vendor": vendor, "device": device, "subsystem_vendor": vendor, "subsystem_device": "0001"}});
    let chipset = (0..60).map(|number| device(("0880", "8086", &format!("{:04x}", 0x3240 + number))));
    chipset.chain([accelerator[variant % 4]; 4].map(device)).chain([adapter[variant % 2]; 2].map(device)).collect()
}

/// A Node as a kubelet registers it.
pub fn node(name: &str) -> Value {
    let labels = json!({"kubernetes.io/hostname": name, "kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64"});
    let resources = json!({"cpu": "64", "memory": "527989760Ki", "pods": "110", "ephemeral-storage": "1843269236Ki"});
    let conditions = [("MemoryPressure", "False"), ("DiskPressure", "False"), ("PIDPressure", "False"), ("Ready", "True")]
        .map(|(kind, status)| json!({"type": kind, "status": status, "reason": "Kubelet", "lastHeartbeatTime": "2026-01-01T00:00:00Z"}));
    let image = |number: u32| {
        let names = [
            format!("registry.example.com/team/app-{number}@sha256:{number:064x}"),
            format!("registry.example.com/team/app-{number}:1.0"),
        ];
        json!({"names": names, "sizeBytes": 100_000_000})
    };
    let images: Vec<_> = (0..30).map(image).collect();
    let status = json!({"capacity": resources, "allocatable": resources, "conditions": conditions, "images": images, "nodeInfo": {"operatingSystem": "linux"}});
    // Every kubelet sets this. Upstream's master cannot patch a Node that has no annotation.
    let annotations = json!({"volumes.kubernetes.io/controller-managed-attach-detach": "true"});
    json!({"metadata": {"name": name, "labels": labels, "annotations": annotations}, "status": status})
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_variant_has_the_stated_size_and_a_kernel_of_its_own() {
        let specs: Vec<_> = (0..VARIANTS).map(spec).collect();
        assert!(specs.iter().all(|spec| spec.to_string().len().abs_diff(SPEC_BYTES) < 100));
        let kernels = specs.iter().map(|spec| spec["features"]["attributes"]["kernel.config"].to_string());
        assert_eq!(kernels.collect::<std::collections::BTreeSet<_>>().len(), VARIANTS);
    }
}
