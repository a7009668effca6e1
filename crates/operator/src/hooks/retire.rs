//! The end of an operator. Helm would delete it together with the resource, whose finalizer would then stay for ever.

use anyhow::Context;
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::api::{DynamicObject, ListParams, Patch, PatchParams};
use kube::core::Selector;
use kube::{Api, Client, ResourceExt};
use nodewise_api_kepler::{KEPLER_NAME, POWER_MONITOR_NAME};
use nodewise_runtime::cluster::{call, call_if_found};
use serde_json::json;

use super::wait_for;
use crate::cluster::{Cluster, Kind, is_going};
use crate::internal::ROLES;
use crate::takeover::Namespaces;

#[derive(Debug, clap::Args)]
pub struct Retirement {
    /// The Helm release whose Kepler or PowerMonitor is deleted first. One that it did not make is kept
    #[arg(long, value_name = "NAME")]
    release: String,
    /// The operator's Deployment, in this namespace
    #[arg(long, value_name = "NAME")]
    deployment: String,
}

pub async fn run(client: Client, retirement: &Retirement) -> anyhow::Result<()> {
    let is_the_charts = |facade: &DynamicObject| {
        let annotation =
            |name: &str| facade.annotations().get(&format!("meta.helm.sh/release-{name}")).map(String::as_str);
        annotation("name") == Some(&retirement.release) && annotation("namespace") == Some(client.default_namespace())
    };
    let cluster = || Cluster::new(client.clone());
    for key in [Kind::Kepler.named(KEPLER_NAME), Kind::PowerMonitor.named(POWER_MONITOR_NAME)] {
        let is_gone = async || {
            let Some(facade) = cluster().peek(&key).await?.filter(is_the_charts) else { return Ok(true) };
            cluster().delete(key.kind, &facade).await?;
            Ok(false)
        };
        if let Err(error) = wait_for(&format!("the {key} to go"), is_gone).await {
            tracing::warn!("{error:#}; Kubernetes will collect what the operator did not");
        }
    }

    // A running operator would put the finalizers back.
    stop(&client, &retirement.deployment).await?;
    wait_for("the finalizers to be removed", async || release(&mut cluster()).await.map(|()| true)).await
}

async fn stop(client: &Client, name: &str) -> anyhow::Result<()> {
    let deployments = Api::<Deployment>::default_namespaced(client.clone());
    let found = call_if_found(deployments.get(name)).await.context("cannot read the operator's Deployment")?;
    let Some(deployment) = found else { return Ok(()) };
    let patch = Patch::Merge(json!({"spec": {"replicas": 0}}));
    call(deployments.patch_scale(name, &PatchParams::default(), &patch)).await.context("cannot stop the operator")?;
    wait_until_stopped(client, deployment.spec.unwrap_or_default().selector).await
}

pub async fn wait_until_stopped(client: &Client, pods: LabelSelector) -> anyhow::Result<()> {
    // An evicted pod stays until it is collected.
    let alive = ListParams::default().fields("status.phase!=Failed,status.phase!=Succeeded");
    let (params, pods) =
        (alive.labels_from(&Selector::try_from(pods)?), Api::<Pod>::default_namespaced(client.clone()));
    let stopped =
        wait_for("the operator to stop", async || Ok(call(pods.list_metadata(&params)).await?.items.is_empty()));
    if let Err(error) = stopped.await {
        // A pod on a dead node never goes, and is in no state to write.
        tracing::warn!("{error:#}");
    }
    Ok(())
}

/// Everything that these resources made has them as its owner, so Kubernetes can clean up without us.
async fn release(cluster: &mut Cluster) -> anyhow::Result<()> {
    let mut resources = Vec::new();
    for kind in [Kind::Kepler, Kind::PowerMonitor, Kind::KeplerInternal, Kind::PowerMonitorInternal] {
        resources.extend(cluster.list(&kind.all()).await?.into_iter().map(|resource| (kind, resource)));
    }
    let namespaces =
        Namespaces::free(cluster, &resources.iter().map(|(_, resource)| resource).collect::<Vec<_>>()).await?;
    let is_exporter_left =
        resources.iter().any(|(kind, resource)| *kind == Kind::KeplerInternal && !is_going(resource));
    for (kind, mut resource) in resources {
        namespaces.check_unowned_by(&resource)?;
        cluster.set_finalizer(kind, &mut resource, false).await?;
    }
    // Helm keeps them, for the sake of an exporter that outlives the release.
    for name in ROLES.into_iter().filter(|_| !is_exporter_left) {
        if let Some(role) = cluster.peek(&Kind::ClusterRole.named(name)).await? {
            cluster.delete(Kind::ClusterRole, &role).await?;
        }
    }
    Ok(())
}
