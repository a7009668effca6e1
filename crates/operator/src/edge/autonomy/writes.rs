//! Applies a policy to a pod, or to all the pods of a node.

use std::time::Duration;

use kube::api::{ListParams, Patch, PatchParams};
use kube::{Api, Client, ResourceExt};
use nodewise_runtime::cluster::{CallError, call, call_if_found};
use tokio::sync::Mutex;
use tokio::time::timeout;

use super::pod::SlimPod;
use super::tolerations::{self, Policy};

/// A page is held whole, as text, while it is read.
pub const PAGE_SIZE: u32 = 100;
pub const UNFINISHED: &str = "status.phase!=Succeeded,status.phase!=Failed";
/// How often [`restore`] lists the pods while they change under its hands.
const MOST_ATTEMPTS: u32 = 5;
/// Longer than a call may take.
const WRITE_DEADLINE: Duration = Duration::from_secs(30);

/// Held from the last look at the policy until the patch is answered.
static WRITING: Mutex<()> = Mutex::const_new(());

/// Gives the pods of a node their own tolerations back. Publish a fleet in which the node has no autonomy first:
/// then [`run`](super::run) does not change them again.
pub async fn restore(client: &Client, node: &str) -> Result<(), CallError> {
    // A patch that is under way could land after our list.
    drop(timeout(WRITE_DEADLINE, WRITING.lock()).await.map_err(|_| CallError::Deadline)?);
    for _ in 1..MOST_ATTEMPTS {
        match sweep(client, node, Policy::Restore, &|| true).await {
            Err(error) if error.is_conflict() => {}
            result => return result.map(drop),
        }
    }
    sweep(client, node, Policy::Restore, &|| true).await.map(drop)
}

/// Returns false if it stopped because the policy no longer holds. A pod that is refused does not hold up the others.
pub async fn sweep(client: &Client, node: &str, policy: Policy, holds: &impl Fn() -> bool) -> Result<bool, CallError> {
    let api = Api::<SlimPod>::all(client.clone());
    let mut params = ListParams::default().fields(&format!("spec.nodeName={node},{UNFINISHED}")).limit(PAGE_SIZE);
    let mut refusal = None;
    loop {
        let page = call(api.list(&params)).await?;
        for pod in &page.items {
            match apply(client, pod, policy, holds).await {
                Ok(true) => {}
                Err(error @ CallError::Refused(_)) => refusal = refusal.or(Some(error)),
                stop => return stop,
            }
        }
        params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
        if params.continue_token.is_none() {
            return refusal.map_or(Ok(true), Err);
        }
    }
}

/// Returns false if the pod was left because the policy no longer holds.
pub async fn apply(
    client: &Client,
    pod: &SlimPod,
    policy: Policy,
    holds: &impl Fn() -> bool,
) -> Result<bool, CallError> {
    let Some(patch) = tolerations::patch(pod, policy, client.default_namespace()) else { return Ok(true) };
    let _writing = match policy {
        Policy::Keep(_) => Some(WRITING.lock().await),
        Policy::Restore => None,
    };
    if !holds() {
        return Ok(false);
    }
    let (namespace, name) = (pod.namespace().unwrap_or_default(), pod.name_any());
    let api = Api::<SlimPod>::namespaced(client.clone(), &namespace);
    if call_if_found(api.patch(&name, &PatchParams::default(), &Patch::Merge(patch))).await?.is_some() {
        tracing::debug!(namespace, pod = name, ?policy, "changed a pod's tolerations");
    }
    Ok(true)
}
