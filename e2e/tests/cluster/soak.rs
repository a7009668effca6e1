//! Slow tests, most of them of failure, for `hack/test --full`.

use std::thread::sleep;
use std::time::Duration;

use crate::energy::totals::{SERIES, run_short_jobs};
use crate::support::features::{Labelled, assert_nothing_was_lost, node_feature};
use crate::support::nodes;
use crate::support::prometheus::first_answer;
use crate::support::watch::NodeWatch;
use crate::support::{Temporary, apply, attempt, eventually_equal, exists, release, run};

const COMPONENTS: [&str; 4] = ["exporter", "master", "operator", "worker"];

/// Cuts every pod off from the API server until it is dropped. The kubelets stay connected.
struct Outage;

impl Outage {
    fn start() -> Self {
        Self::edit_rules("-I");
        Self
    }

    /// On a node that runs the API server itself, pods reach it from their side of a veth pair.
    fn edit_rules(action: &str) {
        for node in nodes::names() {
            for chain in ["FORWARD", "INPUT -i veth+"] {
                nodes::run_in(
                    &node,
                    &format!("iptables {action} {chain} -p tcp --dport 6443 -j REJECT --reject-with tcp-reset"),
                );
            }
        }
    }
}

impl Drop for Outage {
    fn drop(&mut self) {
        Self::edit_rules("-D");
    }
}

fn restarts() -> Vec<u64> {
    let pods = COMPONENTS.into_iter().flat_map(release::pods);
    pods.map(|pod| pod["status"]["containerStatuses"][0]["restartCount"].as_u64().unwrap()).collect()
}

#[test]
#[ignore = "needs a cluster and some minutes; run hack/test --full"]
fn every_daemon_rides_out_an_outage_and_then_catches_up() {
    release::deploy_defaults();
    let node = &nodes::names()[0];
    let (before, _object) = (restarts(), Temporary::new("-n default nodefeature during-outage"));
    let (_labelled, mut watch) = (Labelled::start(), NodeWatch::start());

    let outage = Outage::start();
    apply(&node_feature("default", "during-outage", node, "{labels: {during-outage: 'true'}}"));
    run(&format!("kubectl -n nodewise delete nodefeature/{node} service/kepler"));
    sleep(Duration::from_secs(75));
    assert!(!exists("-n nodewise service kepler"), "the operator was not cut off");
    assert!(!exists(&format!("-n nodewise nodefeature {node}")), "the worker was not cut off");
    assert!(release::metrics(&release::pods("exporter")[0]).contains("kepler_pod_cpu_watts"));
    watch.assert_no_change();

    drop(outage);
    eventually_equal(|| nodes::labels(node).contains_key(&nodes::feature("during-outage")), &true);
    eventually_equal(
        || exists(&format!("-n nodewise nodefeature {node}")) && exists("-n nodewise service kepler"),
        &true,
    );
    assert_nothing_was_lost(&mut watch);
    assert_eq!(restarts(), before);
}

/// A new API server has forgotten every watch, and at first refuses requests or knows no custom resources.
#[test]
#[ignore = "needs a cluster and some minutes; run hack/test --full"]
fn nothing_is_lost_to_a_crash_of_the_api_server() {
    release::deploy_defaults();
    let (before, _labelled, mut watch) = (restarts(), Labelled::start(), NodeWatch::start());
    run("hack/cluster crash-api");
    assert_nothing_was_lost(&mut watch);
    // Longer than any daemon waits before it tries again.
    sleep(Duration::from_secs(65));
    assert_nothing_was_lost(&mut watch);
    assert_eq!(restarts(), before);
}

#[test]
#[ignore = "needs a cluster and some minutes; run hack/test --full"]
fn killing_the_daemons_in_any_order_moves_no_label() {
    release::deploy_defaults();
    let (_labelled, mut watch) = (Labelled::start(), NodeWatch::start());
    for victims in 1..1_u8 << COMPONENTS.len() {
        let chosen = COMPONENTS.iter().enumerate().filter(|(bit, _)| victims >> bit & 1 == 1);
        for (_, component) in chosen {
            let selector = format!("-l app.kubernetes.io/component={component}");
            attempt(&format!("kubectl -n nodewise delete pods {selector} --force --grace-period 0"), "").unwrap();
        }
        sleep(Duration::from_secs(3));
    }
    release::wait_until_working();
    // Longer than the master waits for a worker's first report.
    sleep(Duration::from_secs(65));
    watch.assert_no_change();
    assert_nothing_was_lost(&mut watch);
}

#[test]
#[ignore = "needs a cluster and eBPF; run hack/test --full"]
fn increase_counts_short_jobs_whenever_it_is_asked_once_their_total_is_some_minutes_old() {
    let (_prometheus, total) = run_short_jobs();
    sleep(Duration::from_mins(11));
    for extreme in ["min", "max"] {
        let (_, increase) = first_answer(&format!("{extreme}_over_time(sum(increase({SERIES}[1h]))[1m:1s])"));
        println!("the exporters billed {total:.3} J, and over a minute the {extreme} of increase() is {increase:.3} J");
        assert!((increase - total).abs() <= 0.05 * total);
    }
}
