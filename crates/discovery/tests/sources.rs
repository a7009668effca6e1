//! The sources, on a fixture in the shape of a GPU server and on this machine.

#![cfg(test)]

use std::fs;

use nodewise_api_nfd::Features;
use nodewise_discovery::{Discovery, Host, discover};
use tempfile::TempDir;

const RELEASE: &str = "5.14.0-427.13.1.el9_4.x86_64+rt";

struct Root(TempDir);

impl Root {
    fn server() -> Self {
        let root = Self(TempDir::new().unwrap());
        for (path, text) in [
            ("proc/sys/kernel/osrelease", RELEASE),
            ("proc/modules", "nvidia 1 0 - Live 0x0"),
            ("proc/swaps", "Filename Type\n/swap file"),
            ("boot/config-*", "CONFIG_NO_HZ=y\n# CONFIG_PREEMPT is not set\nCONFIG_LSM=\"a,b=c\""),
            ("lib/modules/*/modules.builtin", "kernel/fs/fuse/virtio-fs.ko"),
            ("etc/os-release", "# comment\nID=\"ubuntu\"\nVERSION_ID='22.04'\nEMPTY=\nNAME=\"Ubuntu Linux\""),
            ("sys/bus/cpu/devices/cpu0/topology/physical_package_id", "0"),
            ("sys/bus/cpu/devices/cpu0/topology/thread_siblings_list", "0,2"),
            ("sys/bus/cpu/devices/cpu1/topology/physical_package_id", "1"),
            ("sys/bus/cpu/devices/cpu2/online", "0"),
            ("sys/bus/node/devices/node0/cpulist", "0"),
            ("sys/bus/node/devices/node1/cpulist", "1"),
            ("sys/bus/nd/devices/dax0.0/devtype", "nd_dax"),
            ("sys/bus/pci/devices/0000:01:00.0/sriov_totalvfs", "0"),
            ("sys/devices/virtual/dmi/id/sys_vendor", "Example Inc."),
            ("sys/fs/selinux/enforce", "1"),
            ("sys/kernel/mm/hugepages/hugepages-2048kB/nr_hugepages", "16"),
            ("sys/kernel/mm/hugepages/hugepages-1048576kB/nr_hugepages", "0"),
        ] {
            root.write(&path.replace('*', RELEASE), text);
        }
        for (address, class, vendor) in [("0000:01:00.0", "0x030200", "0x10de"), ("0000:02:00.0", "0x020000", "0x8086")]
        {
            root.write(&format!("sys/bus/pci/devices/{address}/class"), class);
            for file in ["vendor", "device", "subsystem_vendor", "subsystem_device"] {
                root.write(&format!("sys/bus/pci/devices/{address}/{file}"), vendor);
            }
        }
        root
    }

    fn write(&self, path: &str, text: &str) {
        let path = self.0.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, format!("{text}\n")).unwrap();
    }

    fn remove(&self, path: &str) {
        fs::remove_dir_all(self.0.path().join(path)).unwrap();
    }

    fn discover(&self, previous: &Features) -> Discovery {
        discover(&Host::new("node-1".to_owned(), Some(self.0.path().to_owned())), previous)
    }

    /// The labels that start with `prefix`, as `name=value`.
    fn labels(&self, prefix: &str) -> Vec<String> {
        let labels = self.discover(&Features::default()).labels.into_iter();
        let short =
            labels.map(|(key, value)| format!("{}={value}", key.strip_prefix("feature.node.kubernetes.io/").unwrap()));
        short.filter(|label| label.starts_with(prefix)).collect()
    }
}

#[test]
fn a_server_gets_upstreams_default_labels() {
    let mut labels = Root::server().labels("");
    labels.retain(|label| !label.starts_with("cpu-") || label.starts_with("cpu-hardware"));
    assert_eq!(
        labels,
        [
            "cpu-hardware_multithreading=true",
            "kernel-config.NO_HZ=true",
            "kernel-selinux.enabled=true",
            "kernel-version.full=5.14.0-427.13.1.el9_4.x86_64_rt",
            "kernel-version.major=5",
            "kernel-version.minor=14",
            "kernel-version.revision=0",
            "memory-numa=true",
            "memory-nv.dax=true",
            "memory-nv.present=true",
            "memory-swap=true",
            "pci-0302_10de.present=true",
            "pci-0302_10de.sriov.capable=true",
            "system-os_release.ID=ubuntu",
            "system-os_release.VERSION_ID=22.04",
            "system-os_release.VERSION_ID.major=22",
            "system-os_release.VERSION_ID.minor=04",
        ]
    );
}

