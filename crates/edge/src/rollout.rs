//! Which of the nodes that must change may start now.

use std::collections::BTreeMap;

use k8s_openapi::jiff::Timestamp;

use crate::machine::{Machine, Next, Verdict};
use crate::{Change, Goal, Node, Policy, Record, Run, State, Step};

/// All that a plan follows from.
#[derive(Clone, Copy)]
pub struct World<'a> {
    /// There is none while the spec is invalid or absent. What has begun is then finished, and nothing else is done.
    pub policy: Option<&'a Policy>,
    /// Every Node, by name.
    pub nodes: &'a BTreeMap<String, Node>,
    /// By the node's name.
    pub records: &'a BTreeMap<String, Record>,
    /// By the Job's name.
    pub runs: &'a BTreeMap<String, Run>,
    /// Whether the cluster has all that a hub needs.
    pub can_convert: bool,
    /// Whether a Job could run at all.
    pub can_run_jobs: bool,
    /// The time.
    pub now: Timestamp,
}

/// What to do now, and how things stand.
#[derive(Debug, Default)]
pub struct Plan {
    /// At most one for each node, in no need of order. Once they are done, the next plan may have more.
    pub steps: Vec<(String, Step)>,
    /// Each node that is converted or is to be, by name.
    pub entries: Vec<Entry>,
    /// Whether failures keep a node from starting.
    pub is_halted: bool,
    /// When the plan changes by itself.
    pub until: Option<Timestamp>,
}

/// How one node stands.
#[derive(Clone, Debug)]
pub struct Entry {
    /// Its name.
    pub node: String,
    /// What it is to be.
    pub goal: Goal,
    /// What that takes, if anything.
    pub change: Option<Change>,
    /// How far it is.
    pub state: State,
    /// Whether this plan makes a Job for it.
    pub is_starting: bool,
    /// What is planned, what it waits for, or the error.
    pub message: String,
    /// When a Job last began or ended there.
    pub since: Option<Timestamp>,
}

/// Runs each node's state machine, and lets as many start as the rollout allows.
pub fn plan(world: World<'_>) -> Plan {
    let blank = Record::default();
    let verdicts: Vec<_> = world.nodes.iter().filter_map(|(name, node)| judge(world, name, node, &blank)).collect();
    let mut gate = Gate::new(world, &verdicts);
    let gone = world.records.keys().filter(|name| !world.nodes.contains_key(*name));
    let mut plan = Plan { steps: gone.map(|name| (name.clone(), Step::Forget)).collect(), ..Plan::default() };

    for (machine, Verdict { mut state, mut message, next, holds_slot, until }) in verdicts {
        let change = Change::between(machine.record, &machine.goal);
        let step = match (next, world.policy) {
            (Next::Do(step), _) => Some(*step),
            (Next::Attempt(number), Some(policy)) => match gate.admit(policy, &machine.goal, holds_slot) {
                Ok(()) => Some(machine.start(policy, number)),
                Err(hold) => {
                    plan.is_halted |= hold == Hold::Failures;
                    let change = change.map(|change| change.to_string()).unwrap_or_default();
                    (state, message) = (State::Pending, format!("{change}{}", hold.explanation()));
                    None
                }
            },
            _ => None,
        };
        state = if step.is_some() { State::Changing } else { state };
        let is_starting = matches!(step, Some(Step::Start(..)));
        plan.steps.extend(step.map(|step| (machine.name.to_owned(), step)));
        plan.until = plan.until.into_iter().chain(until).min();
        let since = machine.record.since.as_ref().map(|since| since.0);
        plan.entries.push(Entry {
            node: machine.name.to_owned(),
            goal: machine.goal,
            change,
            state,
            is_starting,
            message,
            since,
        });
    }
    plan
}

/// Gives nothing for a plain node that is to stay so.
fn judge<'a>(world: World<'a>, name: &'a str, node: &'a Node, blank: &'a Record) -> Option<(Machine<'a>, Verdict)> {
    let stored = world.records.get(name);
    let record = stored.unwrap_or(blank);
    let goal = world.policy.map_or_else(|| record.last_goal(), |policy| policy.goal(name, node));
    if stored.is_none() && goal.role.is_none() {
        return None;
    }
    let run = record.attempt.as_ref().and_then(|attempt| world.runs.get(&attempt.job));
    let machine =
        Machine { name, node, record, is_stored: stored.is_some(), run, policy: world.policy, goal, now: world.now };
    let verdict = machine.verdict();
    Some((machine, verdict))
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Hold {
    Pause,
    Prerequisites,
    Failures,
    Slots,
}

impl Hold {
    fn explanation(self) -> &'static str {
        match self {
            Self::Pause | Self::Slots => "",
            Self::Prerequisites => ", once the prerequisites are met",
            Self::Failures => ", but failures have stopped the rollout",
        }
    }
}

struct Gate<'a> {
    world: World<'a>,
    free_slots: usize,
    /// The slots without a Job. A node that comes back to an interrupted change may find its own taken meanwhile.
    idle_slots: usize,
    failed_conversions: usize,
    failed_reverts: usize,
}

impl<'a> Gate<'a> {
    fn new(world: World<'a>, verdicts: &[(Machine<'_>, Verdict)]) -> Self {
        let slots = world.policy.map_or(0, |policy| policy.slots(verdicts.len()));
        let holders = || verdicts.iter().filter(|(_, verdict)| verdict.holds_slot);
        let free_slots = slots.saturating_sub(holders().count());
        let idle_slots =
            slots.saturating_sub(holders().filter(|(machine, _)| machine.record.attempt.is_some()).count());
        let [failed_conversions, failed_reverts] = [false, true].map(|of_reverts| failures(verdicts, of_reverts));
        Self { world, free_slots, idle_slots, failed_conversions, failed_reverts }
    }

    /// A node that has its slot already was interrupted, and must not be left halfway because of others.
    fn admit(&mut self, policy: &Policy, goal: &Goal, has_slot: bool) -> Result<(), Hold> {
        // The way back stays open, whatever is wrong with the way there.
        let failures = if goal.is_revert() { self.failed_reverts } else { self.failed_conversions };
        if policy.is_paused {
            Err(Hold::Pause)
        } else if !self.world.can_run_jobs || !(self.world.can_convert || goal.is_revert()) {
            Err(Hold::Prerequisites)
        } else if !has_slot && failures >= policy.max_failures {
            Err(Hold::Failures)
        } else {
            self.free_slots = self.free_slots.checked_sub((!has_slot).into()).ok_or(Hold::Slots)?;
            self.idle_slots = self.idle_slots.checked_sub(1).ok_or(Hold::Slots)?;
            Ok(())
        }
    }
}

/// A refusal is none: it has done no harm, and says nothing about the next node.
fn failures(verdicts: &[(Machine<'_>, Verdict)], of_reverts: bool) -> usize {
    let alike = || verdicts.iter().filter(|(machine, _)| machine.goal.is_revert() == of_reverts);
    let failed = alike().filter(|(_, verdict)| verdict.state == State::Failed);
    let silenced =
        alike().filter(|(machine, verdict)| verdict.state == State::Unreachable && machine.run == Some(&Run::Running));
    // One node that goes silent under a convertor may be bad luck. More may be our doing.
    failed.count() + silenced.count().saturating_sub(1)
}
