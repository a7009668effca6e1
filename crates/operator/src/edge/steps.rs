//! Carries out a plan's steps. Each is ordered so that a crash between any two of its writes loses nothing.

use std::collections::BTreeMap;

use anyhow::Context;
use futures::{StreamExt, stream};
use kube::Client;
use kube::runtime::watcher::Event;
use nodewise_edge::{Marks, Record, Step};
use nodewise_runtime::cluster::CallError;

use super::autonomy;
use super::jobs::Jobs;
use super::nodes::{Nodes, SlimNode};
use super::records::{Records, Version};
use super::resource::Declared;

/// More would keep a pause or a deletion waiting.
const STEPS_PER_PASS: usize = 128;
const STEPS_AT_ONCE: usize = 8;

pub struct Hands<'a, 'settings> {
    pub client: &'a Client,
    pub declared: &'a Declared,
    pub nodes: &'a mut Nodes,
    pub records: &'a mut Records,
    pub jobs: &'a mut Jobs<'settings>,
}

/// What a step has done, even if it then failed.
#[derive(Default)]
struct Done {
    node: Option<SlimNode>,
    record: Option<Written>,
    job: Option<(String, Result<(), CallError>)>,
}

enum Written {
    Stored(Box<Record>, Version),
    Deleted,
    Perhaps,
}

impl Hands<'_, '_> {
    /// Gives the number of steps that succeeded, and by node the errors of the others.
    pub async fn take(self, mut steps: Vec<(String, Step)>) -> (usize, BTreeMap<String, anyhow::Error>) {
        // Otherwise steps that keep failing could crowd out the rest.
        fastrand::shuffle(&mut steps);
        steps.truncate(STEPS_PER_PASS);
        let one = async |(node, step): (String, Step)| {
            let mut done = Done::default();
            let result = self.take_one(&node, step, &mut done).await;
            (node, done, result)
        };
        let outcomes: Vec<_> = stream::iter(steps).map(one).buffer_unordered(STEPS_AT_ONCE).collect().await;

        let (taken, mut errors) = (outcomes.len(), BTreeMap::new());
        for (node, done, result) in outcomes {
            if let Some(marked) = done.node {
                self.nodes.take(Event::Apply(marked));
            }
            match done.record {
                Some(Written::Stored(record, version)) => self.records.note(&node, Some((*record, version))),
                Some(Written::Deleted) => self.records.note(&node, None),
                Some(Written::Perhaps) => self.records.doubt(),
                None => {}
            }
            if let Some((name, created)) = done.job {
                self.jobs.note(name, created);
            }
            errors.extend(result.err().map(|error| (node, error)));
        }
        (taken - errors.len(), errors)
    }

    async fn take_one(&self, node: &str, step: Step, done: &mut Done) -> anyhow::Result<()> {
        match step {
            Step::Save(record, news) => {
                self.store(node, record, done).await?;
                if let Some(news) = news {
                    self.declared.tell(&news).await;
                }
            }
            Step::Start(record, order, news) => {
                let name = record.attempt.as_ref().map(|attempt| attempt.job.clone()).unwrap_or_default();
                self.store(node, record, done).await?;
                let created = self.jobs.create(&name, &order).await;
                done.job = Some((name, created));
                self.declared.tell(&news).await;
            }
            Step::Mark(record) => {
                self.mark(node, record.marks, done).await?;
                self.store(node, record, done).await?;
            }
            Step::Forget => {
                self.mark(node, None, done).await?;
                done.record = Some(Written::Perhaps);
                self.records.delete(node).await.context("cannot delete its record")?;
                done.record = Some(Written::Deleted);
            }
        }
        Ok(())
    }

    async fn store(&self, node: &str, record: Record, done: &mut Done) -> anyhow::Result<()> {
        done.record = Some(Written::Perhaps);
        let version = self.records.write(node, &record).await.context("cannot write its record")?;
        done.record = Some(Written::Stored(Box::new(record), version));
        Ok(())
    }

    async fn mark(&self, name: &str, marks: Option<Marks>, done: &mut Done) -> anyhow::Result<()> {
        let Some(node) = self.nodes.all().and_then(|nodes| nodes.get(name)) else { return Ok(()) };
        done.node = Some(self.nodes.mark(name, &node.uid, marks).await.context("cannot update its Node")?);
        if marks.is_none() {
            match autonomy::restore(self.client, name).await {
                // Giving a node up must always be a way out.
                Err(error) if node.is_abandoned => tracing::warn!(node = name, %error, "a pod keeps its tolerations"),
                restored => restored.context("cannot restore its pods' tolerations")?,
            }
        }
        Ok(())
    }
}
