//! One pass: read what may have changed, plan, do the plan's steps, and report.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::Context;
use k8s_openapi::jiff::Timestamp;
use kube::Client;
use nodewise_api_yurt::Counts;
use nodewise_edge::{Circumstances, Plan, Policy, Record, State, World};
use tokio::sync::watch;
use tokio::time::Instant;

use super::components::Mode;
use super::fleet::{Fleet, Member};
use super::jobs::Jobs;
use super::nodes::Nodes;
use super::records::Records;
use super::resource::{Declaration, Declared};
use super::steps::Hands;
use super::upkeep::Upkeep;
use crate::args::Settings;

/// For how long the cluster's answer to a rehearsed Job is believed.
const REHEARSAL_LIFE: Duration = Duration::from_secs(10);

pub struct Conversions<'a> {
    client: &'a Client,
    declared: Declared,
    nodes: Nodes,
    records: Records,
    jobs: Jobs<'a>,
    upkeep: Upkeep,
    fleet: watch::Sender<Option<Fleet>>,
    /// Until when it holds, and the refusal.
    rehearsal: Option<(Instant, Option<String>)>,
    /// When another pass is due although nothing has changed.
    pub due: Option<Instant>,
    pub counts: Counts,
}

impl<'a> Conversions<'a> {
    pub fn new(client: &'a Client, settings: &'a Settings, fleet: watch::Sender<Option<Fleet>>) -> Self {
        Self {
            client,
            declared: Declared::watch(client),
            nodes: Nodes::watch(client, BTreeSet::new()),
            records: Records::watch(client),
            jobs: Jobs::watch(client, settings),
            upkeep: Upkeep::new(client),
            fleet,
            rehearsal: None,
            due: None,
            counts: Counts::default(),
        }
    }

    /// It may be dropped at any time.
    pub async fn changed(&mut self) {
        // The Nodes are not listed until it is known which of their labels matter.
        let is_listed = self.declared.is_listed();
        tokio::select! {
            () = self.declared.changed() => self.select_labels(),
            () = self.nodes.changed(), if is_listed => {}
            () = self.records.changed() => {}
            () = self.jobs.changed() => {}
            () = self.upkeep.changed() => {}
        }
    }

    fn select_labels(&mut self) {
        if let Some(Ok(policy)) = self.declared.current().map(Declaration::policy) {
            self.nodes.keep_labels(policy.label_keys());
        }
    }

    fn pass_again(&mut self, at: Option<Instant>) {
        self.due = self.due.into_iter().chain(at).min();
    }

    pub async fn pass(&mut self) -> anyhow::Result<()> {
        self.due = None;
        if !self.declared.is_listed() || self.nodes.all().is_none() {
            return Ok(());
        }
        let declaration = self.declared.current().cloned();
        let (policy, invalid) = match declaration.as_ref().map(Declaration::policy) {
            Some(Ok(policy)) => (Some(policy), None),
            checked => (None, checked.and_then(Result::err)),
        };
        let is_deleting = declaration.as_ref().is_some_and(Declaration::is_deleting);
        let is_paused = declaration.as_ref().is_some_and(|declaration| declaration.spec.paused);
        let may_act = policy.is_some() && !is_paused;

        self.records.refresh().await.context("cannot read the nodes' records")?;
        self.jobs.refresh().await.context("cannot read the convertor's Jobs")?;
        self.publish_fleet();
        self.sweep_jobs().await?;
        if is_deleting && may_act && self.records.is_empty() {
            self.upkeep.remove().await.context("cannot remove the components")?;
            return self.declared.set_finalizer(false).await.context("cannot remove the finalizer");
        }
        // A resource that has never acted has nothing to undo.
        if !is_deleting && (may_act || !self.records.is_empty()) {
            self.declared.set_finalizer(true).await.context("cannot add the finalizer")?;
        }
        let mode = if may_act && !is_deleting { Mode::Apply } else { Mode::Inspect };
        let hubs_remain = self.records.all().values().any(Record::may_have_hub);
        let kept_up = self.upkeep.refresh(declaration.as_ref(), hubs_remain, mode).await;
        self.pass_again(self.upkeep.due());
        self.publish_fleet();

        let mut missing: Vec<_> = self.records.unreadable.values().cloned().collect();
        missing.extend(self.upkeep.findings().missing.iter().filter(|_| !is_deleting).cloned());
        let mut plan = self.plan(policy.as_ref(), &mut missing).await?;
        let stepped = self.take_steps(&mut plan).await;

        let around = Circumstances {
            generation: declaration.and_then(|declaration| declaration.metadata.generation),
            earlier: self.declared.conditions(),
            invalid: invalid.as_deref(),
            missing: &missing,
            unready: &self.upkeep.findings().unready,
            is_paused,
            is_deleting,
        };
        let status = nodewise_edge::status(&plan, &around, Timestamp::now());
        drop(plan);
        self.counts = status.counts.unwrap_or_default();
        let later = self.declared.report(status).await.context("cannot write the status")?;
        self.pass_again(later);
        stepped.and(kept_up)
    }

