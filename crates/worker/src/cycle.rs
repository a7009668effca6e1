//! The daemon's loop: wait for a reason, read what it concerns, and publish.

use std::time::{Duration, SystemTime};

use nodewise_description::scope::{self, LOCAL, Scope};
use nodewise_runtime::cluster::retry_delay;
use nodewise_runtime::http::Readiness;
use nodewise_runtime::log::chain;
use tokio::time::Instant;

use crate::events::{Events, until};
use crate::publish::{Outcome, Publisher};
use crate::survey::Survey;

/// If someone else keeps rewriting our object, we answer no faster than this.
const WRITE_INTERVAL: Duration = Duration::from_secs(1);
/// A line expires once its time is past.
const EXPIRY_MARGIN: Duration = Duration::from_millis(10);
/// The wall clock may be set meanwhile.
const LONGEST_EXPIRY_WAIT: Duration = Duration::from_hours(1);

/// Returns when `noPublish` changes.
pub async fn run(survey: &mut Survey, mut publisher: Option<Publisher>, readiness: &Readiness) {
    // Files that are being written while we wait for the cluster are known as such.
    let mut events = Events::new(survey.targets());
    let legacy = if let Some(publisher) = &mut publisher { publisher.start().await } else { None };
    survey.begin(legacy, &mut events).await;
    let (mut pace, mut rescanned_at) = (Pace::new(), Instant::now());
    // A change that came between loading the config and watching it.
    let mut scope = Scope::from([scope::CONFIG]);
    loop {
        if !scope.is_empty() {
            events.arm();
            let read = survey.refresh(scope, &mut events).await;
            tracing::debug!(?read, "scanned");
            pace.is_due = true;
        }
        if survey.settings().no_publish != publisher.is_none() {
            return;
        }
        let rescan = survey.settings().rescan_interval.map(|interval| rescanned_at + interval);
        let expiry = survey.next_expiry().map(instant_of);
        scope = tokio::select! {
            scope = events.settled() => scope,
            () = until(expiry) => Scope::from([LOCAL]),
            () = until(rescan) => {
                rescanned_at = Instant::now();
                publisher.iter_mut().for_each(Publisher::doubt_unless_watched);
                scope::everything()
            }
            Some(()) = async { publisher.as_mut()?.next_change().await; Some(()) } => {
                pace.is_due = true;
                Scope::new()
            }
            () = until(pace.is_due.then_some(pace.not_before)) => {
                let outcome = match &mut publisher {
                    Some(publisher) => publisher.publish(&survey.description()).await,
                    None => Ok(Outcome::Unchanged),
                };
                if matches!(outcome, Ok(Outcome::Unchanged | Outcome::Written)) {
                    readiness.set_ready();
                }
                pace.note(outcome);
                Scope::new()
            }
        };
    }
}

fn instant_of(time: SystemTime) -> Instant {
    Instant::now() + time.duration_since(SystemTime::now()).unwrap_or_default().min(LONGEST_EXPIRY_WAIT) + EXPIRY_MARGIN
}

/// When to look next whether the object must be written.
struct Pace {
    is_due: bool,
    not_before: Instant,
    failures: u32,
}

impl Pace {
    fn new() -> Self {
        Self { is_due: true, not_before: Instant::now(), failures: 0 }
    }

    fn note(&mut self, outcome: anyhow::Result<Outcome>) {
        self.is_due = outcome.is_err();
        self.failures = if outcome.is_err() { self.failures.saturating_add(1) } else { 0 };
        let pause = match outcome {
            Ok(Outcome::Written) => WRITE_INTERVAL,
            Ok(Outcome::Unchanged | Outcome::StillRefused) => Duration::ZERO,
            Err(error) => {
                tracing::warn!(error = chain(error.as_ref()), "cannot publish the features; trying again later");
                retry_delay(self.failures).max(WRITE_INTERVAL)
            }
        };
        self.not_before = Instant::now() + pause;
    }
}
