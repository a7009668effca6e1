//! What cannot be read stays, and what is gone goes.

use std::fs;

use nodewise_api_nfd::Features;

use crate::hosts::{EDGE, Root, SERVER, VM, lines};
use crate::{default_labels, rescan};

#[test]
fn whatever_cannot_be_read_stays_as_it_was_and_is_named() {
    let root = Root::new(SERVER);
    let before = root.scan(&Features::default());
    let mut paths = vec![
        "sys",
        "boot",
        "lib",
        "proc",
        "proc/modules",
        "etc/os-release",
        "etc/kubernetes",
        "sys/block",
        "sys/block/sda",
        "sys/block/sda/queue/rotational",
        "sys/bus/cpu/devices/cpu1/topology",
        "sys/bus/nd/devices/dax0.0/devtype",
        "sys/bus/node",
        "sys/bus/pci/devices/0000:01:00.0",
        "sys/bus/pci/devices/0000:01:00.0/class",
        "sys/bus/pci/devices/0000:04:00.0/sriov_totalvfs",
        "sys/bus/pci/devices/0000:02:00.0/sriov_numvfs",
        "sys/bus/usb/devices/1-1",
        "sys/bus/usb/devices/1-1/bDeviceClass",
        "sys/bus/usb/devices/1-1/1-1:1.0/bInterfaceClass",
        "sys/bus/usb/devices/1-2/idProduct",
        "sys/class/net",
        "sys/class/net/ens1f0",
        "sys/class/net/bond0.7/iflink",
        "sys/class/net/web-5d8-f00baa/iflink",
        "sys/class/powercap",
        "sys/devices/virtual/dmi/id/sys_vendor",
        "sys/fs/selinux/enforce",
        "sys/kernel/mm/hugepages/hugepages-2048kB/nr_hugepages",
    ];
    if cfg!(target_arch = "x86_64") {
        paths.extend(["sys/devices/system/cpu/cpufreq/policy0", "sys/fs/cgroup", "sys/module"]);
    }
    for path in paths {
        fs::rename(root.path(path), root.path("aside")).unwrap();
        root.add(&format!("{path}/"));
        root.spoil(path);
        let after = root.scan(&before.features);
        assert_eq!(lines(&after.features), lines(&before.features), "{path}");
        assert!(after.problems.iter().any(|problem| !before.problems.contains(problem)), "{path}");
        assert_eq!(root.scan(&after.features), after, "{path}");
        root.remove(path);
        fs::rename(root.path("aside"), root.path(path)).unwrap();
    }
}

#[test]
fn a_missing_mount_says_nothing_about_the_machine() {
    for (host, paths) in [(SERVER, "sys/block sys/class/net etc boot lib proc sys"), (VM, "sys/bus/pci")] {
        let root = Root::new(host);
        let before = root.features();
        for path in paths.split(' ') {
            root.remove(path);
            root.add("sys/");
            assert_eq!(lines(&root.scan(&before).features), lines(&before), "{path}");
        }
    }
}

#[test]
fn nonsense_is_a_failure_and_a_pipe_holds_nothing_up() {
    const VENDOR: &str = "sys/bus/pci/devices/0000:00:03.0/vendor";
    let root = Root::new(VM);
    let before = root.features();
    for text in [String::new(), "ID=huge\n".repeat(1 << 20)] {
        for path in ["etc/os-release", "usr/lib/os-release", VENDOR] {
            fs::write(root.path(path), &text).unwrap();
        }
        assert_eq!(root.scan(&before).features, before);
    }
    for path in ["etc/os-release", "proc/modules", "sys/class/net/eth0/mtu", VENDOR] {
        root.remove(path);
        root.make_pipe(path);
    }
    assert_eq!(root.scan(&before).features, before);
}

#[test]
fn an_unreadable_device_hides_no_change_in_the_others() {
    let root = Root::new(SERVER);
    let before = root.features();
    root.spoil("sys/bus/pci/devices/0000:03:00.0/class");
    root.remove("sys/bus/pci/devices/0000:01:00.0");
    root.remove("sys/bus/pci/devices/0000:04:00.0");
    assert_eq!(default_labels("pci", &root.scan(&before).features), ["pci-0b40_8086.present=true"]);
}

#[test]
fn twins_that_were_never_read_whole_count_once_each() {
    let root = Root::new(SERVER);
    root.spoil("sys/bus/pci/devices/0000:01:00.0/sriov_totalvfs");
    root.spoil("sys/bus/pci/devices/0000:04:00.0/sriov_totalvfs");
    let first = root.features();
    assert_eq!(first.instances["pci.device"].elements.len(), 5);
    assert_eq!(root.scan(&first).features, first);
}

#[test]
fn a_device_that_leaves_between_the_listing_and_the_read_is_gone() {
    let root = Root::new(SERVER);
    let before = root.scan(&Features::default());
    let paths = ["bus/pci/devices/0000:03:00.0", "bus/usb/devices/1-2", "bus/nd/devices/dax0.0", "block/nvme0n1"];
    for path in paths.into_iter().chain(["class/net/ens1f0"]) {
        root.remove(&format!("sys/{path}"));
        root.add(&format!("sys/{path} -> nowhere"));
    }
    let after = root.scan(&before.features);
    assert_eq!(after.problems, before.problems);
    let labels =
        |features| ["memory", "network", "pci", "storage", "usb"].map(|it| default_labels(it, features)).concat();
    let (mut lost, left) = (labels(&before.features), labels(&after.features));
    lost.retain(|label| !left.contains(label));
    let wanted = "memory-nv.dax network-sriov.capable network-sriov.configured pci-0b40_8086.present \
        storage-nonrotationaldisk usb-ff_1a6e_089a.present";
    assert_eq!(lost.join(" ").replace("=true", ""), wanted);
}

#[test]
fn a_board_without_a_pci_bus_has_no_devices() {
    let root = Root::new(EDGE);
    root.remove("sys/bus/pci");
    let found = root.scan(&Features::default());
    assert!(found.features.instances["pci.device"].elements.is_empty());
    assert!(found.problems.iter().all(|problem| problem.starts_with("kernel.config")), "{:?}", found.problems);
}

#[test]
fn modules_are_followed_after_an_upgrade_has_removed_the_kernels_files() {
    let root = Root::new(VM);
    let running = root.host();
    let before = rescan(&running, &Features::default()).features;
    root.remove("lib");
    root.add("proc/modules = nvidia 1 0 - Live 0x0");
    for host in [running, root.host()] {
        let after = rescan(&host, &before).features;
        assert_eq!(after.flags["kernel.enabledmodule"], ["ext4", "nvidia"].into_iter().collect());
    }
}

#[test]
fn a_kernel_without_its_files_inherits_only_from_itself() {
    let root = Root::new(SERVER);
    let before = root.features();
    root.remove("boot");
    root.remove("lib");
    let has =
        |it: Features| [it.attributes.contains_key("kernel.config"), it.flags.contains_key("kernel.enabledmodule")];
    assert_eq!(has(root.scan(&before).features), [true; 2]);
    root.add("proc/sys/kernel/osrelease = 7.0.1");
    assert_eq!(has(root.scan(&before).features), [false; 2]);
}
