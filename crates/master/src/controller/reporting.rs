//! Keeps statuses and the brake's record up to date, one batch at a time, so that they cost little in a storm.

use std::rc::Rc;
use std::time::Duration;

use k8s_openapi::api::core::v1::{ConfigMap, Pod};
use k8s_openapi::jiff::Timestamp;
use kube::runtime::watcher::Event;
use nodewise_runtime::cluster::{CallError, retry_delay};
use nodewise_verdict::Settings;
use nodewise_verdict::brake::{Engaged, Stored};
use tokio::time::Instant;

use crate::meters::{self, Meters};
use crate::store::{Delta, Listing};
use crate::view::{Report, Status, View};
use crate::write::{Answer, Reporter};

const INTERVAL: Duration = Duration::from_secs(1);
/// A survey looks at every node. At a fixed pace, labelling a cluster would cost the square of its size.
const PAUSE_PER_NODE: Duration = Duration::from_micros(200);
/// Of held labels in one message.
const MAX_NAMED: usize = 5;

pub struct Delivery {
    answers: Vec<(Report, Answer)>,
    record: Option<Result<(), CallError>>,
}

pub struct Reporting {
    reporter: Reporter,
    settings: Rc<Settings>,
    record_name: String,
    listed: Listing<()>,
    stored: Stored,
    /// Upstream's role allows no ConfigMap. The brake then remembers nothing across a restart.
    may_record: bool,
    /// Whether the brake has taken in all that the record says. It may become readable only after the start.
    is_record_ours: bool,
    is_running: bool,
    not_before: Instant,
    again_at: Option<Instant>,
    failures: u32,
}

impl Reporting {
    pub fn new(reporter: Reporter, settings: Rc<Settings>) -> Self {
        Self {
            reporter,
            record_name: Stored::name(&settings.policy.instance),
            settings,
            is_record_ours: false,
            listed: Listing::default(),
            stored: Stored::default(),
            may_record: true,
            is_running: false,
            not_before: Instant::now(),
            again_at: None,
            failures: 0,
        }
    }

    pub fn is_synced(&self) -> bool {
        self.listed.is_synced()
    }

    pub fn observe_record(&mut self, event: Event<Stored>, view: &mut View, now: Instant) {
        for delta in self.listed.observe(event, |_| ()) {
            let stored = if let Delta::Put((), stored) = delta { stored } else { Stored::default() };
            if !std::mem::replace(&mut self.is_record_ours, true) {
                view.brake.restore(&stored.record, now);
            }
            if let Some(which) = stored.release.as_ref().filter(|_| stored.release != self.stored.release) {
                let labels = view.release(which, now).join(",");
                tracing::info!(asked = which, labels, "released the brake");
            }
            self.stored = stored;
        }
        (self.may_record, view.needs_survey) = (true, true);
    }

    pub fn next_start(&self, view: &View) -> Option<Instant> {
        let due = if view.needs_survey { Some(self.not_before) } else { self.again_at };
        due.filter(|_| !self.is_running && view.can_survey()).map(|due| due.max(self.not_before))
    }

    /// Surveys the cluster if that is due, and gives the writes that follow.
    pub fn start(
        &mut self,
        view: &mut View,
        meters: &Meters,
        now: Instant,
    ) -> Option<impl Future<Output = Delivery> + use<>> {
        self.next_start(view).filter(|due| *due <= now)?;
        let survey = view.survey(now, Timestamp::now());
        (view.needs_survey, self.again_at) = (false, survey.again_at);
        meters::set(&meters.failing_objects, survey.failing_objects);
        meters::set(&meters.held_labels, view.brake.held());

        let record = view.brake.record();
        let is_stale = record != self.stored.record || self.stored.release.is_some();
        // A preview leaves the record, and the brake's Events, to the master that does publish.
        let publishes = !self.settings.no_publish;
        let record = (is_stale && self.may_record && publishes).then(|| (record, self.stored.clone()));
        let note = self.describe(&view.brake.take_engaged(), view.node_count()).filter(|_| publishes);
        if survey.reports.is_empty() && record.is_none() && note.is_none() {
            self.not_before = now + pause(view.node_count());
            return None;
        }
        self.is_running = true;
        self.is_record_ours |= record.is_some();
        let (reporter, name) = (self.reporter.clone(), self.record_name.clone());
        Some(async move {
            let mut delivery = Delivery { answers: Vec::new(), record: None };
            if let Some((record, stored)) = record {
                delivery.record = Some(reporter.record(&name, &record, &stored).await);
            }
            if let Some(note) = note {
                tracing::warn!("{note}");
                reporter.warn(reporter.own::<ConfigMap>(&name), "RemovalHeld", &note).await;
            }
            for report in survey.reports {
                let answer = reporter.report(&report).await;
                let has_failed = matches!(answer, Answer::Failed);
                delivery.answers.push((report, answer));
                if has_failed {
                    break;
                }
            }
            delivery
        })
    }

