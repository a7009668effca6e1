//! An architecture whose registers we cannot decode. Its features are there, and empty.

use nodewise_api_nfd::FlagSet;

use super::empty;
use crate::pass::Pass;
use crate::source::Feature;

pub(super) fn read(pass: &mut Pass) {
    pass.add("cpu.cpuid", Feature::Flags(FlagSet::default()));
    for name in ["cpu.cstate", "cpu.model", "cpu.pstate", "cpu.rdt", "cpu.security", "cpu.sst"] {
        pass.add(name, empty());
    }
}

#[cfg(test)]
mod tests {
    use std::cell::OnceCell;
    use std::time::SystemTime;

    use super::*;
    use crate::{Host, labels};

    #[test]
    fn it_has_features_but_no_labels() {
        let (host, sysfs) = (Host::new(String::new(), None), OnceCell::new());
        let (config, previous, mut cache) = Default::default();
        let mut pass = Pass::new(&host, &config, &previous, SystemTime::now(), &sysfs, &mut cache);
        read(&mut pass);
        let features = pass.found.features;
        assert_eq!((features.flags.len(), features.attributes.len()), (1, 6));
        assert!(labels("cpu", &config, &features).is_empty());
    }
}
