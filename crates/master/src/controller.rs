//! The loop that joins the watches, the view, the queue and the updates.

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use k8s_openapi::api::core::v1::Node;
use kube::core::PartialObjectMeta;
use kube::runtime::watcher::{Config, Event};
use kube::{Api, Client};
use nodewise_api_nfd::names::NODE_NAME_LABEL;
use nodewise_runtime::cluster::CallError;
use nodewise_runtime::http::Readiness;
use nodewise_runtime::metrics::Metrics;
use nodewise_runtime::watch::watch;
use prometheus::IntCounter;
use tokio::time::Instant;

use crate::object::{Parsed, SlimNodeFeature};
use crate::queue::Queue;
use crate::update::{Outcome, update};
use crate::view::{Task, View};

/// A page is held whole while it is parsed, and a NodeFeature has about 100 kB.
const SOURCES_PER_PAGE: u32 = 50;

pub struct Controller {
    client: Client,
    view: View,
    queue: Queue,
    requests: IntCounter,
    updates: IntCounter,
    failures: IntCounter,
    rejected: IntCounter,
}

impl Controller {
    pub fn new(client: Client, metrics: &Metrics) -> prometheus::Result<Self> {
        Ok(Self {
            view: View::new(client.default_namespace().to_owned()),
            client,
            queue: Queue::default(),
            requests: metrics
                .counter("nfd_master_node_update_requests_total", "Times that a node seemed to need a change.")?,
            updates: metrics.counter("nfd_master_node_updates_total", "Writes to nodes.")?,
            failures: metrics
                .counter("nfd_master_node_update_failures_total", "Updates that failed and were tried again.")?,
            rejected: metrics
                .counter("nfd_master_node_labels_rejected_total", "Requested labels that were refused.")?,
        })
    }

    pub async fn run(mut self, parallelism: usize, readiness: &Readiness) -> ! {
        let client = self.client.clone();
        let mut nodes = watch(Api::<PartialObjectMeta<Node>>::all(client.clone()), Config::default());
        let config = Config::default().labels(NODE_NAME_LABEL).page_size(SOURCES_PER_PAGE);
        let mut sources = watch(Api::<SlimNodeFeature>::all(client.clone()), config);
        let mut running = FuturesUnordered::new();
        loop {
            let mut touched = Vec::new();
            tokio::select! {
                Some(event) = nodes.next() => {
                    touched = self.view.observe_node(map(event, |node| node.metadata), Instant::now());
                }
                Some(event) = sources.next() => touched = self.observe_source(map(event, Parsed::from)),
                Some((key, task, result)) = running.next() => self.finish(key, &task, result),
                Some(()) = self.queue.add_delayed() => {}
            }
            if !self.view.is_synced() {
                continue;
            }
            readiness.set_ready();
            for key in touched {
                self.queue.add(key);
            }
            while running.len() < parallelism
                && let Some((key, task)) = self.next_task()
            {
                let client = &client;
                running.push(async move {
                    let result = update(client, &task).await;
                    (key, task, result)
                });
            }
        }
    }

    fn observe_source(&mut self, event: Event<Parsed>) -> Vec<String> {
        if let Event::Apply(object) | Event::InitApply(object) = &event
            && let [(key, reason), others @ ..] = object.request.refused.as_slice()
        {
            self.rejected.inc_by(1 + others.len() as u64);
            let (namespace, name, others) = (&object.name.namespace, &object.name.name, others.len());
            let key: String = key.chars().take(320).collect();
            tracing::warn!(namespace, name, key, %reason, others, "a NodeFeature asks for a label that is refused");
        }
        self.view.observe_source(event, Instant::now())
    }

    fn next_task(&mut self) -> Option<(String, Task)> {
        loop {
            let key = self.queue.start_next()?;
            if let Some(task) = self.view.task(&key, Instant::now()) {
                self.requests.inc();
                return Some((key, task));
            }
            self.queue.succeeded(key, None);
        }
    }

    fn finish(&mut self, key: String, task: &Task, result: Result<Outcome, CallError>) {
        match result {
            Ok(Outcome::Stale) => self.queue.failed(key),
            Ok(outcome) => {
                self.updates.inc_by(matches!(outcome, Outcome::Written).into());
                self.queue.succeeded(key, task.hold.as_ref().map(|hold| hold.until));
            }
            Err(error) => {
                tracing::warn!(node = task.node_name, %error, "cannot update a node; trying again");
                self.failures.inc();
                self.view.prolong_hold(&key, Instant::now());
                self.queue.failed(key);
            }
        }
    }
}

fn map<K, T>(event: Event<K>, convert: impl FnOnce(K) -> T) -> Event<T> {
    match event {
        Event::Apply(object) => Event::Apply(convert(object)),
        Event::Delete(object) => Event::Delete(convert(object)),
        Event::Init => Event::Init,
        Event::InitApply(object) => Event::InitApply(convert(object)),
        Event::InitDone => Event::InitDone,
    }
}