    /// The command comes first, because a long note is cut.
    fn describe(&self, engaged: &[Engaged], all_nodes: usize) -> Option<String> {
        let named = engaged.iter().take(MAX_NAMED).map(|Engaged { label, waiting }| format!("{label} on {waiting}"));
        let more = engaged.len().checked_sub(MAX_NAMED + 1).map(|more| format!("{} more labels", more + 1));
        let list = named.chain(more).collect::<Vec<_>>().join(", ");
        let (namespace, name) = (self.reporter.client.default_namespace(), &self.record_name);
        (!engaged.is_empty()).then(|| {
            format!(
                "The brake holds back the removal of labels from many of the {all_nodes} nodes. If it is meant, run: \
                 kubectl -n {namespace} annotate --overwrite configmap {name} {}=all ; held: {list}",
                Stored::RELEASE_ANNOTATION
            )
        })
    }

    pub fn finish(&mut self, delivery: Delivery, view: &mut View, now: Instant) {
        let mut has_failed = false;
        if matches!(delivery.record, Some(Err(_))) && self.stored.version.is_none() {
            self.is_record_ours = false;
        }
        match delivery.record {
            Some(Err(error)) if error.is_forbidden() => {
                tracing::warn!(%error, "the brake cannot keep its record, and will count anew after a restart");
                self.may_record = false;
            }
            Some(Err(error)) => {
                has_failed = true;
                if !error.is_conflict() {
                    tracing::warn!(%error, "cannot write the brake's record; trying again");
                }
            }
            Some(Ok(())) | None => {}
        }
        for (Report { name, uid, status, .. }, answer) in delivery.answers {
            let kept = match answer {
                Answer::Kept(kept) => Some(kept),
                Answer::Refused => None,
                Answer::Failed => {
                    has_failed = true;
                    continue;
                }
            };
            match status {
                Status::Rule(sent) => crate::store::answer(view.catalog.rules.get_mut(&name), &uid, sent, kept),
                Status::Group(sent) => crate::store::answer(view.catalog.groups.get_mut(&name), &uid, sent, kept),
            }
        }
        self.failures = if has_failed { self.failures.saturating_add(1) } else { 0 };
        view.needs_survey |= has_failed;
        (self.is_running, self.not_before) = (false, now + retry_delay(self.failures).max(INTERVAL));
    }

    pub fn warn_of_rival(&self, note: String) -> impl Future<Output = ()> + use<> {
        let reporter = self.reporter.clone();
        async move { reporter.warn(reporter.own::<Pod>(&reporter.pod_name), "RivalMaster", &note).await }
    }
}

/// After a survey that found nothing to write.
fn pause(nodes: usize) -> Duration {
    PAUSE_PER_NODE.saturating_mul(u32::try_from(nodes).unwrap_or(u32::MAX)).clamp(INTERVAL / 10, INTERVAL)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_larger_cluster_is_surveyed_less_often() {
        let pauses = [0, 500, 2500, 5000, usize::MAX].map(|nodes| super::pause(nodes).as_millis());
        assert_eq!(pauses, [100, 100, 500, 1000, 1000]);
    }
}
