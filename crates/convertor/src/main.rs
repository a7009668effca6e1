//! Puts a node's kubelet behind a YurtHub, and takes it back.
//!
//! [`run`] carries out an order: [`survey`] refuses what cannot be done safely, [`journal`] records each change before it
//! is made, [`timer`] undoes it if we die, and [`proof`] decides whether it stays. All of them reach the machine through
//! [`host`].

mod api;
mod claims;
mod disk;
mod host;
mod hub;
mod journal;
mod kubelet;
mod paths;
mod pflag;
mod pod;
mod proof;
mod report;
mod run;
mod step;
mod survey;
mod systemd;
#[cfg(test)]
mod tests;
mod timer;
mod unit;
mod wait;

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::{Parser, ValueEnum};
use nodewise_api_yurt::{Left, Order, Outcome, Report};

use crate::host::Live;
use crate::pod::Pod;
use crate::report::ReportFile;
use crate::step::Step;

/// Puts this node's kubelet behind a YurtHub, or takes it back. It needs root and the node's PID namespace.
#[derive(Parser)]
#[command(version)]
enum Command {
    /// Bring the node into the ordered state and prove it, or else roll back
    Run {
        /// The order, as JSON. One without a hub reverts the node
        #[arg(long, value_name = "JSON")]
        order: String,
        /// The hub's program, to be installed on the node
        #[arg(long, value_name = "FILE")]
        hub_program: Option<PathBuf>,
        /// Where to write the report, besides standard output
        #[arg(long, value_name = "FILE")]
        report: Option<PathBuf>,
        /// The pod that this runs in. Work begins once the kubelet has reported it as running, or after 30 s
        #[arg(long, value_name = "NAMESPACE/NAME")]
        pod: Option<Pod>,
    },
    /// Print what is on the node, and whether it would be converted. Changes nothing
    Inspect,
    /// Print the names of the steps, in order
    Steps { direction: Direction },
}

#[derive(Clone, Copy, ValueEnum)]
enum Direction {
    Convert,
    Revert,
}

fn main() -> ExitCode {
    let succeeded = match Command::parse() {
        Command::Run { order, hub_program, report, pod } => {
            run(&order, hub_program.as_deref(), report.as_deref(), pod.as_ref())
        }
        Command::Inspect => Ok(inspect()),
        Command::Steps { direction } => {
            let steps = match direction {
                Direction::Convert => Step::CONVERT,
                Direction::Revert => Step::REVERT,
            };
            for step in steps {
                print(step.name());
            }
            Ok(true)
        }
    };
    let succeeded = succeeded.unwrap_or_else(|error| {
        host::log(&format!("{error:#}"));
        false
    });
    if succeeded { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn run(order: &str, hub_program: Option<&Path>, report_path: Option<&Path>, pod: Option<&Pod>) -> Result<bool> {
    // The container's files are out of reach once we have entered the host.
    let mut report_file = report_path.map(ReportFile::create).transpose()?;
    let program = hub_program.map(|path| File::open(path).with_context(|| format!("cannot open {}", path.display())));
    let order = serde_json::from_str::<Order>(order).context("the order is malformed");

    let report = match Live::enter() {
        Ok(host) => match (order, program.transpose(), host.lock()) {
            (Ok(order), Ok(program), Ok(_lock)) => run::carry_out(&host, &order, program.as_ref(), pod),
            (Err(error), _, _) | (_, Err(error), _) | (_, _, Err(error)) => run::decline(&host, &error),
        },
        Err(error) => Report { outcome: Outcome::Refused, left: Left::Unseen, message: format!("{error:#}") },
    };
    let text = report::encode(&report);
    print(&text);
    if let Some(file) = &mut report_file {
        file.replace(&text)?;
    }
    Ok(report.outcome == Outcome::Done)
}

fn inspect() -> bool {
    let verdict = Live::enter().and_then(|host| survey::describe(&host, &mut print));
    match &verdict {
        Ok(()) => print("verdict: can be converted"),
        Err(error) => print(&format!("verdict: would not be converted: {error:#}")),
    }
    verdict.is_ok()
}

/// Unlike `println!`, it does not panic when nobody listens.
fn print(line: &str) {
    writeln!(std::io::stdout(), "{line}").ok();
}
