//! The flags of `cpu.cpuid`: single bits, and those that take more than one to tell.

use std::collections::BTreeSet;

use super::bits::{Condition, ROWS};
use super::cpuid::Cpuid;
use super::cpuid::Register::{Eax, Ebx, Edx};

/// The levels of the x86-64 psABI. Each needs the one before it too.
const LEVELS: [(&str, &[&str]); 4] = [
    ("X86_64_V1", &["CMOV", "CMPXCHG8", "X87", "FXSR", "MMX", "SSE", "SSE2"]),
    ("X86_64_V2", &["CX16", "LAHF", "POPCNT", "SSE3", "SSE4", "SSE42", "SSSE3"]),
    ("X86_64_V3", &["AVX", "AVX2", "BMI1", "BMI2", "F16C", "FMA3", "LZCNT", "MOVBE", "OSXSAVE"]),
    ("X86_64_V4", &["AVX512F", "AVX512BW", "AVX512CD", "AVX512DQ", "AVX512VL"]),
];

const FIXED_COUNTERS: [&str; 4] = [
    "PMU_FIXEDCOUNTER_INSTRUCTIONS",
    "PMU_FIXEDCOUNTER_CYCLES",
    "PMU_FIXEDCOUNTER_REFCYCLES",
    "PMU_FIXEDCOUNTER_TOPDOWN_SLOTS",
];

pub(super) fn decode(cpu: &Cpuid) -> BTreeSet<&'static str> {
    let mut flags = BTreeSet::new();
    for &(leaf, subleaf, register, condition, bits) in ROWS {
        let counts = match condition {
            Condition::Always => true,
            Condition::Amd => cpu.vendor() == "AMD",
            Condition::Avx => cpu.avx_usable,
            Condition::Avx512 => cpu.avx512_usable,
            Condition::With(flag) => flags.contains(flag),
        };
        flags.extend(
            bits.iter().filter(|(bit, _)| counts && cpu.bit(leaf, subleaf, register, *bit)).map(|(_, name)| name),
        );
    }

    let part = (cpu.vendor(), cpu.family(), cpu.model());
    let has_slow_avx = matches!(part, ("Intel", 6, ..60) | ("AMD", ..23, _) | ("AMD", 23, ..49));
    let is_safe_from_tsa = matches!(part, ("AMD", ..=0x18, _) | ("AMD", 0x1a, ..=0x4f | 0x60..=0x7f));
    let derived = [
        ("AVXSLOW", flags.contains("AVX") && has_slow_avx),
        ("HTT", cpu.bit(1, 0, Edx, 28) && cpu.threads_per_core() > 1),
        ("KEYLOCKERW", flags.contains("KEYLOCKER") && cpu.bit(0x19, 0, Ebx, 0) && cpu.bit(0x19, 0, Ebx, 2)),
        ("TDX_GUEST", cpu.is_tdx_guest()),
        ("TSA_L1_NO", is_safe_from_tsa),
        ("TSA_SQ_NO", is_safe_from_tsa),
    ];
    flags.extend(derived.into_iter().filter(|(_, set)| *set).map(|(name, _)| name));
    flags.extend(fixed_counters(cpu));

    if flags.contains("SYSEE") || flags.contains("SYSCALL") {
        let reached = LEVELS.iter().take_while(|(_, needs)| needs.iter().all(|flag| flags.contains(flag))).count();
        flags.extend(LEVELS[..reached].iter().map(|(level, _)| level));
    }
    flags
}

fn fixed_counters(cpu: &Cpuid) -> impl Iterator<Item = &'static str> {
    let (version, missing, count) = (cpu.get(0xa, 0, Eax) & 0xff, cpu.get(0xa, 0, Ebx), cpu.get(0xa, 0, Edx) & 0x1f);
    let present = match (version, missing, count) {
        (1.., 1.., _) => !missing,
        (2.., 0, 3 | 4) => (1 << count) - 1,
        _ => 0,
    };
    FIXED_COUNTERS.into_iter().enumerate().filter(move |(bit, _)| present >> bit & 1 == 1).map(|(_, name)| name)
}

#[cfg(test)]
mod tests {
    use super::super::cpuid::cpuid;
    use super::*;

    #[test]
    fn this_processors_flags_agree_with_the_standard_librarys() {
        let flags = decode(cpuid());
        for (flag, detected) in [
            ("ADX", is_x86_feature_detected!("adx")),
            ("AESNI", is_x86_feature_detected!("aes")),
            ("AVX2", is_x86_feature_detected!("avx2")),
            ("AVX512BF16", is_x86_feature_detected!("avx512bf16")),
            ("AVX512VL", is_x86_feature_detected!("avx512vl")),
            ("AVX512VNNI", is_x86_feature_detected!("avx512vnni")),
            ("AVXVNNI", is_x86_feature_detected!("avxvnni")),
            ("BMI2", is_x86_feature_detected!("bmi2")),
            ("FMA3", is_x86_feature_detected!("fma")),
            ("GFNI", is_x86_feature_detected!("gfni")),
            ("RTM", is_x86_feature_detected!("rtm")),
            ("SHA", is_x86_feature_detected!("sha")),
            ("SSE4A", is_x86_feature_detected!("sse4a")),
            ("XSAVEC", is_x86_feature_detected!("xsavec")),
            ("X86_64_V1", true),
        ] {
            assert_eq!(flags.contains(flag), detected, "{flag}");
        }
    }

    #[test]
    fn instructions_whose_registers_the_kernel_does_not_save_are_left_out() {
        let leaves = [(1, 0), (7, 0), (0x8000_0001, 0)].map(|leaf| (leaf, [u32::MAX; 4])).into();
        let mut cpu = Cpuid { leaves, avx_usable: true, avx512_usable: true };
        assert!(decode(&cpu).contains("X86_64_V4"));
        cpu.avx512_usable = false;
        assert_eq!(["AVX512F", "X86_64_V4", "X86_64_V3"].map(|flag| decode(&cpu).contains(flag)), [false, false, true]);
        cpu.avx_usable = false;
        assert_eq!(["AVX2", "X86_64_V3", "X86_64_V2"].map(|flag| decode(&cpu).contains(flag)), [false, false, true]);
    }
}
