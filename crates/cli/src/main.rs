//! `kubectl nodewise`. It decides with the daemons' own crates, so its answers cannot differ from theirs.

mod cluster;
mod completion;
mod doctor;
mod dryrun;
mod explain;
mod exporters;
mod features;
mod input;
mod master;
mod output;
mod plan;
mod top;
mod validate;

use std::process::ExitCode;

use anyhow::Context;
use clap::{CommandFactory, Parser, Subcommand};

use crate::cluster::Connection;

/// Tells who uses the power, why a node has a label, what a change will do, and what is broken
#[derive(Debug, Parser)]
#[command(name = "kubectl-nodewise", bin_name = "kubectl nodewise", version)]
struct Args {
    #[command(subcommand)]
    command: Command,
    #[command(flatten, next_help_heading = "Cluster")]
    connection: Connection,
}

#[derive(Debug, Subcommand)]
enum Command {
    Features(features::Args),
    Top(Box<top::Args>),
    Validate(validate::Args),
    Dryrun(dryrun::Args),
    Explain(explain::Args),
    Plan(plan::Args),
    Doctor(doctor::Args),
    Completion(completion::Args),
}

/// An error ends in a message and the status 1. A command that has itself shown a failure only gives the status.
async fn run(Args { command, connection }: Args) -> anyhow::Result<ExitCode> {
    match command {
        Command::Features(args) => features::run(args, &connection).await,
        Command::Top(args) => top::run(*args, &connection).await,
        Command::Validate(args) => validate::run(args, &connection).await,
        Command::Dryrun(args) => dryrun::run(args, &connection).await,
        Command::Explain(args) => explain::run(args, &connection).await,
        Command::Plan(args) => plan::run(args, &connection).await,
        Command::Doctor(args) => doctor::run(args, &connection).await,
        Command::Completion(args) => completion::run(args, &connection).await,
    }
}

fn main() -> ExitCode {
    if completion::answer(Args::command) {
        return ExitCode::SUCCESS;
    }
    let args = Args::parse();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().context("cannot start");
    let result = runtime.and_then(|runtime| {
        let result = runtime.block_on(run(args));
        runtime.shutdown_background();
        result
    });
    match result {
        Ok(status) => status,
        // The reader, such as `head`, has seen enough.
        Err(error) if error.downcast_ref::<output::Closed>().is_some() => ExitCode::SUCCESS,
        Err(error) => {
            output::error(&format!("{error:#}"));
            ExitCode::FAILURE
        }
    }
}
