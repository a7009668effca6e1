//! Tells whether another master tracks the same labels. Two would undo each other's work, so ours gives way.
//!
//! Upstream's master announces itself nowhere, and takes a Lease only when it has replicas. So there are three signs.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::jiff::Timestamp;
use kube::runtime::watcher::Event;
use tokio::time::Instant;

use crate::objects::{ObjectName, SlimPod};
use crate::store::{Delta, Listing};

pub const LEASE_NAME: &str = "nfd-master.nfd.kubernetes.io";
/// Upstream's Lease has one name for every `-instance`. Ours says which it is.
pub const INSTANCE_ANNOTATION: &str = "nfd.node.kubernetes.io/instance";
/// The pods of upstream's chart; of its manifests and operator; and of our chart.
pub const POD_SELECTORS: [&str; 3] =
    ["role=master", "app=nfd-master", "app.kubernetes.io/name=nodewise,app.kubernetes.io/component=master"];

/// A rival counts for this long after its last sign, which covers the replacement of its pod.
const LINGER: Duration = Duration::from_secs(15);
/// A Lease that we see for the first time has only its holder's clock to say that it is fresh.
const CLOCK_SKEW_SECONDS: i64 = 30;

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
        let program = words.first()?.rsplit('/').next();
        matches!(program, Some("nfd-master" | "nodewise-master")).then(|| {
            let (mut instance, mut publishes) = ("", true);
            let mut flags = words.iter().skip(1);
            while let Some(word) = flags.next() {
                let flag = word.trim_start_matches('-');
                match flag.split_once('=').map_or((flag, None), |(name, value)| (name, Some(value))) {
                    ("instance", value) => instance = value.or_else(|| flags.next().copied()).unwrap_or_default(),
                    ("no-publish", value) => publishes = value.map(nodewise_runtime::flags::boolean) == Some(Ok(false)),
                    _ => {}
                }
            }
            publishes && instance == self.instance
        })
    }

    pub fn observe_lease(&mut self, event: Event<Lease>, now: Instant, clock: Timestamp) {
        for delta in self.listed_leases.observe(event, |lease| ObjectName::of(&lease.metadata)) {
            match delta {
                Delta::Gone(name) => drop(self.renewed.remove(&name)),
                Delta::Put(name, _) if self.shares_lease && name.namespace == self.own_pod.namespace => {}
                Delta::Put(name, lease) => {
                    let instance = lease.metadata.annotations.as_ref().and_then(|all| all.get(INSTANCE_ANNOTATION));
                    let spec = lease.spec.unwrap_or_default();
                    let seconds = spec.lease_duration_seconds.unwrap_or_default().clamp(0, 600).unsigned_abs();
                    let renewed = spec.renew_time.map(|time| time.0);
                    let is_fresh = match self.renewed.insert(name.clone(), renewed) {
                        Some(before) => before != renewed,
                        None => renewed.is_some_and(|time| {
                            clock.as_second() - time.as_second() < i64::from(seconds) + CLOCK_SKEW_SECONDS
                        }),
                    };
                    let is_held = spec.holder_identity.is_some_and(|holder| !holder.is_empty());
                    if is_fresh && is_held && instance.map_or("", String::as_str) == self.instance {
                        self.passing.insert(Sign::Lease(name), now + LINGER.max(Duration::from_secs(seconds.into())));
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
