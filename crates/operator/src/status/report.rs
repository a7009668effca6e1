//! What a status says, as pure functions. The reasons are the Kepler operator's.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::api::DynamicObject;
use nodewise_api_kepler::{Condition, Counters, ExporterStatus, KeplerStatus, ObjectName};

use super::Rollout;
use crate::error::Error;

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

    pub fn explained(&self, why: &str) -> Self {
        Self::new(&self.status, &self.reason, &format!("{}. {why}", self.message))
    }
}

/// A status without its times.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Report {
    pub reconciled: Verdict,
    pub available: Verdict,
    pub monitored: Option<Verdict>,
    pub counters: Counters,
    pub namespace: Option<String>,
    pub objects: Vec<ObjectName>,
}

impl Report {
    fn new(reconciled: Verdict, available: Verdict) -> Self {
        let counters = Counters::default();
        Self { reconciled, available, monitored: None, counters, namespace: None, objects: Vec::new() }
    }

    /// Nothing is known to be deployed, for one reason.
    pub fn refused(reason: &str, message: &str) -> Self {
        Self::new(Verdict::new("False", reason, message), Verdict::new("Unknown", reason, message))
    }

    /// The result of a pass that may have failed, over a DaemonSet that may not exist.
    pub fn of_pass(failure: Option<&Error>, rollout: Option<Rollout>, namespace: &str) -> Self {
        let message = failure.map(Error::to_string).unwrap_or_default();
        let reconciled = match failure {
            Some(_) => Verdict::new("False", "ReconcileError", &message),
            None => Verdict::new("True", "ReconcileSuccess", "The exporter's objects are as the spec asks"),
        };
        let not_found = || Verdict::new("False", "DaemonSetNotFound", "The exporter has no DaemonSet");
        let available = match (rollout, failure) {
            (None, Some(Error::NoAccess { .. } | Error::Namespace(_))) => {
                Verdict::new("Unknown", "DaemonSetError", &message)
            }
            (None, Some(_)) => not_found().explained(&format!("The cause: {message}")),
            (None, None) => not_found(),
            (Some(_), Some(Error::MissingMounts(_))) => Verdict::new("Degraded", "SecretNotFound", &message),
            (Some(_), Some(_)) => Verdict::new("Degraded", "ReconcileError", &message)
                .explained("The pods may still have earlier settings"),
            (Some(rollout), None) => rollout.verdict(namespace),
        };
        let counters = rollout.map(|rollout| rollout.counters).unwrap_or_default();
        Self { counters, namespace: Some(namespace.to_owned()), ..Self::new(reconciled, available) }
    }

    /// What a resource's status says of its present generation. Nothing if it speaks of another.
    pub fn of_resource(resource: &DynamicObject) -> Option<Self> {
        Self::of_status(super::stored(resource).common, resource.metadata.generation)
    }

    fn of_status(status: KeplerStatus, generation: Option<i64>) -> Option<Self> {
        let verdict = |type_| {
            let condition = find(&status, type_).filter(|condition| condition.observed_generation == generation)?;
            Some(Verdict::new(&condition.status, &condition.reason, &condition.message))
        };
        Some(Self {
            reconciled: verdict("Reconciled")?,
            available: verdict("Available")?,
            monitored: verdict("Monitored"),
            counters: status.exporter?.counters,
            namespace: status.namespace,
            objects: status.objects,
        })
    }

    pub fn has_daemon_set(&self) -> bool {
        self.objects.iter().any(|object| object.kind == "DaemonSet")
    }

    /// Whether every pod is of the present spec.
    pub fn is_rolled_out(&self) -> bool {
        self.reconciled.status == "True"
            && self.available.reason != "DaemonSetOutOfSync"
            && self.counters.updated_number_scheduled >= self.counters.desired_number_scheduled
    }

