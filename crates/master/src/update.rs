//! One update of one node: read it, work out the change, and write that if the node is still as it was read.

use k8s_openapi::api::core::v1::Node;
use kube::api::{ListParams, Patch, PatchParams};
use kube::{Api, Client};
use nodewise_api_nfd::StringMap;
use nodewise_api_nfd::names::{NODE_NAME_LABEL, node_label_value};
use nodewise_rules::{Change, Owned, Source, merge};
use nodewise_runtime::cluster::{CallError, call, call_if_found};
use serde_json::json;

use crate::object::{Parsed, SlimNodeFeature};
use crate::view::{Task, owned};

#[derive(Debug)]
pub enum Outcome {
    Unchanged,
    Written,
    /// Our view of the node or of its NodeFeatures was behind. Nothing was written.
    Stale,
}

pub async fn update(client: &Client, task: &Task) -> Result<Outcome, CallError> {
    let nodes = Api::<Node>::all(client.clone());
    let Some(node) = call_if_found(nodes.get_metadata(&task.node_name)).await? else { return Ok(Outcome::Unchanged) };
    let actual = owned(&node.metadata);
    let Some(change) = Change::between(&actual, &wanted(task, &actual)) else { return Ok(Outcome::Unchanged) };

    // Losing a label can tear a workload down, so the watch's word is not enough for that.
    let removed = change.removals().count();
    if removed > 0 && wanted_now(client, &task.node_name).await? != task.wanted {
        return Ok(Outcome::Stale);
    }

    let patch = Patch::Merge(json!({"metadata": {
        "resourceVersion": node.metadata.resource_version,
        "labels": change.labels,
        "annotations": change.annotations,
    }}));
    let params = PatchParams { field_manager: Some("nodewise-master".to_owned()), ..PatchParams::default() };
    match call(nodes.patch_metadata(&task.node_name, &params, &patch)).await {
        Err(error) if error.is_conflict() || error.is_not_found() => Ok(Outcome::Stale),
        result => result.map(|_| {
            tracing::info!(node = task.node_name, set = change.labels.len() - removed, removed, "labelled a node");
            Outcome::Written
        }),
    }
}

fn wanted(task: &Task, actual: &Owned) -> Owned {
    let mut labels = actual.labels.clone();
    labels.retain(|key, _| task.hold.as_ref().is_some_and(|hold| !hold.withdrawn.contains(key)));
    labels.extend(task.wanted.clone());
    Owned::of_labels(labels)
}

async fn wanted_now(client: &Client, node_name: &str) -> Result<StringMap, CallError> {
    let params = ListParams::default().labels(&format!("{NODE_NAME_LABEL}={}", node_label_value(node_name)));
    let list = call(Api::<SlimNodeFeature>::all(client.clone()).list(&params)).await?;
    let objects: Vec<Parsed> = list.into_iter().map(Parsed::from).collect();
    let sources = objects.iter().map(|object| Source {
        namespace: &object.name.namespace,
        name: &object.name.name,
        labels: &object.request.labels,
    });
    Ok(merge(sources, client.default_namespace()).0)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::view::Hold;

    #[test]
    fn a_hold_keeps_and_goes_on_tracking_all_but_withdrawn_labels() {
        let labels = |keys: &[&str]| keys.iter().map(|key| (format!("x/{key}"), String::new())).collect::<StringMap>();
        let actual = Owned::of_labels(labels(&["held", "withdrawn"]));
        let hold = Hold { until: tokio::time::Instant::now(), withdrawn: ["x/withdrawn".to_owned()].into() };
        let mut task = Task { node_name: "n".to_owned(), wanted: labels(&["new"]), hold: Some(hold) };
        assert_eq!(wanted(&task, &actual), Owned::of_labels(labels(&["held", "new"])));
        task.hold = None;
        assert_eq!(wanted(&task, &actual), Owned::of_labels(labels(&["new"])));
    }
}
