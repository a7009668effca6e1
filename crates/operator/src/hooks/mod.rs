//! One-off jobs that do what Helm cannot: upgrade the CRDs, and remove the operator in a safe order.

pub mod crds;
pub mod retire;

use std::time::Duration;

use anyhow::Context;
use tokio::time::{Instant, sleep};

/// A job's waits fit in Helm's default timeout of five minutes.
const PATIENCE: Duration = Duration::from_mins(1);

/// Asks until the answer is yes. An error counts as no, and the last one is reported.
async fn wait_for(what: &str, is_done: impl AsyncFn() -> anyhow::Result<bool>) -> anyhow::Result<()> {
    let deadline = Instant::now() + PATIENCE;
    loop {
        match is_done().await {
            Ok(true) => return Ok(()),
            Ok(false) if Instant::now() >= deadline => anyhow::bail!("gave up waiting for {what}"),
            Err(error) if Instant::now() >= deadline => {
                return Err(error).context(format!("gave up waiting for {what}"));
            }
            _ => sleep(Duration::from_millis(250)).await,
        }
    }
}
