//! The loop that reads the sampler and the meters over one window after another.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::ensure;
use nodewise_energy::{CgroupId, Load, Reading, Window};
use nodewise_meters::{Meter, cpuinfo};
use nodewise_runtime::log::chain;
use nodewise_sampler::{Ebpf, LoadReader, Procfs, SampleError, Sampler};

use crate::accounts::{Accounts, Host};
use crate::args::{Args, Level, SamplerChoice};
use crate::exposition::Exposition;
use crate::lock;
use crate::own_metrics::OwnMetrics;
use crate::pods::Directory;

/// Short, so that the first scrape soon has something to show.
const FIRST_WINDOW: Duration = Duration::from_millis(250);

pub struct Monitor {
    machine: Machine,
    load: LoadReader,
    meters: Vec<WatchedMeter>,
    /// When the open window began, and its load up to the last try at closing it.
    opened: Arc<Mutex<Instant>>,
    open_load: Load,
    interval: Duration,
    pods: Arc<Mutex<Directory>>,
    exposition: Arc<Mutex<Exposition>>,
    metrics: OwnMetrics,
}

struct Machine {
    sampler: Box<dyn Sampler>,
    procfs: PathBuf,
}

impl Host for Machine {
    fn cgroup_path(&self, cgroup: CgroupId) -> Option<&str> {
        self.sampler.cgroup_path(cgroup)
    }

    fn executable(&self, pid: u32) -> String {
        fs::read_link(self.procfs.join(format!("{pid}/exe"))).unwrap_or_default().to_string_lossy().into_owned()
    }
}

impl Monitor {
    /// Opens the sampler and the meters, and returns once a first window is booked.
    pub fn start(args: &Args, pods: Arc<Mutex<Directory>>) -> anyhow::Result<Self> {
        let mut machine = Machine { sampler: choose_sampler(args.sampler, &args.procfs)?, procfs: args.procfs.clone() };
        let cpus = cpuinfo::parse(&fs::read_to_string(args.procfs.join("cpuinfo")).unwrap_or_default());
        let metrics = OwnMetrics::new(machine.sampler.kind(), &cpus)?;
        let (node_name, levels) = (args.node_name(), args.levels());

        let mut accounts = Accounts::new(node_name.clone(), args.retention(), levels.contains(&Level::Process));
        accounts.post(Window::default(), &[], &machine.sampler.sample()?, &machine, &Directory::default());
        let (opened, load, meters) = (Instant::now(), LoadReader::open(&args.procfs)?, find_meters(&args.sysfs, &cpus));

        let zones: Vec<_> = meters.iter().map(|watched| watched.meter.zone().clone()).collect();
        let exposition = Exposition::new(accounts, levels, &node_name, &zones, metrics.registry.clone());
        let mut monitor = Self {
            machine,
            load,
            meters,
            opened: Arc::new(Mutex::new(opened)),
            open_load: Load::default(),
            interval: args.interval,
            pods,
            exposition: Arc::new(Mutex::new(exposition)),
            metrics,
        };
        monitor.machine.sampler.wait(FIRST_WINDOW.min(args.interval));
        monitor.close_window()?;
        Ok(monitor)
    }

    pub fn exposition(&self) -> Arc<Mutex<Exposition>> {
        Arc::clone(&self.exposition)
    }

    /// Says no once samples have stopped. A read that hangs in the kernel cannot be given a deadline, so the only
    /// cure is a restart.
    pub fn health(&self) -> impl Fn() -> bool + use<> {
        let (opened, patience) =
            (Arc::clone(&self.opened), self.interval.saturating_mul(10).max(Duration::from_secs(5)));
        move || lock(&opened).elapsed() < patience
    }

    pub fn run(mut self) -> ! {
        loop {
            self.machine.sampler.wait(self.interval);
            if let Err(error) = self.close_window() {
                tracing::warn!(error = chain(&error), "a sample failed; the next one will cover its time");
                self.metrics.sample_errors.inc();
                lock(&self.exposition).update();
            }
        }
    }

    fn close_window(&mut self) -> Result<(), SampleError> {
        let load = self.load.read()?;
        self.open_load = Load {
            cpus: load.cpus,
            busy_ns: self.open_load.busy_ns.saturating_add(load.busy_ns),
            idle_ns: self.open_load.idle_ns.saturating_add(load.idle_ns),
        };
        let usage = self.machine.sampler.sample()?;
        let now = Instant::now();
        let duration = now.duration_since(*lock(&self.opened));
        let window = Window { duration, load: std::mem::take(&mut self.open_load) };
        let readings: Vec<_> = self.meters.iter_mut().map(|meter| meter.read(&window)).collect();
        let lost = &self.metrics.lost_events;
        lost.inc_by(self.machine.sampler.lost_events().saturating_sub(lost.get()));

        let mut exposition = lock(&self.exposition);
        let mut pods = lock(&self.pods);
        exposition.update().post(window, &readings, &usage, &self.machine, &pods);
        pods.age();
        *lock(&self.opened) = now;
        Ok(())
    }
}

/// A meter whose failure is logged once, and not at every sample.
struct WatchedMeter {
    meter: Box<dyn Meter>,
    failing: bool,
}

impl WatchedMeter {
    fn read(&mut self, window: &Window) -> Option<Reading> {
        let result = self.meter.read(window);
        let zone = &self.meter.zone().name;
        match (&result, std::mem::replace(&mut self.failing, result.is_err())) {
            (Err(error), false) => tracing::warn!(zone, %error, "a meter fails; trying again at every sample"),
            (Ok(_), true) => tracing::info!(zone, "the meter works again"),
            _ => {}
        }
        result.ok()
    }
}

fn find_meters(sysfs: &Path, cpus: &[cpuinfo::Cpu]) -> Vec<WatchedMeter> {
    let found = nodewise_meters::find(sysfs, cpus);
    for error in &found.problems {
        tracing::warn!(%error, "a meter cannot be used; RAPL is for root only");
    }
    if let Some(model) = found.model {
        tracing::info!(model = model.name, "no meter can be read, so energy is estimated from the load");
    }
    for zone in found.meters.iter().map(|meter| meter.zone()) {
        tracing::info!(zone = zone.name, path = zone.path, "counting energy");
    }
    found.meters.into_iter().map(|meter| WatchedMeter { meter, failing: false }).collect()
}

fn choose_sampler(choice: SamplerChoice, procfs: &Path) -> anyhow::Result<Box<dyn Sampler>> {
    if choice != SamplerChoice::Procfs {
        match load_ebpf(procfs) {
            Ok(sampler) => return Ok(Box::new(sampler)),
            Err(error) if choice == SamplerChoice::Ebpf => return Err(error),
            Err(error) => tracing::warn!(
                reason = chain(error.as_ref()),
                "sampling from procfs, which leaves the work of short-lived processes unattributed"
            ),
        }
    }
    Ok(Box::new(Procfs::new(procfs)))
}

fn load_ebpf(procfs: &Path) -> anyhow::Result<Ebpf> {
    // `self` is our PID as that procfs's namespace sees it.
    let own_pid = fs::read_link(procfs.join("self")).unwrap_or_default();
    ensure!(
        own_pid.as_os_str() == std::process::id().to_string().as_str(),
        "eBPF would see only our own PID namespace, which is not that of {}; give the pod hostPID",
        procfs.display()
    );
    Ok(Ebpf::load()?)
}
