//! What to do after each failure of a list or a watch.

use std::time::Duration;

use kube::runtime::watcher::{Error, Event};
use tokio::time::Instant;

use super::{Need, report_watch_error};
use crate::cluster::retry_delay;
use crate::log::chain;

/// Failures that are further apart than this are not of one outage.
const CALM: Duration = Duration::from_mins(2);
/// After this many failures a refusal is not the passing kind that a server gives while it starts.
const LASTING_FAILURES: u32 = 5;
const LIST_INTERVAL: Duration = Duration::from_mins(1);
/// Rights change seldom, and each refusal is a line in the cluster's audit log.
const FORBIDDEN_INTERVAL: Duration = Duration::from_mins(10);

pub(super) struct Retry {
    pub(super) pause: Duration,
    pub(super) next: Next,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Next {
    Resume,
    Relist,
    /// Say at once that the kind is unavailable.
    TellAndRelist,
}

/// The most that the server has lately let us do.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Granted {
    Nothing,
    List,
    Watch,
}

pub(super) struct Retries {
    resources: String,
    need: Need,
    granted: Granted,
    /// The limit that the log has already told of.
    logged: Option<Granted>,
    refusal_pause: Duration,
    failures: u32,
    failed_at: Instant,
}

impl Retries {
    pub(super) fn new(resources: String, need: Need) -> Self {
        Self {
            resources,
            need,
            granted: Granted::Nothing,
            logged: None,
            refusal_pause: Duration::from_secs(2),
            failures: 0,
            failed_at: Instant::now(),
        }
    }

    pub(super) fn note<K>(&mut self, event: &Event<K>) {
        self.granted = self.granted.max(match event {
            Event::Init => Granted::Nothing,
            Event::InitApply(_) | Event::InitDone => Granted::List,
            Event::Apply(_) | Event::Delete(_) => Granted::Watch,
        });
    }

    pub(super) fn after(&mut self, error: &Error) -> Retry {
        self.failures = if self.failed_at.elapsed() > CALM { 1 } else { self.failures.saturating_add(1) };
        self.failed_at = Instant::now();
        let is_lasting = self.failures >= LASTING_FAILURES;
        let (is_list, code) = (matches!(error, Error::InitialListFailed(_)), status_code(error));
        match (is_list, code) {
            (true, Some(403 | 404)) if self.need == Need::Optional && (is_lasting || self.granted < Granted::List) => {
                if self.limit_to(Granted::Nothing) {
                    tracing::info!(resources = self.resources, cause = chain(error), "doing without a watch");
                }
                // At an install, the right or the CRD may be only a moment late.
                let longest = if code == Some(403) { FORBIDDEN_INTERVAL } else { LIST_INTERVAL };
                let pause = self.refusal_pause.min(longest);
                self.refusal_pause = 4 * pause;
                return Retry { pause, next: Next::TellAndRelist };
            }
            (false, Some(403)) if is_lasting || self.granted < Granted::Watch => {
                if self.limit_to(Granted::List) {
                    tracing::warn!(resources = self.resources, "watching is forbidden; listing each minute instead");
                }
                return Retry { pause: LIST_INTERVAL, next: Next::Relist };
            }
            _ => report_watch_error(&self.resources, error),
        }
        // A server that has been restored from a backup refuses our resource version for ever, and not as expired.
        let is_version_refused = matches!(error, Error::WatchError(_)) || code == Some(504);
        let must_relist = !is_list && (code == Some(404) || (is_lasting && is_version_refused));
        // From about a second, and spread so that the nodes do not all come back at once.
        let pause = retry_delay(self.failures.saturating_add(3)).mul_f64(0.5 + fastrand::f64() / 2.0);
        Retry { pause, next: if must_relist { Next::Relist } else { Next::Resume } }
    }

    /// Says whether the limit is news.
    fn limit_to(&mut self, granted: Granted) -> bool {
        (self.granted, self.failures) = (granted, 0);
        self.logged.replace(granted) != Some(granted)
    }
}

fn status_code(error: &Error) -> Option<u16> {
    match error {
        Error::InitialListFailed(kube::Error::Api(status))
        | Error::WatchStartFailed(kube::Error::Api(status))
        | Error::WatchFailed(kube::Error::Api(status))
        | Error::WatchError(status) => Some(status.code),
        _ => None,
    }
}
