//! The `YurtCluster` itself: its spec as last seen, its finalizer, its status and its Events.

use std::time::Duration;

use futures::StreamExt;
use futures::stream::BoxStream;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::api::{ObjectMeta, Patch, PatchParams};
use kube::core::Request;
use kube::runtime::watcher::{Config, Event};
use kube::{Api, Client, Resource, ResourceExt};
use nodewise_api_yurt::names::{CLUSTER, FINALIZER, RETRY_ANNOTATION};
use nodewise_api_yurt::{YurtCluster, YurtClusterSpec, YurtClusterStatus};
use nodewise_edge::{News, Policy, digest};
use nodewise_runtime::cluster::{CallError, call_if_found};
use nodewise_runtime::watch::watch;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;
use tokio::time::Instant;

use super::FIELD_MANAGER;
use super::reading::slim_metadata;
use crate::status::events;

/// Each write of a status is a new copy in etcd, and a large cluster's changes all through a rollout.
const STATUS_BYTES_PER_SECOND: u64 = 32 * 1024;

/// Without the states of the nodes, which we do not need back.
#[derive(Clone, Debug, Deserialize, kube::Resource)]
#[resource(inherit = YurtCluster)]
pub struct Declaration {
    #[serde(deserialize_with = "slim_metadata")]
    pub metadata: ObjectMeta,
    #[serde(default)]
    pub spec: YurtClusterSpec,
    status: Option<Summary>,
}

#[derive(Clone, Debug, Deserialize)]
struct Summary {
    #[serde(default)]
    conditions: Vec<Condition>,
}

impl Declaration {
    pub fn is_deleting(&self) -> bool {
        self.metadata.deletion_timestamp.is_some()
    }

    pub fn policy(&self) -> Result<Policy, String> {
        let retry = self.annotations().get(RETRY_ANNOTATION).map_or("", String::as_str);
        if self.is_deleting() { Ok(Policy::for_deletion(&self.spec, retry)) } else { Policy::new(&self.spec, retry) }
    }

    /// All that a plan depends on. Our own writes of the status leave it the same.
    fn intent(&self) -> impl PartialEq {
        let ObjectMeta { uid, generation, finalizers, .. } = &self.metadata;
        (uid, generation, finalizers, self.is_deleting(), self.annotations().get(RETRY_ANNOTATION))
    }
}

pub struct Declared {
    api: Api<Declaration>,
    events: BoxStream<'static, Event<Declaration>>,
    is_listed: bool,
    current: Option<Declaration>,
    arriving: Option<Declaration>,
    written: Option<Written>,
}

struct Written {
    uid: Option<String>,
    digest: String,
    conditions: Vec<Condition>,
    next_write: Instant,
}

impl Declared {
    pub fn watch(client: &Client) -> Self {
        let api = Api::all(client.clone());
        let events = watch(api.clone(), Config::default().fields(&format!("metadata.name={CLUSTER}"))).boxed();
        Self { api, events, is_listed: false, current: None, arriving: None, written: None }
    }

    pub fn is_listed(&self) -> bool {
        self.is_listed
    }

    pub fn current(&self) -> Option<&Declaration> {
        self.current.as_ref()
    }

    /// Waits until what is declared has changed. It may be dropped at any time.
    pub async fn changed(&mut self) {
        while let Some(event) = self.events.next().await {
            let now = match event {
                Event::Init => {
                    self.arriving = None;
                    continue;
                }
                Event::InitApply(declaration) => {
                    self.arriving = Some(declaration);
                    continue;
                }
                Event::InitDone => self.arriving.take(),
                Event::Apply(declaration) => Some(declaration),
                Event::Delete(_) => None,
            };
            let is_same = self.is_listed
                && now.as_ref().map(Declaration::intent) == self.current.as_ref().map(Declaration::intent);
            (self.current, self.is_listed) = (now, true);
            if !is_same {
                return;
            }
        }
        std::future::pending::<()>().await;
    }

