//! Runs our daemons and their peers in turn on the same work. `hack/bench` gives it a cluster and a PID namespace.

#![expect(clippy::cast_precision_loss, reason = "no figure needs more than 52 bits")]

mod exporter;
mod image;
mod master;
mod operator;
mod report;
mod rig;
mod size;
mod worker;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use clap::{Parser, ValueEnum};

use crate::rig::{Places, Rig};
use crate::size::SizeArgs;

/// Measures what the daemons cost. Run it through hack/bench
#[derive(Parser)]
enum Command {
    /// Measure, and keep the figures
    Run {
        /// Where the figures are kept
        #[arg(long)]
        results: PathBuf,
        #[command(flatten)]
        places: Box<Places>,
        #[command(flatten)]
        size: SizeArgs,
        /// What to measure [default: all]
        works: Vec<Work>,
    },
    /// Print the table of the figures that are kept, and draw chart.svg beside them
    Report { results: PathBuf },
    /// Be one of the active processes, and work for this many microseconds each second
    Work { microseconds: u64 },
}

/// They run in this order, however they are given.
#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
enum Work {
    Exporter,
    Overhead,
    Attribution,
    Churn,
    Worker,
    Operator,
    Image,
    // It is last because it leaves its objects: deleting so many large ones takes minutes, and may time out.
    Master,
}

fn main() -> anyhow::Result<()> {
    match Command::parse() {
        Command::Run { results, places, size, works } => {
            let rig = Rig::new(*places, size.resolve(), results)?;
            for work in Work::value_variants().iter().filter(|work| works.is_empty() || works.contains(work)) {
                match work {
                    Work::Exporter => exporter::cost(&rig),
                    Work::Overhead => exporter::overhead(&rig),
                    Work::Attribution => exporter::attribution(&rig),
                    Work::Churn => exporter::churn(&rig),
                    Work::Worker => worker::measure(&rig),
                    Work::Operator => operator::measure(&rig),
                    Work::Image => image::measure(&rig),
                    Work::Master => master::measure(&rig),
                }
                .map_err(|error| error.context(format!("the benchmark {work:?} failed")))?;
            }
            Ok(())
        }
        Command::Report { results } => report::write(&results),
        Command::Work { microseconds } => loop {
            let start = Instant::now();
            while start.elapsed() < Duration::from_micros(microseconds) {}
            std::thread::sleep(Duration::from_secs(1).saturating_sub(start.elapsed()));
        },
    }
}
