//! The loop that joins the watches, the view, the queue and the writes.

mod reporting;
mod watches;

use std::rc::Rc;
use std::time::Duration;

use futures::future::LocalBoxFuture;
use futures::stream::{FuturesUnordered, select_all};
use futures::{FutureExt, StreamExt};
use k8s_openapi::jiff::Timestamp;
use kube::Client;
use nodewise_runtime::cluster::CallError;
use nodewise_runtime::http::Readiness;
use nodewise_verdict::Settings;
use nodewise_verdict::objects::ObjectName;
use tokio::task::yield_now;
use tokio::time::{Instant, sleep_until};

use self::reporting::{Delivery, Reporting};
use self::watches::Observation;
use crate::meters::Meters;
use crate::queue::Queue;
use crate::rivals::Rivals;
use crate::view::{Task, Update, View};
use crate::write::{Outcome, Reporter, collect, update};

/// Assessing thousands of nodes must not hold up the probes, or the Lease.
const SLICE: Duration = Duration::from_millis(20);
const SWEEP_INTERVAL: Duration = Duration::from_mins(10);

enum Done {
    Update { key: String, task: Box<Update>, again_at: Option<Instant>, result: Result<Outcome, CallError> },
    Collection { key: String, result: Result<(), CallError> },
    Delivery(Delivery),
    Warning,
}

/// Work that recurs.
struct Chore {
    interval: Option<Duration>,
    due: Option<Instant>,
}

impl Chore {
    fn every(interval: Option<Duration>) -> Self {
        Self { interval, due: interval.map(|interval| Instant::now() + interval) }
    }

    fn take(&mut self, now: Instant) -> bool {
        let is_due = self.due.is_some_and(|due| due <= now);
        if is_due {
            self.due = self.interval.map(|interval| now + interval);
        }
        is_due
    }
}

pub struct Controller {
    client: Client,
    settings: Rc<Settings>,
    meters: Meters,
    view: View,
    rivals: Rivals,
    /// The signs of a rival that were last reported.
    signs: Vec<String>,
    reporting: Reporting,
    queue: Queue,
    running: FuturesUnordered<LocalBoxFuture<'static, Done>>,
    running_tasks: usize,
    resync: Chore,
    collection: Chore,
    sweep: Chore,
}

impl Controller {
    pub fn new(client: Client, settings: Rc<Settings>, meters: Meters, pod_name: &str) -> Self {
        let (namespace, instance) = (client.default_namespace().to_owned(), &settings.policy.instance);
        let own_pod = ObjectName { namespace: namespace.clone(), name: pod_name.to_owned() };
        Self {
            view: View::new(Rc::clone(&settings), namespace, meters.clone()),
            rivals: Rivals::new(own_pod, instance.clone(), settings.election.is_some()),
            signs: Vec::new(),
            reporting: Reporting::new(
                Reporter { client: client.clone(), pod_name: pod_name.to_owned() },
                Rc::clone(&settings),
            ),
            queue: Queue::default(),
            running: FuturesUnordered::new(),
            running_tasks: 0,
            resync: Chore::every(settings.resync_period),
            collection: Chore { interval: settings.gc_interval, due: settings.gc_interval.map(|_| Instant::now()) },
            sweep: Chore::every(Some(SWEEP_INTERVAL)),
            client,
            settings,
            meters,
        }
    }

    pub async fn run(mut self, readiness: &Readiness) -> ! {
        let mut sources = watches::sources(&self.client, &self.settings);
        let mut others = select_all(watches::required(&self.client, &self.settings));
        let mut optional = Some(watches::optional(&self.client, &self.settings));
        let mut wake_at = None;
        loop {
            tokio::select! {
                Some(event) = sources.next() => self.view.observe_source(event, Instant::now()),
                Some(observation) = others.next() => self.observe(observation),
                Some(done) = self.running.next() => self.finish(done),
                Some(()) = self.queue.add_delayed() => {}
                () = yield_now(), if self.is_synced() && !self.view.is_assessed() => {}
                () = sleep_until(wake_at.unwrap_or_else(Instant::now)), if wake_at.is_some() => {}
            }
            // A refusal of these is taken for an answer, so they wait until our rights have come into force.
            others.extend(optional.take_if(|_| self.view.knows_nodes()).into_iter().flatten());
            if !self.is_synced() {
                continue;
            }
            readiness.set_ready();
            wake_at = self.act(Instant::now());
            if self.view.needs_new_list() {
                tracing::info!("a feature that was not kept is now needed; listing the NodeFeatures again");
                sources = watches::sources(&self.client, &self.settings);
                self.view.observe_source(kube::runtime::watcher::Event::Init, Instant::now());
            }
        }
    }

    fn is_synced(&self) -> bool {
        self.view.is_synced() && self.rivals.is_synced() && self.reporting.is_synced()
    }

