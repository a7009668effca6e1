//! Tells whether another master tracks the same labels. Two would undo each other's work, so ours gives way.
//!
//! Upstream's master announces itself nowhere, and takes a Lease only when it has replicas. So there are three signs.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::jiff::Timestamp;
use kube::runtime::watcher::Event;
use nodewise_verdict::objects::ObjectName;
pub use nodewise_verdict::rivals::{INSTANCE_ANNOTATION, LEASE_NAME, POD_SELECTORS, SlimPod};
use nodewise_verdict::rivals::{Intent, is_held, is_live, lease_seconds, renewed};
use tokio::time::Instant;

use crate::store::{Delta, Listing};

/// A rival counts for this long after its last sign, which covers the replacement of its pod.
const LINGER: Duration = Duration::from_secs(15);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Sign {
    Pod(ObjectName),
    Lease(ObjectName),
    Write,
}

pub struct Rivals {
    own_pod: ObjectName,
    instance: String,
    /// The Lease in our namespace then decides who writes, and is no sign.
    shares_lease: bool,
    listed_pods: [Listing<ObjectName>; POD_SELECTORS.len()],
    listed_leases: Listing<ObjectName>,
    /// The pods that run a master, and whether that one writes what we write.
    masters: HashMap<ObjectName, bool>,
    renewed: HashMap<ObjectName, Option<Timestamp>>,
    /// Signs that will pass, with their end.
    passing: BTreeMap<Sign, Instant>,
}

impl Rivals {
    pub fn new(own_pod: ObjectName, instance: String, shares_lease: bool) -> Self {
        Self {
            own_pod,
            instance,
            shares_lease,
            listed_pods: Default::default(),
            listed_leases: Listing::default(),
            masters: HashMap::new(),
            renewed: HashMap::new(),
            passing: BTreeMap::new(),
        }
    }

    pub fn is_synced(&self) -> bool {
        self.listed_pods.iter().all(Listing::is_synced) && self.listed_leases.is_synced()
    }

    pub fn observe_pod(&mut self, selector: usize, event: Event<SlimPod>, now: Instant) {
        let Some(listing) = self.listed_pods.get_mut(selector) else { return };
        for delta in listing.observe(event, |pod| ObjectName::of(&pod.metadata)) {
            let (name, competes) = match delta {
                Delta::Put(name, pod) if pod.may_run() && !self.is_replica(&name) => {
                    (name, pod.command_lines().filter_map(|words| self.competes(&words)).max())
                }
                Delta::Put(name, _) | Delta::Gone(name) => (name, None),
            };
            if self.masters.remove(&name) == Some(true) && competes != Some(true) {
                self.passing.insert(Sign::Pod(name.clone()), now + LINGER);
            }
            self.masters.extend(competes.map(|competes| (name, competes)));
        }
    }

    /// The pods of a Deployment are named after it, with two more words.
    fn is_replica(&self, pod: &ObjectName) -> bool {
        let deployment = |pod: &ObjectName| pod.name.rsplitn(3, '-').last().map(str::to_owned);
        pod.namespace == self.own_pod.namespace && deployment(pod) == deployment(&self.own_pod)
    }

    /// Whether this command line is that of a master which writes what we write. None if it is no master's.
    fn competes(&self, words: &[&str]) -> Option<bool> {
        Intent::of(words).map(|intent| intent.competes_with(&self.instance))
    }

    pub fn observe_lease(&mut self, event: Event<Lease>, now: Instant, clock: Timestamp) {
        for delta in self.listed_leases.observe(event, |lease| ObjectName::of(&lease.metadata)) {
            match delta {
                Delta::Gone(name) => drop(self.renewed.remove(&name)),
                Delta::Put(name, _) if self.shares_lease && name.namespace == self.own_pod.namespace => {}
                Delta::Put(name, lease) => {
                    let is_sign = match self.renewed.insert(name.clone(), renewed(&lease)) {
                        Some(before) => before != renewed(&lease) && is_held(&lease, &self.instance),
                        None => is_live(&lease, &self.instance, clock),
                    };
                    if is_sign {
                        let life = Duration::from_secs(lease_seconds(&lease).into());
                        self.passing.insert(Sign::Lease(name), now + LINGER.max(life));
                    }
                }
            }
        }
    }

    /// Upstream's master has changed what we track on a node.
    pub fn observe_write(&mut self, now: Instant) {
        self.passing.insert(Sign::Write, now + LINGER);
    }

    /// Each sign of a rival, in words.
    pub fn signs(&mut self, now: Instant) -> Vec<String> {
        self.passing.retain(|_, end| now < *end);
        let pods = self.masters.iter().filter(|(_, competes)| **competes).map(|(name, _)| Sign::Pod(name.clone()));
        let described = pods.chain(self.passing.keys().cloned()).filter_map(|sign| match sign {
            Sign::Pod(name) => Some(format!("the pod {name}")),
            // The pods that hold it tell more, such as their instance.
            Sign::Lease(name) if self.masters.keys().any(|pod| pod.namespace == name.namespace) => None,
            Sign::Lease(name) => Some(format!("the holder of the Lease {name}")),
            Sign::Write => Some("an nfd-master that has just written to a node".to_owned()),
        });
        let mut signs: Vec<_> = described.collect();
        signs.sort_unstable();
        signs.dedup();
        signs
    }

    pub fn next_change(&self) -> Option<Instant> {
        self.passing.values().min().copied()
    }
}

#[cfg(test)]
mod tests;
