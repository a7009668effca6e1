use nodewise_api_yurt::{Left, Outcome, Report, YurtClusterSpec};
use serde_json::{Value, json};

use super::cluster::Cluster;
use crate::{Autonomy, Policy, Run, State, Step};

const NODES: [&str; 4] = ["a", "b", "c", "d"];

fn all_edge(more: &Value) -> Value {
    let mut spec = more.clone();
    spec["edgeNodes"] = json!({"pattern": "."});
    spec
}

fn converted() -> Cluster {
    let mut cluster = Cluster::new(&NODES, &all_edge(&json!({})));
    cluster.finish_all();
    assert_eq!(cluster.jobs_made, 4);
    cluster
}

fn delete(cluster: &mut Cluster) {
    cluster.policy = Some(Policy::for_deletion(&YurtClusterSpec::default(), ""));
    cluster.settle();
}

#[test]
fn as_many_change_at_once_as_max_unavailable_allows() {
    for (limit, first) in [(Value::Null, 1), (json!(3), 3), (json!("26%"), 2), (json!("100%"), 4)] {
        let mut cluster = Cluster::new(&NODES, &all_edge(&json!({"rollout": {"maxUnavailable": limit}})));
        assert_eq!(
            (cluster.running(), cluster.label("a")),
            (NODES[..first].iter().map(|name| (*name).to_owned()).collect(), None)
        );
        cluster.finish("a", Outcome::Done);
        assert_eq!((cluster.running().len(), cluster.label("a")), (first.min(3), Some("true")));
    }
}

#[test]
fn a_node_is_touched_only_when_its_own_goal_changes() {
    let mut cluster = converted();
    let unrelated = json!({"yurtHub": {"cloud": {"tag": "new"}}, "yurtTunnel": {"agent": {"enabled": false}},
        "yurtManager": {"enabled": true}, "rollout": {"timeoutSeconds": 20}, "cloudNodes": {"names": ["d"]}});
    cluster.declare(&all_edge(&unrelated));
    cluster.finish_all();
    assert_eq!((cluster.jobs_made, cluster.label("d")), (5, Some("false")));

    cluster.node("b").retry = "again".into();
    cluster.settle();
    assert_eq!(cluster.running(), ["b"]);
}

#[test]
fn failures_stop_conversions_until_a_retry_but_never_the_way_back() {
    let spec = all_edge(&json!({"rollout": {"maxFailures": 2}}));
    let mut cluster = Cluster::new(&NODES, &spec);
    cluster.finish("a", Outcome::Done);
    cluster.finish("b", Outcome::Failed);
    cluster.finish("c", Outcome::Failed);
    cluster.wait(100_000);
    assert!(cluster.running().is_empty() && cluster.plan().is_halted);
    assert_eq!(cluster.state("b"), (State::Failed, "the cause".into()));
    assert_eq!(cluster.state("d").1, "to become an edge node, but failures have stopped the rollout");
    assert!(!cluster.records["b"].is_converted());

    let mut without_a = spec.clone();
    without_a["edgeNodes"]["excludedNames"] = json!(["a"]);
    cluster.declare(&without_a);
    assert_eq!(cluster.running(), ["a"]);
    cluster.finish_all();
    cluster.policy = Policy::new(&serde_json::from_value(without_a).unwrap(), "again").ok();
    cluster.settle();
    cluster.finish_all();
    assert_eq!(cluster.hosts.keys().collect::<Vec<_>>(), ["b", "c", "d"]);
}

#[test]
fn a_refusal_stops_nothing_and_leaves_nothing_to_revert() {
    let mut cluster = Cluster::new(&NODES, &all_edge(&json!({})));
    cluster.finish("a", Outcome::Refused);
    assert_eq!((cluster.state("a").0, cluster.running()), (State::Refused, vec!["b".to_owned()]));
    cluster.finish_all();
    delete(&mut cluster);
    cluster.finish_all();
    assert_eq!((cluster.jobs_made, cluster.records.len()), (7, 0));
}

