//! x86-64: what CPUID says, and the power and security settings in sysfs.

mod bits;
mod cpuid;
mod flags;
mod identity;

use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::sync::LazyLock;

use self::cpuid::Register::{Eax, Ebx, Edx};
use self::cpuid::cpuid;
use super::{CPUS, empty, model};
use crate::files::{Directory, Result};
use crate::pass::Pass;
use crate::source::{Feature, true_if};

const SYSTEM: &str = "devices/system/cpu";

pub(super) fn read(pass: &mut Pass) {
    static FLAGS: LazyLock<BTreeSet<&str>> = LazyLock::new(|| flags::decode(cpuid()));
    let cpu = cpuid();
    pass.add("cpu.cpuid", Feature::Flags(FLAGS.iter().copied().collect()));
    pass.add("cpu.cpuid", Feature::attributes([("AVX10_VERSION", avx10_version())]));
    pass.add("cpu.model", model(cpu.vendor(), cpu.family(), cpu.model(), cpu.hypervisor()));
    pass.read("cpu.cstate", c_states);
    pass.read("cpu.pstate", p_states);
    pass.read("cpu.rdt", resource_director);
    pass.read("cpu.security", security);
    pass.read("cpu.sst", |pass| speed_select(pass.sysfs()?, cpu.get(0x16, 0, Eax)));
}

fn avx10_version() -> Option<String> {
    let version = cpuid().get(0x24, 0, Ebx) & 0xff;
    (cpuid().bit(7, 1, Edx, 19) && version > 0).then(|| version.to_string())
}

fn c_states(pass: &mut Pass) -> Result<Feature> {
    const DEEPEST: &str = "module/intel_idle/parameters/max_cstate";
    let sysfs = pass.sysfs()?;
    if sysfs.read(&format!("{SYSTEM}/cpuidle/current_driver"))?.as_deref() != Some("intel_idle") {
        return Ok(empty());
    }
    let deepest = sysfs.read(DEEPEST)?.ok_or_else(|| sysfs.missing(DEEPEST))?;
    Ok(Feature::enabled(deepest.parse::<i64>().map_err(|_| sysfs.invalid(DEEPEST, "it is no number"))? > 0))
}

fn p_states(pass: &mut Pass) -> Result<Feature> {
    let sysfs = pass.sysfs()?;
    let status = sysfs.read(&format!("{SYSTEM}/intel_pstate/status"))?.filter(|status| status != "off");
    let Some(status) = status else { return Ok(empty()) };
    let no_turbo = sysfs.read(&format!("{SYSTEM}/intel_pstate/no_turbo"));
    Ok(Feature::attributes([
        pass.element("scaling_governor", if status == "active" { common_governor(sysfs) } else { Ok(None) }),
        pass.element("turbo", no_turbo.map(|text| Some(text?.starts_with('0').to_string()))),
        ("status", Some(status)),
    ]))
}

/// The cpufreq files of an offline CPU are missing, or refuse to be read.
fn read_if_online(directory: &Directory, name: &str) -> Result<Option<String>> {
    match directory.read(name) {
        Err(error) if error.kind == ErrorKind::ResourceBusy => Ok(None),
        result => result,
    }
}

fn common_governor(sysfs: &Directory) -> Result<Option<String>> {
    let Some(policies) = sysfs.child(&format!("{SYSTEM}/cpufreq"))? else { return Ok(None) };
    let mut common = None;
    for policy in policies.names()?.iter().filter(|name| name.starts_with("policy")) {
        let governor = read_if_online(&policies, &format!("{policy}/scaling_governor"))?;
        // Whether a policy has CPUs matters only if it would change the answer.
        if governor.is_some()
            && governor != common
            && read_if_online(&policies, &format!("{policy}/affected_cpus"))?.is_some_and(|cpus| !cpus.is_empty())
            && std::mem::replace(&mut common, governor).is_some()
        {
            return Ok(None);
        }
    }
    Ok(common)
}

