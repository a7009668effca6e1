//! What a status says, as pure functions. The reasons are the Kepler operator's.

use k8s_openapi::api::apps::v1::DaemonSet;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use nodewise_api_kepler::{Condition, Counters, ExporterStatus, KeplerStatus};

/// The schema allows 32,768 bytes, and a server's error can be longer.
const MAX_MESSAGE_CHARACTERS: usize = 2000;

/// A condition without its times.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Verdict {
    pub status: String,
    pub reason: String,
    pub message: String,
}

impl Verdict {
    pub fn new(status: &str, reason: &str, message: &str) -> Self {
        let message = message.chars().take(MAX_MESSAGE_CHARACTERS).collect();
        Self { status: status.to_owned(), reason: reason.to_owned(), message }
    }
}

/// A status without its times.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Report {
    pub reconciled: Verdict,
    pub available: Verdict,
    pub counters: Counters,
}

impl Report {
    /// Nothing is known to be deployed, for one reason.
    pub fn refused(reason: &str, message: &str) -> Self {
        let [reconciled, available] = ["False", "Unknown"].map(|status| Verdict::new(status, reason, message));
        Self { reconciled, available, counters: Counters::default() }
    }

    /// The result of a pass that may have failed, over a DaemonSet that may not exist.
    pub fn of_pass(failure: Option<&str>, daemon_set: Option<&DaemonSet>) -> Self {
        let counters = daemon_set.map(counters).unwrap_or_default();
        let reconciled = match failure {
            Some(message) => Verdict::new("False", "ReconcileError", message),
            None => Verdict::new("True", "ReconcileSuccess", "The exporter's objects are as the spec asks"),
        };
        let available = match (daemon_set, failure) {
            (None, _) => Verdict::new("False", "DaemonSetNotFound", "The exporter has no DaemonSet"),
            (Some(_), Some(message)) => Verdict::new("Degraded", "ReconcileError", message),
            (Some(daemon_set), None) => availability(daemon_set, counters),
        };
        Self { reconciled, available, counters }
    }

    /// What a status says of this generation of its resource. Nothing if it speaks of another.
    pub fn of_status(status: &KeplerStatus, generation: Option<i64>) -> Option<Self> {
        let verdict = |type_| {
            let condition = find(status, type_).filter(|condition| condition.observed_generation == generation)?;
            Some(Verdict::new(&condition.status, &condition.reason, &condition.message))
        };
        let counters = status.exporter.as_ref()?.counters;
        Some(Self { reconciled: verdict("Reconciled")?, available: verdict("Available")?, counters })
    }

    /// A condition keeps its transition time for as long as it keeps its status.
    pub fn into_status(self, present: Option<&KeplerStatus>, generation: Option<i64>, now: &Time) -> KeplerStatus {
        let conditions = [("Reconciled", self.reconciled), ("Available", self.available)].map(|(type_, verdict)| {
            let unchanged = present.and_then(|status| find(status, type_)).filter(|old| old.status == verdict.status);
            Condition {
                type_: type_.to_owned(),
                last_transition_time: unchanged.map_or(now, |old| &old.last_transition_time).clone(),
                status: verdict.status,
                reason: verdict.reason,
                message: verdict.message,
                observed_generation: generation,
            }
        });
        let exporter = ExporterStatus { counters: self.counters, conditions: conditions.to_vec() };
        KeplerStatus { conditions: conditions.into(), exporter: Some(exporter), ..KeplerStatus::default() }
    }
}

/// The nested list is the one that upstream's CRD keeps too.
fn find<'a>(status: &'a KeplerStatus, type_: &str) -> Option<&'a Condition> {
    status.exporter.as_ref()?.conditions.iter().find(|condition| condition.type_ == type_)
}

fn counters(daemon_set: &DaemonSet) -> Counters {
    daemon_set.status.as_ref().map_or_else(Counters::default, |status| Counters {
        desired_number_scheduled: status.desired_number_scheduled,
        current_number_scheduled: status.current_number_scheduled,
        number_misscheduled: status.number_misscheduled,
        number_ready: status.number_ready,
        updated_number_scheduled: status.updated_number_scheduled.unwrap_or(0),
        number_available: status.number_available.unwrap_or(0),
        number_unavailable: status.number_unavailable.unwrap_or(0),
    })
}

fn is_observed(daemon_set: &DaemonSet) -> bool {
    daemon_set.metadata.generation <= daemon_set.status.as_ref().and_then(|status| status.observed_generation)
}

/// Whether some node should have a pod and has none, not even a failing one.
pub fn lacks_pods(daemon_set: &DaemonSet) -> bool {
    let counters = counters(daemon_set);
    !is_observed(daemon_set) || counters.current_number_scheduled < counters.desired_number_scheduled
}

