//! The Nodes, of which only what matters is kept, and our marks on them.

use std::collections::{BTreeMap, BTreeSet};

use futures::StreamExt;
use futures::stream::BoxStream;
use k8s_openapi::api::core::v1 as core;
use kube::api::{ObjectMeta, Patch, PatchParams};
use kube::runtime::watcher::{Config, Event};
use kube::{Api, Client};
use nodewise_api_yurt::Role;
use nodewise_api_yurt::names::{AUTONOMY_ANNOTATION, EDGE_WORKER_LABEL};
use nodewise_edge::{Marks, Node};
use nodewise_runtime::cluster::{CallError, call};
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
    conditions: Option<Vec<core::NodeCondition>>,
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
    Node::named(metadata, &status.conditions.unwrap_or_default(), selected_labels)
}
