//! Who made the processor, which one it is, and what it runs under.

use nodewise_api_nfd::syntax::is_name_character;

use super::cpuid::Register::{Eax, Ebx, Ecx, Edx};
use super::cpuid::{Cpuid, EXTENDED_LEAVES, HYPERVISOR_LEAVES};

impl Cpuid {
    pub fn vendor(&self) -> &'static str {
        vendor_name(&self.text(0, [Ebx, Edx, Ecx])).unwrap_or("VendorUnknown")
    }

    pub fn family(&self) -> u32 {
        let signature = self.get(1, 0, Eax);
        match signature >> 8 & 0xf {
            0xf => 0xf + (signature >> 20 & 0xff),
            family => family,
        }
    }

    pub fn model(&self) -> u32 {
        let signature = self.get(1, 0, Eax);
        let extension = if matches!(signature >> 8 & 0xf, 0x6 | 0xf) { signature >> 16 & 0xf } else { 0 };
        extension << 4 | signature >> 4 & 0xf
    }

    pub fn hypervisor(&self) -> String {
        if !self.bit(1, 0, Ecx, 31) {
            return "none".to_owned();
        }
        let signature = self.text(HYPERVISOR_LEAVES, [Ebx, Ecx, Edx]);
        let words: Vec<_> = signature.split(|c| !is_name_character(c)).filter(|word| !word.is_empty()).collect();
        match vendor_name(&signature) {
            Some(name) => name.to_lowercase(),
            None if words.is_empty() => "unknown".to_owned(),
            None => words.join("_"),
        }
    }

    pub fn threads_per_core(&self) -> u32 {
        let cores = (self.get(4, 0, Eax) >> 26) + 1;
        match (self.vendor(), self.get(0xb, 0, Ebx) & 0xffff) {
            ("Intel" | "AMD", threads @ 1..) => threads,
            ("AMD", _) if self.family() >= 23 => {
                self.leaves.get(&(EXTENDED_LEAVES + 0x1e, 0)).map_or(2, |[_, ebx, ..]| (ebx >> 8 & 0xff) + 1)
            }
            ("Intel", _) if (4..0xb).contains(&self.get(0, 0, Eax)) => (self.get(1, 0, Ebx) >> 16 & 0xff) / cores,
            _ => 1,
        }
    }

    /// Hyper-V hides Intel's leaf from its guests, and tells the kind of isolation in one of its own.
    pub fn is_tdx_guest(&self) -> bool {
        self.text(0x21, [Ebx, Edx, Ecx]) == "IntelTDX    " || self.get(HYPERVISOR_LEAVES + 0xc, 0, Ebx) == 0xbe3
    }

    /// The memory that is set aside for SGX enclaves.
    pub fn enclave_bytes(&self) -> u64 {
        let kind = |subleaf: &u32| self.get(0x12, *subleaf, Eax) & 0xf;
        let size = |subleaf| {
            u64::from(self.get(0x12, subleaf, Edx) & 0xf_ffff) << 32 | u64::from(self.get(0x12, subleaf, Ecx) & !0xfff)
        };
        let sections = (2..10).take_while(|subleaf| kind(subleaf) != 0).filter(|subleaf| kind(subleaf) == 1);
        if self.bit(7, 0, Ebx, 2) { sections.map(size).sum() } else { 0 }
    }
}

fn vendor_name(signature: &str) -> Option<&'static str> {
    Some(match signature {
        "GenuineIntel" => "Intel",
        "AuthenticAMD" | "AMDisbetter!" => "AMD",
        "HygonGenuine" => "Hygon",
        "CentaurHauls" | "VIA VIA VIA " => "VIA",
        "TransmetaCPU" | "GenuineTMx86" => "Transmeta",
        "Geode by NSC" => "NSC",
        "Vortex86 SoC" | "SiS SiS SiS " | "RiseRiseRise" => "SiS",
        "Genuine  RDC" => "RDC",
        "KVMKVMKVM" | "Linux KVM Hv" => "KVM",
        "TCGTCGTCGTCG" => "QEMU",
        "Microsoft Hv" => "MSVM",
        "VMwareVMware" => "VMware",
        "XenVMMXenVMM" => "XenHVM",
        "bhyve bhyve " => "Bhyve",
        "QNXQVMBSQG" => "QNX",
        "ACRNACRNACRN" => "ACRN",
        "SRESRESRESRE" => "SRE",
        "Apple VZ" => "Apple",
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn guest_of(signature: [u8; 12]) -> Cpuid {
        let word = |index: usize| u32::from_le_bytes(signature.as_chunks().0[index]);
        let leaves = [((1, 0), [0, 0, 1 << 31, 0]), ((HYPERVISOR_LEAVES, 0), [0, word(0), word(1), word(2)])];
        Cpuid { leaves: leaves.into(), ..Cpuid::default() }
    }

    #[test]
    fn every_hypervisor_gets_a_name_that_is_a_label_value() {
        assert_eq!(Cpuid::default().hypervisor(), "none");
        assert_eq!(guest_of(*b"KVMKVMKVM\0\0\0").hypervisor(), "kvm");
        assert_eq!(guest_of(*b" lrpepyh  vr").hypervisor(), "lrpepyh_vr");
        assert_eq!(guest_of([0; 12]).hypervisor(), "unknown");
    }

    #[test]
    fn extended_family_and_model_numbers() {
        for (signature, wanted) in [(0x0008_06f8, (6, 143)), (0x00a1_0f11, (25, 17)), (0x0001_0543, (5, 4))] {
            let cpu = Cpuid { leaves: [((1, 0), [signature, 0, 0, 0])].into(), ..Cpuid::default() };
            assert_eq!((cpu.family(), cpu.model()), wanted);
        }
    }
}
