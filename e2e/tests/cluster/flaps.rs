//! No failure takes a label away, not even for a moment. The outages are in `soak`, and an upgrade is in `lifecycle`.

use serde_json::Value;

use crate::support::features::{FeatureFile, Labelled, apply_rules, assert_nothing_was_lost};
use crate::support::release::{self, wait_for_condition};
use crate::support::watch::NodeWatch;
use crate::support::{eventually, eventually_equal, exists, get, list, name, nodes, run};

const LEASE: &str = "-n nodewise lease nfd-master.nfd.kubernetes.io";

/// Keeps the workers, which are not root, from reading a feature file and the list of disks, until it is dropped.
/// Only a container that starts afterwards gets the mount that hides the disks.
struct Unreadable<'a>(&'a [FeatureFile]);

impl<'a> Unreadable<'a> {
    fn start(files: &'a [FeatureFile]) -> Self {
        for file in files {
            nodes::run_in(&file.node, &format!("chmod 600 {}", file.path));
            nodes::run_in(&file.node, "mount -t tmpfs -o mode=700 tmpfs /sys/block");
        }
        Self(files)
    }
}

impl Drop for Unreadable<'_> {
    fn drop(&mut self) {
        for file in self.0 {
            nodes::run_in(&file.node, &format!("chmod 644 {}", file.path));
            nodes::run_in(&file.node, "umount /sys/block");
        }
        // Their mounts would outlive ours.
        run("kubectl -n nodewise delete pods -l app.kubernetes.io/component=worker --wait=false");
    }
}

#[test]
#[ignore = "needs a cluster; run hack/test"]
fn the_watch_counts_a_brief_removal_even_while_its_stream_is_down() {
    let node = &nodes::names()[0];
    let set = |change: &str| run(&format!("kubectl label node {node} {change}"));
    set("brief=yes");
    let mut watch = NodeWatch::start();
    for is_down in [false, true] {
        if is_down {
            watch.interrupt();
        }
        set("brief-");
        set("brief=yes");
        assert_eq!(watch.losses(), ["label brief=yes"]);
    }
    watch.assert_no_change();
    set("brief-");
}

#[test]
#[ignore = "needs a cluster; run hack/test"]
fn nothing_is_lost_to_a_broken_rule_or_an_unreadable_source_nor_if_the_daemons_are_then_killed() {
    const RULE: &str = "nodefeaturerule steady";
    release::deploy_defaults();
    let (labelled, mut watch) = (Labelled::start(), NodeWatch::start());

    println!("a broken rule, and unreadable sources");
    apply_rules("steady", &Labelled::RULES.replace("'.+'", "'(.+'"));
    let complaint = wait_for_condition(RULE, "Ready", "False RuleFailed");
    assert!(complaint.contains("from-the-system"), "{complaint}");
    let uid = get(RULE)["metadata"]["uid"].take();
    let is_ours = |event: &Value| event["involvedObject"]["uid"] == uid && event["type"] == "Warning";
    eventually_equal(|| list("-A events --field-selector reason=RuleFailed").iter().any(is_ours), &true);
    let unreadable = Unreadable::start(&labelled.files);
    assert_nothing_was_lost(&mut watch);

    println!("kill -9, so that only the API server remembers the last good values");
    release::kill(&[release::pods("master"), release::pods("worker")].concat());
    assert_nothing_was_lost(&mut watch);
    wait_for_condition(RULE, "Ready", "False RuleFailed");
    for worker in release::pods("worker") {
        let log = run(&format!("kubectl -n nodewise logs {}", name(&worker)));
        assert!(log.contains("sys/block") && log.contains("steady-file"), "it does not say what it cannot read: {log}");
    }

    println!("both put right");
    drop(unreadable);
    apply_rules("steady", Labelled::RULES);
    run(&format!("kubectl wait {RULE} --for condition=Ready --timeout 3m"));
    release::wait_until_ready("worker", labelled.files.len());
    assert_nothing_was_lost(&mut watch);
}

#[test]
#[ignore = "needs a cluster; run hack/test"]
fn nothing_is_lost_to_an_upgrade_to_two_masters_or_to_the_death_of_their_leader() {
    release::deploy_defaults();
    run(&format!("kubectl delete {LEASE} --ignore-not-found"));
    let (_labelled, mut watch) = (Labelled::start(), NodeWatch::start());
    assert!(!exists(LEASE), "a lone master needs no Lease");

    let election = r#"{"leaseDuration":"5s","renewDeadline":"4s","retryPeriod":"1s"}"#;
    release::deploy(&format!("--set master.replicaCount=2 --set-json master.config.leaderElection={election}"));
    run("kubectl -n nodewise rollout status deployment/nodewise-master --timeout 3m");
    let holder = || run(&format!("kubectl get {LEASE} --ignore-not-found -o jsonpath={{.spec.holderIdentity}}"));
    // The holder's name starts with its node's.
    let (leader, identity) = eventually(|| {
        let (masters, identity) = (release::pods("master"), holder());
        let leads = |pod: &Value| identity.split('_').next() == pod["spec"]["nodeName"].as_str();
        let leaders: Vec<_> = masters.into_iter().filter(leads).collect();
        if leaders.is_empty() { Err(format!("the Lease is held by {identity:?}")) } else { Ok((leaders, identity)) }
    });
    assert_eq!(get(LEASE)["spec"]["leaseDurationSeconds"], 5, "master.config has reached the master");

    release::kill(&leader);
    eventually_equal(|| [identity.as_str(), ""].contains(&holder().as_str()), &false);
    assert_nothing_was_lost(&mut watch);

    release::deploy_defaults();
    assert_nothing_was_lost(&mut watch);
}
