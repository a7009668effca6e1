//! From Node Feature Discovery to Nodewise, and back.

use std::thread::sleep;
use std::time::Duration;

use super::upstream::{BareCluster, NVIDIAS_VALUES, Upstream};
use crate::public_data::data;
use crate::support::features::{Labelled, assert_nothing_was_lost};
use crate::support::watch::{NodeWatch, is_bookkeeping};
use crate::support::{eventually_equal, list, name, nodes, release, run};

/// The one label that upstream lacks.
const POWER: &str = "power-meter";

/// With NVIDIA's values as they are, and leaving upstream's CRDs alone.
fn install_nodewise() {
    let values = data(NVIDIAS_VALUES);
    release::deploy(&format!("-f {} --skip-crds --set upgradeCrds=false,operator.enabled=false", values.display()));
    release::wait_until_ready("master", 1);
    release::wait_until_ready("worker", nodes::names().len());
    eventually_equal(|| list("-n nodewise nodefeatures").len(), &nodes::names().len());
}

fn our_masters(metric: &str) -> f64 {
    let metrics = release::metrics(&release::pods("master")[0]);
    let lines = metrics.lines().filter(|line| line.starts_with(metric));
    lines.map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap()).reduce(|a, b| a + b).expect(metric)
}

fn wait_for_the_power_label(is_wanted: bool) {
    for node in nodes::names() {
        eventually_equal(|| nodes::labels(&node).contains_key(&nodes::feature(POWER)), &is_wanted);
    }
}

/// Each node was written once, to add our label to it and to the list of those that the master owns.
#[track_caller]
fn assert_only_our_label_was_added(watch: &mut NodeWatch) {
    const LIST: &str = "annotation nfd.node.kubernetes.io/feature-labels=";
    let changes = watch.changes();
    assert_eq!(changes.iter().map(|change| change.node.clone()).collect::<Vec<_>>(), nodes::names(), "{changes:#?}");
    for change in changes {
        let ([old_list], [new_list, label]) = (&change.lost[..], &change.gained[..]) else { panic!("{change:#?}") };
        assert!(label.starts_with(&format!("label {}=", nodes::feature(POWER))), "{label}");
        assert!(old_list.starts_with(LIST), "{old_list}");
        assert_eq!(&new_list.replace(&format!(",{POWER}"), ""), old_list);
    }
}

fn assert_our_master_stands_by_and_says_why(watch: &mut NodeWatch) {
    eventually_equal(|| our_masters("nodewise_master_rivals") > 0.0, &true);
    let master = release::pods("master").remove(0);
    let log = run(&format!("kubectl -n nodewise logs {}", name(&master)));
    assert!(log.contains("gpu-operator"), "the log does not say where the rival is: {log}");
    let events = || list("-n nodewise events --field-selector reason=RivalMaster,type=Warning");
    eventually_equal(|| events().iter().any(|event| event["message"].to_string().contains("gpu-operator")), &true);

    // Upstream does not watch Nodes, so only ours could put this right.
    let (node, label) = (&nodes::names()[0], nodes::feature("steady-rule"));
    run(&format!("kubectl label node {node} {label}-"));
    sleep(Duration::from_secs(4));
    run(&format!("kubectl label node {node} {label}=true"));
    assert_eq!(watch.changes().len(), 2);
    assert!(our_masters("nfd_master_node_updates_total") < 1.0);
}

#[test]
#[ignore = "needs a cluster, NODEWISE_PUBLIC_DATA and upstream's programs; run hack/test"]
fn nodewise_waits_beside_upstream_takes_over_and_hands_back_with_no_label_lost() {
    let (_cluster, upstream) = (BareCluster::start(), Upstream::install());
    let (labelled, mut watch) = (Labelled::start(), NodeWatch::start());

    println!("beside upstream, whose master also reads our workers' objects");
    install_nodewise();
    wait_for_the_power_label(true);
    assert_only_our_label_was_added(&mut watch);
    assert_our_master_stands_by_and_says_why(&mut watch);

    println!("without upstream");
    drop(upstream);
    eventually_equal(|| our_masters("nodewise_master_rivals") > 0.0, &false);
    sleep(Duration::from_secs(20));
    watch.assert_no_change();
    assert!(our_masters("nfd_master_node_updates_total") < 1.0);
    assert_nothing_was_lost(&mut watch);

    println!("back to upstream");
    let _upstream = Upstream::install();
    release::uninstall();
    run("kubectl wait -n nodewise pods -l app.kubernetes.io/name=nodewise --for delete --timeout 2m");
    watch.assert_no_change();
    run("kubectl -n nodewise delete nodefeatures --all");
    wait_for_the_power_label(false);
    let mut lost = watch.changes().into_iter().flat_map(|change| change.lost).filter(|item| !is_bookkeeping(item));
    assert_eq!(lost.find(|item| !item.contains(POWER)), None);
    assert_nothing_was_lost(&mut watch);
    // This waits until upstream's master has removed all that the rules gave.
    drop(labelled);
}

#[test]
#[ignore = "needs a cluster, NODEWISE_PUBLIC_DATA and upstream's programs; run hack/test"]
fn on_nodes_that_upstream_has_left_our_master_only_adds_our_label() {
    let (_cluster, upstream) = (BareCluster::start(), Upstream::install());
    let (_labelled, mut watch) = (Labelled::start(), NodeWatch::start());
    drop(upstream);
    install_nodewise();
    wait_for_the_power_label(true);
    assert_only_our_label_was_added(&mut watch);
    assert_nothing_was_lost(&mut watch);
}
