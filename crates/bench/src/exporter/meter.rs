//! A sysfs with three RAPL zones that draw constant power, and the benchmark's own cgroups.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use tempfile::TempDir;

use crate::rig::Rig;

pub const PACKAGE_WATTS: u32 = 100;
pub const ZONES: [(&str, &str, u32); 3] =
    [("intel-rapl:0", "package-0", PACKAGE_WATTS), ("intel-rapl:0:0", "core", 70), ("intel-rapl:0:1", "dram", 12)];
const RANGE_MICROJOULES: u128 = 262_143_328_850;
const TICK: Duration = Duration::from_millis(20);

pub struct Meter {
    running: Option<(Sender<()>, JoinHandle<()>)>,
    sysfs: TempDir,
}

impl Meter {
    pub fn start(rig: &Rig) -> anyhow::Result<Self> {
        let sysfs = tempfile::tempdir_in("/dev/shm")?;
        let (class, cgroups) = (sysfs.path().join("class/powercap"), sysfs.path().join("fs/cgroup"));
        fs::create_dir_all(&cgroups)?;
        symlink(&rig.cgroup.directory, cgroups.join(if rig.cgroup.is_v1() { "cpuacct" } else { "unified" }))?;
        for (zone, name, _) in ZONES {
            fs::create_dir_all(class.join(zone))?;
            fs::write(class.join(zone).join("name"), format!("{name}\n"))?;
            fs::write(class.join(zone).join("max_energy_range_uj"), format!("{RANGE_MICROJOULES}\n"))?;
        }
        show(&class, Duration::ZERO)?;
        let ((stop, stopped), start) = (channel(), Instant::now());
        // A meter that fails stands still, which the checks of the exporters' output then find.
        let count = move || {
            while stopped.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) && show(&class, start.elapsed()).is_ok()
            {
            }
        };
        Ok(Self { running: Some((stop, std::thread::spawn(count))), sysfs })
    }

    pub fn sysfs(&self) -> &Path {
        self.sysfs.path()
    }
}

fn show(class: &Path, age: Duration) -> std::io::Result<()> {
    for (zone, _, watts) in ZONES {
        // A reader must never meet half a number.
        let next = class.join(zone).join("next");
        fs::write(&next, format!("{}\n", age.as_micros() * u128::from(watts) % RANGE_MICROJOULES))?;
        fs::rename(next, class.join(zone).join("energy_uj"))?;
    }
    Ok(())
}

impl Drop for Meter {
    fn drop(&mut self) {
        if let Some((stop, counting)) = self.running.take() {
            drop(stop);
            let _ = counting.join();
        }
    }
}
