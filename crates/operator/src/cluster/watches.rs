//! Watches that only say that something has changed. They get metadata alone, and keep nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures::StreamExt;
use kube::api::{DynamicObject, PartialObjectMeta};
use kube::runtime::watcher;
use kube::{Api, Client};
use nodewise_runtime::watch::changes;
use tokio::sync::Notify;
use tokio::task::AbortHandle;

use super::Query;

pub struct Watches {
    client: Client,
    running: BTreeMap<Query, Running>,
    changed: Arc<Notify>,
}

struct Running(AbortHandle);

impl Drop for Running {
    fn drop(&mut self) {
        self.0.abort();
    }
}

impl Watches {
    pub fn new(client: Client) -> Self {
        Self { client, running: BTreeMap::new(), changed: Arc::default() }
    }

    /// A new watch counts as a change once it has begun, so nothing is missed between a read and its watch.
    pub fn start(&mut self, queries: &BTreeSet<Query>) {
        for query in queries {
            if !self.running.contains_key(query) {
                self.running.insert(query.clone(), self.spawn(query));
            }
        }
    }

    pub fn stop_all_but(&mut self, queries: &BTreeSet<Query>) {
        self.running.retain(|query, _| queries.contains(query));
    }

    /// Waits for a change, unless one has come since the last call.
    pub async fn changed(&self) {
        self.changed.notified().await;
    }

    fn spawn(&self, query: &Query) -> Running {
        let (client, resource) = (self.client.clone(), query.kind.resource());
        let api: Api<PartialObjectMeta<DynamicObject>> = match &query.namespace {
            Some(namespace) => Api::namespaced_with(client, namespace, &resource),
            None => Api::all_with(client, &resource),
        };
        let config = watcher::Config::default().labels(&query.labels).fields(&query.fields);
        let (mut events, changed) = (changes(api, config, query.to_string()), Arc::clone(&self.changed));
        let task = tokio::spawn(async move {
            while events.next().await.is_some() {
                changed.notify_one();
            }
        });
        Running(task.abort_handle())
    }
}
