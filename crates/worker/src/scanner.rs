//! Runs discovery off the daemon's thread, with a deadline, and reports each problem once.

use std::time::Duration;

use nodewise_api_nfd::Features;
use nodewise_discovery::{Discovery, Host, discover};
use nodewise_runtime::metrics::Metrics;
use prometheus::{Histogram, HistogramOpts};
use tokio::task::{JoinHandle, spawn_blocking};
use tokio::time::timeout;

/// A read of a broken device can hang in the kernel.
const SCAN_DEADLINE: Duration = Duration::from_secs(30);

pub struct Scanner {
    host: Host,
    latest: Option<Discovery>,
    /// A scan that missed its deadline. It cannot be stopped, so it is awaited again instead of starting another.
    overdue: Option<JoinHandle<Discovery>>,
    duration: Histogram,
}

impl Scanner {
    pub fn new(host: Host, node_name: &str, metrics: &Metrics) -> prometheus::Result<Self> {
        let options = HistogramOpts::new("nfd_worker_feature_discovery_duration_seconds", "The time that a scan took.")
            .const_label("node", node_name)
            .buckets(vec![0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0]);
        Ok(Self { host, latest: None, overdue: None, duration: metrics.add(Histogram::with_opts(options)?)? })
    }

    pub fn latest(&self) -> Option<&Discovery> {
        self.latest.as_ref()
    }

    /// `published` stands in for what cannot be read, until there is a scan of our own.
    pub async fn scan(&mut self, published: Option<&Features>) {
        let mut scan = self.overdue.take().unwrap_or_else(|| {
            let previous = self.latest().map(|found| &found.features).or(published).cloned().unwrap_or_default();
            let (host, duration) = (self.host.clone(), self.duration.clone());
            spawn_blocking(move || duration.observe_closure_duration(|| discover(&host, &previous)))
        });
        match timeout(SCAN_DEADLINE, &mut scan).await {
            Ok(Ok(found)) => {
                let is_new = |problem: &&String| self.latest().is_none_or(|before| !before.problems.contains(problem));
                found.problems.iter().filter(is_new).for_each(|problem| tracing::warn!("{problem}"));
                self.latest = Some(found);
            }
            Ok(Err(error)) => tracing::error!(%error, "the scan failed; the features stay as they are"),
            Err(_) => {
                tracing::warn!("the scan hangs; the features stay as they are");
                self.overdue = Some(scan);
            }
        }
    }
}