    /// Deletes each Job that no record waits for. Its result is recorded by then.
    async fn sweep_jobs(&mut self) -> anyhow::Result<()> {
        if !self.records.unreadable.is_empty() {
            return Ok(());
        }
        let attempts = self.records.all().values().filter_map(|record| record.attempt.as_ref());
        let awaited: BTreeSet<_> = attempts.map(|attempt| &attempt.job).collect();
        let spent: Vec<_> = self.jobs.runs().keys().filter(|job| !awaited.contains(job)).cloned().collect();
        for job in spent {
            self.jobs.delete(&job).await.with_context(|| format!("cannot delete the Job {job}"))?;
        }
        Ok(())
    }

    fn publish_fleet(&self) {
        let Some(nodes) = self.nodes.all() else { return };
        let members = self.records.all().iter().filter_map(|(name, record)| {
            Some((name.clone(), Member { has_hub: record.may_have_hub(), autonomy: record.autonomy(nodes.get(name)?) }))
        });
        let fleet = Some(Fleet { members: members.collect(), manager_runs: self.upkeep.findings().manager_runs });
        self.fleet.send_if_modified(|published| std::mem::replace(published, fleet) != *published);
    }

    /// If there is work, it first asks whether the cluster would admit a Job, and adds a refusal to `missing`.
    async fn plan(&mut self, policy: Option<&Policy>, missing: &mut Vec<String>) -> anyhow::Result<Plan> {
        let Some(nodes) = self.nodes.all() else { return Ok(Plan::default()) };
        let (records, runs, now) = (self.records.all(), self.jobs.runs(), Timestamp::now());
        let world = World { policy, nodes, records, runs, can_convert: missing.is_empty(), can_run_jobs: true, now };
        let mut plan = nodewise_edge::plan(world);
        let next = plan.entries.iter().find(|entry| entry.state == State::Pending || entry.is_starting);
        if let (Some(policy), Some(next)) = (policy, next)
            && let Some(node) = nodes.get(&next.node)
        {
            if self.rehearsal.as_ref().is_none_or(|(until, _)| *until <= Instant::now()) {
                let refusal = self.jobs.refusal(&policy.order(&next.node, node, &next.goal)).await;
                self.rehearsal = Some((Instant::now() + REHEARSAL_LIFE, refusal.context("cannot rehearse a Job")?));
            }
            if let Some((until, Some(refusal))) = self.rehearsal.clone() {
                plan = nodewise_edge::plan(World { can_run_jobs: false, ..world });
                missing.push(refusal);
                self.pass_again(Some(until));
            }
        }
        let wait = plan.until.map(|until| now.duration_until(until).unsigned_abs());
        self.pass_again(wait.and_then(|wait| Instant::now().checked_add(wait)));
        Ok(plan)
    }

    /// A step that fails holds up no other, and its error becomes that node's message.
    async fn take_steps(&mut self, plan: &mut Plan) -> anyhow::Result<()> {
        let Self { client, declared, nodes, records, jobs, .. } = self;
        let steps = std::mem::take(&mut plan.steps);
        let (successes, mut errors) = Hands { client, declared, nodes, records, jobs }.take(steps).await;
        self.pass_again((successes > 0).then(Instant::now));
        for entry in &mut plan.entries {
            if let Some(error) = errors.get(&entry.node) {
                entry.message = nodewise_edge::shortened(&format!("{error:#}"));
            }
        }
        errors.pop_first().map_or(Ok(()), |(node, error)| Err(error.context(node)))
    }
}