#[test]
fn raw_features_hold_more_than_the_labels() {
    let Discovery { features, problems, .. } = Root::server().discover(&Features::default());
    assert_eq!(problems, [""; 0]);
    for (feature, element, value) in [
        ("cpu.topology", "socket_count", Some("2")),
        ("kernel.config", "LSM", Some("a,b=c")),
        ("kernel.config", "PREEMPT", None),
        ("kernel.kvm", "enabled", Some("false")),
        ("memory.hugepages", "hugepages-2Mi", Some("16")),
        ("memory.hugepages", "hugepages-1Gi", Some("0")),
        ("memory.hugepages", "enabled", Some("true")),
        ("system.dmiid", "sys_vendor", Some("Example Inc.")),
        ("system.name", "nodename", Some("node-1")),
        ("system.osrelease", "EMPTY", None),
    ] {
        assert_eq!(features.attribute(feature, element), value, "{feature} {element}");
    }
    assert_eq!(features.flags["kernel.enabledmodule"], ["nvidia", "virtio-fs"].into_iter().collect());
    assert_eq!(features.instances["pci.device"].elements[1].attributes["class"], "0200");
}

#[test]
#[cfg(target_arch = "x86_64")]
fn power_and_security_settings_become_labels() {
    let root = Root::server();
    for (path, text) in [
        ("devices/system/cpu/cpuidle/current_driver", "intel_idle"),
        ("module/intel_idle/parameters/max_cstate", "0"),
        ("devices/system/cpu/intel_pstate/status", "active"),
        ("devices/system/cpu/intel_pstate/no_turbo", "0"),
        ("devices/system/cpu/cpufreq/policy0/affected_cpus", "0"),
        ("devices/system/cpu/cpufreq/policy0/scaling_governor", "powersave"),
        ("devices/system/cpu/cpufreq/policy2/affected_cpus", ""),
        ("module/kvm_amd/parameters/sev", "Y"),
        ("fs/cgroup/misc.capacity", "sev_es 9\nsev 500"),
    ] {
        root.write(&format!("sys/{path}"), text);
    }
    assert_eq!(root.labels("cpu-cstate"), ["cpu-cstate.enabled=false"]);
    assert_eq!(
        root.labels("cpu-pstate"),
        ["cpu-pstate.scaling_governor=powersave", "cpu-pstate.status=active", "cpu-pstate.turbo=true"]
    );
    assert_eq!(root.labels("cpu-security.sev"), ["cpu-security.sev.enabled=true"]);
    assert_eq!(root.discover(&Features::default()).features.attribute("cpu.security", "sev.asids"), Some("500"));

    let before = root.discover(&Features::default());
    let file = root.0.path().join("sys/devices/system/cpu/cpufreq/policy0/affected_cpus");
    fs::remove_file(&file).and_then(|()| fs::create_dir(&file)).unwrap();
    assert_eq!(root.discover(&before.features).labels, before.labels);
}

#[test]
fn what_cannot_be_read_keeps_its_labels() {
    let breakages: [fn(&Root); 5] = [
        |root| root.remove("sys"),
        |root| root.remove("boot"),
        |root| root.write("etc/os-release", ""),
        |root| root.write("etc/os-release", &"ID=huge\n".repeat(1 << 20)),
        |root| {
            let file = root.0.path().join("sys/bus/pci/devices/0000:01:00.0/class");
            fs::remove_file(&file).and_then(|()| fs::create_dir(&file)).unwrap();
        },
    ];
    for (index, breakage) in breakages.iter().enumerate() {
        let root = Root::server();
        let before = root.discover(&Features::default());
        breakage(&root);
        let after = root.discover(&before.features);
        assert!(after.problems[0].contains(root.0.path().to_str().unwrap()), "{index}: {:?}", after.problems);
        assert_eq!((after.labels, after.features), (before.labels, before.features), "{index}");
    }
}

#[test]
fn an_unplugged_device_loses_its_labels() {
    let root = Root::server();
    let before = root.discover(&Features::default());
    root.remove("sys/bus/pci/devices/0000:01:00.0");
    assert!(!root.discover(&before.features).labels.keys().any(|key| key.contains("/pci-")));
}

#[test]
fn os_release_may_have_a_byte_order_mark_and_windows_line_ends() {
    let root = Root::server();
    root.write("etc/os-release", "\u{feff}ID=\"arch\" \r\n\r\nVERSION_ID=20260101.rolling.1\r");
    assert_eq!(
        root.labels("system"),
        [
            "system-os_release.ID=arch",
            "system-os_release.VERSION_ID=20260101.rolling.1",
            "system-os_release.VERSION_ID.major=20260101"
        ]
    );
}

#[test]
fn a_value_that_cannot_be_a_label_costs_only_itself() {
    let root = Root::server();
    root.write("etc/os-release", "ID=\"two words\"\nVERSION_ID=7");
    assert_eq!(root.labels("system"), ["system-os_release.VERSION_ID=7", "system-os_release.VERSION_ID.major=7"]);
    assert!(root.discover(&Features::default()).problems[0].contains("two words"));
}

#[test]
fn this_machine_is_described_the_same_way_twice() {
    let host = Host::new("node-1".to_owned(), None);
    let found = discover(&host, &Features::default());
    let release = fs::read_to_string("/proc/sys/kernel/osrelease").unwrap();
    assert!(release.starts_with(&found.labels["feature.node.kubernetes.io/kernel-version.full"][..3]));
    assert!(found.labels.keys().any(|key| key.contains("/cpu-cpuid.")));
    assert_eq!(discover(&host, &found.features), found);
}
