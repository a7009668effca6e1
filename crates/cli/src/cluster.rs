//! The way to the cluster, by kubectl's flags.

use std::fmt::Debug;
use std::path::PathBuf;

use anyhow::Context;
use kube::api::ListParams;
use kube::{Api, Client, Resource};
use nodewise_runtime::cluster::{CallError, call, configure, connect_to};
use serde::de::DeserializeOwned;

use crate::output;

const PAGE_SIZE: u32 = 100;

#[derive(Clone, Debug, Default, clap::Args)]
pub struct Connection {
    /// The kubeconfig to use [default: $KUBECONFIG, or ~/.kube/config]
    #[arg(long, value_name = "FILE", global = true)]
    pub kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context to use
    #[arg(long, value_name = "NAME", global = true)]
    pub context: Option<String>,
    /// The namespace [default: the context's]
    #[arg(short, long, value_name = "NAMESPACE", global = true)]
    pub namespace: Option<String>,
}

impl Connection {
    /// Its default namespace is the flag's, else the context's.
    pub async fn client(&self) -> anyhow::Result<Client> {
        connect_to(self.kubeconfig.as_deref(), self.context.as_deref(), self.namespace.as_deref()).await
    }

    /// It hands over an answer such as 503, where the other would ask again for minutes.
    pub async fn client_without_retries(&self) -> anyhow::Result<Client> {
        let mut config =
            configure(self.kubeconfig.as_deref(), self.context.as_deref(), self.namespace.as_deref()).await?;
        config.default_retry = false;
        Client::try_from(config).context("cannot make a Kubernetes client")
    }
}

/// Hands over each object as its page comes, with a progress bar if that takes long. `what` is their plural.
pub async fn for_each<K>(api: &Api<K>, params: ListParams, what: &str, mut take: impl FnMut(K)) -> anyhow::Result<()>
where
    K: Resource + Clone + DeserializeOwned + Debug,
{
    let (mut params, progress) = (params.limit(PAGE_SIZE), output::Progress::new(&format!("Reading {what}")));
    loop {
        let page = call(api.list(&params)).await.with_context(|| format!("cannot list {what}"))?;
        progress.advance(page.items.len(), page.metadata.remaining_item_count.and_then(|left| left.try_into().ok()));
        page.items.into_iter().for_each(&mut take);
        params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
        if params.continue_token.is_none() {
            return Ok(());
        }
    }
}

pub async fn list<K>(api: &Api<K>, params: ListParams, what: &str) -> anyhow::Result<Vec<K>>
where
    K: Resource + Clone + DeserializeOwned + Debug,
{
    let mut all = Vec::new();
    for_each(api, params, what, |object| all.push(object)).await.map(|()| all)
}

/// Whether a list failed because the cluster does not know the kind.
pub fn is_not_served(error: &anyhow::Error) -> bool {
    error.downcast_ref().is_some_and(CallError::is_not_found)
}
