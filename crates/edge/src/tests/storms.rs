//! Random switches, crashes and outages, and then calm.

use fastrand::Rng;
use nodewise_api_yurt::{Outcome, Role};
use serde_json::{Value, json};

use super::checked;
use super::cluster::Cluster;
use crate::{Policy, State};

const NODES: [&str; 4] = ["a", "b", "c", "d.example.com"];

fn random_spec(rng: &mut Rng) -> Value {
    let mut some = || json!({"names": NODES.iter().filter(|_| rng.bool()).collect::<Vec<_>>()});
    let (edge, cloud) = (some(), some());
    json!({
        "edgeNodes": edge,
        "cloudNodes": cloud,
        "yurtHub": {"cloud": {"enabled": rng.bool()}, "edge": {"tag": rng.u8(..2).to_string()}},
        "rollout": {"maxUnavailable": 2},
    })
}

fn upset(cluster: &mut Cluster, rng: &mut Rng) {
    let outcomes = [None, Some(Outcome::Done), Some(Outcome::Done), Some(Outcome::Failed), Some(Outcome::Interrupted)];
    match rng.u8(..10) {
        0 => cluster.policy = checked(&random_spec(rng)).ok().filter(|_| rng.u8(..8) > 0),
        1 => cluster.now += std::time::Duration::from_secs(rng.u64(..20)),
        2 | 3 => {
            if let Some(node) = rng.choice(cluster.running()) {
                cluster.end(&node, rng.choice(outcomes).unwrap());
            }
        }
        _ => {
            for (node, step) in cluster.plan().steps {
                if rng.u8(..4) > 0 {
                    cluster.take(&node, step, rng.u8(..5) == 0);
                }
            }
        }
    }
}

#[test]
fn whatever_happens_every_node_ends_as_last_declared() {
    for seed in 0..150 {
        let mut rng = Rng::with_seed(seed);
        let mut cluster = Cluster::new(&NODES, &random_spec(&mut rng));
        for _ in 0..120 {
            upset(&mut cluster, &mut rng);
            assert!(cluster.running().len() <= 2, "seed {seed}");
            let is_recorded = |node| cluster.records.get(node).is_some_and(crate::Record::may_have_hub);
            assert!(cluster.hosts.keys().all(is_recorded), "seed {seed}: a converted host is forgotten");
        }

        let last = serde_json::from_value(random_spec(&mut rng)).unwrap();
        cluster.policy = Policy::new(&last, "again").ok();
        for _ in 0..3 {
            cluster.wait(10);
            cluster.finish_all();
        }
        let policy = cluster.policy.as_ref().unwrap();
        for (name, node) in &cluster.nodes {
            let goal = policy.goal(name, node);
            assert_eq!(cluster.hosts.get(name).cloned(), policy.order(name, node, &goal).hub.map(Some), "seed {seed}");
            assert_eq!(
                cluster.label(name),
                goal.role.map(|role| if role == Role::Edge { "true" } else { "false" }),
                "seed {seed}"
            );
            assert_eq!(node.autonomy.is_some(), goal.role == Some(Role::Edge), "seed {seed}");
            assert_eq!(cluster.records.contains_key(name), goal.role.is_some(), "seed {seed}");
        }
        assert!(cluster.plan().entries.iter().all(|entry| entry.state == State::Settled), "seed {seed}");
    }
}
