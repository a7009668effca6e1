//! The name of everything that a source can give on any machine, to tell a misspelt rule from one that does not match.

use self::Elements::{Any, Fixed, Flags};
use crate::{LOCAL_FEATURE, LOCAL_LABEL, pci, system, usb};

/// The names that a feature's elements can have.
#[derive(Clone, Copy, Debug)]
pub enum Elements {
    /// The machine or its administrator chooses them.
    Any,
    /// Any, as bare names without values.
    Flags,
    /// Only those in these groups.
    Fixed(&'static [&'static [&'static str]]),
}

const LINK: &[&str] = &["name", "operstate", "speed", "mtu"];

/// Every built-in feature, in order.
pub const CATALOGUE: &[(&str, Elements)] = &[
    ("cpu.coprocessor", Fixed(&[])),
    ("cpu.cpuid", Flags),
    ("cpu.cstate", Fixed(&[&["enabled"]])),
    ("cpu.model", Fixed(&[&["family", "hypervisor", "id", "vendor_id"]])),
    ("cpu.pstate", Fixed(&[&["scaling_governor", "status", "turbo"]])),
    ("cpu.rdt", Fixed(&[&["RDTCMT", "RDTL2CA", "RDTL3CA", "RDTL3CA_NUM_CLOSID", "RDTMBA", "RDTMBM", "RDTMON"]])),
    (
        "cpu.security",
        Fixed(&[
            &["sev.asids", "sev.enabled", "sev.encrypted_state_ids", "sev.es.enabled", "sev.snp.enabled"],
            &["sgx.enabled", "sgx.epc", "tdx.enabled", "tdx.protected", "tdx.total_keys"],
        ]),
    ),
    ("cpu.sst", Fixed(&[&["bf.enabled"]])),
    ("cpu.topology", Fixed(&[&["hardware_multithreading", "socket_count"], &crate::cpu::CORE_KINDS])),
    ("fake.attribute", Any),
    ("fake.flag", Flags),
    ("fake.instance", Any),
    ("kernel.config", Any),
    ("kernel.enabledmodule", Flags),
    ("kernel.kvm", Fixed(&[&["enabled"]])),
    ("kernel.loadedmodule", Flags),
    ("kernel.selinux", Fixed(&[&["enabled"]])),
    ("kernel.version", Fixed(&[&["full", "major", "minor", "revision"]])),
    (LOCAL_FEATURE, Any),
    (LOCAL_LABEL, Any),
    ("memory.hugepages", Any),
    ("memory.numa", Fixed(&[&["is_numa", "node_count"]])),
    ("memory.nv", Fixed(&[&["devtype", "mode", "name"]])),
    ("memory.swap", Fixed(&[&["enabled"]])),
    ("network.device", Fixed(&[LINK, &["sriov_numvfs", "sriov_totalvfs"]])),
    ("network.virtual", Fixed(&[LINK])),
    ("pci.device", Fixed(&[&pci::IDS, &pci::OPTIONAL])),
    ("power.meter", Fixed(&[&["acpi", "energy", "gpu", "hwmon", "perf", "powercap"]])),
    ("storage.block", Fixed(&[&["dax", "name", "nr_zones", "rotational", "zoned"]])),
    ("system.dmiid", Fixed(&[&system::DMI_FIELDS])),
    ("system.name", Fixed(&[&["nodename"]])),
    ("system.osrelease", Any),
    ("usb.device", Fixed(&[&usb::FIELDS])),
];

/// The one element of a feature of [`Elements::Flags`] that has a value.
pub const FLAG_WITH_VALUE: (&str, &str) = ("cpu.cpuid", "AVX10_VERSION");
