//! Hot-plug, from the kernel's uevents.
//!
//! A pod's network namespace gets every uevent but those of network interfaces, which go only to the namespace that
//! has them. So the events of the buses stand in for those. A pod with a user namespace of its own gets none.

use std::io;
use std::os::fd::OwnedFd;

use nodewise_description::scope::Scope;
use rustix::io::Errno;
use rustix::net::netlink::{KOBJECT_UEVENT, SocketAddrNetlink};
use rustix::net::{AddressFamily, SocketFlags, SocketType, bind, socket_with};
use tokio::io::unix::AsyncFd;

use super::{MAX_EVENTS_AT_ONCE, register, wait_for_input};

/// The other group has udev's copies.
const KERNEL_GROUP: u32 = 1;
const SOURCES_OF_SUBSYSTEMS: [(&str, &[&str]); 14] = [
    ("block", &["storage"]),
    ("cpu", &["cpu"]),
    ("hwmon", &["power"]),
    ("memory", &["memory"]),
    ("misc", &["kernel"]),
    ("module", &["kernel"]),
    ("nd", &["memory"]),
    ("net", &["network"]),
    ("node", &["memory"]),
    ("pci", &["network", "pci", "power"]),
    ("powercap", &["power"]),
    ("usb", &["network", "usb"]),
    ("virtio", &["network"]),
    ("vmbus", &["network"]),
];

pub(super) struct DeviceWatcher(Option<AsyncFd<OwnedFd>>);

impl DeviceWatcher {
    pub(super) fn new() -> Self {
        let warn =
            |error: &io::Error| tracing::warn!(%error, "cannot hear of hot-plug; it will wait for the next rescan");
        Self(listen().inspect_err(warn).ok())
    }

    pub(super) async fn wait(&self) {
        wait_for_input(self.0.as_ref()).await;
    }

    /// The sources that the waiting events concern.
    pub(super) fn take(&mut self) -> Scope {
        let (mut sources, mut message) = (Scope::new(), [0; 4096]);
        for _ in 0..MAX_EVENTS_AT_ONCE {
            let Some(socket) = &self.0 else { break };
            match rustix::io::read(socket.get_ref(), &mut message) {
                Ok(length) => sources.extend(concerned(message.get(..length).unwrap_or_default())),
                // Events were lost, and could have been of anything.
                Err(Errno::NOBUFS) => sources.extend(SOURCES_OF_SUBSYSTEMS.iter().flat_map(|(_, sources)| *sources)),
                Err(Errno::AGAIN | Errno::INTR) => break,
                Err(error) => {
                    tracing::warn!(%error, "cannot hear of hot-plug any more; it will wait for the next rescan");
                    self.0 = None;
                }
            }
        }
        sources
    }
}

fn listen() -> io::Result<AsyncFd<OwnedFd>> {
    let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
    let socket = socket_with(AddressFamily::NETLINK, SocketType::DGRAM, flags, Some(KOBJECT_UEVENT))?;
    bind(&socket, &SocketAddrNetlink::new(0, KERNEL_GROUP))?;
    register(socket)
}

fn concerned(message: &[u8]) -> &'static [&'static str] {
    let field = |name: &[u8]| message.split(|byte| *byte == 0).find_map(|field| field.strip_prefix(name));
    // Where we share the host's network, every pod's link comes and goes here.
    if field(b"DEVPATH=").is_some_and(|path| path.starts_with(b"/devices/virtual/net/")) {
        return &[];
    }
    let subsystem = field(b"SUBSYSTEM=");
    SOURCES_OF_SUBSYSTEMS
        .iter()
        .find(|(name, _)| subsystem == Some(name.as_bytes()))
        .map_or(&[], |(_, sources)| sources)
}

#[cfg(test)]
mod tests {
    use std::os::unix::net::UnixDatagram;

    use super::*;

    fn message(path: &str, subsystem: &str) -> Vec<u8> {
        format!("add@{path}\0ACTION=add\0DEVPATH={path}\0SUBSYSTEM={subsystem}\0SEQNUM=1\0").into()
    }

    #[tokio::test]
    async fn an_event_concerns_the_sources_of_its_subsystem_and_a_pods_link_none() {
        let (kernel, socket) = UnixDatagram::pair().unwrap();
        socket.set_nonblocking(true).unwrap();
        let mut watcher = DeviceWatcher(Some(register(socket.into()).unwrap()));
        for (sent, sources) in [
            (message("/devices/pci0000:00/0000:00:01.0/net/eth1", "net"), &["network"][..]),
            (message("/devices/pci0000:00/0000:00:14.0/usb1/1-1", "usb"), &["network", "usb"]),
            (message("/devices/virtual/net/veth1", "net"), &[]),
            (message("/devices/virtual/bdi/0:99", "bdi"), &[]),
            (vec![0xff; 9000], &[]),
        ] {
            kernel.send(&sent).unwrap();
            watcher.wait().await;
            assert_eq!(Vec::from_iter(watcher.take()), sources);
        }
    }

    #[test]
    fn every_source_named_exists() {
        let mut named = SOURCES_OF_SUBSYSTEMS.iter().flat_map(|(_, sources)| *sources);
        assert!(named.all(|source| nodewise_discovery::SOURCE_NAMES.contains(source)));
    }
}
