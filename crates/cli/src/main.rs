//! `kubectl nodewise`. It decides with the daemons' own crates, so its answers cannot differ from theirs.

mod cluster;
mod input;
mod output;

use std::process::ExitCode;

use anyhow::Context;
use clap::{Parser, Subcommand};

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
enum Command {}

/// An error ends in a message and the status 1. A command that has itself shown a failure only gives the status.
async fn run(Args { command, connection }: Args) -> anyhow::Result<ExitCode> {
    match command {}
}

fn main() -> ExitCode {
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
