//! Converts nodes to OpenYurt and back, as the `YurtCluster` declares.

mod autonomy;
mod certificates;
pub mod components;
mod conversions;
mod fleet;
mod job;
mod jobs;
mod nodes;
mod reading;
mod records;
mod resource;
mod steps;
mod upkeep;

use std::time::Duration;

use futures::FutureExt;
use kube::Client;
use nodewise_api_yurt::Counts;
use nodewise_runtime::cluster::{CallError, retry_delay};
use nodewise_runtime::metrics::Metrics;
use prometheus::{IntGaugeVec, Opts};
use tokio::sync::watch;
use tokio::time::{Instant, timeout_at};

use self::conversions::Conversions;
use crate::args::Settings;
use crate::run::{Counters, LONGEST_RETRY};

const FIELD_MANAGER: &str = "nodewise-edge";
const SHORTEST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

pub struct Gauges(IntGaugeVec);

impl Gauges {
    pub fn new(metrics: &Metrics) -> prometheus::Result<Self> {
        let options = Opts::new("nodewise_operator_edge_nodes", "The YurtCluster's nodes, as its status counts them.");
        metrics.add(IntGaugeVec::new(options, &["state"])?).map(Self)
    }

    fn set(&self, counts: Counts) {
        for (state, count) in serde_json::json!(counts).as_object().into_iter().flatten() {
            self.0.with_label_values(&[state]).set(count.as_i64().unwrap_or_default());
        }
    }

    /// A standby has nothing to tell.
    pub fn clear(&self) {
        self.0.reset();
    }
}

pub async fn run(client: &Client, settings: &Settings, counters: &Counters, gauges: &Gauges) -> ! {
    let (fleet, updates) = watch::channel(None);
    tokio::select! {
        never = Box::pin(convert(Conversions::new(client, settings, fleet), counters, gauges)) => never,
        never = Box::pin(certificates::run(client, updates.clone())) => never,
        never = Box::pin(autonomy::run(client, updates)) => never,
    }
}

async fn convert(mut conversions: Conversions<'_>, counters: &Counters, gauges: &Gauges) -> ! {
    let mut failures_in_a_row = 0_u32;
    loop {
        let start = Instant::now();
        let error = Box::pin(conversions.pass()).await.err();
        gauges.set(conversions.counts);
        failures_in_a_row = if error.is_some() { failures_in_a_row.saturating_add(1) } else { 0 };
        let retry = error.as_ref().map(|_| Instant::now() + retry_delay(failures_in_a_row).min(LONGEST_RETRY));
        // Something changed during the pass, which is no news unless it keeps happening.
        let error =
            error.filter(|error| failures_in_a_row > 3 || !error.downcast_ref().is_some_and(CallError::is_conflict));
        counters.count_pass(error.is_some());
        if let Some(error) = error {
            tracing::warn!(error = format!("{error:#}"), "a pass over the YurtCluster failed; trying again");
        }

        // Changes come in bursts, and one pass does for all of them.
        let rested = Instant::now() + (start.elapsed() / 2).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
        match conversions.due.into_iter().chain(retry).min() {
            Some(due) => timeout_at(due, conversions.changed()).await.unwrap_or_default(),
            None => conversions.changed().await,
        }
        while Instant::now() < rested && timeout_at(rested, conversions.changed()).await.is_ok() {}
        while Instant::now() < rested + LONGEST_PAUSE && conversions.changed().now_or_never().is_some() {}
    }
}
