//! The end of an operator. Helm would delete it together with the Kepler, whose finalizer would then stay for ever.

use anyhow::Context;
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::Pod;
use kube::api::{ListParams, Patch, PatchParams};
use kube::core::Selector;
use kube::{Api, Client, ResourceExt};
use nodewise_api_kepler::{KEPLER_NAME, Kepler, KeplerInternal};
use nodewise_runtime::cluster::{call, call_if_found};
use serde_json::json;

use super::wait_for;
use crate::context::{self, Kind};

#[derive(Debug, clap::Args)]
pub struct Retirement {
    /// The Helm release whose Kepler is deleted first. A Kepler that it did not make is kept
    #[arg(long, value_name = "NAME")]
    release: String,
    /// The operator's Deployment, in this namespace
    #[arg(long, value_name = "NAME")]
    deployment: String,
}

pub async fn run(client: Client, retirement: &Retirement) -> anyhow::Result<()> {
    let (keplers, namespace) = (Api::<Kepler>::all(client.clone()), client.default_namespace());
    let is_the_charts = |kepler: &Kepler| {
        let annotation =
            |name: &str| kepler.annotations().get(&format!("meta.helm.sh/release-{name}")).map(String::as_str);
        annotation("name") == Some(&retirement.release) && annotation("namespace") == Some(namespace)
    };
    let deleted =
        wait_for("the Kepler to go", async || Ok(!context::delete(&keplers, KEPLER_NAME, is_the_charts).await?));
    if let Err(error) = deleted.await {
        tracing::warn!("{error:#}; Kubernetes will collect what the operator did not");
    }

    // A running operator would put the finalizers back.
    stop(&client, &retirement.deployment).await?;
    release(&keplers).await?;
    release(&Api::<KeplerInternal>::all(client.clone())).await
}

async fn stop(client: &Client, name: &str) -> anyhow::Result<()> {
    let deployments = Api::<Deployment>::default_namespaced(client.clone());
    let Some(deployment) = context::get(&deployments, name).await? else { return Ok(()) };
    let patch = Patch::Merge(json!({"spec": {"replicas": 0}}));
    call(deployments.patch_scale(name, &PatchParams::default(), &patch)).await.context("cannot stop the operator")?;

    let selector = Selector::try_from(deployment.spec.unwrap_or_default().selector)?;
    let (pods, params) = (Api::<Pod>::default_namespaced(client.clone()), ListParams::default().labels_from(&selector));
    let stopped =
        wait_for("the operator to stop", async || Ok(call(pods.list_metadata(&params)).await?.items.is_empty()));
    if let Err(error) = stopped.await {
        // A pod on a dead node never goes, and is in no state to write.
        tracing::warn!("{error:#}");
    }
    Ok(())
}

/// Everything that these resources made has them as its owner, so Kubernetes can clean up without us.
async fn release<K: Kind>(api: &Api<K>) -> anyhow::Result<()> {
    wait_for("the finalizers to be removed", async || {
        for object in call_if_found(api.list(&ListParams::default())).await?.into_iter().flatten() {
            context::set_finalizer(api, &object, false).await?;
        }
        Ok(true)
    })
    .await
}
