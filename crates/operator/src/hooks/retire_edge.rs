//! The end of edge support. Only the operator can revert a node, so this is refused while any is converted.

use anyhow::Context;
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::ConfigMap;
use k8s_openapi::api::rbac::v1::Role;
use kube::api::{DeleteParams, ListParams, Patch, PatchParams};
use kube::core::NamespaceResourceScope;
use kube::{Api, Client, Resource, ResourceExt};
use nodewise_api_yurt::{YurtCluster, names};
use nodewise_runtime::cluster::{call, call_if_found};
use serde_json::json;

use super::operator::Operator;
use super::{helm, retry};
use crate::cluster::Cluster;
use crate::edge::components;

const NODES_NAMED: usize = 5;

#[derive(Debug, clap::Args)]
pub struct EdgeRetirement {
    /// The Helm release, which is kept usable if this fails
    #[arg(long, value_name = "NAME")]
    release: String,
    /// The operator's Deployment, in this namespace. It runs on without --edge
    #[arg(long, value_name = "NAME")]
    deployment: String,
    /// A Role in this namespace that exists while edge support is on. Without it there is nothing to do
    #[arg(long, value_name = "NAME")]
    role: String,
}

pub async fn run(client: Client, retirement: &EdgeRetirement) -> anyhow::Result<()> {
    let roles = Api::<Role>::default_namespaced(client.clone());
    let read = async || Ok(call_if_found(roles.get_metadata(&retirement.role)).await?);
    if retry("the Role of edge support", read).await?.is_none() {
        tracing::info!("edge support is off already");
        return Ok(());
    }
    let result = retire(&client, &retirement.deployment).await;
    if result.is_err()
        && let Err(error) = helm::call_off(&client, &retirement.release).await
    {
        tracing::warn!("{error:#}; before the next upgrade, roll the release back to its present revision");
    }
    result
}

async fn retire(client: &Client, deployment: &str) -> anyhow::Result<()> {
    refuse_if_converted(client).await?;
    let Some(operator) = Operator::with_edge(client, deployment).await? else { return remove_all(client).await };
    let result = async {
        // It would put back what we remove, and may have begun a conversion since we looked.
        operator.stop().await?;
        refuse_if_converted(client).await?;
        remove_all(client).await
    };
    match result.await {
        Ok(()) => operator.start_without_edge().await,
        Err(error) => {
            if let Err(also) = operator.start_as_before().await {
                tracing::error!("{also:#}");
            }
            Err(error)
        }
    }
}

async fn refuse_if_converted(client: &Client) -> anyhow::Result<()> {
    let records = Api::<ConfigMap>::default_namespaced(client.clone());
    let params = ListParams::default().labels(&format!("{}=true", names::CONVERTED_LABEL));
    let records = retry("the nodes' records", async || Ok(call(records.list_metadata(&params)).await?)).await?;
    let nodes: Vec<_> = records
        .iter()
        .map(|record| record.annotations().get(names::NODE_ANNOTATION).cloned().unwrap_or_else(|| record.name_any()))
        .collect();
    anyhow::ensure!(nodes.is_empty(), refusal(&nodes));
    Ok(())
}

/// The chart says the same, where it can look at the cluster.
fn refusal(nodes: &[String]) -> String {
    let (named, others) = nodes.split_at(nodes.len().min(NODES_NAMED));
    let more = if others.is_empty() { String::new() } else { format!(" and {} more", others.len()) };
    format!(
        "Edge support and the operator must stay on while nodes are converted to OpenYurt: {}{more}. \
         Revert them, and wait for it, with: kubectl delete yurtcluster {}. \
         Give up a node that is lost with: kubectl annotate node NAME {}=true && kubectl delete node NAME",
        named.join(", "),
        names::CLUSTER,
        names::ABANDON_ANNOTATION,
    )
}

/// None of this has an owner, so Kubernetes would not collect it.
async fn remove_all(client: &Client) -> anyhow::Result<()> {
    retry("edge support's objects to be removed", async || {
        components::remove(&mut Cluster::for_edge(client.clone())).await?;
        delete_all::<Job>(client, names::CONVERTOR_COMPONENT).await?;
        delete_all::<ConfigMap>(client, names::RECORD_COMPONENT).await?;
        remove_finalizer(client).await
    })
    .await
}

async fn delete_all<K>(client: &Client, component: &str) -> anyhow::Result<()>
where
    K: Resource<Scope = NamespaceResourceScope, DynamicType = ()>
        + Clone
        + std::fmt::Debug
        + serde::de::DeserializeOwned,
{
    let (api, kind) = (Api::<K>::default_namespaced(client.clone()), K::kind(&()));
    let params = ListParams::default().labels(&format!("{}={component}", names::COMPONENT_LABEL));
    for object in call(api.list_metadata(&params)).await.with_context(|| format!("cannot list the {kind}s"))? {
        let name = object.name_any();
        call_if_found(api.delete(&name, &DeleteParams::background()))
            .await
            .with_context(|| format!("cannot delete the {kind} {name}"))?;
    }
    Ok(())
}

async fn remove_finalizer(client: &Client) -> anyhow::Result<()> {
    let api = Api::<YurtCluster>::all(client.clone());
    let found = call_if_found(api.get_metadata(names::CLUSTER)).await.context("cannot read the YurtCluster")?;
    let Some(resource) = found else { return Ok(()) };
    let others: Vec<_> = resource.finalizers().iter().filter(|finalizer| *finalizer != names::FINALIZER).collect();
    if others.len() < resource.finalizers().len() {
        let patch = json!({"metadata": {"resourceVersion": resource.resource_version(), "finalizers": others}});
        call_if_found(api.patch_metadata(names::CLUSTER, &PatchParams::default(), &Patch::Merge(patch)))
            .await
            .context("cannot remove the YurtCluster's finalizer")?;
    }
    Ok(())
}
