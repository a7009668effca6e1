//! The ConfigMaps that hold the nodes' records, one each.
//!
//! Only the leader writes them, so they are read once and then kept in step with its writes. No decision ever rests
//! on a watch that lags behind those.

use std::collections::BTreeMap;

use futures::StreamExt;
use futures::stream::BoxStream;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::{DeleteParams, ObjectMeta, PartialObjectMeta, PostParams};
use kube::runtime::watcher::{Config, Event};
use kube::{Api, Client, ResourceExt};
use nodewise_api_yurt::names::{COMPONENT_LABEL, CONVERTED_LABEL, NODE_ANNOTATION, RECORD_COMPONENT};
use nodewise_edge::Record;
use nodewise_runtime::cluster::{CallError, call, call_if_found};
use nodewise_runtime::watch::watch;

use super::reading::{PAGE_SIZE, for_each_listed};

pub struct Records {
    api: Api<ConfigMap>,
    events: BoxStream<'static, Event<PartialObjectMeta<ConfigMap>>>,
    /// By the node's name.
    known: BTreeMap<String, Record>,
    /// Of each stored ConfigMap. A known record without one has been deleted by someone else.
    versions: BTreeMap<String, Version>,
    /// By the node's name, why its record cannot be read.
    pub unreadable: BTreeMap<String, String>,
    /// Not yet read, or a write may or may not have happened.
    is_stale: bool,
}

pub struct Version {
    uid: String,
    resource_version: String,
}

impl Records {
    pub fn watch(client: &Client) -> Self {
        let config = Config::default().labels(&selector()).page_size(PAGE_SIZE);
        Self {
            api: Api::default_namespaced(client.clone()),
            events: watch(Api::default_namespaced(client.clone()), config).boxed(),
            known: BTreeMap::new(),
            versions: BTreeMap::new(),
            unreadable: BTreeMap::new(),
            is_stale: true,
        }
    }

    pub fn all(&self) -> &BTreeMap<String, Record> {
        &self.known
    }

    pub fn is_empty(&self) -> bool {
        self.known.is_empty() && self.unreadable.is_empty()
    }

    /// Waits until someone else may have deleted a record, or mended one. It may be dropped at any time.
    pub async fn changed(&mut self) {
        while let Some(event) = self.events.next().await {
            let matters = match &event {
                Event::Init | Event::InitApply(_) => false,
                Event::InitDone => true,
                Event::Apply(stored) => self.unreadable.contains_key(node_of(&stored.metadata)),
                Event::Delete(stored) => {
                    let node = node_of(&stored.metadata);
                    let is_ours = |version: &Version| Some(&version.uid) == stored.metadata.uid.as_ref();
                    self.versions.get(node).is_some_and(is_ours) || self.unreadable.contains_key(node)
                }
            };
            if matters {
                self.is_stale = true;
                return;
            }
        }
        std::future::pending::<()>().await;
    }

    /// Reads them if need be. That of a converted node is written again if it is gone, or nothing would revert it.
    pub async fn refresh(&mut self) -> Result<(), CallError> {
        if !self.is_stale {
            return Ok(());
        }
        self.versions.clear();
        self.unreadable.clear();
        for_each_listed(&self.api, &selector(), |stored| {
            let node = node_of(&stored.metadata).to_owned();
            let text = stored.data.as_ref().and_then(|data| data.get(Record::KEY));
            match Record::decode(text.map_or("", String::as_str)) {
                // Its name is what makes it the node's only record.
                _ if stored.name_any() != Record::name(&node) => {}
                Ok(record) => {
                    self.versions.insert(node.clone(), version_of(stored));
                    self.known.insert(node, record);
                }
                Err(why) => {
                    let message =
                        format!("the ConfigMap {}, the record of {node}, cannot be read: {why}", stored.name_any());
                    self.known.remove(&node);
                    self.unreadable.insert(node, message);
                }
            }
        })
        .await?;
        self.known.retain(|node, record| self.versions.contains_key(node) || record.is_converted());
        let lost: Vec<_> = self.known.iter().filter(|(node, _)| !self.versions.contains_key(*node)).collect();
        for (node, record) in lost {
            tracing::warn!(node, "the record of a converted node was deleted; writing it again");
            let version = self.write(node, record).await?;
            self.versions.insert(node.clone(), version);
        }
        self.is_stale = false;
        Ok(())
    }

    /// Stores a record, unless the stored one is not what we know. Follow it with [`Self::note`].
    pub async fn write(&self, node: &str, record: &Record) -> Result<Version, CallError> {
        let (name, version) = (Record::name(node), self.versions.get(node));
        let labels =
            [(COMPONENT_LABEL, RECORD_COMPONENT.to_owned()), (CONVERTED_LABEL, record.is_converted().to_string())];
        let metadata = ObjectMeta {
            name: Some(name.clone()),
            resource_version: version.map(|version| version.resource_version.clone()),
            labels: Some(labels.map(|(key, value)| (key.to_owned(), value)).into()),
            annotations: Some([(NODE_ANNOTATION.to_owned(), node.to_owned())].into()),
            ..ObjectMeta::default()
        };
        let stored = ConfigMap {
            metadata,
            data: Some([(Record::KEY.to_owned(), record.encode())].into()),
            ..ConfigMap::default()
        };
        let params = PostParams::default();
        let written = match version {
            Some(_) => call(self.api.replace(&name, &params, &stored)).await,
            None => call(self.api.create(&params, &stored)).await,
        };
        written.map(version_of)
    }

    /// Follow it with [`Self::note`].
    pub async fn delete(&self, node: &str) -> Result<(), CallError> {
        call_if_found(self.api.delete(&Record::name(node), &DeleteParams::default())).await.map(drop)
    }

    /// What is stored for a node now.
    pub fn note(&mut self, node: &str, stored: Option<(Record, Version)>) {
        if let Some((record, version)) = stored {
            self.known.insert(node.to_owned(), record);
            self.versions.insert(node.to_owned(), version);
        } else {
            self.known.remove(node);
            self.versions.remove(node);
        }
    }

    /// After a write that failed, and so may have happened.
    pub fn doubt(&mut self) {
        self.is_stale = true;
    }
}

fn selector() -> String {
    format!("{COMPONENT_LABEL}={RECORD_COMPONENT}")
}

fn node_of(metadata: &ObjectMeta) -> &str {
    metadata.annotations.as_ref().and_then(|annotations| annotations.get(NODE_ANNOTATION)).map_or("", String::as_str)
}

fn version_of(stored: ConfigMap) -> Version {
    let ObjectMeta { uid, resource_version, .. } = stored.metadata;
    Version { uid: uid.unwrap_or_default(), resource_version: resource_version.unwrap_or_default() }
}
