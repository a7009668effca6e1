//! RAPL, on a fixture in the shape of sysfs.

#![cfg(test)]

use std::fs;
use std::time::Duration;

use nodewise_energy::{Reading, Window};
use nodewise_meters::{ESTIMATE_ZONE, Found, find};
use tempfile::TempDir;

struct Sysfs(TempDir);

impl Sysfs {
    /// Every counter starts at 900 and wraps at 1000.
    fn with(zones: &[(&str, &str)]) -> Self {
        let sysfs = Self(TempDir::new().unwrap());
        sysfs.write("intel-rapl", "enabled", "1");
        for (entry, name) in zones {
            sysfs.write(entry, "name", name);
            sysfs.write(entry, "energy_uj", "900");
            sysfs.write(entry, "max_energy_range_uj", "1000");
        }
        sysfs
    }

    fn write(&self, entry: &str, file: &str, value: &str) {
        let directory = self.0.path().join("class/powercap").join(entry);
        fs::create_dir_all(&directory).unwrap();
        fs::write(directory.join(file), format!("{value}\n")).unwrap();
    }

    fn find(&self) -> Found {
        find(self.0.path(), &[])
    }
}

fn second() -> Window {
    Window { duration: Duration::from_secs(1), ..Window::default() }
}

fn names(found: &Found) -> Vec<&str> {
    found.meters.iter().map(|meter| meter.zone().name.as_str()).collect()
}

#[test]
fn sockets_and_dies_merge_and_each_wraps_alone() {
    let sysfs = Sysfs::with(&[("intel-rapl:0", "package-0-die-0"), ("intel-rapl:1", "package-0-die-1")]);
    let mut found = sysfs.find();
    sysfs.write("intel-rapl:0", "energy_uj", "950");
    sysfs.write("intel-rapl:1", "energy_uj", "20");

    assert_eq!((names(&found), found.model), (vec!["package"], None));
    assert_eq!(found.meters[0].zone().path, "aggregated-package");
    assert_eq!(found.meters[0].read(&second()).unwrap().microjoules, 50 + 120);
}

#[test]
fn mmio_duplicates_are_not_counted_twice_and_the_widest_zone_leads() {
    let found = Sysfs::with(&[
        ("intel-rapl:0", "package-0"),
        ("intel-rapl:0:0", "core"),
        ("intel-rapl:0:1", "dram"),
        ("intel-rapl:1", "psys"),
        ("intel-rapl-mmio:0", "package-0"),
        ("intel-rapl-mmio:0:0", "dram"),
    ])
    .find();
    assert_eq!(names(&found), ["psys", "package", "core", "dram"]);
    assert!(found.meters[3].zone().path.ends_with("/class/powercap/intel-rapl:0:1"));
}

#[test]
fn a_failed_read_loses_no_energy() {
    let sysfs = Sysfs::with(&[("intel-rapl:0", "package-0"), ("intel-rapl:1", "package-1")]);
    let mut found = sysfs.find();
    sysfs.write("intel-rapl:0", "energy_uj", "910");
    sysfs.write("intel-rapl:1", "energy_uj", "");
    assert!(found.meters[0].read(&second()).unwrap_err().to_string().contains("intel-rapl:1/energy_uj"));

    sysfs.write("intel-rapl:1", "energy_uj", "905");
    assert_eq!(found.meters[0].read(&second()).unwrap(), Reading { microjoules: 15, span: Duration::from_secs(2) });
}

#[test]
fn a_fall_with_no_known_range_counts_as_nothing() {
    let sysfs = Sysfs::with(&[("intel-rapl:0", "package-0")]);
    sysfs.write("intel-rapl:0", "max_energy_range_uj", "");
    let mut found = sysfs.find();
    sysfs.write("intel-rapl:0", "energy_uj", "20");
    assert_eq!(found.meters[0].read(&second()).unwrap().microjoules, 0);
}

#[test]
fn the_estimate_stands_in_only_where_nothing_can_be_read() {
    let sysfs = Sysfs::with(&[("intel-rapl:0", "package-0"), ("intel-rapl:0:0", "core")]);
    sysfs.write("intel-rapl:0:0", "energy_uj", "denied");
    assert_eq!(names(&sysfs.find()), ["package"]);

    sysfs.write("intel-rapl:0", "energy_uj", "denied");
    let found = sysfs.find();
    assert_eq!((names(&found), found.problems.len()), (vec![ESTIMATE_ZONE], 2));
    assert_eq!(names(&Sysfs::with(&[]).find()), [ESTIMATE_ZONE]);
}
