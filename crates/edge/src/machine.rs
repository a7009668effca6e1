//! The state machine of one node.
//!
//! It looks only at what is wanted now and at what is recorded, so any crash resumes and any series of switches ends
//! in the last. A Job that runs is left to end, whatever is wanted by then.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use nodewise_api_yurt::{Left, Order, Outcome, Report};

use crate::change::a;
use crate::policy::DEFAULT_TIMEOUT_SECONDS;
use crate::{Attempt, Change, Goal, Host, Node, Policy, Record, Setback, digest, shortened};

/// An attempt that is interrupted so often has failed.
const MAX_ATTEMPTS: u32 = 5;
/// A convertor may wait for the lock, a hub and a kubelet, and then for the earlier hub and the original kubelet.
const TIMEOUTS_PER_RUN: u32 = 8;
/// A node that a bad hub has cut off is back, with its failure, within this many.
const TIMEOUTS_OF_SILENCE: u32 = 3;

/// What has become of a Job.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Run {
    /// The convertor has not started. There may be a known obstacle, such as an image that cannot be pulled.
    Waiting(Option<String>),
    /// The kubelet has turned its pod away, for this reason.
    Rejected(String),
    /// The convertor runs.
    Running,
    /// It has ended, and said how.
    Reported(Report),
    /// It has ended without a word, for this reason.
    Lost(String),
}

/// One thing to do for a node.
#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    /// Store this record.
    Save(Record, Option<News>),
    /// Store this record, and then make the Job of its attempt.
    Start(Record, Order, News),
    /// Give the Node this record's marks, and then store it.
    Mark(Record),
    /// Take our marks off the Node and its pods, if it exists, and then delete the record.
    Forget,
}

/// What is worth an Event.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct News {
    /// Whether it needs attention.
    pub is_bad: bool,
    /// One word for programs.
    pub reason: &'static str,
    /// For people.
    pub message: String,
}

/// How a node stands. Those that need attention sort first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum State {
    /// Its change has failed.
    Failed,
    /// The convertor does not handle such a host.
    Refused,
    /// It must change, and is not Ready.
    Unreachable,
    /// It is changing.
    Changing,
    /// It has been given up.
    Abandoned,
    /// It waits for its turn.
    Pending,
    /// It is as declared.
    Settled,
}

/// What the machine makes of a node, before the rollout has its say.
pub(crate) struct Verdict {
    pub state: State,
    pub message: String,
    pub next: Next,
    /// Whether it counts against `maxUnavailable`.
    pub holds_slot: bool,
    /// When the verdict changes by itself.
    pub until: Option<Timestamp>,
}

pub(crate) enum Next {
    Nothing,
    /// Bookkeeping, which nothing holds up.
    Do(Box<Step>),
    /// The attempt of this number, when the rollout allows.
    Attempt(u32),
}

impl Verdict {
    fn new(state: State, message: impl Into<String>) -> Self {
        Self { state, message: message.into(), next: Next::Nothing, holds_slot: false, until: None }
    }

    fn doing(step: Step) -> Self {
        Self { next: Next::Do(Box::new(step)), ..Self::new(State::Changing, "") }
    }
}

pub(crate) struct Machine<'a> {
    pub name: &'a str,
    pub node: &'a Node,
    /// A blank one if none is stored.
    pub record: &'a Record,
    pub is_stored: bool,
    pub run: Option<&'a Run>,
    /// Without one, nothing new is begun.
    pub policy: Option<&'a Policy>,
    pub goal: Goal,
    pub now: Timestamp,
}

