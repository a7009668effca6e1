//! arm64: capabilities from the auxiliary vector, and the model from the main id register.

use nodewise_api_nfd::FlagSet;

use super::{empty, model};
use crate::files::Result;
use crate::pass::Pass;
use crate::source::Feature;

#[cfg_attr(not(target_arch = "aarch64"), expect(dead_code, reason = "there the module is built only to be tested"))]
pub(super) fn read(pass: &mut Pass) {
    pass.add("cpu.cpuid", Feature::Flags(flags(rustix::param::linux_hwcap())));
    pass.read("cpu.model", read_model);
    for name in ["cpu.cstate", "cpu.pstate", "cpu.rdt", "cpu.security", "cpu.sst"] {
        pass.add(name, empty());
    }
}

/// The names of the bits of `AT_HWCAP` and `AT_HWCAP2`, from the lowest.
const CAPABILITIES: &str = "FP ASIMD EVTSTRM AES PMULL SHA1 SHA2 CRC32 ATOMICS FPHP ASIMDHP CPUID ASIMDRDM JSCVT FCMA \
    LRCPC DCPOP SHA3 SM3 SM4 ASIMDDP SHA512 SVE ASIMDFHM DIT USCAT ILRCPC FLAGM SSBS SB PACA PACG";
const MORE_CAPABILITIES: &str = "DCPODP SVE2 SVEAES SVEPMULL SVEBITPERM SVESHA3 SVESM4 FLAGM2 FRINT SVEI8MM SVEF32MM \
    SVEF64MM SVEBF16 I8MM BF16 DGH RNG BTI MTE ECV AFP RPRES MTE3 SME SMEI16I64 SMEF64F64 SMEI8I32 SMEF16F32 SMEB16F32 \
    SMEF32F32 SMEFA64 WFXT EBF16 SVEEBF16";

fn flags((first, second): (usize, usize)) -> FlagSet {
    let set_in = |(word, names): (usize, &'static str)| {
        names.split(' ').enumerate().filter(move |(bit, _)| word >> bit & 1 == 1).map(|(_, name)| name)
    };
    [(first, CAPABILITIES), (second, MORE_CAPABILITIES)].into_iter().flat_map(set_in).collect()
}

/// Always the first CPU's, so that a machine with two kinds of core gets the same answer every time.
fn read_model(pass: &mut Pass) -> Result<Feature> {
    const PATH: &str = "devices/system/cpu/cpu0/regs/identification/midr_el1";
    let sysfs = pass.sysfs()?;
    let text = sysfs.read(PATH)?.unwrap_or_else(|| "0".to_owned());
    let id =
        u32::from_str_radix(text.trim_start_matches("0x"), 16).map_err(|_| sysfs.invalid(PATH, "it is no number"))?;
    Ok(decode_model(id))
}

fn decode_model(id: u32) -> Feature {
    let vendor = match id >> 24 {
        0x41 => "ARM",
        0x42 => "Broadcom",
        0x43 => "Cavium",
        0x44 => "DEC",
        0x46 => "Fujitsu",
        0x49 => "Infineon",
        0x4d => "Motorola",
        0x4e => "NVIDIA",
        0x50 => "AMCC",
        0x51 => "Qualcomm",
        0x56 => "Marvell",
        0x69 => "Intel",
        0xc0 => "Ampere",
        _ => "VendorUnknown",
    };
    model(vendor, id >> 16 & 0xff, id & 0xffff, "none".to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bits_become_flags() {
        let flags = flags((1 | 1 << 22 | 1 << 31, 1 << 1 | 1 << 33 | 1 << 60));
        assert_eq!(flags.elements.keys().collect::<Vec<_>>(), ["FP", "PACG", "SVE", "SVE2", "SVEEBF16"]);
    }

    #[test]
    fn a_neoverse_n1_is_decoded() {
        let Feature::Attributes(model) = decode_model(0x413f_d0c1) else { panic!() };
        assert_eq!(["vendor_id", "family", "id"].map(|key| model[key].as_str()), ["ARM", "63", "53441"]);
    }
}
