//! Keeps the published NodeFeature equal to the wanted one. A watch tells what is published, so idling is free.

use anyhow::bail;
use futures::Stream;
use k8s_openapi::api::core::v1::Node;
use kube::api::PostParams;
use kube::runtime::watcher::{Config, Event};
use kube::{Api, Client};
use nodewise_api_nfd::{Features, NodeFeature};
use nodewise_discovery::Discovery;
use nodewise_runtime::cluster::call;
use nodewise_runtime::watch::watch;

use crate::object;

pub struct Publisher {
    objects: Api<NodeFeature>,
    nodes: Api<Node>,
    node_name: String,
    published: Option<NodeFeature>,
    /// What the list that is under way has found.
    listed: Option<NodeFeature>,
    synced: bool,
    node: NodeState,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum NodeState {
    NotSeen,
    Seen,
    /// Node Feature Discovery's own role does not let a worker read Nodes.
    Forbidden,
}

impl Publisher {
    pub fn new(client: Client, node_name: String) -> Self {
        let (objects, nodes) = (Api::default_namespaced(client.clone()), Api::all(client));
        Self { objects, nodes, node_name, published: None, listed: None, synced: false, node: NodeState::NotSeen }
    }

    pub fn watch(&self) -> impl Stream<Item = Event<NodeFeature>> + Unpin + use<> {
        watch(self.objects.clone(), Config::default().fields(&format!("metadata.name={}", self.node_name)))
    }

    pub fn observe(&mut self, event: Event<NodeFeature>) {
        match event {
            Event::Apply(object) => self.remember(Some(object)),
            Event::Delete(_) => self.remember(None),
            Event::Init => self.listed = None,
            Event::InitApply(object) => self.listed = Some(object),
            Event::InitDone => {
                let listed = self.listed.take();
                self.remember(listed);
                self.synced = true;
            }
        }
    }

    /// The record of who wrote each field is as large as the features, and the server keeps it if we send none.
    fn remember(&mut self, mut object: Option<NodeFeature>) {
        if let Some(object) = &mut object {
            object.metadata.managed_fields = None;
        }
        self.published = object;
    }

    pub fn is_synced(&self) -> bool {
        self.synced
    }

    pub fn published_features(&self) -> Option<&Features> {
        self.published.as_ref().map(|object| &object.spec.features)
    }

    /// Writes the object if it differs, and says whether it did.
    pub async fn publish(&mut self, found: &Discovery) -> anyhow::Result<bool> {
        let node_uid = self.node_uid().await?;
        let wanted = object::wanted(self.published.as_ref(), &self.node_name, node_uid, found);
        let params = PostParams { field_manager: Some("nodewise-worker".to_owned()), ..PostParams::default() };
        let written = match &self.published {
            Some(published) if *published == wanted => return Ok(false),
            Some(_) => call(self.objects.replace(&self.node_name, &params, &wanted)).await?,
            None => call(self.objects.create(&params, &wanted)).await?,
        };
        tracing::info!(node = self.node_name, labels = found.labels.len(), "published the features");
        self.remember(Some(written));
        Ok(true)
    }

    /// If the Node is made anew, Kubernetes deletes our object, and so we come to ask again.
    async fn node_uid(&mut self) -> anyhow::Result<Option<String>> {
        if self.node == NodeState::Forbidden {
            return Ok(None);
        }
        if let Some(uid) = self.published.as_ref().and_then(object::owner_uid) {
            self.node = NodeState::Seen;
            return Ok(Some(uid));
        }
        match call(self.nodes.get_metadata(&self.node_name)).await {
            Ok(node) => {
                self.node = NodeState::Seen;
                return Ok(node.metadata.uid);
            }
            // An object that we wrote now would have no owner, and stay for ever.
            Err(error) if error.is_not_found() && self.node == NodeState::Seen => bail!("the Node has been deleted"),
            Err(error) if error.is_not_found() => {
                tracing::warn!(node = self.node_name, "there is no Node of this name to label; NODE_NAME sets another");
            }
            Err(error) if error.is_forbidden() => {
                tracing::warn!(%error, "the NodeFeature will not be deleted with its Node");
                self.node = NodeState::Forbidden;
            }
            Err(error) => return Err(error.into()),
        }
        Ok(None)
    }
}