    /// A condition keeps its transition time for as long as it keeps its status.
    pub fn into_status(self, present: &KeplerStatus, generation: Option<i64>, now: &Time) -> KeplerStatus {
        let condition = |(type_, verdict): (&str, Option<Verdict>)| {
            let Verdict { status, reason, message } = verdict?;
            let unchanged = find(present, type_).filter(|old| old.status == status);
            let last_transition_time = unchanged.map_or(now, |old| &old.last_transition_time).clone();
            let (type_, observed_generation) = (type_.to_owned(), generation);
            Some(Condition { type_, status, reason, message, last_transition_time, observed_generation })
        };
        let verdicts =
            [("Reconciled", Some(self.reconciled)), ("Available", Some(self.available)), ("Monitored", self.monitored)];
        let conditions: Vec<_> = verdicts.into_iter().filter_map(condition).collect();
        let exporter = ExporterStatus { counters: self.counters, conditions: conditions.clone() };
        KeplerStatus { conditions, exporter: Some(exporter), namespace: self.namespace, objects: self.objects }
    }
}

/// Upstream writes only one of the two lists, and which depends on the kind.
pub fn find<'a>(status: &'a KeplerStatus, type_: &str) -> Option<&'a Condition> {
    let nested = status.exporter.iter().flat_map(|exporter| &exporter.conditions);
    status.conditions.iter().chain(nested).find(|condition| condition.type_ == type_)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const READY: [i32; 6] = [2, 3, 3, 3, 3, 0];

    fn report(failure: Option<&Error>, counts: Option<[i32; 6]>) -> Report {
        let rollout = counts.map(|[observed, desired, ready, updated, available, unavailable]| {
            let status = json!({
                "observedGeneration": observed, "desiredNumberScheduled": desired, "numberReady": ready,
                "updatedNumberScheduled": updated, "numberAvailable": available, "numberUnavailable": unavailable,
            });
            Rollout::of(&serde_json::from_value(json!({"metadata": {"generation": 2}, "status": status})).unwrap())
        });
        Report::of_pass(failure, rollout, "n")
    }

    fn time(seconds: i64) -> Time {
        Time(k8s_openapi::jiff::Timestamp::from_second(seconds).unwrap())
    }

    #[test]
    fn availability_follows_upstreams_table() {
        let no_access = Error::NoAccess { namespace: String::new(), cause: String::new() };
        for (failure, counts, wanted, is_rolled_out) in [
            (Some(Error::Invalid(String::new())), None, "False DaemonSetNotFound", false),
            (Some(no_access), None, "Unknown DaemonSetError", false),
            (None, Some([1, 3, 3, 3, 3, 0]), "Unknown DaemonSetOutOfSync", false),
            (None, Some([2, 0, 0, 0, 0, 0]), "False DaemonSetPodsNotRunning", true),
            (None, Some([2, 3, 0, 3, 0, 3]), "False DaemonSetPodsNotRunning", true),
            (None, Some([2, 3, 3, 2, 3, 0]), "Unknown DaemonSetRolloutInProgress", false),
            (None, Some([2, 3, 2, 3, 2, 1]), "Unknown DaemonSetPartiallyAvailable", true),
            (None, Some([2, 3, 3, 3, 3, 1]), "False DaemonSetPartiallyAvailable", true),
            (None, Some(READY), "True DaemonSetReady", true),
            (Some(Error::Invalid(String::new())), Some(READY), "Degraded ReconcileError", false),
            (Some(Error::MissingMounts(Vec::new())), Some(READY), "Degraded SecretNotFound", false),
        ] {
            let report = report(failure.as_ref(), counts);
            let found = format!("{} {}", report.available.status, report.available.reason);
            assert_eq!((found.as_str(), report.is_rolled_out()), (wanted, is_rolled_out), "{counts:?}");
        }
    }

    #[test]
    fn a_transition_time_moves_only_with_its_status() {
        let first = report(None, Some([2, 3, 0, 3, 0, 3])).into_status(&KeplerStatus::default(), Some(1), &time(10));
        let second = report(None, Some(READY)).into_status(&first, Some(2), &time(20));
        let times: Vec<_> = second.conditions.iter().map(|condition| condition.last_transition_time.clone()).collect();
        assert_eq!(times, [time(10), time(20)]);
        assert_eq!(second.conditions, second.exporter.unwrap().conditions);
    }

    #[test]
    fn a_status_of_an_older_generation_is_not_passed_on() {
        let report = report(None, Some(READY));
        let status = report.clone().into_status(&KeplerStatus::default(), Some(4), &time(0));
        assert_eq!([4, 5].map(|generation| Report::of_status(status.clone(), Some(generation))), [Some(report), None]);
    }
}
