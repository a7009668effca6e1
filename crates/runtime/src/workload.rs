//! The workload that a pod belongs to, told from the pod alone, so that the exporter needs no other rights.

use kube::api::ObjectMeta;

/// How long after its scheduled minute a CronJob's pod may be made: it can wait in a queue, or be retried.
const MAX_JOB_DELAY_MINUTES: i64 = 30 * 24 * 60;
/// The controller's clock may be ahead of the API server's.
const MAX_CLOCK_SKEW_MINUTES: i64 = 60;

/// What a pod's energy is billed to.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Workload {
    /// `Pod` for a pod that has no controller.
    pub kind: String,
    /// It is in the pod's namespace.
    pub name: String,
}

impl Workload {
    /// The outermost owner that the pod gives away.
    pub fn of(pod: &ObjectMeta) -> Self {
        let mut owners = pod.owner_references.iter().flatten();
        let (kind, name) = match owners.find(|owner| owner.controller == Some(true) && owner.kind != "Node") {
            None => ("Pod", pod.name.as_deref().unwrap_or_default()),
            // Each of these two is named after its own owner, with a suffix that the pod lets us check.
            Some(owner) => match (owner.kind.as_str(), owner.name.rsplit_once('-')) {
                ("ReplicaSet", Some((name, suffix))) if is_template_hash(pod, suffix) => ("Deployment", name),
                ("Job", Some((name, suffix))) if is_scheduled_minute(pod, suffix) => ("CronJob", name),
                (kind, _) => (kind, owner.name.as_str()),
            },
        };
        Self { kind: kind.to_owned(), name: name.to_owned() }
    }
}

fn is_template_hash(pod: &ObjectMeta, suffix: &str) -> bool {
    pod.labels.as_ref().and_then(|labels| labels.get("pod-template-hash")).is_some_and(|hash| hash == suffix)
}

/// The suffix is in minutes since 1970.
fn is_scheduled_minute(pod: &ObjectMeta, suffix: &str) -> bool {
    let created = pod.creation_timestamp.as_ref().map(|time| time.0.as_second() / 60);
    let delay = created.zip(suffix.parse::<u32>().ok()).map(|(created, scheduled)| created - i64::from(scheduled));
    delay.is_some_and(|delay| (-MAX_CLOCK_SKEW_MINUTES..=MAX_JOB_DELAY_MINUTES).contains(&delay))
}

#[cfg(test)]
mod tests {
    use k8s_openapi::serde_json::{self, json};

    use super::*;

    #[test]
    fn the_workload_is_the_outermost_owner_that_the_pod_gives_away() {
        for (kind, name, wanted) in [
            ("ReplicaSet", "my-web-5d4f8", "Deployment my-web"),
            ("ReplicaSet", "my-web", "ReplicaSet my-web"),
            ("Job", "backup-29453760", "CronJob backup"),
            ("Job", "backup-20260101", "Job backup-20260101"),
            ("Job", "shard-7", "Job shard-7"),
            ("StatefulSet", "db", "StatefulSet db"),
            ("DaemonSet", "agent", "DaemonSet agent"),
            ("Node", "node-1", "Pod own-name"),
        ] {
            let pod = json!({
                "name": "own-name", "creationTimestamp": "2026-01-01T00:00:07Z", "labels": {"pod-template-hash": "5d4f8"},
                "ownerReferences": [
                    {"apiVersion": "v1", "kind": "ConfigMap", "name": "other", "uid": "1"},
                    {"apiVersion": "v1", "kind": kind, "name": name, "uid": "2", "controller": true},
                ],
            });
            let workload = Workload::of(&serde_json::from_value(pod).unwrap());
            assert_eq!(format!("{} {}", workload.kind, workload.name), wanted);
        }
    }
}
