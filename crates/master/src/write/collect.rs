//! Deletes the NodeFeatures of a node that does not exist.

use kube::api::{DeleteParams, Preconditions};
use kube::{Api, Client};
use nodewise_runtime::cluster::{CallError, call, call_if_found};
use nodewise_verdict::objects::{SlimNode, SlimNodeFeature};

use crate::meters::Meters;
use crate::view::Collection;

pub async fn collect(client: &Client, task: &Collection, meters: &Meters) -> Result<(), CallError> {
    let nodes = Api::<SlimNode>::all(client.clone());
    if task.objects.is_empty() || call_if_found(nodes.get(&task.node_name)).await?.is_some() {
        return Ok(());
    }
    for (object, uid, version) in &task.objects {
        // It may have been pointed at another node since.
        let unchanged = Preconditions { uid: Some(uid.clone()), resource_version: Some(version.clone()) };
        let api = Api::<SlimNodeFeature>::namespaced(client.clone(), &object.namespace);
        match call(api.delete(&object.name, &DeleteParams::default().preconditions(unchanged))).await {
            Ok(_) => {
                meters.collected.inc();
                tracing::info!(%object, node = task.node_name, "deleted a NodeFeature whose node does not exist");
            }
            Err(error) if error.is_not_found() => {}
            Err(error) => {
                meters.collection_failures.inc();
                // Upstream's role leaves this to nfd-gc.
                if !error.is_forbidden() {
                    return Err(error);
                }
                tracing::warn!(%object, %error, "cannot delete a NodeFeature whose node does not exist");
            }
        }
    }
    Ok(())
}
