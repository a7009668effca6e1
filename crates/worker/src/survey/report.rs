//! Tells of scans and of what fails, in metrics and, once each, in the log.

use std::collections::BTreeSet;

use nodewise_runtime::metrics::Metrics;
use prometheus::{Histogram, HistogramOpts, IntGauge};

#[derive(Clone)]
pub struct Gauges {
    pub(super) duration: Histogram,
    pub(super) problems: IntGauge,
}

impl Gauges {
    pub fn new(node_name: &str, metrics: &Metrics) -> prometheus::Result<Self> {
        let options = HistogramOpts::new("nfd_worker_feature_discovery_duration_seconds", "The time that a scan took.")
            .const_label("node", node_name)
            .buckets(vec![0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0]);
        let problems = IntGauge::new("nodewise_worker_problems", "The sources, files and rules that fail now.")?;
        Ok(Self { duration: metrics.add(Histogram::with_opts(options)?)?, problems: metrics.add(problems)? })
    }
}

/// The warnings that hold now.
#[derive(Default)]
pub(super) struct Warnings(BTreeSet<String>);

impl Warnings {
    pub(super) fn replace(&mut self, present: impl Iterator<Item = String>) {
        let present: BTreeSet<_> = present.collect();
        present.difference(&self.0).for_each(|warning| tracing::warn!("{warning}"));
        self.0 = present;
    }
}
