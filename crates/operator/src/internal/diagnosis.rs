//! Why a DaemonSet is not available. Pods and Events are too many to watch, so they are asked, ever more seldom.

use std::collections::HashMap;
use std::time::Duration;

use k8s_openapi::api::core::v1::Event;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind, ListParams};
use kube::{Api, Client, ResourceExt};
use nodewise_runtime::cluster::call;
use serde_json::Value;
use tokio::time::Instant;

use crate::cluster::Cluster;
use crate::objects::{Exporter, selector};
use crate::status::Rollout;

const FIRST_PAUSE: Duration = Duration::from_secs(2);
const LONGEST_PAUSE: Duration = Duration::from_mins(10);
/// On a large cluster the search is slow, and is to take only a small part of the API server's time.
const REST_FACTOR: u32 = 20;
const MAX_NAMED: usize = 5;
const PAGE: u32 = 100;

/// The last answer for each resource, by its UID.
#[derive(Default)]
pub struct Diagnoses(HashMap<String, Diagnosis>);

struct Diagnosis {
    of: Rollout,
    why: Option<String>,
    made: Instant,
    /// The wait before asking again: if the DaemonSet's status has changed, and if it has not.
    rest: Duration,
    pause: Duration,
}

impl Diagnoses {
    pub fn keep_only(&mut self, internals: &[DynamicObject]) {
        self.0.retain(|uid, _| internals.iter().any(|internal| internal.metadata.uid.as_ref() == Some(uid)));
    }

    pub async fn explain(
        &mut self,
        cluster: &mut Cluster,
        exporter: &Exporter,
        daemon_set: &DynamicObject,
    ) -> Option<String> {
        let (rollout, uid) = (Rollout::of(daemon_set), &exporter.owner.uid);
        if !rollout.lacks_pods() && !rollout.has_unready_pods() {
            self.0.remove(uid);
            return None;
        }
        let mut pause = FIRST_PAUSE;
        if let Some(last) = self.0.get(uid) {
            let is_same = last.of == rollout;
            let wait = if is_same { last.pause.max(last.rest) } else { last.rest };
            if let Some(left) = wait.checked_sub(last.made.elapsed()) {
                cluster.recheck_in(left);
                return last.why.clone().filter(|_| is_same);
            }
            pause = if is_same { last.pause.mul_f32(1.5).min(LONGEST_PAUSE) } else { pause };
        }
        let start = Instant::now();
        let why = diagnose(&cluster.client, exporter, daemon_set, rollout).await;
        let rest = (start.elapsed() * REST_FACTOR).min(LONGEST_PAUSE);
        self.0.insert(uid.clone(), Diagnosis { of: rollout, why: why.clone(), made: Instant::now(), rest, pause });
        cluster.recheck_in(pause);
        why
    }
}

async fn diagnose(
    client: &Client,
    exporter: &Exporter,
    daemon_set: &DynamicObject,
    rollout: Rollout,
) -> Option<String> {
    if rollout.lacks_pods()
        && let Some(event) = refusal(client, daemon_set).await
    {
        return Some(refusal_message(exporter.namespace(), &event));
    }
    let unready = usize::try_from(rollout.counters.current_number_scheduled - rollout.counters.number_ready).ok()?;
    let named = unready_nodes(client, exporter, unready.min(MAX_NAMED)).await?;
    let others = unready.saturating_sub(named.len());
    let others = if others > 0 { format!(" and {others} more") } else { String::new() };
    (!named.is_empty()).then(|| format!("Not ready on {}{others}", named.join(", ")))
}

/// Why the API server last refused the DaemonSet a pod, if it did and we can find out.
async fn refusal(client: &Client, daemon_set: &DynamicObject) -> Option<String> {
    let params = ListParams::default().fields(&format!("involvedObject.uid={}", daemon_set.uid()?)).limit(500);
    let events = call(Api::<Event>::namespaced(client.clone(), &daemon_set.namespace()?).list(&params)).await.ok()?;
    let about_creation =
        events.into_iter().filter(|event| matches!(event.reason.as_deref(), Some("FailedCreate" | "SuccessfulCreate")));
    let latest = about_creation.max_by_key(|event| (event.last_timestamp.clone(), event.reason.clone()))?;
    latest.message.filter(|_| latest.reason.as_deref() == Some("FailedCreate"))
}