impl Machine<'_> {
    pub fn verdict(&self) -> Verdict {
        let (record, node) = (self.record, self.node);
        if node.is_abandoned {
            return self.when_abandoned();
        }
        if self.is_stored && record.uid != node.uid {
            // The same machine may have registered anew, or another under its name.
            let host = if record.may_have_hub() { Host::Unknown } else { Host::Plain };
            let record = Record { uid: node.uid.clone(), host, role: record.role, ..Record::default() };
            return Verdict::doing(Step::Save(record, None));
        }
        if let Some(attempt) = &record.attempt {
            return self.follow(attempt);
        }
        let is_there = record.host_is_as(&self.goal) && record.role == self.goal.role;
        if is_there && self.is_stored && self.policy.is_some() && self.goal == Goal::default() {
            return Verdict::doing(Step::Forget);
        }
        let marks = record.due_marks(node);
        // Marks that admission refuses must not bar the way back.
        let is_leaving = self.policy.is_some() && self.goal.role.is_none() && marks.is_some();
        if !is_leaving && (record.marks != marks || marks.is_some_and(|marks| !node.bears(marks))) {
            // It has had no other verdict yet, so its failure or its slot would not count.
            return Verdict { holds_slot: !is_there, ..Verdict::doing(Step::Mark(Record { marks, ..record.clone() })) };
        }
        match self.policy {
            Some(_) if is_there && record.setback.is_some() => {
                Verdict::doing(Step::Save(Record { setback: None, ..record.clone() }, None))
            }
            Some(policy) if !is_there => self.approach(policy),
            Some(_) => Verdict::new(State::Settled, ""),
            None => self.as_it_is(),
        }
    }

    fn when_abandoned(&self) -> Verdict {
        let is_final = self.policy.is_some_and(|policy| policy.is_final && !policy.is_paused);
        if self.is_stored && is_final {
            Verdict::doing(Step::Forget)
        } else if self.record.attempt.is_some() {
            self.withdraw(None)
        } else if self.is_stored || self.goal.role.is_some() {
            Verdict::new(State::Abandoned, "given up by its annotation, and left as it is")
        } else {
            Verdict::new(State::Settled, "")
        }
    }

    /// Drops the attempt without counting it. Nobody can tell how far its convertor has come.
    fn withdraw(&self, news: Option<News>) -> Verdict {
        Verdict::doing(Step::Save(Record { attempt: None, host: Host::Unknown, ..self.record.clone() }, news))
    }

    fn as_it_is(&self) -> Verdict {
        match &self.record.setback {
            Some(setback) => standing(setback).unwrap_or_else(|| Verdict::new(State::Pending, &setback.message)),
            None if self.record.host == Host::Unknown => Verdict::new(State::Pending, ""),
            None => Verdict::new(State::Settled, ""),
        }
    }

    /// The node is not as declared, and no Job is under way.
    fn approach(&self, policy: &Policy) -> Verdict {
        let record = self.record;
        if record.host_is_as(&self.goal) {
            if policy.is_paused {
                return Verdict::new(State::Pending, Change::Relabel.to_string());
            }
            let relabelled = Record { uid: self.node.uid.clone(), role: self.goal.role, ..record.clone() };
            return Verdict::doing(Step::Save(relabelled, None));
        }
        if !self.node.runs_linux() {
            return Verdict::new(State::Refused, "it does not run Linux");
        }
        let is_current = |attempt: &Attempt| attempt.goal == self.goal && attempt.retry == policy.retry_of(self.node);
        let setback = record.setback.as_ref().filter(|setback| is_current(&setback.attempt));
        if let Some(verdict) = setback.and_then(standing) {
            return verdict;
        }
        if self.node.ready_since.is_none() {
            return self.unreachable(setback.is_some());
        }
        let Some(Setback { attempt, message, .. }) = setback else {
            return Verdict { next: Next::Attempt(1), ..Verdict::new(State::Pending, "") };
        };
        let due = self.later(self.since(), 1 << attempt.number.saturating_sub(1));
        let next = if due.is_some() { Next::Nothing } else { Next::Attempt(attempt.number + 1) };
        let message = format!("attempt {} was interrupted: {message}", attempt.number);
        Verdict { next, holds_slot: true, until: due, ..Verdict::new(State::Changing, message) }
    }

    /// One that we may have upset keeps its slot for a while, so that a fault of ours does not spread at full speed.
    fn unreachable(&self, was_touched: bool) -> Verdict {
        let until =
            self.later(self.since(), self.timeout().saturating_mul(TIMEOUTS_OF_SILENCE)).filter(|_| was_touched);
        let message = "it is not Ready; to give it up, annotate it with operator.openyurt.io/abandon=true";
        Verdict { holds_slot: until.is_some(), until, ..Verdict::new(State::Unreachable, message) }
    }

    fn follow(&self, attempt: &Attempt) -> Verdict {
        let unsure = |outcome, message| self.end(attempt, &Report { outcome, left: Left::Parts, message });
        let obstacle = match self.run {
            None => return unsure(Outcome::Interrupted, "its Job was never made, or was deleted".to_owned()),
            Some(Run::Lost(why)) => return unsure(Outcome::Interrupted, why.clone()),
            Some(Run::Reported(report)) => return self.end(attempt, report),
            Some(Run::Rejected(why)) => {
                return self
                    .end(attempt, &Report { outcome: Outcome::Refused, left: Left::Unseen, message: why.clone() });
            }
            Some(Run::Waiting(obstacle)) => obstacle.as_deref(),
            Some(Run::Running) => None,
        };
        let has_started = self.run == Some(&Run::Running);
        let Some(ready_since) = self.node.ready_since else {
            if has_started {
                return self.unreachable(true);
            }
            // Or it would start whenever the node is back, whatever the spec and the rollout say by then.
            let why = "it stopped being Ready before its Job started";
            return self.withdraw(Some(news_of_end(self.name, &attempt.goal, Outcome::Interrupted, why)));
        };
        let patience = self.timeout().saturating_mul(if has_started { TIMEOUTS_PER_RUN } else { 1 });
        match (self.later(self.since().max(ready_since), patience), obstacle) {
            (_, Some(why)) if self.policy.is_some() && attempt.goal != self.goal => {
                unsure(Outcome::Interrupted, why.into())
            }
            (None, Some(why)) => {
                // A hub's image that does not come would not come for the next node either. A revert needs none.
                let outcome = if attempt.goal.is_revert() { Outcome::Refused } else { Outcome::Failed };
                unsure(outcome, format!("the convertor could not start: {why}"))
            }
            (None, None) if has_started => unsure(Outcome::Interrupted, format!("it did not end within {patience} s")),
            (None, None) => unsure(Outcome::Interrupted, format!("the Job's pod did not start within {patience} s")),
            (until, _) => Verdict {
                holds_slot: true,
                until,
                ..Verdict::new(State::Changing, shortened(obstacle.unwrap_or_default()))
            },
        }
    }

    fn end(&self, attempt: &Attempt, report: &Report) -> Verdict {
        let (before, goal) = (self.record, &attempt.goal);
        let (host, role) = match (report.outcome, report.left) {
            (Outcome::Done, _) => (goal.host(), goal.role),
            (_, Left::Nothing) => (Host::Plain, before.role.filter(|_| before.host == Host::Plain)),
            (_, Left::Unseen) => (before.host.clone(), before.role),
            (_, Left::Hub) if before.host != Host::Plain => (before.host.clone(), before.role),
            _ => (Host::Unknown, before.role),
        };
        let message = shortened(&report.message);
        let news = news_of_end(self.name, goal, report.outcome, &message);
        let setback = Some(Setback { attempt: attempt.clone(), outcome: report.outcome, message });
        let setback = setback.filter(|_| report.outcome != Outcome::Done);
        let record = Record { host, role, attempt: None, setback, since: Some(Time(self.now)), ..before.clone() };
        // No other node starts until the outcome counts.
        Verdict { holds_slot: true, ..Verdict::doing(Step::Save(record, Some(news))) }
    }

    pub fn start(&self, policy: &Policy, number: u32) -> Step {
        let (name, goal) = (self.name, self.goal.clone());
        let news = match goal.role.filter(|_| !goal.is_revert()) {
            Some(role) => {
                News { is_bad: false, reason: "Converting", message: format!("{name} is becoming {}", a(role)) }
            }
            None => News { is_bad: false, reason: "Reverting", message: format!("{name} is losing its hub") },
        };
        // A Job's name must do for a label.
        let hint: String = name.chars().take_while(|next| *next != '.').take(26).collect();
        let job = format!("nodewise-convertor-{hint}-{}", digest(&format!("{name} {} {number}", self.now)));
        let order = policy.order(name, self.node, &goal);
        let (retry, timeout_seconds) = (policy.retry_of(self.node), Some(order.timeout_seconds));
        let attempt = Some(Attempt { goal, job, number, retry, timeout_seconds });
        let (uid, since) = (self.node.uid.clone(), Some(Time(self.now)));
        Step::Start(Record { uid, attempt, setback: None, since, ..self.record.clone() }, order, news)
    }

    /// A later spec can give a Job more time than its order has, but never less.
    fn timeout(&self) -> u32 {
        let ordered = self.record.attempt.as_ref().and_then(|attempt| attempt.timeout_seconds);
        ordered.max(self.policy.map(|policy| policy.timeout_seconds)).unwrap_or(DEFAULT_TIMEOUT_SECONDS)
    }

    fn since(&self) -> Timestamp {
        self.record.since.as_ref().map_or(Timestamp::UNIX_EPOCH, |since| since.0)
    }

    /// So many seconds after `start`, unless that has passed.
    fn later(&self, start: Timestamp, seconds: u32) -> Option<Timestamp> {
        start.checked_add(SignedDuration::from_secs(seconds.into())).ok().filter(|due| *due > self.now)
    }
}

