//! One-off jobs that do what Helm cannot: upgrade the CRDs, and end edge support and the operator in a safe order.

pub mod crds;
mod helm;
mod operator;
pub mod retire;
pub mod retire_edge;

use std::time::Duration;

use anyhow::Context;
use tokio::time::{Instant, sleep};

/// A job's waits fit in Helm's default timeout of five minutes.
const PATIENCE: Duration = Duration::from_mins(1);

/// Asks until the answer is yes. An error counts as no, and the last one is reported.
async fn wait_for(what: &str, is_done: impl AsyncFn() -> anyhow::Result<bool>) -> anyhow::Result<()> {
    poll(what, async || Ok(is_done().await?.then_some(()))).await
}

/// Tries until it works. The rights of a job that has just been made may not be in force yet.
async fn retry<T>(what: &str, attempt: impl AsyncFn() -> anyhow::Result<T>) -> anyhow::Result<T> {
    poll(what, async || attempt().await.map(Some)).await
}

async fn poll<T>(what: &str, attempt: impl AsyncFn() -> anyhow::Result<Option<T>>) -> anyhow::Result<T> {
    let deadline = Instant::now() + PATIENCE;
    loop {
        match attempt().await {
            Ok(Some(found)) => return Ok(found),
            Ok(None) if Instant::now() >= deadline => anyhow::bail!("gave up waiting for {what}"),
            Err(error) if Instant::now() >= deadline => {
                return Err(error).context(format!("gave up waiting for {what}"));
            }
            _ => sleep(Duration::from_millis(250)).await,
        }
    }
}
