//! The loop. There are only ever a few resources, so any change leads to one pass over all of them.

use std::time::Duration;

use kube::api::DynamicObject;
use kube::{Client, Resource, ResourceExt};
use nodewise_runtime::cluster::retry_delay;
use nodewise_runtime::http::Readiness;
use nodewise_runtime::metrics::Metrics;
use prometheus::IntCounter;
use tokio::time::{Instant, sleep, timeout};

use crate::args::Settings;
use crate::cluster::{Cluster, Kind, Watches};
use crate::error::Error;
use crate::internal::Diagnoses;
use crate::platform::Platform;
use crate::status::events;
use crate::takeover::Namespaces;
use crate::{facade, internal, rival};

pub const LONGEST_RETRY: Duration = Duration::from_secs(10);
/// For a kind that an aggregated server begins to serve, of which no watch tells.
const LONGEST_REST: Duration = Duration::from_hours(1);
const SHORTEST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

pub struct Counters {
    passes: IntCounter,
    failures: IntCounter,
}

impl Counters {
    pub fn new(metrics: &Metrics) -> prometheus::Result<Self> {
        Ok(Self {
            passes: metrics.counter("nodewise_operator_reconciles_total", "Passes over the resources.")?,
            failures: metrics.counter("nodewise_operator_reconcile_errors_total", "Passes in which a call failed.")?,
        })
    }

    pub fn count_pass(&self, has_failed: bool) {
        self.passes.inc();
        self.failures.inc_by(has_failed.into());
    }
}

/// What holds for every resource in one pass.
pub struct Surroundings<'a> {
    pub settings: &'a Settings,
    pub platform: Platform,
    pub namespaces: Namespaces,
}

struct Operator<'a> {
    cluster: Cluster,
    settings: &'a Settings,
    diagnoses: Diagnoses,
    /// While there is a rival, the facades that have been told of it.
    told_of_rival: Option<Vec<String>>,
}

pub async fn run(client: &Client, settings: &Settings, counters: &Counters, readiness: &Readiness) -> ! {
    let mut watches = Watches::new(client.clone());
    let mut operator = Operator {
        cluster: Cluster::new(client.clone()),
        settings,
        diagnoses: Diagnoses::default(),
        told_of_rival: None,
    };
    let mut failures_in_a_row = 0_u32;
    loop {
        let start = Instant::now();
        let outcome = Box::pin(operator.pass()).await;
        let triggers = operator.cluster.end_pass();
        watches.start(&triggers.changes_to);
        if outcome.is_ok() {
            watches.stop_all_but(&triggers.changes_to);
            readiness.set_ready();
        }

        let mut errors = outcome.unwrap_or_else(|error| vec![error]);
        errors.retain(Error::needs_retry);
        failures_in_a_row = if errors.is_empty() { 0 } else { failures_in_a_row.saturating_add(1) };
        let retry = (!errors.is_empty()).then(|| retry_delay(failures_in_a_row).min(LONGEST_RETRY));
        errors.retain(|error| !error.is_conflict());
        counters.count_pass(!errors.is_empty());
        for error in errors {
            tracing::warn!(%error, "a pass failed; trying again");
        }

        // A rollout changes the DaemonSet's status several times for each node.
        sleep(start.elapsed().clamp(SHORTEST_PAUSE, LONGEST_PAUSE)).await;
        let rest = [retry, triggers.after].into_iter().flatten().fold(LONGEST_REST, Duration::min);
        timeout(rest, watches.changed()).await.ok();
    }
}

impl Operator<'_> {
    /// Gives the errors that cost one resource each. Its own error is one that kept it from all of them.
    async fn pass(&mut self) -> Result<Vec<Error>, Error> {
        let cluster = &mut self.cluster;
        // In this order, one that is being orphaned is never seen beside a facade that would take it back.
        let internals = cluster.list(&Kind::KeplerInternal.all()).await?;
        let mut facades = Vec::new();
        for kind in [Kind::Kepler, Kind::PowerMonitor] {
            facades.extend(cluster.list(&kind.all()).await?.into_iter().map(|object| (kind, object)));
        }
        if !self.settings.ignores_rivals
            && let Some(namespace) = rival::find(cluster).await?
        {
            self.stand_by(&facades, &namespace).await;
            return Ok(Vec::new());
        }
        self.told_of_rival = None;

        let platform = Platform::discover(cluster).await?;
        let mut upstreams = Vec::new();
        if platform.serves(Kind::PowerMonitorInternal) {
            upstreams = cluster.list(&Kind::PowerMonitorInternal.all()).await?;
        }
        let resources = internals.iter().chain(&upstreams).chain(facades.iter().map(|(_, facade)| facade));
        let namespaces = Namespaces::free(cluster, &resources.collect::<Vec<_>>()).await?;
        let around = Surroundings { settings: self.settings, platform, namespaces };

        let mut errors = Vec::new();
        // We do not serve this kind, so nothing else would take the finalizer off.
        for upstream in upstreams.iter_mut().filter(|upstream| around.namespaces.check_unowned_by(upstream).is_ok()) {
            errors.extend(cluster.set_finalizer(Kind::PowerMonitorInternal, upstream, false).await.err());
        }
        errors.extend(facade::reconcile_all(cluster, &around, facades, &internals, &upstreams).await);

        // One that has just changed was not considered when the Namespaces were read. Its watch brings another pass.
        let now = cluster.list(&Kind::KeplerInternal.all()).await?;
        let spec = |object: &DynamicObject| (object.uid(), object.metadata.generation);
        let is_settled = |object: &DynamicObject| internals.iter().any(|earlier| spec(earlier) == spec(object));
        errors.extend(internal::reconcile_all(cluster, &around, &now, is_settled, &mut self.diagnoses).await?);
        Ok(errors)
    }

    async fn stand_by(&mut self, facades: &[(Kind, DynamicObject)], namespace: &str) {
        let message = format!(
            "Another operator holds the Lease {namespace}/{}, so Nodewise's changes nothing until that one is stopped. \
             If it is no Kepler operator, set the chart's operator.ignoreRivals",
            rival::LEASE_NAME
        );
        let told = self.told_of_rival.replace(facades.iter().filter_map(|(_, facade)| facade.uid()).collect());
        if told.is_none() {
            tracing::warn!("{message}");
        }
        for (kind, facade) in facades {
            if !told.iter().flatten().any(|uid| facade.metadata.uid.as_ref() == Some(uid)) {
                let facade = facade.object_ref(&kind.resource());
                events::emit(&self.cluster.client, facade, events::WARNING, "RivalOperator", &message).await;
            }
        }
    }
}
