//! x86-64: what CPUID says, and the power and security settings in sysfs.

mod bits;
mod cpuid;
mod flags;
mod identity;

use std::collections::BTreeSet;

use self::cpuid::Register::{Eax, Ebx, Edx};
use self::cpuid::cpuid;
use super::{CPUS, empty, model, topology};
use crate::host::{Host, Result};
use crate::source::{Feature, Reader, true_if};

pub(super) const FEATURES: &[(&str, Reader)] = &[
    ("cpu.coprocessor", empty),
    ("cpu.cpuid", |_| Ok(Feature::Flags(flags::decode(cpuid()).into_iter().collect()))),
    ("cpu.cpuid", |_| Ok(Feature::attributes([("AVX10_VERSION", avx10_version())]))),
    ("cpu.cstate", c_states),
    ("cpu.model", |_| Ok(model(cpuid().vendor(), cpuid().family(), cpuid().model(), cpuid().hypervisor()))),
    ("cpu.pstate", p_states),
    ("cpu.rdt", resource_director),
    ("cpu.security", security),
    ("cpu.sst", speed_select),
    ("cpu.topology", topology),
];

const SYSTEM: &str = "sys/devices/system/cpu";

fn avx10_version() -> Option<String> {
    let version = cpuid().get(0x24, 0, Ebx) & 0xff;
    (cpuid().bit(7, 1, Edx, 19) && version > 0).then(|| version.to_string())
}

fn c_states(host: &Host) -> Result<Feature> {
    if host.read_if_present(&format!("{SYSTEM}/cpuidle/current_driver"))?.as_deref() != Some("intel_idle") {
        return empty(host);
    }
    Ok(Feature::enabled(host.read("sys/module/intel_idle/parameters/max_cstate")? != "0"))
}

fn p_states(host: &Host) -> Result<Feature> {
    let status = host.read_if_present(&format!("{SYSTEM}/intel_pstate/status"))?.filter(|status| status != "off");
    let Some(status) = status else { return empty(host) };
    let no_turbo = host.read_if_present(&format!("{SYSTEM}/intel_pstate/no_turbo"))?;
    Ok(Feature::attributes([
        ("scaling_governor", if status == "active" { common_governor(host)? } else { None }),
        ("turbo", no_turbo.map(|text| text.starts_with('0').to_string())),
        ("status", Some(status)),
    ]))
}

fn common_governor(host: &Host) -> Result<Option<String>> {
    let mut governors = BTreeSet::new();
    for policy in host.list(&format!("{SYSTEM}/cpufreq"))?.iter().filter(|name| name.starts_with("policy")) {
        if host
            .read_if_online(&format!("{SYSTEM}/cpufreq/{policy}/affected_cpus"))?
            .is_some_and(|cpus| !cpus.is_empty())
        {
            governors.insert(host.read(&format!("{SYSTEM}/cpufreq/{policy}/scaling_governor"))?);
        }
    }
    Ok(governors.pop_first().filter(|_| governors.is_empty()))
}

fn resource_director(host: &Host) -> Result<Feature> {
    let cpu = cpuid();
    let monitors = cpu.bit(7, 0, Ebx, 12) && cpu.bit(0xf, 0, Edx, 1);
    let allocates = |resource| cpu.bit(7, 0, Ebx, 15) && cpu.bit(0x10, 0, Ebx, resource);
    let classes = host.read_if_present("sys/fs/resctrl/info/L3/num_closids")?.filter(|_| allocates(1));
    // One class is the default group's.
    let free_classes = classes.and_then(|text| text.parse::<u32>().ok()?.checked_sub(1));
    Ok(Feature::attributes([
        ("RDTMON", true_if(monitors)),
        ("RDTCMT", true_if(monitors && cpu.bit(0xf, 1, Edx, 0))),
        ("RDTMBM", true_if(monitors && cpu.bit(0xf, 1, Edx, 1) && cpu.bit(0xf, 1, Edx, 2))),
        ("RDTL3CA", true_if(allocates(1))),
        ("RDTL3CA_NUM_CLOSID", free_classes.map(|count| count.to_string())),
        ("RDTL2CA", true_if(allocates(2))),
        ("RDTMBA", true_if(allocates(3))),
    ]))
}

fn security(host: &Host) -> Result<Feature> {
    let parameter = |module: &str, name: &str| {
        let text = host.read_if_present(&format!("sys/module/{module}/parameters/{name}"))?;
        Ok(text.is_some_and(|text| text.starts_with(['Y', '1'])))
    };
    let (tdx, sev, sev_es) =
        (parameter("kvm_intel", "tdx")?, parameter("kvm_amd", "sev")?, parameter("kvm_amd", "sev_es")?);
    let capacities = match host.read_if_present("sys/fs/cgroup/misc.capacity")? {
        Some(text) => text,
        None => host.read_if_present("sys/fs/cgroup/misc/misc.capacity")?.unwrap_or_default(),
    };
    let capacity = |enabled: bool, resource: &str| {
        let mut lines = capacities.lines().filter_map(|line| line.split_once(' '));
        lines.find(|(name, _)| enabled && *name == resource).map(|(_, count)| count.to_owned())
    };
    let enclave_bytes = cpuid().enclave_bytes();
    Ok(Feature::attributes([
        ("sgx.enabled", true_if(enclave_bytes > 0)),
        ("sgx.epc", (enclave_bytes > 0).then(|| enclave_bytes.to_string())),
        ("tdx.enabled", true_if(tdx)),
        ("tdx.protected", true_if(cpuid().is_tdx_guest())),
        ("tdx.total_keys", capacity(tdx, "tdx")),
        ("sev.enabled", true_if(sev)),
        ("sev.asids", capacity(sev, "sev")),
        ("sev.es.enabled", true_if(sev_es)),
        ("sev.encrypted_state_ids", capacity(sev_es, "sev_es")),
        ("sev.snp.enabled", true_if(parameter("kvm_amd", "sev_snp")?)),
    ]))
}

/// Speed Select shows as cores whose base frequency is above the processor's nominal one.
fn speed_select(host: &Host) -> Result<Feature> {
    let nominal_mhz = cpuid().get(0x16, 0, Eax);
    let mut has_faster_cores = false;
    for cpu in host.list(CPUS)? {
        let khz = host
            .read_if_online(&format!("{CPUS}/{cpu}/cpufreq/base_frequency"))?
            .and_then(|text| text.parse::<u32>().ok());
        has_faster_cores |= khz.is_some_and(|khz| khz / 1000 > nominal_mhz);
    }
    Ok(Feature::attributes([("bf.enabled", true_if(nominal_mhz > 0 && has_faster_cores))]))
}
