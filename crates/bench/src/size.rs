//! How much work there is.

use std::num::NonZeroUsize;
use std::time::Duration;

#[derive(clap::Args)]
pub struct SizeArgs {
    /// Only show that each benchmark runs
    #[arg(long)]
    tiny: bool,
    /// How often each side does each work [default: 3]
    #[arg(long)]
    rounds: Option<NonZeroUsize>,
    /// The exporter's loads. Kepler runs at the first [default: 2000,20000]
    #[arg(long, value_delimiter = ',')]
    processes: Vec<NonZeroUsize>,
    /// The master's clusters [default: 500,5000]
    #[arg(long, value_delimiter = ',')]
    nodes: Vec<NonZeroUsize>,
}

pub struct Size {
    pub rounds: usize,
    pub processes: Vec<usize>,
    pub containers: usize,
    /// Between samples, and between scrapes.
    pub interval: Duration,
    pub scrapes: u32,
    pub exits: u32,
    /// In scrapes.
    pub churn: u32,
    pub worker_passes: u32,
    pub nodes: Vec<usize>,
    pub changes: usize,
    pub operators_nodes: usize,
}

impl SizeArgs {
    pub fn resolve(self) -> Size {
        let usual = if self.tiny { Size::tiny() } else { Size::full() };
        let or = |given: Vec<NonZeroUsize>, usual| {
            if given.is_empty() { usual } else { given.into_iter().map(NonZeroUsize::get).collect() }
        };
        Size {
            rounds: self.rounds.map_or(usual.rounds, NonZeroUsize::get),
            processes: or(self.processes, usual.processes),
            nodes: or(self.nodes, usual.nodes),
            ..usual
        }
    }
}

impl Size {
    fn full() -> Self {
        Self {
            rounds: 3,
            processes: vec![2000, 20_000],
            containers: 110,
            interval: Duration::from_secs(5),
            scrapes: 12,
            exits: 10_000,
            churn: 720,
            worker_passes: 20,
            nodes: vec![500, 5000],
            changes: 100,
            operators_nodes: 5000,
        }
    }

    fn tiny() -> Self {
        Self {
            rounds: 1,
            processes: vec![20],
            containers: 2,
            interval: Duration::from_secs(1),
            scrapes: 2,
            exits: 20,
            churn: 4,
            worker_passes: 2,
            nodes: vec![5],
            changes: 2,
            operators_nodes: 5,
        }
    }
}
