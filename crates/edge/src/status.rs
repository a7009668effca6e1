//! The resource's status, from a plan.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use k8s_openapi::jiff::Timestamp;
use nodewise_api_yurt::{Counts, NodeCondition, Role, YurtClusterStatus};

use crate::{Entry, Plan, State, shortened};

/// A third of what etcd takes for the whole object.
const MAX_NODES_BYTES: usize = 512 * 1024;
/// Errors are long, and must leave room for the states of the other nodes. The rest are in the records.
const MAX_ERRORS_BYTES: usize = 96 * 1024;
/// With more nodes, each has only its state and any error.
const MAX_NODES_IN_DETAIL: usize = 1000;

/// What a status tells besides the plan.
#[derive(Clone, Copy, Debug, Default)]
pub struct Circumstances<'a> {
    /// The resource's.
    pub generation: Option<i64>,
    /// Its conditions so far, whose times are kept.
    pub earlier: &'a [Condition],
    /// What is wrong with the spec.
    pub invalid: Option<&'a str>,
    /// The prerequisites that are missing.
    pub missing: &'a [String],
    /// What is wrong with the components.
    pub unready: &'a [String],
    /// Whether the spec says `paused`.
    pub is_paused: bool,
    /// Whether the resource is being deleted.
    pub is_deleting: bool,
}

/// The whole status. Its size is bounded, whatever the number of nodes and the length of their errors.
pub fn status(plan: &Plan, around: &Circumstances<'_>, now: Timestamp) -> YurtClusterStatus {
    let counts = count(&plan.entries);
    let (phase, reason, message) = summary(plan, around, counts);
    let condition = |type_: &str, is_true: bool, reason: &str, message: &str| {
        let status = if is_true { "True" } else { "False" };
        let same = around.earlier.iter().find(|earlier| earlier.type_ == type_ && earlier.status == status);
        Condition {
            type_: type_.to_owned(),
            status: status.to_owned(),
            reason: reason.to_owned(),
            message: shortened(message),
            last_transition_time: same.map_or(Time(now), |same| same.last_transition_time.clone()),
            observed_generation: around.generation,
        }
    };
    let unless = |type_, problems: &str, good, bad| {
        condition(type_, problems.is_empty(), if problems.is_empty() { good } else { bad }, problems)
    };
    let is_ready =
        !around.is_deleting && around.invalid.is_none() && unsettled(counts) == 0 && around.missing.is_empty();
    let has_failed = matches!(phase, "Invalid" | "Blocked" | "Failed");
    let node_conditions = node_conditions(&plan.entries, around.generation);
    YurtClusterStatus {
        phase: Some(phase.to_owned()),
        failure_reason: has_failed.then(|| reason.to_owned()),
        failure_message: has_failed.then(|| shortened(&message)),
        observed_generation: around.generation,
        conditions: vec![
            unless("Valid", around.invalid.unwrap_or_default(), "Valid", "InvalidConfiguration"),
            unless("PrerequisitesMet", &around.missing.join("; "), "PrerequisitesMet", "PrerequisiteMissing"),
            unless("ComponentsReady", &around.unready.join("; "), "ComponentsReady", "ComponentNotReady"),
            condition("Ready", is_ready, reason, &message),
        ],
        counts: Some(counts),
        omitted_nodes: i32::try_from(plan.entries.len() - node_conditions.len()).unwrap_or(i32::MAX),
        node_conditions,
    }
}

fn count(entries: &[Entry]) -> Counts {
    let mut counts = Counts::default();
    for entry in entries {
        *match (entry.state, entry.goal.role) {
            (State::Settled, Some(Role::Edge)) => &mut counts.edge,
            (State::Settled, Some(Role::Cloud)) => &mut counts.cloud,
            (State::Settled, None) => continue,
            (State::Pending, _) => &mut counts.pending,
            (State::Changing, _) => &mut counts.changing,
            (State::Unreachable, _) => &mut counts.unreachable,
            (State::Failed | State::Refused, _) => &mut counts.failed,
            (State::Abandoned, _) => &mut counts.abandoned,
        } += 1;
    }
    counts
}

fn unsettled(counts: Counts) -> i32 {
    counts.pending + counts.changing + counts.unreachable + counts.failed
}