fn resource_director(pass: &mut Pass) -> Result<Feature> {
    let cpu = cpuid();
    let monitors = cpu.bit(7, 0, Ebx, 12) && cpu.bit(0xf, 0, Edx, 1);
    let allocates = |resource| cpu.bit(7, 0, Ebx, 15) && cpu.bit(0x10, 0, Ebx, resource);
    let classes = if allocates(1) { pass.sysfs()?.read("fs/resctrl/info/L3/num_closids") } else { Ok(None) };
    // One class is the default group's.
    let free_classes = classes.map(|text| Some(text?.parse::<u32>().ok()?.checked_sub(1)?.to_string()));
    Ok(Feature::attributes([
        ("RDTMON", true_if(monitors)),
        ("RDTCMT", true_if(monitors && cpu.bit(0xf, 1, Edx, 0))),
        ("RDTMBM", true_if(monitors && cpu.bit(0xf, 1, Edx, 1) && cpu.bit(0xf, 1, Edx, 2))),
        ("RDTL3CA", true_if(allocates(1))),
        pass.element("RDTL3CA_NUM_CLOSID", free_classes),
        ("RDTL2CA", true_if(allocates(2))),
        ("RDTMBA", true_if(allocates(3))),
    ]))
}

fn security(pass: &mut Pass) -> Result<Feature> {
    let sysfs = pass.sysfs()?;
    let enclave_bytes = cpuid().enclave_bytes();
    let mut elements = vec![
        ("sgx.enabled", true_if(enclave_bytes > 0)),
        ("sgx.epc", (enclave_bytes > 0).then(|| enclave_bytes.to_string())),
        ("tdx.protected", true_if(cpuid().is_tdx_guest())),
    ];
    for (element, module, parameter, count) in [
        ("tdx.enabled", "kvm_intel", "tdx", Some("tdx.total_keys")),
        ("sev.enabled", "kvm_amd", "sev", Some("sev.asids")),
        ("sev.es.enabled", "kvm_amd", "sev_es", Some("sev.encrypted_state_ids")),
        ("sev.snp.enabled", "kvm_amd", "sev_snp", None),
    ] {
        let text = sysfs.read(&format!("module/{module}/parameters/{parameter}"));
        let enabled = pass.element(element, text.map(|text| true_if(text?.starts_with(['Y', '1']))));
        if let Some(count) = count.filter(|_| enabled.1.is_some()) {
            elements.push(pass.element(count, capacity(sysfs, parameter)));
        }
        elements.push(enabled);
    }
    Ok(Feature::attributes(elements))
}

/// How many of a resource the `misc` controller has to give, in either version of cgroups.
fn capacity(sysfs: &Directory, resource: &str) -> Result<Option<String>> {
    let text = match sysfs.read("fs/cgroup/misc.capacity")? {
        Some(text) => text,
        None => sysfs.read("fs/cgroup/misc/misc.capacity")?.unwrap_or_default(),
    };
    let mut lines = text.lines().filter_map(|line| line.split_once(' '));
    Ok(lines.find(|(name, _)| *name == resource).map(|(_, count)| count.to_owned()))
}

/// Speed Select shows as cores whose base frequency is above the processor's nominal one.
fn speed_select(sysfs: &Directory, nominal_mhz: u32) -> Result<Feature> {
    // Only that driver shows base frequencies.
    if nominal_mhz == 0 || !sysfs.has(&format!("{SYSTEM}/intel_pstate"))? {
        return Ok(empty());
    }
    let cpus = sysfs.required_child(CPUS)?;
    for cpu in cpus.names()? {
        let khz = read_if_online(&cpus, &format!("{cpu}/cpufreq/base_frequency"))?;
        if khz.is_some_and(|khz| khz.parse::<u32>().is_ok_and(|khz| khz / 1000 > nominal_mhz)) {
            return Ok(Feature::attributes([("bf.enabled", true_if(true))]));
        }
    }
    Ok(empty())
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn one_core_above_the_nominal_frequency_is_speed_select() {
        let root = tempfile::tempdir().unwrap();
        fs::create_dir_all(root.path().join(SYSTEM).join("intel_pstate")).unwrap();
        for (cpu, khz) in [("cpu0", "2100000"), ("cpu1", "2700000")] {
            let directory = root.path().join(CPUS).join(cpu).join("cpufreq");
            fs::create_dir_all(&directory).and_then(|()| fs::write(directory.join("base_frequency"), khz)).unwrap();
        }
        let sysfs = Directory::open(root.path().to_owned()).unwrap();
        let is_on = |mhz| matches!(speed_select(&sysfs, mhz), Ok(Feature::Attributes(found)) if !found.is_empty());
        assert_eq!([0, 2300, 2700].map(is_on), [false, true, false]);
    }
}
