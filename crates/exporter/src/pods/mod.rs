//! The names of this node's pods and containers, from a watch.

mod object;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use foldhash::HashMap;
use futures::StreamExt;
use kube::runtime::watcher::{self, Event};
use kube::{Api, Client};

use self::object::Pod;
use crate::lock;
pub use nodewise_runtime::workload::Workload;

/// A deleted pod stays known for this long after the next sample. The kernel can report a last exit that late.
const AFTERLIFE: Duration = Duration::from_mins(1);

/// What the API server calls one pod and its containers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PodNames {
    pub uid: String,
    pub name: String,
    pub namespace: String,
    pub workload: Workload,
    /// Ids with names. The sandbox is not among them.
    pub containers: Vec<(String, String)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Presence {
    Present,
    /// A new list is under way, and has not yet come to it.
    Unconfirmed,
    /// Its last CPU time may still be on its way to us.
    Deleted {
        first_sample: Option<Duration>,
    },
}

/// The pods of this node, by the UID in their cgroups' paths.
#[derive(Debug, Default)]
pub struct Directory {
    pods: HashMap<String, (PodNames, Presence)>,
}

impl Directory {
    pub fn get(&self, cgroup_uid: &str) -> Option<&PodNames> {
        self.pods.get(cgroup_uid).map(|(names, _)| names)
    }

    /// Called after each sample, with its time on any clock.
    pub fn age(&mut self, now: Duration) {
        self.pods.retain(|_, (_, presence)| match presence {
            Presence::Deleted { first_sample } => now.saturating_sub(*first_sample.get_or_insert(now)) < AFTERLIFE,
            _ => true,
        });
    }

    pub fn insert(&mut self, cgroup_uid: String, names: PodNames) {
        self.pods.insert(cgroup_uid, (names, Presence::Present));
    }

    fn apply(&mut self, event: Event<Pod>) {
        const DELETED: Presence = Presence::Deleted { first_sample: None };
        match event {
            Event::Apply(pod) | Event::InitApply(pod) => self.insert(pod.cgroup_uid(), pod.into_names()),
            Event::Delete(pod) => {
                self.pods.insert(pod.cgroup_uid(), (pod.into_names(), DELETED));
            }
            Event::Init => self.change_all(Presence::Present, Presence::Unconfirmed),
            Event::InitDone => self.change_all(Presence::Unconfirmed, DELETED),
        }
    }

    fn change_all(&mut self, from: Presence, to: Presence) {
        self.pods.values_mut().filter(|(_, presence)| *presence == from).for_each(|(_, presence)| *presence = to);
    }
}

/// Keeps the directory up to date for ever. During an outage it keeps the names that it has.
pub async fn follow(client: Client, node_name: String, directory: Arc<Mutex<Directory>>) {
    // Any version lets the server answer from its cache, which is indexed by node.
    let config = watcher::Config::default().fields(&format!("spec.nodeName={node_name}")).any_semantic();
    let mut events = nodewise_runtime::watch::watch(Api::<Pod>::all(client), config);
    while let Some(event) = events.next().await {
        lock(&directory).apply(event);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn pod(uid: &str) -> Pod {
        serde_json::from_value(json!({"metadata": {"uid": uid, "name": "web", "namespace": "shop"}})).unwrap()
    }

    #[test]
    fn a_pod_outlives_its_deletion_by_a_minute_even_if_the_watch_missed_it() {
        let mut directory = Directory::default();
        for event in [
            Event::Apply(pod("deleted")),
            Event::Apply(pod("missed")),
            Event::Delete(pod("deleted")),
            Event::Init,
            Event::InitApply(pod("kept")),
            Event::InitDone,
        ] {
            directory.apply(event);
        }
        let known = |directory: &Directory| ["deleted", "missed", "kept"].map(|uid| directory.get(uid).is_some());
        for seconds in [1000, 1059] {
            directory.age(Duration::from_secs(seconds));
            assert_eq!(known(&directory), [true; 3]);
        }
        directory.age(Duration::from_secs(1060));
        assert_eq!(known(&directory), [false, false, true]);
    }

    #[test]
    fn a_static_pod_is_found_by_its_hash_and_every_kind_of_container_is_named() {
        let object = json!({
            "metadata": {"uid": "mirror", "annotations": {"kubernetes.io/config.mirror": "hash"}},
            "status": {
                "initContainerStatuses": [{"name": "init", "containerID": "containerd://1"}],
                "containerStatuses": [
                    {"name": "main", "containerID": "cri-o://3", "lastState": {"terminated": {"containerID": "cri-o://2"}}},
                    {"name": "waiting"},
                ],
                "ephemeralContainerStatuses": [{"name": "debug", "containerID": "containerd://4"}],
            },
        });
        let mut directory = Directory::default();
        directory.apply(Event::Apply(serde_json::from_value(object).unwrap()));

        let names = directory.get("hash").unwrap();
        let containers: Vec<_> = names.containers.iter().map(|(id, name)| format!("{id}={name}")).collect();
        assert_eq!((names.uid.as_str(), containers.join(" ").as_str()), ("mirror", "1=init 2=main 3=main 4=debug"));
    }
}
