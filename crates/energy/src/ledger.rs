//! The split of each zone's energy into idle, workloads and a remainder.

use std::time::Duration;

use crate::{Book, Charge, Energy, ProcessId, Reading, Retention, Window};

/// The node's energy in one zone.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct NodeZone {
    /// All that the meter counted.
    pub total: Energy,
    /// The part that matches the CPUs' busy share of time.
    pub active: Energy,
    /// The rest. It is a remainder and not a baseline: at full load it is zero.
    pub idle: Energy,
    /// The part of `active` that no known workload used, such as interrupts, and all from a meter's outage.
    pub unattributed: Energy,
    /// The time that the latest energy covers, or nothing if the meter could not be read.
    pub span: Option<Duration>,
}

impl NodeZone {
    /// The mean power, in microwatts, of energy that was used in this zone's latest reading.
    pub fn microwatts(&self, energy: Energy) -> Option<u64> {
        let span_ns = self.span.map(nanoseconds).filter(|&span| span > 0)?;
        Some(scale(energy.latest, 1_000_000_000, span_ns))
    }
}

/// The energy of a node and of its workloads. The type parameters are the details kept with each kind of account.
#[derive(Debug)]
pub struct Ledger<Process = (), Container = (), Pod = ()> {
    /// The accounts of processes.
    pub processes: Book<ProcessId, Process>,
    /// The accounts of containers, by id.
    pub containers: Book<String, Container>,
    /// The accounts of pods, by UID.
    pub pods: Book<String, Pod>,
    zones: Vec<NodeZone>,
    window: Window,
    age: Duration,
    retention: Retention,
}

impl<Process: Default, Container: Default, Pod: Default> Ledger<Process, Container, Pod> {
    /// An empty ledger.
    pub fn new(retention: Retention) -> Self {
        Self {
            processes: Book::new(),
            containers: Book::new(),
            pods: Book::new(),
            zones: Vec::new(),
            window: Window::default(),
            age: Duration::ZERO,
            retention,
        }
    }

    /// The node's energy, in the order of the readings.
    pub fn zones(&self) -> &[NodeZone] {
        &self.zones
    }

    /// The latest window.
    pub fn window(&self) -> Window {
        self.window
    }

    /// Books one window. There is one reading for each zone, always in the same order, and at least one charge for
    /// each workload that still runs.
    pub fn post<'a>(
        &mut self,
        window: Window,
        readings: &[Option<Reading>],
        charges: impl Iterator<Item = Charge<'a>> + Clone,
    ) {
        self.window = window;
        self.age = self.age.saturating_add(window.duration);
        self.split_readings(readings);

        // Busy time that no workload claims keeps its share, or the survivors would pay for it. The node's figure
        // is counted in ticks, though, and may fall a little short of the workloads' exact sum.
        let claimed_ns = charges.clone().fold(0_u64, |sum, charge| sum.saturating_add(charge.cpu_ns));
        let busy_ns = claimed_ns.max(window.load.busy_ns);
        let mut unclaimed: Vec<u64> = self.zones.iter().map(|zone| zone.active.latest).collect();
        let mut shares = vec![0; self.zones.len()];

        self.processes.open_window(self.age);
        self.containers.open_window(self.age);
        self.pods.open_window(self.age);
        for charge in charges {
            for ((share, left), zone) in shares.iter_mut().zip(&mut unclaimed).zip(&self.zones) {
                *share = scale(zone.active.latest, charge.cpu_ns, busy_ns).min(*left);
                *left -= *share;
            }
            if let Some(process) = &charge.process {
                self.processes.post(process, &charge, &shares, self.age);
            }
            if let Some(container) = charge.container {
                self.containers.post(container, &charge, &shares, self.age);
            }
            if let Some(pod) = charge.pod {
                self.pods.post(pod, &charge, &shares, self.age);
            }
        }
        self.processes.close_window(self.age, &self.retention);
        self.containers.close_window(self.age, &self.retention);
        self.pods.close_window(self.age, &self.retention);

        self.zones.iter_mut().zip(unclaimed).for_each(|(zone, left)| zone.unattributed.add(left));
    }

    fn split_readings(&mut self, readings: &[Option<Reading>]) {
        let Window { duration, load } = self.window;
        self.zones.resize(readings.len().max(self.zones.len()), NodeZone::default());
        for (index, zone) in self.zones.iter_mut().enumerate() {
            for energy in [&mut zone.total, &mut zone.active, &mut zone.idle, &mut zone.unattributed] {
                energy.latest = 0;
            }
            let reading = readings.get(index).copied().flatten();
            zone.span = reading.map(|_| duration);
            let Some(Reading { microjoules, span }) = reading else { continue };

            // After failed reads most of a reading is from earlier windows, and who ran in those is forgotten.
            let total = if span > duration {
                scale(microjoules, nanoseconds(duration), nanoseconds(span))
            } else {
                microjoules
            };
            for energy in [&mut zone.total, &mut zone.active, &mut zone.unattributed] {
                energy.total = energy.total.saturating_add(microjoules - total);
            }
            let active = scale(total, load.busy_ns, load.busy_ns.saturating_add(load.idle_ns));
            zone.total.add(total);
            zone.active.add(active);
            zone.idle.add(total - active);
        }
    }
}

fn nanoseconds(duration: Duration) -> u64 {
    duration.as_nanos().try_into().unwrap_or(u64::MAX)
}

/// `value * numerator / denominator`, rounded down; zero if the denominator is.
fn scale(value: u64, numerator: u64, denominator: u64) -> u64 {
    if numerator == 0 || denominator == 0 {
        return 0;
    }
    u64::try_from(u128::from(value) * u128::from(numerator) / u128::from(denominator)).unwrap_or(u64::MAX)
}
