//! The convertor's Jobs in the cluster. They are few, so they are read live whenever one may have changed.

use std::collections::{BTreeMap, HashMap};

use futures::StreamExt;
use futures::stream::{BoxStream, select};
use k8s_openapi::api::batch::v1::{Job, JobStatus};
use k8s_openapi::api::core::v1::{Pod, PodStatus};
use kube::api::{DeleteParams, ObjectMeta, PartialObjectMeta, PostParams};
use kube::runtime::watcher::Config;
use kube::{Api, Client, ResourceExt};
use nodewise_api_yurt::Order;
use nodewise_api_yurt::names::{COMPONENT_LABEL, CONVERTOR_COMPONENT};
use nodewise_edge::Run;
use nodewise_runtime::cluster::{CallError, call, call_if_found};
use nodewise_runtime::watch::changes;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::job;
use super::reading::{PAGE_SIZE, for_each_listed, slim_metadata};
use crate::args::Settings;

#[derive(Clone, Debug, Deserialize, kube::Resource)]
#[resource(inherit = Job)]
struct SlimJob {
    #[serde(deserialize_with = "slim_metadata")]
    metadata: ObjectMeta,
    #[serde(default)]
    status: JobStatus,
}

#[derive(Clone, Debug, Deserialize, kube::Resource)]
#[resource(inherit = Pod)]
struct SlimPod {
    #[serde(deserialize_with = "slim_metadata")]
    metadata: ObjectMeta,
    #[serde(default)]
    status: PodStatus,
}

pub struct Jobs<'a> {
    client: Client,
    settings: &'a Settings,
    changes: BoxStream<'static, ()>,
    /// By the Job's name.
    runs: BTreeMap<String, Run>,
    /// By name, why a Job could not be made, for the next refresh to tell.
    unmade: BTreeMap<String, String>,
    is_stale: bool,
}

impl<'a> Jobs<'a> {
    pub fn watch(client: &Client, settings: &'a Settings) -> Self {
        let config = || Config::default().labels(&selector()).page_size(PAGE_SIZE);
        let jobs = changes(Api::<PartialObjectMeta<Job>>::default_namespaced(client.clone()), config(), "jobs".into());
        let pods = changes(Api::<PartialObjectMeta<Pod>>::default_namespaced(client.clone()), config(), "pods".into());
        Self {
            client: client.clone(),
            settings,
            changes: select(jobs, pods).boxed(),
            runs: BTreeMap::new(),
            unmade: BTreeMap::new(),
            is_stale: true,
        }
    }

    pub fn runs(&self) -> &BTreeMap<String, Run> {
        &self.runs
    }

    /// It may be dropped at any time.
    pub async fn changed(&mut self) {
        self.changes.next().await;
        self.is_stale = true;
    }

    /// How [`Self::create`] ended. Even after an error, the Job may exist.
    pub fn note(&mut self, name: String, created: Result<(), CallError>) {
        self.unmade.extend(created.err().map(|error| (name, format!("cannot make its Job: {error}"))));
        self.is_stale = true;
    }

    pub async fn refresh(&mut self) -> Result<(), CallError> {
        if !self.is_stale {
            return Ok(());
        }
        // In this order, a Job that has ended is never seen beside a pod that has not yet said how.
        let (mut runs, mut ends) = (BTreeMap::new(), HashMap::new());
        for_each_listed(&self.api(), &selector(), |job: SlimJob| {
            let mut conditions = job.status.conditions.iter().flatten();
            let has_ended =
                conditions.any(|each| matches!(each.type_.as_str(), "Complete" | "Failed") && each.status == "True");
            runs.insert(job.name_any(), job::run(has_ended, None));
            ends.insert(job.uid().unwrap_or_default(), (job.name_any(), has_ended));
        })
        .await?;
        for_each_listed(&self.api(), &selector(), |pod: SlimPod| {
            if let Some((name, has_ended)) = pod.owner_references().iter().find_map(|owner| ends.get(&owner.uid)) {
                runs.insert(name.clone(), job::run(*has_ended, Some(&pod.status)));
            }
        })
        .await?;
        for (name, why) in std::mem::take(&mut self.unmade) {
            runs.entry(name).or_insert(Run::Lost(why));
        }
        (self.runs, self.is_stale) = (runs, false);
        Ok(())
    }

    pub async fn create(&self, name: &str, order: &Order) -> Result<(), CallError> {
        let job: Job = typed(job::manifest(name, order, self.settings))?;
        call(self.api().create(&PostParams::default(), &job)).await.map(drop)
    }

    pub async fn delete(&mut self, name: &str) -> Result<(), CallError> {
        call_if_found(self.api::<Job>().delete(name, &DeleteParams::background())).await?;
        self.runs.remove(name);
        Ok(())
    }

    /// Why the cluster would refuse the Job or its pod, if it would. A Job whose pod is refused only waits.
    pub async fn refusal(&self, order: &Order) -> Result<Option<String>, CallError> {
        let (name, params) = ("nodewise-convertor-rehearsal", PostParams { dry_run: true, field_manager: None });
        let mut pod: Pod = typed(job::pod(order, self.settings))?;
        pod.metadata.name = Some(name.to_owned());
        let job: Job = typed(job::manifest(name, order, self.settings))?;
        let rehearsed = match call(self.api().create(&params, &pod)).await {
            Ok(_) => call(self.api().create(&params, &job)).await.map(drop),
            Err(error) => Err(error),
        };
        match rehearsed {
            Err(CallError::Refused(status)) if status.code != 429 => {
                let namespace = self.client.default_namespace();
                Ok(Some(format!("the convertor's privileged pod cannot run in {namespace}: {}", status.message)))
            }
            other => other.map(|()| None),
        }
    }

    fn api<K: kube::Resource<DynamicType = (), Scope = k8s_openapi::NamespaceResourceScope>>(&self) -> Api<K> {
        Api::default_namespaced(self.client.clone())
    }
}

fn selector() -> String {
    format!("{COMPONENT_LABEL}={CONVERTOR_COMPONENT}")
}

fn typed<K: DeserializeOwned>(manifest: Value) -> Result<K, CallError> {
    serde_json::from_value(manifest).map_err(|error| CallError::Failed(Box::new(kube::Error::SerdeError(error))))
}