fn availability(daemon_set: &DaemonSet, counters: Counters) -> Verdict {
    let Counters {
        desired_number_scheduled: desired,
        updated_number_scheduled: updated,
        number_available: available,
        ..
    } = counters;
    let namespace = daemon_set.metadata.namespace.as_deref().unwrap_or_default();
    let running = format!("The exporter is available on {available} of {desired} nodes, in the namespace {namespace}");
    if !is_observed(daemon_set) {
        Verdict::new("Unknown", "DaemonSetOutOfSync", "Kubernetes has not yet acted on the exporter's DaemonSet")
    } else if desired == 0 {
        Verdict::new("False", "DaemonSetPodsNotRunning", "No node matches the node selector and tolerations")
    } else if counters.number_ready == 0 {
        Verdict::new("False", "DaemonSetPodsNotRunning", &running)
    } else if updated < desired {
        Verdict::new(
            "Unknown",
            "DaemonSetRolloutInProgress",
            &format!("The exporter is up to date on {updated} of {desired} nodes"),
        )
    } else if available < desired {
        Verdict::new("Unknown", "DaemonSetPartiallyAvailable", &running)
    } else if counters.number_unavailable > 0 {
        Verdict::new("False", "DaemonSetPartiallyAvailable", &running)
    } else {
        Verdict::new("True", "DaemonSetReady", &running)
    }
}

/// The message for pods that the API server refuses, from the DaemonSet's `FailedCreate` event.
pub fn refusal_message(namespace: &str, event: &str) -> String {
    if event.contains("violates PodSecurity") {
        format!(
            "Pod Security refuses the exporter's pods. Allow them with: kubectl label --overwrite namespace {namespace} \
             pod-security.kubernetes.io/enforce=privileged"
        )
    } else {
        format!("The exporter's pods cannot be made. {event}")
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn daemon_set([observed, desired, ready, updated, available, unavailable]: [i32; 6]) -> DaemonSet {
        let status = json!({
            "observedGeneration": observed, "desiredNumberScheduled": desired, "numberReady": ready,
            "updatedNumberScheduled": updated, "numberAvailable": available, "numberUnavailable": unavailable,
        });
        serde_json::from_value(json!({"metadata": {"generation": 2}, "status": status})).unwrap()
    }

    fn time(seconds: i64) -> Time {
        Time(k8s_openapi::jiff::Timestamp::from_second(seconds).unwrap())
    }

    #[test]
    fn availability_follows_upstreams_table() {
        let ready = [2, 3, 3, 3, 3, 0];
        for (failure, counts, wanted) in [
            (None, None, "False DaemonSetNotFound"),
            (None, Some([1, 3, 3, 3, 3, 0]), "Unknown DaemonSetOutOfSync"),
            (None, Some([2, 0, 0, 0, 0, 0]), "False DaemonSetPodsNotRunning"),
            (None, Some([2, 3, 0, 3, 0, 3]), "False DaemonSetPodsNotRunning"),
            (None, Some([2, 3, 3, 2, 3, 0]), "Unknown DaemonSetRolloutInProgress"),
            (None, Some([2, 3, 2, 3, 2, 1]), "Unknown DaemonSetPartiallyAvailable"),
            (None, Some([2, 3, 3, 3, 3, 1]), "False DaemonSetPartiallyAvailable"),
            (None, Some(ready), "True DaemonSetReady"),
            (Some("refused"), Some(ready), "Degraded ReconcileError"),
        ] {
            let Verdict { status, reason, .. } = Report::of_pass(failure, counts.map(daemon_set).as_ref()).available;
            assert_eq!(format!("{status} {reason}"), wanted, "{counts:?}");
        }
    }

    #[test]
    fn a_transition_time_moves_only_with_its_status() {
        let first = Report::of_pass(None, Some(&daemon_set([2, 3, 0, 3, 0, 3]))).into_status(None, Some(1), &time(10));
        let second =
            Report::of_pass(None, Some(&daemon_set([2, 3, 3, 3, 3, 0]))).into_status(Some(&first), Some(2), &time(20));
        let times: Vec<_> = second.conditions.iter().map(|condition| condition.last_transition_time.clone()).collect();
        assert_eq!(times, [time(10), time(20)]);
        assert_eq!(second.conditions, second.exporter.unwrap().conditions);
    }

    #[test]
    fn a_status_of_an_older_generation_is_not_passed_on() {
        let report = Report::of_pass(None, Some(&daemon_set([2, 3, 3, 3, 3, 0])));
        let status = report.clone().into_status(None, Some(4), &time(0));
        assert_eq!([4, 5].map(|generation| Report::of_status(&status, Some(generation))), [Some(report), None]);
    }
}