/// The verdict on a setback that is not tried again unasked.
fn standing(Setback { attempt, outcome, message }: &Setback) -> Option<Verdict> {
    match outcome {
        Outcome::Refused => Some(Verdict::new(State::Refused, message)),
        Outcome::Interrupted if attempt.number < MAX_ATTEMPTS => None,
        Outcome::Interrupted => {
            Some(Verdict::new(State::Failed, format!("interrupted {MAX_ATTEMPTS} times: {message}")))
        }
        Outcome::Failed | Outcome::Done => Some(Verdict::new(State::Failed, message)),
    }
}

fn news_of_end(name: &str, goal: &Goal, outcome: Outcome, why: &str) -> News {
    let (reason, message) = match (outcome, goal.role.filter(|_| !goal.is_revert())) {
        (Outcome::Done, Some(role)) => ("Converted", format!("{name} is {}", a(role))),
        (Outcome::Done, None) => ("Reverted", format!("{name} is on its original kubelet setup")),
        (Outcome::Failed, Some(_)) => ("ConvertFailed", format!("{name}: {why}")),
        (Outcome::Failed, None) => ("RevertFailed", format!("{name}: {why}")),
        (Outcome::Refused, _) => ("Refused", format!("{name}: {why}")),
        (Outcome::Interrupted, _) => ("Interrupted", format!("{name}: {why}")),
    };
    News { is_bad: outcome != Outcome::Done, reason, message }
}
