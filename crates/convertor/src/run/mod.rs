//! Carries out an order, from whatever state the host is in, and rolls back if it cannot be proved.

mod convert;
mod revert;

use std::fs::File;
use std::time::Duration;

use anyhow::{Result, ensure};
use nodewise_api_yurt::{Order, Outcome, Report, command_line};

use crate::api::{self, Api};
use crate::disk::Disk;
use crate::host::Host;
use crate::journal::{self, Journal};
use crate::kubelet::redirect;
use crate::paths::{DROP_IN, KUBELET};
use crate::pod::Pod;
use crate::step::Step;
use crate::systemd::Systemd;
use crate::timer::Timer;
use crate::{report, survey, wait};

/// However short the order's timeout, the way back gets this long.
const LEAST_ROLLBACK_PATIENCE: Duration = Duration::from_secs(30);
/// For each wait while the kubelet has no working way to the API server. Two of them and a rollback must end before
/// Kubernetes evicts the node's pods, which by default it does after 340 s.
const MOST_CUT_OFF_PATIENCE: Duration = Duration::from_mins(2);

/// An order that is under way.
struct Run<'a> {
    host: &'a dyn Host,
    disk: Disk<'a>,
    systemd: Systemd<'a>,
    timer: Timer<'a>,
    api: Api<'a>,
    journal: Journal,
    patience: Duration,
    rolling_back: bool,
    /// When this order last started a hub.
    hub_started: Option<Duration>,
}

type Verdict = (Outcome, String);

pub fn carry_out(host: &dyn Host, order: &Order, program: Option<&File>, pod: Option<&Pod>) -> Report {
    let verdict = attempt(host, order, program, pod);
    // If the timer is still armed, it is meant to fire.
    host.repeat(None);
    let mut report = match verdict {
        Ok((outcome, message)) => Report { outcome, left: journal::left(Disk(host)), message },
        Err(error) => decline(host, &error),
    };
    let arguments = order.hub.as_ref().map(|hub| command_line(&hub.flags)).unwrap_or_default();
    report.message = report::redact(&report.message, report::secrets(&arguments));
    report
}

/// The report on an order that was not begun.
pub fn decline(host: &dyn Host, error: &anyhow::Error) -> Report {
    let may_pass = wait::is_passing(error) || api::is_unreachable(error);
    let outcome = if may_pass { Outcome::Interrupted } else { Outcome::Refused };
    Report { outcome, left: journal::left(Disk(host)), message: format!("{error:#}") }
}

/// Fails only before the first change.
fn attempt(host: &dyn Host, order: &Order, program: Option<&File>, pod: Option<&Pod>) -> Result<Verdict> {
    let (node, patience) = (&order.node, Duration::from_secs(order.timeout_seconds.into()));
    ensure!(survey::is_object_name(node), "{node:?} is not the name of a Node");
    ensure!(!patience.is_zero(), "the order's timeout is zero");
    let old = Journal::load(Disk(host))?;
    if let Some(journal) = &old {
        ensure!(journal.node == *node, "the order is for the node {node}, but this host is {}", journal.node);
        Timer::new(host, patience).adopt()?;
    }
    let begin = |journal| {
        if let Some(pod) = pod {
            pod.await_reported_running(host, &Api::new(host, &journal));
        }
        Run::new(host, journal, patience)
    };
    match (&order.hub, old) {
        (Some(hub), old) => {
            let plan = survey::plan(host, survey::kubelet(host, node, old)?, hub, program)?;
            Ok(begin(plan.journal).convert(&plan.setup, program))
        }
        (None, Some(old)) => {
            // No finding may stand in the way back: the proof decides.
            let journal = survey::kubelet(host, node, Some(old.clone())).unwrap_or(old);
            Ok(begin(journal).revert())
        }
        (None, None) => {
            survey::own_kubelet(host, node)?;
            // A crash may have left the journal's directory.
            Journal::remove(Disk(host))?;
            Ok((Outcome::Done, "the node is not converted".into()))
        }
    }
}

impl<'a> Run<'a> {
    fn new(host: &'a dyn Host, journal: Journal, patience: Duration) -> Self {
        let (timer, api) = (Timer::new(host, patience), Api::new(host, &journal));
        Self {
            host,
            disk: Disk(host),
            systemd: Systemd(host),
            timer,
            api,
            journal,
            patience,
            rolling_back: false,
            hub_started: None,
        }
    }

    fn record(&mut self, change: impl FnOnce(&mut Journal)) -> Result<()> {
        change(&mut self.journal);
        self.journal.save(self.disk)
    }

    fn patience_while_cut_off(&self) -> Duration {
        self.patience.min(MOST_CUT_OFF_PATIENCE)
    }

    fn passed(&self, step: Step) {
        if !self.rolling_back {
            self.host.passed(step);
        }
    }

    fn kubelet_uses_hub(&self) -> Result<bool> {
        Ok(self.systemd.main_process(KUBELET)?.is_some_and(|process| redirect::applies_to(&process)))
    }

    /// Whether it does now, or would after a restart.
    fn kubelet_needs_hub(&self) -> Result<bool> {
        Ok(self.disk.exists(DROP_IN) || self.kubelet_uses_hub()?)
    }

    /// Returns to the last proved hub or, failing that, to the kubelet's own setup.
    fn roll_back(&mut self, cause: &anyhow::Error, detail: &str) -> Verdict {
        let outage = self.api.renewal().err().filter(api::is_unreachable);
        let outcome =
            if wait::is_passing(cause) || self.api.was_lost() { Outcome::Interrupted } else { Outcome::Failed };
        let mut message = vec![format!("{cause:#}")];
        if self.api.was_lost() && !api::is_unreachable(cause) {
            message
                .push(outage.as_ref().map_or("the API server was unreachable for a time".into(), ToString::to_string));
        }
        self.host.log("rolling back");
        self.rolling_back = true;
        self.patience = self.patience.max(LEAST_ROLLBACK_PATIENCE);

        let previous = self.journal.proved.clone().map(|setup| match self.establish(&setup, None, outage.is_none()) {
            // The link went meanwhile. That is no fault of this hub, and is just when the node needs it.
            Err(_) if outage.is_none() && self.api.renewal().is_err_and(|error| api::is_unreachable(&error)) => {
                self.establish(&setup, None, false)
            }
            result => result,
        });
        if let Some(Ok(())) = previous {
            message.push("the kubelet goes through the previous hub again".into());
        } else {
            message
                .extend(previous.and_then(Result::err).map(|error| format!("the previous hub failed too: {error:#}")));
            message.push(match self.abandon_hub() {
                Ok(()) => "the kubelet has its original setup".into(),
                Err(error) => format!("the rollback is incomplete: {error:#}"),
            });
        }
        message.extend((!detail.is_empty()).then(|| detail.to_owned()));
        (outcome, message.join("; "))
    }
}
