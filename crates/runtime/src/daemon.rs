//! The life of a daemon's process.

use std::process::ExitCode;

use anyhow::Context;
use tokio::signal::unix::{SignalKind, signal};

use crate::log::{LogArgs, chain};

/// Sets up logs, and runs `work` on one thread until it ends or SIGTERM or SIGINT arrives.
///
/// A signal drops `work` where it stands. That is safe because every write to the cluster is a single atomic request,
/// and it must be, since a daemon can be killed at any moment too.
pub fn run(log: &LogArgs, work: impl Future<Output = anyhow::Result<()>>) -> ExitCode {
    log.install();
    match run_until_signal(work) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            tracing::error!("{}", chain(error.as_ref()));
            ExitCode::FAILURE
        }
    }
}

fn run_until_signal(work: impl Future<Output = anyhow::Result<()>>) -> anyhow::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().context("cannot start")?;
    let result = runtime.block_on(async {
        let mut terminate = signal(SignalKind::terminate()).context("cannot listen for SIGTERM")?;
        let mut interrupt = signal(SignalKind::interrupt()).context("cannot listen for SIGINT")?;
        tokio::select! {
            result = work => return result,
            _ = terminate.recv() => tracing::info!("stopping on SIGTERM"),
            _ = interrupt.recv() => tracing::info!("stopping on SIGINT"),
        }
        Ok(())
    });
    // A read of a broken device may never return, and must not hold up the exit.
    runtime.shutdown_background();
    result
}
