//! The brake on removing a label from many nodes.

use super::lab::{self, Master, count_nodes_with, events};
use crate::support::features::apply_rules;
use crate::support::{eventually, eventually_equal, patch, run};

const GPU: &str = "label F/gpu=true";

fn held(master: &Master) -> u64 {
    master.metric("nodewise_master_held_labels")
}

#[test]
#[ignore = "needs a cluster; run hack/test"]
fn a_deleted_rule_takes_its_label_from_no_node_until_the_command_in_the_event_is_run() {
    lab::reset(12, |_| "{}".to_owned());
    let mut master = Master::start(&[]);
    apply_rules("gpu", "[{name: a, labels: {gpu: 'true'}}]");
    eventually_equal(|| count_nodes_with(GPU), &12);
    run("kubectl delete nfr gpu");
    eventually_equal(|| held(&master), &1);
    let note = eventually(|| events("RemovalHeld", "nodewise-brake").pop().ok_or("no Event".to_owned()));

    drop(master);
    master = Master::start(&[]);
    assert_eq!((master.catch_up("n0"), held(&master), count_nodes_with(GPU)), (0, 1, 12));

    run(&note[note.find("kubectl").unwrap()..note.find(" ;").unwrap()]);
    eventually_equal(|| (count_nodes_with(GPU), held(&master)), &(0, 0));
    eventually_equal(
        || run("kubectl -n lab get configmap nodewise-brake -o jsonpath={.metadata.annotations}"),
        &String::new(),
    );
}

#[test]
#[ignore = "needs a cluster; run hack/test"]
fn a_rollout_is_stopped_across_a_restart_and_undoing_it_needs_no_release() {
    let flags = ["-brake-nodes=3", "-brake-percent=10"];
    let ask = |node: usize, value: Option<&str>| {
        patch(&format!("-n lab nodefeature n{node}"), &serde_json::json!({"spec": {"labels": {"gpu": value}}}));
    };
    lab::reset(6, |_| "{labels: {gpu: 'true'}}".to_owned());
    let mut master = Master::start(&flags);
    eventually_equal(|| count_nodes_with(GPU), &6);
    ask(0, None);
    ask(1, None);
    eventually_equal(|| count_nodes_with(GPU), &4);
    let record = || run("kubectl -n lab get configmap nodewise-brake --ignore-not-found -o jsonpath={.data}");
    eventually_equal(|| record().contains(r#"\"removed\": 2"#), &true);

    drop(master);
    master = Master::start(&flags);
    ask(2, None);
    eventually_equal(|| held(&master), &1);
    assert_eq!((master.catch_up("n2"), count_nodes_with(GPU)), (0, 4));

    (0..3).for_each(|node| ask(node, Some("true")));
    eventually_equal(|| (count_nodes_with(GPU), held(&master), record().contains("gpu")), &(6, 0, false));
}
