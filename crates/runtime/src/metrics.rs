//! A daemon's own metrics.

use bytes::Bytes;
use prometheus::core::Collector;
use prometheus::{IntCounter, IntGauge, Opts, Registry, TextEncoder};

/// The metrics that a daemon keeps about itself.
#[derive(Clone)]
pub struct Metrics(Registry);

impl Metrics {
    /// Starts with one gauge, named `build_info`, that has the version as a label.
    pub fn new(build_info: &str) -> prometheus::Result<Self> {
        let metrics = Self(Registry::new());
        let options = Opts::new(build_info, "Always 1; the label gives the version.");
        metrics.add(IntGauge::with_opts(options.const_label("version", crate::VERSION))?)?.set(1);
        Ok(metrics)
    }

    /// Registers a metric and hands it back.
    pub fn add<C: Collector + Clone + 'static>(&self, metric: C) -> prometheus::Result<C> {
        self.0.register(Box::new(metric.clone()))?;
        Ok(metric)
    }

    /// Registers a counter without labels.
    pub fn counter(&self, name: &str, help: &str) -> prometheus::Result<IntCounter> {
        self.add(IntCounter::new(name, help)?)
    }

    /// Appends every metric in Prometheus' text format.
    pub fn encode_into(&self, text: &mut String) {
        if let Err(error) = TextEncoder::new().encode_utf8(&self.0.gather(), text) {
            tracing::error!(%error, "cannot encode the daemon's own metrics");
        }
    }

    /// Every metric in Prometheus' text format.
    pub fn encode(&self) -> Bytes {
        let mut text = String::new();
        self.encode_into(&mut text);
        text.into()
    }
}
