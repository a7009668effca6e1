//! Runs reads off the daemon's thread, with a deadline, since a broken device or mount can hang them in the kernel.

use std::collections::BTreeMap;
use std::time::Duration;

use tokio::task::{AbortHandle, spawn_blocking};
use tokio::time::timeout;

const DEADLINE: Duration = Duration::from_secs(30);

/// The reads that missed their deadline. They cannot be stopped, so no second one of the same name is started.
#[derive(Default)]
pub(super) struct Reads(BTreeMap<&'static str, AbortHandle>);

impl Reads {
    pub(super) async fn run<T: Send + 'static>(
        &mut self,
        name: &'static str,
        read: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, String> {
        self.0.retain(|_, overdue| !overdue.is_finished());
        if !self.0.contains_key(name) {
            let mut task = spawn_blocking(read);
            match timeout(DEADLINE, &mut task).await {
                Ok(result) => return result.map_err(|error| format!("reading {name} failed: {error}")),
                Err(_) => self.0.insert(name, task.abort_handle()),
            };
        }
        Err(format!("reading {name} has hung for more than {DEADLINE:?}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_read_that_hangs_is_not_repeated_and_holds_up_no_other() {
        let (mut reads, (_release, blocked)) = (Reads::default(), std::sync::mpsc::channel::<()>());
        let (hung, ()) = tokio::join!(reads.run("usb", move || blocked.recv()), tokio::time::advance(DEADLINE));
        assert!(hung.unwrap_err().starts_with("reading usb has hung"));
        assert!(reads.run("usb", || 1).await.is_err());
        assert_eq!(reads.run("pci", || 1).await, Ok(1));
    }
}