fn refusal_message(namespace: &str, event: &str) -> String {
    if event.contains("violates PodSecurity") {
        format!(
            "Pod Security refuses the exporter's pods. Allow them with: kubectl label --overwrite namespace {namespace} \
             pod-security.kubernetes.io/enforce=privileged"
        )
    } else {
        format!("The exporter's pods cannot be made. {event}")
    }
}

/// Reads a page at a time, until it has enough.
async fn unready_nodes(client: &Client, exporter: &Exporter, enough: usize) -> Option<Vec<String>> {
    let resource = ApiResource::from_gvk(&GroupVersionKind::gvk("", "v1", "Pod"));
    let api = Api::<DynamicObject>::namespaced_with(client.clone(), exporter.namespace(), &resource);
    let (mut params, mut named) =
        (ListParams::default().labels(&selector(&exporter.pod_labels())).limit(PAGE), Vec::new());
    while named.len() < enough {
        let page = call(api.list(&params)).await.ok()?;
        named.extend(page.items.iter().filter_map(|pod| trouble(&pod.data)));
        let Some(next) = page.metadata.continue_.filter(|next| !next.is_empty()) else { break };
        params.continue_token = Some(next);
    }
    named.sort_unstable();
    named.truncate(MAX_NAMED);
    Some(named)
}

/// The node of a pod that is not ready, and the cause.
fn trouble(pod: &Value) -> Option<String> {
    let (spec, status) = (&pod["spec"], &pod["status"]);
    let condition = |type_: &str| status["conditions"].as_array()?.iter().find(|found| found["type"] == type_);
    // One that has stopped in a rollout lingers beside the pod that replaces it.
    let is_replaced = status["phase"] == "Succeeded";
    if is_replaced || condition("Ready").is_some_and(|ready| ready["status"] == "True") {
        return None;
    }
    // Until a pod is scheduled, only its affinity names its node.
    let terms =
        &spec["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]["nodeSelectorTerms"];
    let node = spec["nodeName"].as_str().or_else(|| terms[0]["matchFields"][0]["values"][0].as_str())?;
    let container = &status["containerStatuses"][0];
    let last_end = [&container["state"], &container["lastState"]].map(|state| &state["terminated"]["reason"]);
    let unscheduled = condition("PodScheduled").map(|scheduled| &scheduled["reason"]);
    let causes = last_end.into_iter().filter(|reason| *reason == "OOMKilled");
    let cause = causes
        .chain([&container["state"]["waiting"]["reason"], last_end[0]])
        .chain(unscheduled)
        .find_map(Value::as_str);
    Some(cause.map_or_else(|| node.to_owned(), |cause| format!("{node} ({cause})")))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_pod_that_is_not_ready_gives_its_node_and_the_most_telling_cause() {
        let placed = |status: Value| trouble(&json!({"spec": {"nodeName": "n"}, "status": status}));
        let looping = |last: &str| {
            let states = json!({"state": {"waiting": {"reason": "CrashLoopBackOff"}}, "lastState": {"terminated": {"reason": last}}});
            placed(json!({"containerStatuses": [states]}))
        };
        assert_eq!(placed(json!({"conditions": [{"type": "Ready", "status": "True"}]})), None);
        assert_eq!(placed(json!({"phase": "Succeeded"})), None);
        assert_eq!(placed(json!({})).unwrap(), "n");
        assert_eq!(
            [looping("Error").unwrap(), looping("OOMKilled").unwrap()],
            ["n (CrashLoopBackOff)", "n (OOMKilled)"]
        );

        let terms = json!({"nodeSelectorTerms": [{"matchFields": [{"values": ["full"]}]}]});
        let pending = json!({
            "spec": {"affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}}},
            "status": {"conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}]},
        });
        assert_eq!(trouble(&pending).unwrap(), "full (Unschedulable)");
    }
}
