use k8s_openapi::jiff::Timestamp;
use nodewise_api_yurt::{Outcome, Role, YurtClusterStatus};
use serde_json::json;

use super::cluster::Cluster;
use crate::{Circumstances, Entry, Goal, Plan, State, status};

fn headline(status: &YurtClusterStatus) -> String {
    let ready = status.conditions.last().unwrap();
    format!("{} {}={} {}", status.phase.as_ref().unwrap(), ready.type_, ready.status, ready.reason)
}

#[test]
fn the_phase_and_ready_follow_the_rollout() {
    let mut cluster = Cluster::new(&["a", "b", "c"], &json!({"edgeNodes": {"pattern": "."}}));
    let usual = Circumstances { generation: Some(7), ..Circumstances::default() };
    let of = |cluster: &Cluster, around| status(&cluster.plan(), &around, cluster.now);
    let first = of(&cluster, usual);
    assert_eq!(headline(&first), "Converting Ready=False Converting");
    assert_eq!(headline(&of(&cluster, Circumstances { is_paused: true, ..usual })), "Paused Ready=False Paused");
    assert_eq!(headline(&of(&cluster, Circumstances { is_deleting: true, ..usual })), "Deleting Ready=False Deleting");
    let missing = ["a role".to_owned()];
    assert_eq!(
        headline(&of(&cluster, Circumstances { missing: &missing, ..usual })),
        "Blocked Ready=False PrerequisiteMissing"
    );

    cluster.finish("a", Outcome::Done);
    cluster.finish("b", Outcome::Failed);
    let stopped = of(&cluster, Circumstances { earlier: &first.conditions, ..usual });
    assert_eq!(headline(&stopped), "Failed Ready=False RolloutStopped");
    assert!(stopped.failure_message.unwrap().ends_with("; b: the cause"));
    assert_eq!(stopped.conditions[3].last_transition_time, first.conditions[3].last_transition_time);
    assert_eq!(
        json!(stopped.node_conditions["a"]),
        json!({"state": "Edge", "status": "True", "reason": "EdgeNodeConvert", "observedGeneration": 7, "lastTransitionTime": "1970-01-01T00:00:00Z"})
    );

    cluster.declare(&json!({"edgeNodes": {"names": ["a"]}}));
    let done = of(&cluster, Circumstances { unready: &missing, ..usual });
    assert_eq!((headline(&done), done.node_conditions.len()), ("Succeed Ready=True Converged".into(), 1));
    let invalid = of(&cluster, Circumstances { invalid: Some("a pattern"), ..usual });
    assert_eq!(headline(&invalid), "Invalid Ready=False InvalidConfiguration");
}

fn status_of_5000(name_length: usize, state: impl Fn(usize) -> State) -> (YurtClusterStatus, usize) {
    let entry = |number| Entry {
        node: format!("{number:0name_length$}"),
        goal: Goal { role: Some(Role::Cloud), hub: None },
        change: None,
        state: state(number),
        is_starting: false,
        message: if state(number) == State::Failed { "\"".repeat(2048) } else { String::new() },
        since: Some(Timestamp::UNIX_EPOCH),
    };
    let plan = Plan { entries: (0..5000).map(entry).collect(), ..Plan::default() };
    let status = status(&plan, &Circumstances::default(), Timestamp::UNIX_EPOCH);
    let size = serde_json::to_vec(&status).unwrap().len();
    (status, size)
}

#[test]
fn the_status_of_5000_nodes_is_bounded_and_leads_with_their_errors() {
    let (usual, size) = status_of_5000(32, |number| if number == 4999 { State::Failed } else { State::Settled });
    assert_eq!((usual.node_conditions.len(), usual.omitted_nodes), (5000, 0), "{size}");

    let (long, size) = status_of_5000(253, |number| if number == 4999 { State::Failed } else { State::Settled });
    assert!(size < 530 * 1024 && long.omitted_nodes > 0, "{size}");
    assert_eq!(long.node_conditions.last_key_value().unwrap().1.message.len(), 2048);

    let (failed, size) = status_of_5000(253, |_| State::Failed);
    assert!(size < 530 * 1024, "{size}");
    assert_eq!(failed.counts.unwrap().failed, 5000);
}
