//! A copy of the processor's CPUID leaves.

use std::arch::x86_64::__cpuid_count;
use std::collections::BTreeMap;
use std::sync::LazyLock;

use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

pub(super) const HYPERVISOR_LEAVES: u32 = 0x4000_0000;
pub(super) const EXTENDED_LEAVES: u32 = 0x8000_0000;

#[derive(Clone, Copy, Debug)]
pub(super) enum Register {
    Eax,
    Ebx,
    Ecx,
    Edx,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Cpuid {
    /// By leaf and subleaf. One that the processor lacks is left out, and reads as zero.
    pub leaves: BTreeMap<(u32, u32), [u32; 4]>,
    /// Whether the kernel saves these registers, without which their instructions are of no use.
    pub avx_usable: bool,
    pub avx512_usable: bool,
}

/// Read once: in a virtual machine every leaf costs an exit to the hypervisor.
pub(super) fn cpuid() -> &'static Cpuid {
    static CPUID: LazyLock<Cpuid> = LazyLock::new(|| on_first_cpu(Cpuid::read));
    &CPUID
}

/// The two kinds of core in a hybrid processor answer differently, and labels must not depend on where we were run.
fn on_first_cpu<T>(read: impl FnOnce() -> T) -> T {
    let Ok(allowed) = sched_getaffinity(None) else { return read() };
    let mut first = CpuSet::new();
    first.set((0..CpuSet::MAX_CPU).find(|&cpu| allowed.is_set(cpu)).unwrap_or(0));
    // If pinning is refused, any core's answer is better than none.
    let _ = sched_setaffinity(None, &first);
    let result = read();
    let _ = sched_setaffinity(None, &allowed);
    result
}

impl Cpuid {
    fn read() -> Self {
        let ask = |leaf, subleaf| {
            let answer = __cpuid_count(leaf, subleaf);
            [answer.eax, answer.ebx, answer.ecx, answer.edx]
        };
        let range = |first: u32| first..=ask(first, 0)[0].min(first + 0x24);
        let is_guest = ask(1, 0)[2] >> 31 == 1;
        let mut leaves = BTreeMap::new();
        for leaf in
            range(0).chain(range(EXTENDED_LEAVES)).chain(is_guest.then(|| hypervisor_range(ask)).into_iter().flatten())
        {
            let subleaves = match leaf {
                0x7 | 0xd | 0xf => 3,
                0x12 => 10,
                _ => 1,
            };
            leaves.extend((0..subleaves).map(|subleaf| ((leaf, subleaf), ask(leaf, subleaf))));
        }
        Self { leaves, avx_usable: is_x86_feature_detected!("avx"), avx512_usable: is_x86_feature_detected!("avx512f") }
    }

    pub fn get(&self, leaf: u32, subleaf: u32, register: Register) -> u32 {
        self.leaves.get(&(leaf, subleaf)).map_or(0, |registers| registers[register as usize])
    }

    pub fn bit(&self, leaf: u32, subleaf: u32, register: Register, bit: u8) -> bool {
        self.get(leaf, subleaf, register) >> bit & 1 == 1
    }

    /// The text that some registers of a leaf spell, up to its first zero.
    pub fn text(&self, leaf: u32, registers: [Register; 3]) -> String {
        let bytes = registers.into_iter().flat_map(|register| self.get(leaf, 0, register).to_le_bytes());
        bytes.take_while(|&byte| byte != 0).map(char::from).collect()
    }
}

/// Old KVM gives zero as its last leaf, and still has the first.
fn hypervisor_range(ask: impl Fn(u32, u32) -> [u32; 4]) -> std::ops::RangeInclusive<u32> {
    HYPERVISOR_LEAVES..=ask(HYPERVISOR_LEAVES, 0)[0].clamp(HYPERVISOR_LEAVES, HYPERVISOR_LEAVES + 0xc)
}