    pub async fn set_finalizer(&mut self, present: bool) -> Result<(), CallError> {
        let Some(current) = &self.current else { return Ok(()) };
        let mut finalizers: Vec<_> = current.finalizers().iter().map(String::as_str).collect();
        if finalizers.contains(&FINALIZER) == present {
            return Ok(());
        }
        finalizers.retain(|finalizer| *finalizer != FINALIZER);
        finalizers.extend(present.then_some(FINALIZER));
        let patch = json!({"metadata": {"finalizers": finalizers, "resourceVersion": current.resource_version()}});
        self.current = call_if_found(self.api.patch(CLUSTER, &params(), &Patch::Merge(patch))).await?;
        Ok(())
    }

    /// The conditions as they were last written, which the watch may not have brought yet.
    pub fn conditions(&self) -> &[Condition] {
        let stored = || self.current.as_ref()?.status.as_ref().map(|status| &status.conditions);
        self.last_write().map(|written| &written.conditions).or_else(stored).map_or(&[], Vec::as_slice)
    }

    fn last_write(&self) -> Option<&Written> {
        self.written.as_ref().filter(|written| self.current.as_ref().is_some_and(|now| now.metadata.uid == written.uid))
    }

    /// Writes the status if it is new. If it is too soon for that, this tells when to try again.
    pub async fn report(&mut self, status: YurtClusterStatus) -> Result<Option<Instant>, CallError> {
        let Some(uid) = self.current.as_ref().map(ResourceExt::uid) else { return Ok(None) };
        let text = serde_json::to_string(&status).unwrap_or_default();
        let (size, digest) = (text.len() as u64, digest(&text));
        let turned: Vec<_> = status.conditions.iter().filter(|now| has_turned(now, self.conditions())).collect();
        match self.last_write() {
            Some(written) if written.digest == digest => return Ok(None),
            Some(written) if turned.is_empty() && Instant::now() < written.next_write => {
                return Ok(Some(written.next_write));
            }
            _ => {}
        }
        call_if_found(self.replace_status(uid.as_deref(), text)).await?;
        for news in turned.into_iter().filter_map(news_of) {
            self.tell(&news).await;
        }
        let next_write = Instant::now() + Duration::from_millis(1000 * size / STATUS_BYTES_PER_SECOND);
        self.written = Some(Written { uid, digest, conditions: status.conditions, next_write });
        Ok(None)
    }

    /// The patch is written as text: as a tree of JSON values, the status of 5,000 nodes takes megabytes.
    async fn replace_status(&self, uid: Option<&str>, status: String) -> kube::Result<IgnoredAny> {
        let is_same_object = json!({"op": "test", "path": "/metadata/uid", "value": uid});
        let no_steps = Patch::<()>::Json(serde_json::from_str("[]").map_err(kube::Error::SerdeError)?);
        let mut request = Request::new(self.api.resource_url())
            .patch_subresource("status", CLUSTER, &params(), &no_steps)
            .map_err(kube::Error::BuildRequest)?;
        *request.body_mut() = format!(r#"[{is_same_object},{{"op":"add","path":"/status","value":{status}}}]"#).into();
        drop(status);
        self.api.clone().into_client().request(request).await
    }

    pub async fn tell(&self, News { is_bad, reason, message }: &News) {
        tracing::info!(reason, "{message}");
        let Some(current) = &self.current else { return };
        let type_ = if *is_bad { events::WARNING } else { events::NORMAL };
        events::emit(&self.api.clone().into_client(), current.object_ref(&()), type_, reason, message).await;
    }
}

fn params() -> PatchParams {
    PatchParams { field_manager: Some(FIELD_MANAGER.to_owned()), ..PatchParams::default() }
}

fn has_turned(now: &Condition, earlier: &[Condition]) -> bool {
    !earlier.iter().any(|was| (&was.type_, &was.status, &was.reason) == (&now.type_, &now.status, &now.reason))
}

/// `Ready` sums up the others, and the nodes have Events of their own.
fn news_of(condition: &Condition) -> Option<News> {
    let reasons = ["Converged", "InvalidConfiguration", "PrerequisiteMissing", "RolloutStopped"];
    let reason = reasons.into_iter().find(|reason| *reason == condition.reason && condition.type_ == "Ready")?;
    Some(News { is_bad: condition.status != "True", reason, message: condition.message.clone() })
}