#[test]
fn a_failed_upgrade_keeps_the_role_and_is_over_when_it_is_taken_back() {
    let mut cluster = converted();
    cluster.declare(&all_edge(&json!({"yurtVersion": "v1.8.0"})));
    cluster.finish("a", Outcome::Failed);
    assert_eq!(cluster.records["a"].autonomy(&cluster.nodes["a"]), Some(Autonomy::Unlimited));
    cluster.declare(&all_edge(&json!({})));
    assert_eq!((cluster.state("a").0, cluster.jobs_made), (State::Settled, 5));
}

#[test]
fn an_interrupted_node_keeps_its_slot_and_is_tried_five_times() {
    let mut cluster = Cluster::new(&NODES, &all_edge(&json!({})));
    for _ in 0..5 {
        assert_eq!(cluster.running(), ["a"]);
        cluster.end("a", None);
        cluster.settle();
        assert!(cluster.running().is_empty());
        cluster.wait(8);
    }
    assert_eq!(cluster.state("a"), (State::Failed, "interrupted 5 times: killed".into()));
    delete(&mut cluster);
    assert_eq!(cluster.running(), ["a"], "it may be half converted");
}

#[test]
fn an_image_that_never_comes_fails_the_node_unless_the_spec_is_mended_first() {
    let mut cluster = Cluster::new(&NODES, &all_edge(&json!({"yurtVersion": "typo"})));
    cluster.set_run("a", Run::Waiting(Some("ErrImagePull".into())));
    cluster.wait(290);
    assert_eq!(cluster.state("a"), (State::Changing, "ErrImagePull".into()));
    cluster.declare(&all_edge(&json!({"yurtVersion": "other"})));
    assert_eq!(cluster.jobs_made, 2);
    cluster.set_run("a", Run::Waiting(Some("ErrImagePull".into())));
    cluster.wait(301);
    assert_eq!(cluster.state("a"), (State::Failed, "the convertor could not start: ErrImagePull".into()));
}

#[test]
fn an_unreachable_node_blocks_no_other_and_can_be_given_up() {
    let mut cluster = converted();
    cluster.node("a").ready_since = None;
    delete(&mut cluster);
    assert_eq!((cluster.state("a").0, cluster.running()), (State::Unreachable, vec!["b".to_owned()]));

    // One that goes silent under our hands is waited for, but not for ever.
    cluster.node("b").ready_since = None;
    cluster.wait(890);
    assert_eq!(cluster.running(), ["b"]);
    cluster.wait(20);
    cluster.finish("c", Outcome::Done);
    cluster.finish("d", Outcome::Done);
    assert_eq!(cluster.records.keys().collect::<Vec<_>>(), ["a", "b"]);

    cluster.node("a").is_abandoned = true;
    cluster.nodes.remove("b");
    cluster.settle();
    assert_eq!((cluster.records.len(), cluster.label("a")), (0, None));
}

#[test]
fn a_job_that_has_not_started_when_its_node_is_lost_waits_for_a_new_turn() {
    let mut cluster = Cluster::new(&NODES, &all_edge(&json!({})));
    cluster.set_run("a", Run::Waiting(None));
    let ready_since = cluster.node("a").ready_since.take();
    cluster.settle();
    assert_eq!(cluster.state("a").0, State::Unreachable);
    assert_eq!(cluster.orders.keys().collect::<Vec<_>>(), ["b"]);

    cluster.node("a").ready_since = ready_since;
    cluster.settle();
    assert_eq!(cluster.running(), ["b"]);
    cluster.finish("b", Outcome::Failed);
    assert_eq!(cluster.state("a").1, "to become an edge node, but failures have stopped the rollout");
    delete(&mut cluster);
    assert_eq!(cluster.running(), ["a"], "its convertor may have run unseen");
}

#[test]
fn a_later_spec_never_takes_time_from_a_job() {
    let within = |seconds: u32| all_edge(&json!({"rollout": {"timeoutSeconds": seconds}}));
    let invalid = json!({"edgeNodes": {"pattern": "["}});
    for (first, later) in [(3600, within(10)), (3600, invalid), (10, within(3600))] {
        for (run, seconds) in [(Run::Waiting(None), 3600), (Run::Running, 8 * 3600)] {
            let mut cluster = Cluster::new(&["a"], &within(first));
            cluster.set_run("a", run);
            cluster.declare(&later);
            cluster.wait(seconds - 1);
            assert!(cluster.records["a"].attempt.is_some() && cluster.jobs_made == 1, "{later}");
            cluster.wait(1);
            assert!(cluster.records["a"].attempt.is_none(), "{later}");
        }
    }
}

