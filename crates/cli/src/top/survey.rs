//! What the API server knows: the nodes, their exporters, and the pods' workloads.

use std::collections::{BTreeMap, HashMap};

use anyhow::bail;
use k8s_openapi::api::core::v1::{Node, Pod};
use kube::api::ListParams;
use kube::core::PartialObjectMeta;
use kube::{Api, Client, ResourceExt};
use nodewise_runtime::cluster::CallError;
use nodewise_runtime::workload::Workload;

use super::args::{Query, View};
use crate::cluster;
use crate::exporters::{self, Exporter};

#[derive(Default)]
pub struct Survey {
    /// The nodes that were asked for.
    pub nodes: BTreeMap<String, Option<Exporter>>,
    /// The pods that count, by UID, if the query needs more of them than the exporters tell.
    pub pods: Option<HashMap<String, Workload>>,
}

impl Survey {
    pub async fn take(client: &Client, query: &Query) -> anyhow::Result<Self> {
        let (found, names, pods) =
            tokio::join!(exporters::find(client, &query.args.access), node_names(client, query), pods(client, query));
        let mut nodes: BTreeMap<_, _> = found?.into_iter().map(|found| (found.node.clone(), Some(found))).collect();
        if nodes.is_empty() {
            let place = query.args.access.exporter_namespace.as_ref().map(|name| format!(" in the namespace {name}"));
            bail!("found no exporter{}; `kubectl nodewise doctor` tells why", place.unwrap_or_default());
        }
        if let Some(names) = names? {
            nodes = names.iter().map(|name| (name.clone(), nodes.remove(name).flatten())).collect();
        }
        if let (View::Nodes, Some(asked)) = (query.args.view, &query.args.name) {
            nodes.retain(|name, _| name == asked);
        }
        Ok(Self { nodes, pods: pods? })
    }
}

fn selecting(selector: Option<&str>) -> ListParams {
    ListParams { label_selector: selector.map(str::to_owned), ..ListParams::default() }
}

/// Without a selector they only show which nodes lack an exporter, so the right to list them is not required.
async fn node_names(client: &Client, query: &Query) -> anyhow::Result<Option<Vec<String>>> {
    let selector = query.args.selector.as_deref().filter(|_| query.args.view == View::Nodes);
    let (api, mut names) = (Api::<PartialObjectMeta<Node>>::all(client.clone()), Vec::new());
    match cluster::for_each(&api, selecting(selector), "nodes", |node| names.push(node.name_any())).await {
        Err(error) if selector.is_none() && error.downcast_ref().is_some_and(CallError::is_forbidden) => Ok(None),
        result => result.map(|()| Some(names)),
    }
}

async fn pods(client: &Client, query: &Query) -> anyhow::Result<Option<HashMap<String, Workload>>> {
    let (view, selector) = (query.args.view, query.args.selector.as_deref());
    if view == View::Nodes || (view != View::Workloads && selector.is_none()) {
        return Ok(None);
    }
    let api: Api<PartialObjectMeta<Pod>> = match &query.namespace {
        Some(namespace) => Api::namespaced(client.clone(), namespace),
        None => Api::all(client.clone()),
    };
    let mut pods = HashMap::new();
    let take = |pod: PartialObjectMeta<Pod>| {
        // A static pod runs under a UID of the kubelet's, which its mirror names.
        let uid = pod.annotations().get("kubernetes.io/config.mirror").cloned();
        pods.extend(uid.into_iter().chain(pod.uid()).map(|uid| (uid, Workload::of(&pod.metadata))));
    };
    cluster::for_each(&api, selecting(selector), "pods", take).await.map(|()| Some(pods))
}
