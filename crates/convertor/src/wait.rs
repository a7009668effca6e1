//! Waiting for a condition, and the errors that end a wait at once.

use std::time::Duration;

use anyhow::Result;

use crate::host::Host;

const INTERVAL: Duration = Duration::from_millis(200);

/// An error that more waiting will not cure.
#[derive(Debug, thiserror::Error)]
pub enum Halt {
    /// Nor would another attempt.
    #[error("{0}")]
    Hopeless(String),
    /// The same order may succeed later.
    #[error("{0}")]
    Passing(String),
}

pub fn is_passing(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), Some(Halt::Passing(_)))
}

/// Repeats a check until it passes or halts. When patience runs out, its last complaint is the cause.
pub fn until<T>(host: &dyn Host, patience: Duration, mut check: impl FnMut() -> Result<T>) -> Result<T> {
    let deadline = host.now() + patience;
    loop {
        match check() {
            Err(error) if error.is::<Halt>() => return Err(error),
            Err(error) if host.now() >= deadline => {
                return Err(error.context(format!("after {} s", patience.as_secs())));
            }
            Err(_) => host.sleep(INTERVAL),
            passed => return passed,
        }
    }
}