#[test]
fn a_node_that_could_not_be_labelled_is_reverted_without_that() {
    let mut cluster = Cluster::new(&["a"], &all_edge(&json!({})));
    cluster.end("a", Some(Outcome::Done));
    let (node, saved) = cluster.plan().steps.remove(0);
    cluster.take(&node, saved, false);
    assert!(matches!(cluster.plan().steps[..], [(_, Step::Mark(_))]));
    cluster.policy = Some(Policy::for_deletion(&YurtClusterSpec::default(), ""));
    assert!(matches!(cluster.plan().steps[..], [(_, Step::Start(..))]));
}

#[test]
fn a_pause_a_bad_spec_and_a_missing_prerequisite_each_begin_nothing() {
    let mut cluster = converted();
    let before = cluster.records.clone();
    cluster.declare(&json!({"edgeNodes": {"pattern": "[", "excludedNames": ["a"]}}));
    cluster.declare(
        &json!({"paused": true, "edgeNodes": {"names": ["a"]}, "cloudNodes": {"names": ["b"]}, "yurtVersion": "2"}),
    );
    let plans = ["a", "b", "c"].map(|node| cluster.state(node).1);
    assert_eq!(plans, ["to have its hub updated", "to become a cloud node", "to be reverted"]);
    cluster.lacks_prerequisite = true;
    cluster.declare(&all_edge(&json!({"yurtVersion": "2"})));
    assert_eq!((&cluster.records, cluster.jobs_made), (&before, 4));
}

#[test]
fn a_role_without_a_hub_is_only_a_label() {
    let spec = all_edge(&json!({"yurtHub": {"edge": {"enabled": false}}}));
    let mut cluster = Cluster::new(&["a"], &spec);
    assert_eq!((cluster.jobs_made, cluster.label("a"), cluster.nodes["a"].autonomy), (0, Some("true"), None));
    cluster.node("a").labels.clear();
    cluster.settle();
    assert_eq!(cluster.label("a"), Some("true"));
    delete(&mut cluster);
    assert_eq!((cluster.jobs_made, cluster.label("a"), cluster.records.len()), (0, None, 0));
}

#[test]
fn a_node_that_registers_anew_is_looked_at_again() {
    let mut cluster = converted();
    cluster.node("a").uid = "2".into();
    cluster.settle();
    assert_eq!(cluster.running(), ["a"]);
}

#[test]
fn a_second_node_that_goes_silent_under_a_convertor_stops_the_rollout() {
    let mut cluster = Cluster::new(&NODES, &all_edge(&json!({})));
    for node in ["a", "b"] {
        cluster.node(node).ready_since = None;
        cluster.wait(901);
    }
    assert!(cluster.running() == ["a", "b"] && cluster.plan().is_halted);
    cluster.node("a").is_abandoned = true;
    cluster.settle();
    assert_eq!(cluster.running(), ["b", "c"]);
}

#[test]
fn a_node_on_which_no_convertor_can_work_stays_as_it_is_and_holds_up_no_other() {
    let mut cluster = converted();
    cluster.nodes.insert("windows".into(), super::ready_node(&[("kubernetes.io/os", "windows")]));
    cluster.settle();
    assert_eq!((cluster.state("windows").0, cluster.jobs_made), (State::Refused, 4));

    delete(&mut cluster);
    let blind = Report { outcome: Outcome::Refused, left: Left::Unseen, message: String::new() };
    for (node, run) in
        [("a", Run::Rejected("full".into())), ("b", Run::Reported(blind)), ("c", Run::Waiting(Some("no image".into())))]
    {
        cluster.set_run(node, run);
        cluster.wait(301);
        assert_eq!((cluster.state(node).0, cluster.label(node)), (State::Refused, Some("true")));
    }
    cluster.finish("d", Outcome::Done);
    assert_eq!(cluster.records.keys().collect::<Vec<_>>(), ["a", "b", "c"]);
}
