//! Real exporters on made-up machines: the first node has every kind of meter, and the others have only a broken one.

use serde_json::{Value, json};

use crate::support::stock::{self, Stock};
use crate::support::{apply, get, nodes, run};

/// What the first node's package and memory draw. Its cores draw 25 W, its GPU 50 W, and the whole machine 200 W.
pub const METERED_WATTS: f64 = 45.0;

const ACPI: &str = "sys/bus/acpi/drivers/power_meter/meter/power1_average";
const METERS: [(&str, &str); 11] = [
    (ACPI, "200000000"),
    ("sys/class/hwmon/hwmon0/name", "board"),
    ("sys/class/hwmon/hwmon0/power1_label", "package"),
    ("sys/class/hwmon/hwmon0/power1_input", "40000000"),
    ("sys/class/hwmon/hwmon0/power2_label", "core"),
    ("sys/class/hwmon/hwmon0/power2_input", "25000000"),
    ("sys/class/hwmon/hwmon0/power3_label", "dram"),
    ("sys/class/hwmon/hwmon0/power3_input", "5000000"),
    ("gpu/count", "1"),
    ("gpu/0/milliwatts", "50000"),
    ("gpu/0/running", ""),
];

/// The meters' stand-in for NVML, in base64.
fn nvml() -> String {
    let directory = tempfile::tempdir().unwrap();
    let library = directory.path().join("nvml.so").display().to_string();
    let settings = r#"-DSTATE="/host/gpu" -DLIST_PROCESSES=nvmlDeviceGetComputeRunningProcesses_v3"#;
    run(&format!("cc -shared -fPIC {settings} crates/meters/tests/meters/nvml.c -o {library}"));
    run(&format!("base64 -w0 {library}"))
}

/// A ConfigMap of these files and the NVML library, and a DaemonSet like the stock one that sees them below `/host`.
fn variant(name: &str, placed: &str, files: &[(&str, &str)], flags: &str) -> Value {
    let metadata = json!({"namespace": "kepler", "name": name});
    let mut config =
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "binaryData": {"nvml": nvml()}});
    let mut items = vec![json!({"key": "nvml", "path": "gpu/libnvidia-ml.so.1"})];
    for (index, (path, text)) in files.iter().enumerate() {
        config["data"][index.to_string()] = json!(text);
        items.push(json!({"key": index.to_string(), "path": path}));
    }

    let mut spec = get("-n kepler daemonset kepler")["spec"].take();
    spec["selector"]["matchLabels"]["variant"] = name.into();
    spec["template"]["metadata"]["labels"]["variant"] = name.into();
    let pod = &mut spec["template"]["spec"];
    let term = json!({"matchFields": [{"key": "metadata.name", "operator": placed, "values": [nodes::names()[0]]}]});
    pod["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]["nodeSelectorTerms"] =
        json!([term]);
    pod["nodeSelector"].take();
    pod["volumes"].as_array_mut().unwrap().push(json!({"name": "meters", "configMap": {"name": name, "items": items}}));
    let container = &mut pod["containers"][0];
    container["args"].as_array_mut().unwrap().extend(flags.split_whitespace().map(Value::from));
    container["env"][1] = json!({"name": "LD_LIBRARY_PATH", "value": "/host/gpu"});
    // Of the host's own sysfs it sees only the cgroups.
    let mounts = container["volumeMounts"].as_array_mut().unwrap();
    mounts[0] = json!({"name": "sysfs", "mountPath": "/host/sys/fs", "subPath": "fs"});
    let directories = ["sys/bus", "sys/class", "gpu"].into_iter();
    for directory in directories.filter(|directory| files.iter().any(|(path, _)| path.starts_with(directory))) {
        mounts.push(json!({"name": "meters", "mountPath": format!("/host/{directory}"), "subPath": directory}));
    }

    let daemons = json!({"apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": metadata, "spec": spec});
    json!({"apiVersion": "v1", "kind": "List", "items": [config, daemons]})
}

/// They stand behind the Service `kepler/kepler`.
pub fn deploy() -> Stock {
    // The stock DaemonSet is only their pattern.
    let stock =
        stock::deploy(&[("      hostPID: true\n", "      hostPID: true\n      nodeSelector: {runs: nowhere}\n")]);
    let common = "--sampler=procfs --totals.hold=3s";
    let metered = format!("{common} --legacy-metrics --experimental.hwmon.enabled --experimental.gpu.enabled");
    apply(&variant("metered", "In", &METERS, &metered).to_string());
    let estimated = format!("{common} --metrics=node --metrics=pod --totals.max-keys=1");
    apply(&variant("estimated", "NotIn", &[(ACPI, "0")], &estimated).to_string());
    stock
}

/// A process on a node that passes for a virtual machine, until this is dropped.
pub struct FakeVm(String);

impl FakeVm {
    pub fn start(node: &str) -> Self {
        nodes::run_in(node, "ln -sf /usr/bin/sha256sum /run/qemu-kvm");
        nodes::run_in(node, "systemd-run --unit fake-vm --collect --nice 19 /run/qemu-kvm /dev/zero");
        Self(node.to_owned())
    }
}

impl Drop for FakeVm {
    fn drop(&mut self) {
        nodes::run_in(&self.0, "systemctl stop fake-vm");
    }
}
