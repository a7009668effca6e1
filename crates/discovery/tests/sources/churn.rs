//! Pods that come and go change nothing.

use nodewise_api_nfd::Features;

use crate::hosts::{Root, SERVER};
use crate::{default_labels, rescan};

#[test]
fn links_functions_and_volumes_of_pods_are_no_change() {
    let root = Root::new(SERVER);
    let before = root.features();
    for path in ["class/net/veth1a2b3c4d", "class/net/web-5d8-f00baa", "class/net/ens1f0v0", "block/rbd0"] {
        root.remove(&format!("sys/{path}"));
    }
    root.add(
        "[sys/class/net]
        {cali0123456789a,lxc0123456789ab,eni0123456789a,bwp0123456789ab,vlan.eth.1,9f3c2a1b7d6e5f4,rep7}/mtu = 1500
        9f3c2a1b7d6e5f4/ifindex = 20
        9f3c2a1b7d6e5f4/{iflink,type} = 1
        rep7/device -> ../ens1f0/device
        rep7/phys_port_name = pf0vf7
        [sys/block]
        {loop0,loop9,nbd0,rbd1,dm-7,drbd1000}/queue/rotational = 0
        [sys/bus/usb/devices]
        1-1/1-1:1.9/",
    );
    // A program in a pod sets the camera's configuration.
    for interface in 0..3 {
        root.remove(&format!("sys/bus/usb/devices/1-1/1-1:1.{interface}"));
    }
    assert_eq!(root.scan(&before).features, before);
}

#[test]
fn the_nodes_own_links_are_followed() {
    let root = Root::new(SERVER);
    let before = root.features();
    root.add("sys/class/net/{lxcbr0,vlan10020,wg0}/mtu = 1420");
    let count = |features: &Features| features.instances["network.virtual"].elements.len();
    assert_eq!(count(&root.scan(&before).features), count(&before) + 3);
}

#[test]
fn a_port_that_a_pod_has_taken_is_still_the_nodes_until_it_is_unplugged() {
    let root = Root::new(SERVER);
    let before = root.features();
    root.remove("sys/class/net/ens1f0");
    root.remove("sys/bus/pci/devices/0000:02:00.0/net/ens1f0");
    assert_eq!(root.scan(&before).features, before);
    for path in ["bus/pci/devices/0000:02:00.0", "bus/pci/devices/0000:02:00.1", "class/net/ens1f0v0"] {
        root.remove(&format!("sys/{path}"));
    }
    assert_eq!(default_labels("network", &root.scan(&before).features), [""; 0]);
}

#[test]
fn a_renamed_port_leaves_no_ghost_while_another_is_lent() {
    // The other port is a twin, which is lent before or after it is first seen.
    for (is_seen, restarts) in [(true, false), (true, true), (false, false)] {
        let root = Root::new(SERVER);
        root.add("[sys/bus/pci/devices/0000:01:01.0]\nsriov_totalvfs = 64\nsriov_numvfs = 0\nnet/");
        if is_seen {
            root.add("sys/class/net/twin/device -> ../../../bus/pci/devices/0000:01:01.0");
        }
        let running = root.host();
        let before = rescan(&running, &Features::default()).features;
        if is_seen {
            root.remove("sys/class/net/twin");
        }
        std::fs::rename(root.path("sys/class/net/ens1f0"), root.path("sys/class/net/new")).unwrap();
        root.add("sys/bus/pci/devices/0000:02:00.0/sriov_numvfs = 0");
        let host = if restarts { root.host() } else { running };
        let after = rescan(&host, &rescan(&host, &before).features).features;
        let names: Vec<_> =
            after.instances["network.device"].elements.iter().map(|it| it.attributes["name"].as_str()).collect();
        assert_eq!(names, ["new", "twin"][..=usize::from(is_seen)]);
        assert_eq!(default_labels("network", &after), ["network-sriov.capable=true"]);
    }
}

#[test]
fn a_loop_device_is_read_anew_only_when_nothing_is_known_of_it() {
    let root = Root::new(SERVER);
    root.remove("sys/block/nvme0n1");
    root.add("sys/block/loop0/queue/rotational = 0");
    let before = root.features();
    root.add("sys/block/loop0/queue/rotational = 1");
    assert_eq!(default_labels("storage", &root.scan(&before).features), ["storage-nonrotationaldisk=true"]);
    assert_eq!(default_labels("storage", &root.features()), [""; 0]);
}
