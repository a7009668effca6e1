//! The Nodes, of which only what matters is kept, and our marks on them.

use std::collections::{BTreeMap, BTreeSet};

use futures::StreamExt;
use futures::stream::BoxStream;
use k8s_openapi::api::core::v1 as core;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::api::{ObjectMeta, Patch, PatchParams};
use kube::runtime::watcher::{Config, Event};
use kube::{Api, Client};
use nodewise_api_yurt::Role;
use nodewise_api_yurt::names::{
    ABANDON_ANNOTATION, AUTONOMY_ANNOTATION, AUTONOMY_DURATION_ANNOTATION, BINDING_ANNOTATION, EDGE_WORKER_LABEL,
    RETRY_ANNOTATION,
};
use nodewise_edge::{Autonomy, Marks, Node};
use nodewise_runtime::cluster::{CallError, call};
use nodewise_runtime::config::NfdDuration;
use nodewise_runtime::watch::watch;
use serde::Deserialize;
use serde_json::json;

use super::FIELD_MANAGER;
use super::reading::{PAGE_SIZE, slim_metadata};

#[derive(Clone, Debug, Deserialize, kube::Resource)]
#[resource(inherit = core::Node)]
pub struct SlimNode {
    #[serde(deserialize_with = "slim_metadata")]
    metadata: ObjectMeta,
    #[serde(default)]
    status: Status,
}

#[derive(Clone, Debug, Default, Deserialize)]
struct Status {
    conditions: Option<Vec<Condition>>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Condition {
    r#type: String,
    status: String,
    last_transition_time: Option<Time>,
}

pub struct Nodes {
    api: Api<SlimNode>,
    events: BoxStream<'static, Event<SlimNode>>,
    /// The labels that selectors read. A Node may have a hundred others, which would be most of our memory.
    selected_labels: BTreeSet<String>,
    known: Option<BTreeMap<String, Node>>,
    /// A list that is not yet whole.
    arriving: BTreeMap<String, Node>,
}

impl Nodes {
    pub fn watch(client: &Client, selected_labels: BTreeSet<String>) -> Self {
        let api = Api::all(client.clone());
        let events = watch(api.clone(), Config::default().page_size(PAGE_SIZE)).boxed();
        Self { api, events, selected_labels, known: None, arriving: BTreeMap::new() }
    }

    /// Starts afresh if one of these labels has not been kept.
    pub fn keep_labels(&mut self, keys: BTreeSet<String>) {
        if !keys.is_subset(&self.selected_labels) {
            *self = Self::watch(&self.api.clone().into_client(), keys);
        }
    }

    /// Every Node, once a whole list has come.
    pub fn all(&self) -> Option<&BTreeMap<String, Node>> {
        self.known.as_ref()
    }

    /// Waits until something that matters has changed. It may be dropped at any time.
    pub async fn changed(&mut self) {
        while let Some(event) = self.events.next().await {
            if self.take(event) {
                return;
            }
        }
        std::future::pending::<()>().await;
    }

    /// Tells whether anything has changed.
    pub fn take(&mut self, event: Event<SlimNode>) -> bool {
        match (event, &mut self.known) {
            (Event::Init, _) => self.arriving.clear(),
            (Event::InitApply(node), _) => self.arriving.extend([digest(node, &self.selected_labels)]),
            (Event::InitDone, known) => {
                let listed = Some(std::mem::take(&mut self.arriving));
                return std::mem::replace(known, listed) != *known;
            }
            (Event::Apply(node), Some(known)) => {
                let (name, node) = digest(node, &self.selected_labels);
                return known.insert(name, node.clone()) != Some(node);
            }
            (Event::Delete(node), Some(known)) => {
                return node.metadata.name.and_then(|name| known.remove(&name)).is_some();
            }
            (Event::Apply(_) | Event::Delete(_), None) => {}
        }
        false
    }

