//! Stops and starts an operator that Helm will go on managing.

use k8s_openapi::api::apps::v1::{Deployment, DeploymentSpec};
use kube::api::{Patch, PatchParams};
use kube::{Api, Client, ResourceExt};
use nodewise_runtime::cluster::{call, call_if_found};
use serde_json::{Value, json};

use super::retire::wait_until_stopped;
use super::retry;

const EDGE_FLAG: &str = "--edge";
const FIELD_MANAGER: &str = "nodewise-retire-edge";

pub struct Operator {
    client: Client,
    name: String,
    /// As it was found.
    spec: DeploymentSpec,
    /// A patch for its container.
    without_edge: Value,
}

impl Operator {
    /// The Deployment of this name, if it has edge support.
    pub async fn with_edge(client: &Client, name: &str) -> anyhow::Result<Option<Self>> {
        let api = Api::<Deployment>::default_namespaced(client.clone());
        let found = retry("the operator's Deployment", async || Ok(call_if_found(api.get(name)).await?)).await?;
        let spec = found.and_then(|deployment| deployment.spec).unwrap_or_default();
        let without_edge = spec.template.spec.iter().flat_map(|pod| &pod.containers).find_map(|container| {
            let (edge, others): (Vec<_>, Vec<_>) = container.args.iter().flatten().partition(|arg| *arg == EDGE_FLAG);
            (!edge.is_empty()).then(|| json!({"name": container.name, "args": others}))
        });
        Ok(without_edge.map(|without_edge| Self { client: client.clone(), name: name.to_owned(), spec, without_edge }))
    }

    pub async fn stop(&self) -> anyhow::Result<()> {
        self.change("the operator to be scaled down", json!({"replicas": 0})).await?;
        wait_until_stopped(&self.client, self.spec.selector.clone()).await
    }

    pub async fn start_as_before(&self) -> anyhow::Result<()> {
        self.change("the operator to be scaled up again", json!({"replicas": self.spec.replicas})).await
    }

    pub async fn start_without_edge(&self) -> anyhow::Result<()> {
        let spec = json!({"replicas": self.spec.replicas, "template": {"spec": {"containers": [self.without_edge]}}});
        self.change("the operator to be started without edge support", spec).await
    }

    /// Helm would refuse to change a field that another manager has set, so we disown what we set.
    async fn change(&self, what: &str, spec: Value) -> anyhow::Result<()> {
        let api = Api::<Deployment>::default_namespaced(self.client.clone());
        let params = PatchParams { field_manager: Some(FIELD_MANAGER.to_owned()), ..PatchParams::default() };
        retry(what, async || {
            let changed = call(api.patch(&self.name, &params, &Patch::Strategic(json!({"spec": spec})))).await?;
            let others: Vec<_> = changed
                .managed_fields()
                .iter()
                .filter(|entry| entry.manager.as_deref() != Some(FIELD_MANAGER))
                .collect();
            let disown = json!({"metadata": {"resourceVersion": changed.resource_version(), "managedFields": others}});
            call(api.patch(&self.name, &params, &Patch::Merge(disown))).await?;
            Ok(())
        })
        .await
    }
}
