//! The paths of the cgroups in use, copied once each from the kernel's map.

use aya::maps::{HashMap as KernelMap, MapData};
use foldhash::{HashMap, HashSet};
use nodewise_energy::CgroupId;

use super::record::{self, Names};

pub(super) struct Paths {
    kernel: KernelMap<MapData, u64, Names>,
    known: HashMap<CgroupId, Known>,
}

struct Known {
    path: String,
    was_unused: bool,
}

impl Paths {
    pub fn new(kernel: KernelMap<MapData, u64, Names>) -> Self {
        Self { kernel, known: HashMap::default() }
    }

    pub fn get(&self, cgroup: CgroupId) -> Option<&str> {
        self.known.get(&cgroup).map(|known| known.path.as_str())
    }

    /// Learns the paths of these cgroups, and lets go of all others.
    pub fn keep_only(&mut self, used: &HashSet<CgroupId>) {
        self.known.retain(|cgroup, known| {
            let unused = !used.contains(cgroup);
            if unused {
                // It may be gone already.
                let _ = self.kernel.remove(&cgroup.0);
            }
            // Our copy stays one window longer, for a record that was written just before the removal.
            !(std::mem::replace(&mut known.was_unused, unused) && unused)
        });
        for &cgroup in used {
            if !self.known.contains_key(&cgroup)
                && let Ok(names) = self.kernel.get(&cgroup.0, 0)
            {
                self.known.insert(cgroup, Known { path: record::path(&names), was_unused: false });
            }
        }
    }
}
