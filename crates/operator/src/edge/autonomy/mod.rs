//! Keeps the pods of a cut-off edge node from being evicted, by their tolerations alone.
//!
//! No pod is kept in memory. Each is seen to as the watch brings it, and a node's pods are listed again when its
//! policy changes or a write fails.

mod pod;
#[cfg(test)]
mod tests;
mod tolerations;
mod writes;

use std::collections::BTreeMap;

use futures::StreamExt;
use futures::stream::{self, BoxStream};
use k8s_openapi::api::core::v1::ObjectReference;
use kube::runtime::watcher::{Config, Event};
use kube::{Api, Client};
use nodewise_runtime::cluster::{CallError, retry_delay};
use nodewise_runtime::watch::watch;
use tokio::time::{Instant, sleep_until};

use self::pod::SlimPod;
use self::tolerations::Policy;
pub use self::writes::restore;
use super::fleet::{Fleet, FleetUpdates, Member};
use crate::status::events;

/// When more nodes than this change at once, one list of all pods takes the place of a list for each.
const MOST_SWEEPS: usize = 100;
/// A refusal that passes at once is worth no Event.
const FAILURES_BEFORE_AN_EVENT: u32 = 3;
/// These take nearly half an hour, and the API server keeps an Event for a whole one.
const FAILURES_PER_EVENT: u32 = 60;

pub async fn run(client: &Client, fleet: FleetUpdates) -> ! {
    let mut keeper = Keeper {
        client,
        fleet,
        policies: BTreeMap::new(),
        manager_runs: false,
        sweeps: BTreeMap::new(),
        pods: stream::pending().boxed(),
    };
    keeper.read_fleet();
    loop {
        let next =
            keeper.sweeps.iter().min_by_key(|(_, sweep)| sweep.due).map(|(node, sweep)| (node.clone(), sweep.due));
        let (node, due) = next.unzip();
        tokio::select! {
            Ok(()) = keeper.fleet.changed() => keeper.read_fleet(),
            Some(event) = keeper.pods.next() => match event {
                Event::InitApply(pod) => keeper.see(&pod).await,
                // Should yurt-manager disagree about a node, answering each of its writes would never end.
                Event::Apply(pod) if !keeper.manager_runs => keeper.see(&pod).await,
                _ => {}
            },
            () = sleep_until(due.unwrap_or_else(Instant::now)), if due.is_some() => {
                keeper.sweep(&node.unwrap_or_default()).await;
            }
        }
    }
}

struct Keeper<'a> {
    client: &'a Client,
    fleet: FleetUpdates,
    /// By node, as of the fleet that was last read. The pods of any other node are left alone.
    policies: BTreeMap<String, Policy>,
    manager_runs: bool,
    /// Those of the same nodes whose pods are to be listed.
    sweeps: BTreeMap<String, Sweep>,
    /// Silent while no node has a policy.
    pods: BoxStream<'static, Event<SlimPod>>,
}

struct Sweep {
    due: Instant,
    failures: u32,
}

impl Keeper<'_> {
    fn read_fleet(&mut self) {
        let update = self.fleet.borrow_and_update();
        let Some(fleet) = update.as_ref() else { return };
        // What yurt-manager wrote has gone unanswered.
        let must_list = self.policies.is_empty() || (self.manager_runs && !fleet.manager_runs);
        let mut changed = Vec::new();
        self.manager_runs = fleet.manager_runs;
        self.policies.retain(|node, _| policy_of(fleet, node).is_some());
        self.sweeps.retain(|node, _| self.policies.contains_key(node));
        for (node, member) in &fleet.members {
            if let Some(policy) = policy(fleet, member).filter(|policy| self.policies.get(node) != Some(policy)) {
                self.policies.insert(node.clone(), policy);
                changed.push(node);
            }
        }
        if self.policies.is_empty() {
            self.pods = stream::pending().boxed();
        } else if must_list || changed.len() > MOST_SWEEPS {
            let config = Config::default().fields(&format!("spec.nodeName!=,{}", writes::UNFINISHED));
            self.pods = watch(Api::all(self.client.clone()), config.page_size(writes::PAGE_SIZE)).boxed();
            self.sweeps.clear();
        } else {
            let due = Instant::now();
            self.sweeps.extend(changed.into_iter().map(|node| (node.clone(), Sweep { due, failures: 0 })));
        }
    }

    async fn see(&mut self, pod: &SlimPod) {
        // A sweep that is to come sees to this pod too, and no sooner than a failure allows.
        let Some(&policy) = self.policies.get(&pod.node).filter(|_| !self.sweeps.contains_key(&pod.node)) else {
            return;
        };
        match writes::apply(self.client, pod, policy, &|| self.holds(&pod.node, policy)).await {
            // The watch brings the newer version.
            Err(error) if error.is_conflict() && !self.manager_runs => {}
            outcome => self.follow_up(&pod.node, outcome, 0).await,
        }
    }

    async fn sweep(&mut self, node: &str) {
        let (Some(sweep), Some(&policy)) = (self.sweeps.remove(node), self.policies.get(node)) else { return };
        let outcome = writes::sweep(self.client, node, policy, &|| self.holds(node, policy)).await;
        self.follow_up(node, outcome, sweep.failures).await;
    }

    /// The fleet may have changed since it was last read.
    fn holds(&self, node: &str, policy: Policy) -> bool {
        self.fleet.borrow().as_ref().and_then(|fleet| policy_of(fleet, node)) == Some(policy)
    }

    async fn follow_up(&mut self, node: &str, outcome: Result<bool, CallError>, failures: u32) {
        match outcome {
            Ok(true) => return,
            Err(error) if !error.is_conflict() => {
                tracing::warn!(node, %error, "cannot change the tolerations of a pod; trying again");
                if failures % FAILURES_PER_EVENT == FAILURES_BEFORE_AN_EVENT && matches!(error, CallError::Refused(_)) {
                    tell_of_refusal(self.client, node, &error).await;
                }
            }
            _ => {}
        }
        let failures = failures.saturating_add(1);
        self.sweeps.insert(node.to_owned(), Sweep { due: Instant::now() + retry_delay(failures), failures });
    }
}

/// The node's state is as declared all the same, so nothing else shows that a pod would be evicted.
async fn tell_of_refusal(client: &Client, node: &str, error: &CallError) {
    // The name stands for the UID, as in the kubelet's Events, and `kubectl describe node` looks for that.
    let name = Some(node.to_owned());
    let node = ObjectReference { kind: Some("Node".into()), uid: name.clone(), name, ..ObjectReference::default() };
    let message = nodewise_edge::shortened(&format!("cannot change the tolerations of a pod: {error}"));
    events::emit(client, node, events::WARNING, "TolerationsRefused", &message).await;
}

fn policy_of(fleet: &Fleet, node: &str) -> Option<Policy> {
    policy(fleet, fleet.members.get(node)?)
}

/// yurt-manager never restores the pods of a node that has ceased to be an edge node, so that is left to us.
fn policy(fleet: &Fleet, member: &Member) -> Option<Policy> {
    match member.autonomy {
        Some(_) if fleet.manager_runs => None,
        Some(autonomy) => Some(Policy::Keep(autonomy)),
        None => Some(Policy::Restore),
    }
}
