//! `-prune`: takes from every node all that a master has given it.

use anyhow::{Context, ensure};
use futures::{StreamExt, stream};
use kube::api::ListParams;
use kube::{Api, Client, ResourceExt};
use nodewise_rules::Policy;
use nodewise_runtime::cluster::{CallError, call, call_if_found};
use nodewise_verdict::Settings;
use nodewise_verdict::objects::SlimNode;

use super::node::apply;

/// Against others who write to the same node.
const ATTEMPTS: u32 = 10;

/// One node that fails does not keep the others from being pruned.
pub async fn prune(client: Client, settings: &Settings) -> anyhow::Result<()> {
    if settings.no_publish {
        tracing::info!("noPublish is set, so nothing is pruned");
        return Ok(());
    }
    let (nodes, mut names, mut page) = (Api::<SlimNode>::all(client), Vec::new(), ListParams::default().limit(500));
    loop {
        let list = call(nodes.list(&page)).await.context("cannot list the nodes")?;
        names.extend(list.iter().map(ResourceExt::name_any));
        page.continue_token = list.metadata.continue_.filter(|token| !token.is_empty());
        if page.continue_token.is_none() {
            break;
        }
    }
    let failures = stream::iter(&names).map(async |name| {
        let result = prune_node(&nodes, name, &settings.policy).await;
        usize::from(result.inspect_err(|error| tracing::error!(node = name, %error, "cannot prune a node")).is_err())
    });
    let failures = failures.buffer_unordered(settings.parallelism).fold(0, async |sum, one| sum + one).await;
    ensure!(failures == 0, "{failures} of {} nodes could not be pruned", names.len());
    tracing::info!(nodes = names.len(), "pruned every node");
    Ok(())
}

async fn prune_node(nodes: &Api<SlimNode>, name: &str, policy: &Policy) -> Result<(), CallError> {
    let mut attempt = 1;
    loop {
        let Some(node) = call_if_found(nodes.get(name)).await? else { return Ok(()) };
        let change = policy.prune(&node.clone().into_facts());
        match apply(nodes, node, &change).await {
            Err(error) if (error.is_conflict() || error.is_not_found()) && attempt < ATTEMPTS => attempt += 1,
            result => return result.map(drop),
        }
    }
}