    /// With no marks, this removes the label and the annotation unless someone else has set them too.
    pub async fn mark(&self, name: &str, uid: &str, marks: Option<Marks>) -> Result<SlimNode, CallError> {
        // With the UID, it cannot make a Node that has just been deleted.
        let mut node = json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "uid": uid}});
        if let Some(Marks { role, autonomy }) = marks {
            node["metadata"]["labels"] = json!({EDGE_WORKER_LABEL: (role == Role::Edge).to_string()});
            if autonomy {
                node["metadata"]["annotations"] = json!({AUTONOMY_ANNOTATION: "true"});
            }
        }
        call(self.api.patch(name, &PatchParams::apply(FIELD_MANAGER).force(), &Patch::Apply(node))).await
    }
}

fn digest(SlimNode { metadata, status }: SlimNode, selected_labels: &BTreeSet<String>) -> (String, Node) {
    let (mut labels, annotations) = (metadata.labels.unwrap_or_default(), metadata.annotations.unwrap_or_default());
    labels.retain(|key, _| selected_labels.contains(key) || Node::LABELS.contains(&key.as_str()));
    let is_true = |key: &str| annotations.get(key).map(|value| value == "true");
    let duration = annotations.get(AUTONOMY_DURATION_ANNOTATION);
    let is_unlimited = [AUTONOMY_ANNOTATION, BINDING_ANNOTATION].into_iter().any(|key| is_true(key) == Some(true));
    let ready = status.conditions.into_iter().flatten().find(|each| each.r#type == "Ready" && each.status == "True");
    let node = Node {
        uid: metadata.uid.unwrap_or_default(),
        labels: labels.into_iter().collect(),
        ready_since: ready.map(|ready| ready.last_transition_time.map(|time| time.0).unwrap_or_default()),
        retry: annotations.get(RETRY_ANNOTATION).map(|retry| nodewise_edge::digest(retry)).unwrap_or_default(),
        is_abandoned: is_true(ABANDON_ANNOTATION) == Some(true),
        autonomy: if is_unlimited { Some(Autonomy::Unlimited) } else { duration.map(|text| autonomy_for(text)) },
        limits_autonomy: duration.is_some() || is_true(AUTONOMY_ANNOTATION) == Some(false),
    };
    (metadata.name.unwrap_or_default(), node)
}

/// A slip of the pen must not cost a node its pods, so what is no duration is no limit.
fn autonomy_for(duration: &str) -> Autonomy {
    let limit = duration.parse().ok().and_then(|NfdDuration(limit)| limit);
    limit.and_then(|limit| limit.as_secs().try_into().ok()).map_or(Autonomy::Unlimited, Autonomy::Seconds)
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    fn node(metadata: &Value) -> Node {
        digest(serde_json::from_value(json!({"metadata": metadata})).unwrap(), &["zone".to_owned()].into()).1
    }

    #[test]
    fn only_the_labels_that_matter_are_kept() {
        let kept = node(&json!({"labels": {"zone": "a", "cpu": "b", EDGE_WORKER_LABEL: "true"}})).labels;
        assert_eq!(kept.keys().collect::<Vec<_>>(), [EDGE_WORKER_LABEL, "zone"]);
    }

    #[test]
    fn the_annotations_for_autonomy_rank_as_upstreams_do() {
        let unlimited = Some(Autonomy::Unlimited);
        for (annotations, autonomy, is_limited) in [
            (json!({}), None, false),
            (json!({AUTONOMY_ANNOTATION: "true"}), unlimited, false),
            (json!({AUTONOMY_ANNOTATION: "false"}), None, true),
            (json!({AUTONOMY_DURATION_ANNOTATION: "1h30m"}), Some(Autonomy::Seconds(5400)), true),
            (json!({AUTONOMY_DURATION_ANNOTATION: "1h", BINDING_ANNOTATION: "true"}), unlimited, true),
            (json!({AUTONOMY_DURATION_ANNOTATION: "-1s"}), unlimited, true),
            (json!({AUTONOMY_DURATION_ANNOTATION: "2 days"}), unlimited, true),
        ] {
            let node = node(&json!({"annotations": annotations}));
            assert_eq!((node.autonomy, node.limits_autonomy), (autonomy, is_limited), "{annotations}");
        }
    }
}