    fn observe(&mut self, observation: Observation) {
        let now = Instant::now();
        match observation {
            Observation::Node(event) => {
                if self.view.observe_node(event) {
                    self.rivals.observe_write(now);
                }
            }
            Observation::Rule(event) => self.view.observe_rule(event),
            Observation::Group(event) => self.view.observe_group(event),
            Observation::Namespace(event) => self.view.observe_namespace(event),
            Observation::Pod(selector, event) => self.rivals.observe_pod(selector, event, now),
            Observation::Lease(event) => self.rivals.observe_lease(*event, now, Timestamp::now()),
            Observation::Brake(event) => self.reporting.observe_record(event, &mut self.view, now),
        }
    }

    /// Starts what can be started, and says when to come back even if nothing happens.
    fn act(&mut self, now: Instant) -> Option<Instant> {
        self.do_chores(now);
        while !self.view.is_assessed() && now.elapsed() < SLICE {
            if let Some(key) = self.view.assess_next(Instant::now()) {
                self.queue.add(key);
            }
        }
        let mut times = vec![self.resync.due, self.collection.due, self.sweep.due];
        if !self.has_rival(now) {
            self.start_tasks(now, &mut times);
            if let Some(delivery) = self.reporting.start(&mut self.view, &self.meters, now) {
                self.running.push(delivery.map(Done::Delivery).boxed_local());
            }
            times.push(self.reporting.next_start(&self.view));
        }
        times.push(self.rivals.next_change());
        times.into_iter().flatten().min()
    }

    fn do_chores(&mut self, now: Instant) {
        if self.resync.take(now) {
            self.view.look_at_all();
        }
        if self.collection.take(now) {
            self.view.look_for_orphans();
        }
        if self.sweep.take(now) {
            self.view.sweep();
            self.view.needs_survey = true;
        }
    }

    fn has_rival(&mut self, now: Instant) -> bool {
        let mut signs = self.rivals.signs(now);
        if self.settings.ignore_rivals {
            signs.clear();
        }
        if signs.is_empty() && !self.signs.is_empty() {
            tracing::info!("the other master is gone; taking over");
        } else if !signs.is_empty() && self.signs.is_empty() {
            let note = format!(
                "Another master manages the same labels, so this one writes nothing until that is gone: {}. \
                 Remove it, or give one of the two an -instance.",
                signs.join("; ")
            );
            tracing::warn!("{note}");
            self.running.push(self.reporting.warn_of_rival(note).map(|()| Done::Warning).boxed_local());
        }
        crate::meters::set(&self.meters.rivals, signs.len());
        self.signs = signs;
        !self.signs.is_empty()
    }

    fn start_tasks(&mut self, start: Instant, times: &mut Vec<Option<Instant>>) {
        while self.view.is_assessed() && self.running_tasks < self.settings.parallelism {
            if start.elapsed() > 2 * SLICE {
                return times.push(Some(start));
            }
            let Some(key) = self.queue.start_next() else { return };
            let step = self.view.step(&key, Instant::now());
            let Some(task) = step.task.filter(|_| !self.settings.no_publish) else {
                self.view.collected(&key);
                self.queue.succeeded(key, step.again_at);
                continue;
            };
            let (client, settings, meters) = (self.client.clone(), Rc::clone(&self.settings), self.meters.clone());
            self.running_tasks += 1;
            self.running.push(Box::pin(async move {
                match task {
                    Task::Update(task) => {
                        meters.requests.inc();
                        let result = update(&client, &settings.policy, &task).await;
                        Done::Update { key, task: Box::new(task), again_at: step.again_at, result }
                    }
                    Task::Collect(task) => Done::Collection { key, result: collect(&client, &task, &meters).await },
                }
            }));
        }
    }

    fn finish(&mut self, done: Done) {
        let now = Instant::now();
        self.running_tasks -= usize::from(matches!(done, Done::Update { .. } | Done::Collection { .. }));
        match done {
            Done::Update { key, task, again_at, result: Ok(outcome) } => {
                let node = match outcome {
                    Outcome::Stale => return self.queue.failed(key),
                    Outcome::Unchanged(node) => node,
                    Outcome::Written(node) => {
                        self.meters.updates.inc();
                        self.view.written(&key, &task, now);
                        Some(node)
                    }
                };
                if node.is_some_and(|node| self.view.refresh_node(&key, *node)) {
                    self.rivals.observe_write(now);
                }
                self.queue.succeeded(key, again_at);
            }
            Done::Update { key, result: Err(error), .. } => {
                tracing::warn!(node = key, %error, "cannot update a node; trying again");
                self.meters.failures.inc();
                self.view.allow_for_outage(&key, now);
                self.queue.failed(key);
            }
            Done::Collection { key, result: Ok(()) } => {
                self.view.collected(&key);
                self.queue.succeeded(key, None);
            }
            Done::Collection { key, result: Err(error) } => {
                tracing::warn!(node = key, %error, "cannot delete the NodeFeatures of a node that is gone; trying again");
                self.queue.failed(key);
            }
            Done::Delivery(delivery) => self.reporting.finish(delivery, &mut self.view, now),
            Done::Warning => {}
        }
    }
}
