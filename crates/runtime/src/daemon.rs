//! The life of a daemon's process.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::Context;
use tokio::signal::unix::{SignalKind, signal};

use crate::log::{LogArgs, chain};

const LAST_DEADLINE: Duration = Duration::from_secs(3);

/// Sets up logs, and runs `work` on one thread until it ends or SIGTERM or SIGINT arrives.
///
/// A signal drops `work` where it stands. That is safe because every write to the cluster is a single atomic request,
/// and it must be, since a daemon can be killed at any moment too.
pub fn run(log: &LogArgs, work: impl Future<Output = anyhow::Result<()>>) -> ExitCode {
    run_then(log, work, async {})
}

/// Like [`run`], and gives `last` up to 3 s once `work` has ended or been dropped.
pub fn run_then(
    log: &LogArgs,
    work: impl Future<Output = anyhow::Result<()>>,
    last: impl Future<Output = ()>,
) -> ExitCode {
    crate::allocator::share_one_heap();
    log.install();
    match run_until_signal(work, last) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            tracing::error!("{}", chain(error.as_ref()));
            ExitCode::FAILURE
        }
    }
}

fn run_until_signal(
    work: impl Future<Output = anyhow::Result<()>>,
    last: impl Future<Output = ()>,
) -> anyhow::Result<()> {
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
    if runtime.block_on(async { tokio::time::timeout(LAST_DEADLINE, last).await }).is_err() {
        tracing::warn!("stopping without having finished: it took more than {LAST_DEADLINE:?}");
    }
    // A read of a broken device may never return, and must not hold up the exit.
    runtime.shutdown_background();
    result
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    #[test]
    fn the_last_step_follows_a_failure_too() {
        let done = Cell::new(false);
        let result = run_until_signal(async { anyhow::bail!("failed") }, async { done.set(true) });
        assert!(result.is_err() && done.get());
    }
}
