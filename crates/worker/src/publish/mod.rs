//! Keeps the published NodeFeature equal to the wanted one.
//!
//! A watch tells what is published, so idling is free. Under a role without one, the object is read at each rescan.

mod description;
mod node;
mod object;
#[cfg(test)]
mod tests;

use std::time::Duration;

use futures::StreamExt;
use futures::stream::BoxStream;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ManagedFieldsEntry, ObjectMeta};
use kube::api::{ListParams, PostParams};
use kube::core::{PartialObjectMeta, Request};
use kube::runtime::watcher::{Config, Event};
use kube::{Api, Client};
use nodewise_api_nfd::NodeFeature;
use nodewise_description::settings::Owners;
use nodewise_runtime::cluster::{CallError, call, call_if_found, retry_delay};
use nodewise_runtime::watch::{Update, watch_or_tell};
use tokio::time::{Instant, sleep};

pub use self::description::{Description, Legacy};
use self::node::NodeLookup;
use self::object::Owner;

/// What the server refuses for its content is not sent again sooner than this.
const REFUSAL_PAUSE: Duration = Duration::from_mins(10);

pub struct Publisher {
    client: Client,
    objects: Api<NodeFeature>,
    node_name: String,
    node: NodeLookup,
    /// It makes no request until it is first polled.
    updates: BoxStream<'static, Update<NodeFeature>>,
    /// What the list that is under way has found.
    listed: Option<NodeFeature>,
    published: Option<Published>,
    is_watched: bool,
    /// `published` must be read again before it is trusted.
    is_stale: bool,
    /// The digest of the spec that the server would not take, and when.
    refused: Option<(Option<u64>, Instant)>,
}

struct Published {
    metadata: ObjectMeta,
    digest: Option<u64>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    Unchanged,
    Written,
    StillRefused,
}

/// The object as JSON, for people.
pub fn preview(node_name: &str, description: &Description<'_>) -> serde_json::Result<String> {
    let metadata = object::metadata(None, node_name, Owner::Nobody, description.origins);
    serde_json::to_string_pretty(&object::whole(&metadata, description))
}

impl Publisher {
    pub fn new(client: Client, node_name: String) -> Self {
        let objects = Api::default_namespaced(client.clone());
        let updates = watch_or_tell(objects.clone(), Config::default().fields(&selector(&node_name))).boxed();
        let node = NodeLookup::new(client.clone());
        let (listed, published, refused) = (None, None, None);
        Self {
            client,
            objects,
            node_name,
            node,
            updates,
            listed,
            published,
            is_watched: false,
            is_stale: true,
            refused,
        }
    }

    /// Starts to watch, and waits for as long as it takes to learn what is published.
    pub async fn start(&mut self) -> Option<Legacy> {
        let (mut legacy, mut failures) = (self.next_change().await, 0_u32);
        while self.is_stale {
            match self.read().await {
                Ok(read) => legacy = read,
                Err(error) => {
                    tracing::warn!(%error, "cannot read the published features; trying again");
                    failures = failures.saturating_add(1);
                    sleep(retry_delay(failures.saturating_add(3))).await;
                }
            }
        }
        legacy
    }

    /// Waits until the object may differ from what we knew, and gives what it says if that is known. It may be dropped.
    pub async fn next_change(&mut self) -> Option<Legacy> {
        loop {
            let Some(update) = self.updates.next().await else { return std::future::pending().await };
            match update {
                Update::Event(Event::Init) => self.listed = None,
                Update::Event(Event::InitApply(object)) => self.listed = Some(object),
                Update::Event(Event::InitDone) => {
                    self.is_watched = true;
                    let listed = self.listed.take();
                    return self.remember(listed);
                }
                Update::Event(Event::Apply(object)) if self.knows(&object) => {}
                Update::Event(Event::Apply(object)) => return self.remember(Some(object)),
                Update::Event(Event::Delete(_)) => return self.remember(None),
                Update::Unavailable if self.is_watched || self.is_stale => {
                    (self.is_watched, self.is_stale) = (false, true);
                    return None;
                }
                Update::Unavailable => {}
            }
        }
    }

