//! Watches that outlive an outage, and go easy on a server that is failing.

use std::fmt::Debug;
use std::time::Duration;

use futures::{Stream, StreamExt, stream};
use kube::runtime::watcher::{self, Event, watcher};
use kube::{Api, Resource};
use serde::de::DeserializeOwned;
use tokio::time::{Instant, sleep};

use crate::cluster::retry_delay;
use crate::log::chain;

/// Failures that are further apart than this are not of one outage.
const CALM: Duration = Duration::from_mins(2);
/// A server that has been restored from a backup refuses our resource version for ever, and not as expired.
const FAILURES_BEFORE_RELIST: u32 = 5;

/// Lists in pages and then watches, for ever. Errors are logged and retried.
///
/// kube's own backoff is not used: the event that announces each new list resets it, so a failing list never slows.
pub fn watch<K>(api: Api<K>, config: watcher::Config) -> impl Stream<Item = Event<K>> + Send + Unpin
where
    K: Resource<DynamicType = ()> + Clone + DeserializeOwned + Debug + Send + 'static,
{
    persist(K::plural(&()).into_owned(), move || watcher(api.clone(), config.clone()).boxed()).boxed()
}

fn persist<K, S>(resources: String, start: impl Fn() -> S) -> impl Stream<Item = Event<K>>
where
    S: Stream<Item = watcher::Result<Event<K>>> + Unpin,
{
    let state = (start(), start, resources, 0_u32, Instant::now());
    stream::unfold(state, |(mut events, start, resources, mut failures, mut failed_at)| async move {
        loop {
            let error = match events.next().await? {
                Ok(event) => return Some((event, (events, start, resources, failures, failed_at))),
                Err(error) => error,
            };
            report_watch_error(&resources, &error);
            failures = if failed_at.elapsed() > CALM { 1 } else { failures.saturating_add(1) };
            failed_at = Instant::now();
            // From about a second, and spread so that the nodes do not all come back at once.
            sleep(retry_delay(failures.saturating_add(3)).mul_f64(0.5 + fastrand::f64() / 2.0)).await;
            if failures >= FAILURES_BEFORE_RELIST && is_refusal_of_version(&error) {
                events = start();
            }
        }
    })
}

fn is_refusal_of_version(error: &watcher::Error) -> bool {
    match error {
        watcher::Error::WatchError(_) => true,
        watcher::Error::WatchStartFailed(kube::Error::Api(status)) => status.code == 504,
        _ => false,
    }
}

/// Logs why a watch on `resources` broke. An expired resource version is routine, and only causes a new list.
pub fn report_watch_error(resources: &str, error: &watcher::Error) {
    if matches!(error, watcher::Error::WatchError(status) if status.code == 410) {
        tracing::debug!(resources, "the watch expired; listing again");
    } else if matches!(error, watcher::Error::InitialListFailed(kube::Error::Api(status)) if status.code == 404) {
        tracing::warn!(resources, "the cluster lacks our CRDs; install them with: nodewise-operator apply-crds");
    } else {
        tracing::warn!(resources, error = chain(error), "the watch failed; trying again");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_failing_list_is_tried_ever_more_slowly() {
        let attempts = || {
            stream::repeat(())
                .flat_map(|()| stream::iter([Ok(Event::<()>::Init), Err(watcher::Error::NoResourceVersion)]))
        };
        let lists = persist(String::new(), attempts).take_until(sleep(Duration::from_mins(5))).count().await;
        assert!((15..=26).contains(&lists), "{lists}");
    }

    #[tokio::test(start_paused = true)]
    async fn a_watch_that_is_refused_again_and_again_starts_over() {
        let refusal = || {
            Err(watcher::Error::WatchError(Box::new(kube::core::Status { code: 504, ..kube::core::Status::default() })))
        };
        let attempt = || stream::iter([Ok(Event::<()>::Init)]).chain(stream::repeat_with(refusal));
        let lists = persist(String::new(), attempt).take_until(sleep(Duration::from_secs(26))).count().await;
        assert_eq!(lists, 2);
    }
}
