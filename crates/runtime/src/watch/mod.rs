//! Watches that outlive an outage, and go easy on a server that is failing.

mod retries;
#[cfg(test)]
mod tests;

use std::fmt::Debug;
use std::time::Duration;

use futures::{Stream, StreamExt, stream};
use kube::runtime::watcher::{self, Event, watcher};
use kube::{Api, Resource};
use serde::de::DeserializeOwned;
use tokio::time::sleep;

use self::retries::{Next, Retries};
use crate::log::chain;

/// Lists in pages and then watches, for ever. Errors are logged and retried.
///
/// Where listing is allowed and watching is not, it lists again each minute.
///
/// kube's own backoff is not used: the event that announces each new list resets it, so a failing list never slows.
pub fn watch<K>(api: Api<K>, config: watcher::Config) -> impl Stream<Item = Event<K>> + Send + Unpin
where
    K: Resource<DynamicType = ()> + Clone + DeserializeOwned + Debug + Send + 'static,
{
    follow(api, config, Need::Required).map(Update::into_event)
}

/// Like [`watch`], but a kind that is forbidden or not served counts as an empty list, and is tried again at leisure.
pub fn watch_if_possible<K>(api: Api<K>, config: watcher::Config) -> impl Stream<Item = Event<K>> + Send + Unpin
where
    K: Resource<DynamicType = ()> + Clone + DeserializeOwned + Debug + Send + 'static,
{
    watch_or_tell(api, config).map(Update::into_event)
}

/// Like [`watch_if_possible`], for a caller that must tell a refused list from an empty one.
pub fn watch_or_tell<K>(api: Api<K>, config: watcher::Config) -> impl Stream<Item = Update<K>> + Send + Unpin
where
    K: Resource<DynamicType = ()> + Clone + DeserializeOwned + Debug + Send + 'static,
{
    follow(api, config, Need::Optional)
}

/// Yields when the watch has begun, and whenever the objects may have changed. `resources` names them in the log.
pub fn changes<K>(api: Api<K>, config: watcher::Config, resources: String) -> impl Stream<Item = ()> + Send + Unpin
where
    K: Resource + Clone + DeserializeOwned + Debug + Send + 'static,
{
    let updates = persist(resources, Need::Optional, move || watcher(api.clone(), config.clone()).boxed());
    let is_news = |update: &Update<K>| !matches!(update, Update::Event(Event::Init | Event::InitApply(_)));
    updates.filter_map(move |update| std::future::ready(is_news(&update).then_some(()))).boxed()
}

/// What [`watch_or_tell`] yields.
#[derive(Debug)]
pub enum Update<K> {
    /// As from [`watch`].
    Event(Event<K>),
    /// Comes in place of `InitDone`: the kind is forbidden or not served.
    Unavailable,
}

impl<K> Update<K> {
    fn into_event(self) -> Event<K> {
        match self {
            Self::Event(event) => event,
            Self::Unavailable => Event::InitDone,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Need {
    Required,
    Optional,
}

fn follow<K>(api: Api<K>, config: watcher::Config, need: Need) -> impl Stream<Item = Update<K>> + Send + Unpin
where
    K: Resource<DynamicType = ()> + Clone + DeserializeOwned + Debug + Send + 'static,
{
    persist(K::plural(&()).into_owned(), need, move || watcher(api.clone(), config.clone()).boxed()).boxed()
}

fn persist<K, S>(resources: String, need: Need, start: impl Fn() -> S) -> impl Stream<Item = Update<K>>
where
    S: Stream<Item = watcher::Result<Event<K>>> + Unpin,
{
    let state = (start(), start, Retries::new(resources, need), None);
    stream::unfold(state, |(mut events, start, mut retries, mut pause): (_, _, _, Option<Duration>)| async move {
        loop {
            if let Some(pause) = pause.take() {
                sleep(pause).await;
            }
            let retry = match events.next().await? {
                Ok(event) => {
                    retries.note(&event);
                    return Some((Update::Event(event), (events, start, retries, pause)));
                }
                Err(error) => retries.after(&error),
            };
            pause = Some(retry.pause);
            if retry.next != Next::Resume {
                events = start();
            }
            if retry.next == Next::TellAndRelist {
                return Some((Update::Unavailable, (events, start, retries, pause)));
            }
        }
    })
}

/// Logs why a watch on `resources` broke. An expired resource version is routine, and only causes a new list.
fn report_watch_error(resources: &str, error: &watcher::Error) {
    if matches!(error, watcher::Error::WatchError(status) if status.code == 410) {
        tracing::debug!(resources, "the watch expired; listing again");
    } else if matches!(error, watcher::Error::InitialListFailed(kube::Error::Api(status)) if status.code == 404) {
        tracing::warn!(resources, "the cluster lacks our CRDs; install them with: nodewise-operator apply-crds");
    } else {
        tracing::warn!(resources, error = chain(error), "the watch failed; trying again");
    }
}