    /// Without a watch, only reading shows whether someone has changed or deleted the object.
    pub fn doubt_unless_watched(&mut self) {
        self.is_stale |= !self.is_watched;
    }

    /// Asks the server, in whichever of the two ways our role allows.
    pub async fn read(&mut self) -> Result<Option<Legacy>, CallError> {
        let object = match call_if_found(self.objects.get(&self.node_name)).await {
            Err(error) if error.is_forbidden() => {
                let params = ListParams::default().fields(&selector(&self.node_name));
                call(self.objects.list(&params)).await.map_err(|_| error)?.items.pop()
            }
            result => result?,
        };
        Ok(self.remember(object))
    }

    fn knows(&self, object: &NodeFeature) -> bool {
        self.published.as_ref().is_some_and(|known| known.metadata.resource_version == object.metadata.resource_version)
    }

    /// A version that we know keeps its digest, so what a webhook made of our write is not written over for ever.
    fn remember(&mut self, object: Option<NodeFeature>) -> Option<Legacy> {
        self.is_stale = false;
        let Some(object) = object else {
            self.published = None;
            return None;
        };
        let origins = object::origins(&object.metadata).cloned();
        if !self.knows(&object) {
            self.published = Some(Published::new(object.metadata, description::digest_of(&object.spec)));
        }
        Some(Legacy { spec: object.spec, origins })
    }

    /// Writes the object if it differs.
    pub async fn publish(&mut self, description: &Description<'_>) -> anyhow::Result<Outcome> {
        let digest = description.digest();
        if self.is_stale {
            self.read().await?;
        }
        let published = self.published.as_ref().map(|published| &published.metadata);
        let owner = match description.owners {
            Owners::Node => self.node.owner(&self.node_name, published).await?,
            Owners::Nobody => Owner::Nobody,
        };
        let metadata = object::metadata(published, &self.node_name, owner, description.origins);
        if self.published.as_ref().is_some_and(|known| known.metadata == metadata && known.digest == digest) {
            return Ok(Outcome::Unchanged);
        }
        if self.refused.is_some_and(|(refused, at)| refused == digest && at.elapsed() < REFUSAL_PAUSE) {
            return Ok(Outcome::StillRefused);
        }
        match self.write(metadata, description).await {
            Ok(metadata) => {
                tracing::info!(node = self.node_name, labels = description.labels.len(), "published the features");
                (self.published, self.refused) = (Some(Published::new(metadata, digest)), None);
                Ok(Outcome::Written)
            }
            Err(error) if error.is_too_large() || error.is_invalid() => {
                self.refused = Some((digest, Instant::now()));
                let hint =
                    if error.is_invalid() { "as invalid" } else { "for its size, which noPublishFeatures can cut" };
                Err(anyhow::Error::new(error).context(format!("the server refuses the object {hint}")))
            }
            Err(error) => {
                self.is_stale |= error.is_conflict() || error.is_not_found();
                Err(error.into())
            }
        }
    }

    async fn write(&self, mut metadata: ObjectMeta, description: &Description<'_>) -> Result<ObjectMeta, CallError> {
        // The record of who wrote each field is as large as the features. One empty entry tells the server to drop it.
        metadata.managed_fields = self.published.as_ref().map(|_| vec![ManagedFieldsEntry::default()]);
        let params = PostParams { field_manager: Some("nodewise-worker".to_owned()), ..PostParams::default() };
        call(async {
            let body = serde_json::to_vec(&object::whole(&metadata, description)).map_err(kube::Error::SerdeError)?;
            let request = Request::new(self.objects.resource_url());
            let request = match self.published {
                Some(_) => request.replace(&self.node_name, &params, body),
                None => request.create(&params, body),
            };
            let written =
                self.client.request::<PartialObjectMeta<NodeFeature>>(request.map_err(kube::Error::BuildRequest)?);
            Ok(written.await?.metadata)
        })
        .await
    }
}

impl Published {
    fn new(metadata: ObjectMeta, digest: Option<u64>) -> Self {
        Self { metadata: ObjectMeta { managed_fields: None, ..metadata }, digest }
    }
}

fn selector(node_name: &str) -> String {
    format!("metadata.name={node_name}")
}
