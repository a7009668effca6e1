//! What a DaemonSet's status means. The tests and their order are the Kepler operator's.

use kube::api::DynamicObject;
use nodewise_api_kepler::Counters;
use serde::Deserialize;

use super::Verdict;

/// The state of a DaemonSet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rollout {
    pub counters: Counters,
    pub generation: Option<i64>,
    /// Whether the counters are about the present spec.
    pub is_observed: bool,
}

impl Rollout {
    pub fn of(daemon_set: &DynamicObject) -> Self {
        let (status, generation) = (&daemon_set.data["status"], daemon_set.metadata.generation);
        let is_observed = generation <= status["observedGeneration"].as_i64();
        Self { counters: Counters::deserialize(status).unwrap_or_default(), generation, is_observed }
    }

    /// Whether some node should have a pod and has none, not even a failing one.
    pub fn lacks_pods(&self) -> bool {
        !self.is_observed || self.counters.current_number_scheduled < self.counters.desired_number_scheduled
    }

    pub fn has_unready_pods(&self) -> bool {
        self.is_observed && self.counters.number_ready < self.counters.current_number_scheduled
    }

    pub fn verdict(&self, namespace: &str) -> Verdict {
        let Counters {
            desired_number_scheduled: desired,
            updated_number_scheduled: updated,
            number_available: available,
            number_ready: ready,
            number_unavailable: unavailable,
            ..
        } = self.counters;
        let running =
            format!("The exporter is available on {available} of {desired} nodes, in the namespace {namespace}");
        if !self.is_observed {
            Verdict::new("Unknown", "DaemonSetOutOfSync", "Kubernetes has not yet acted on the exporter's DaemonSet")
        } else if desired == 0 {
            Verdict::new("False", "DaemonSetPodsNotRunning", "No node matches the node selector and tolerations")
        } else if ready == 0 {
            Verdict::new("False", "DaemonSetPodsNotRunning", &running)
        } else if updated < desired {
            let message = format!("The exporter is up to date on {updated} of {desired} nodes");
            Verdict::new("Unknown", "DaemonSetRolloutInProgress", &message)
        } else if available < desired {
            Verdict::new("Unknown", "DaemonSetPartiallyAvailable", &running)
        } else if unavailable > 0 {
            Verdict::new("False", "DaemonSetPartiallyAvailable", &running)
        } else {
            Verdict::new("True", "DaemonSetReady", &running)
        }
    }
}