/// The phase, and the reason and message of `Ready`.
fn summary(plan: &Plan, around: &Circumstances<'_>, counts: Counts) -> (&'static str, &'static str, String) {
    let Counts { edge, cloud, pending, changing, unreachable, failed, .. } = counts;
    let left = format!("{pending} pending, {changing} changing, {unreachable} unreachable, {failed} failed");
    let worst = plan.entries.iter().min_by_key(|entry| entry.state).filter(|entry| entry.state <= State::Unreachable);
    let worst = worst.map(|entry| format!("; {}: {}", entry.node, entry.message)).unwrap_or_default();
    let (phase, reason, message) = if let Some(invalid) = around.invalid {
        ("Invalid", "InvalidConfiguration", invalid.to_owned())
    } else if around.is_paused {
        ("Paused", "Paused", format!("nothing changes while spec.paused is set: {left}"))
    } else if !around.missing.is_empty() {
        ("Blocked", "PrerequisiteMissing", around.missing.join("; "))
    } else if plan.is_halted {
        let message = format!("failures have stopped the rollout, until the spec or a retry annotation changes{worst}");
        (if changing == 0 { "Failed" } else { "Converting" }, "RolloutStopped", message)
    } else if failed > 0 && changing + pending == 0 {
        ("Failed", "NodesFailed", format!("{left}{worst}"))
    } else if unsettled(counts) > 0 {
        (
            "Converting",
            if changing + pending == 0 { "NodesUnreachable" } else { "Converting" },
            format!("{left}{worst}"),
        )
    } else {
        ("Succeed", "Converged", format!("edge nodes: {edge}, cloud nodes: {cloud}"))
    };
    match (around.is_deleting, reason) {
        (true, "Converting" | "Converged") => {
            ("Deleting", "Deleting", format!("the nodes are being reverted: {left}{worst}"))
        }
        (true, _) => ("Deleting", reason, message),
        (false, _) => (phase, reason, message),
    }
}

fn node_conditions(entries: &[Entry], generation: Option<i64>) -> BTreeMap<String, NodeCondition> {
    let is_detailed = entries.len() <= MAX_NODES_IN_DETAIL;
    let mut entries: Vec<_> = entries.iter().collect();
    entries.sort_by_key(|entry| entry.state);
    let (mut room, mut room_for_errors, mut conditions) = (MAX_NODES_BYTES, MAX_ERRORS_BYTES, BTreeMap::new());
    for entry in entries {
        let mut condition = node_condition(entry, generation, is_detailed);
        if entry.state != State::Pending {
            match room_for_errors.checked_sub(encoded_size(&condition.message) - 2) {
                Some(rest) => room_for_errors = rest,
                None => condition.message.clear(),
            }
        }
        let Some(rest) = room.checked_sub(entry.node.len() + 4 + encoded_size(&condition)) else { break };
        room = rest;
        conditions.insert(entry.node.clone(), condition);
    }
    conditions
}

/// The API server writes three of the characters in six bytes each.
fn encoded_size(value: &impl serde::Serialize) -> usize {
    let encoded = serde_json::to_vec(value).unwrap_or_default();
    encoded.iter().map(|byte| if b"<>&".contains(byte) { 6 } else { 1 }).sum::<usize>().max(2)
}

fn node_condition(entry: &Entry, generation: Option<i64>, is_detailed: bool) -> NodeCondition {
    let (settled, reason) = match entry.goal.role {
        Some(Role::Edge) => ("Edge", "EdgeNodeConvert"),
        Some(Role::Cloud) => ("Cloud", "CloudNodeConvert"),
        None => ("Plain", "NodeRevert"),
    };
    let state = match entry.state {
        State::Settled => settled.to_owned(),
        State::Changing if entry.goal.role.is_none() => "Reverting".to_owned(),
        State::Changing => "Converting".to_owned(),
        other => format!("{other:?}"),
    };
    let is_settled = entry.state == State::Settled;
    NodeCondition {
        state,
        status: if is_settled { "True" } else { "False" }.to_owned(),
        reason: reason.to_owned(),
        message: if is_detailed || entry.state != State::Pending { entry.message.clone() } else { String::new() },
        last_transition_time: entry.since.filter(|_| is_detailed).map(Time),
        observed_generation: generation.filter(|_| is_settled && is_detailed),
    }
}
