//! One update of one node: read it, work out the change, and write that if the node is still as it was read.

use std::collections::BTreeMap;

use kube::api::{ListParams, Patch};
use kube::{Api, Client, ResourceExt};
use nodewise_api_nfd::NodeFeatureRule;
use nodewise_api_nfd::names::{NODE_NAME_LABEL, node_label_value};
use nodewise_rules::{Change, Edits, Policy};
use nodewise_runtime::cluster::{CallError, call, call_if_found};
use nodewise_verdict::objects::{ObjectName, SlimNode, SlimNodeFeature};
use serde_json::{Map, Value, json};

use super::patch_params;
use crate::store::Revisions;
use crate::view::Update;

#[derive(Debug)]
pub enum Outcome {
    /// With the node as it then was, if it exists.
    Unchanged(Option<Box<SlimNode>>),
    Written(Box<SlimNode>),
    /// Our view of the node, its NodeFeatures or the rules was behind.
    Stale,
}

pub async fn update(client: &Client, policy: &Policy, task: &Update) -> Result<Outcome, CallError> {
    let nodes = Api::<SlimNode>::all(client.clone());
    let Some(node) = call_if_found(nodes.get(&task.node_name)).await? else { return Ok(Outcome::Unchanged(None)) };
    let facts = node.clone().into_facts();
    let (on_node, mut wanted, mut removed) = (policy.owned(&facts).state, task.wanted.clone(), Vec::new());
    for item in on_node.missing_from(&task.wanted) {
        if task.removals.contains(&item) {
            removed.push(item.key);
        } else {
            wanted.keep(&item, &on_node);
        }
    }
    let change = policy.change(&facts, &wanted);
    if change.is_empty() {
        return Ok(Outcome::Unchanged(Some(Box::new(node))));
    }
    // Losing a label can tear a workload down, so the watches' word is not enough for that.
    if !removed.is_empty() && !is_current(client, task).await? {
        return Ok(Outcome::Stale);
    }
    match apply(&nodes, node, &change).await {
        Err(error) if error.is_conflict() || error.is_not_found() => Ok(Outcome::Stale),
        Err(error) => Err(error),
        Ok(node) => {
            let set = change.labels.values().flatten().count();
            let names = removed.iter().take(20).map(String::as_str).collect::<Vec<_>>().join(",");
            tracing::info!(node = task.node_name, labels_set = set, removed = removed.len(), names, "updated a node");
            Ok(Outcome::Written(Box::new(node)))
        }
    }
}

/// Whether the node's NodeFeatures and the rules are, right now, those that the task follows from.
async fn is_current(client: &Client, task: &Update) -> Result<bool, CallError> {
    let (sources, rules) = (Api::<SlimNodeFeature>::all(client.clone()), Api::<NodeFeatureRule>::all(client.clone()));
    let of_node = ListParams::default().labels(&format!("{NODE_NAME_LABEL}={}", node_label_value(&task.node_name)));
    let all = ListParams::default();
    let (sources, rules) = tokio::try_join!(call(sources.list_metadata(&of_node)), call(rules.list_metadata(&all)))?;
    let sources: BTreeMap<_, _> = sources
        .iter()
        .map(|each| (ObjectName::of(&each.metadata), each.resource_version().unwrap_or_default()))
        .collect();
    let revision = |metadata: &kube::api::ObjectMeta| {
        (metadata.uid.clone().unwrap_or_default(), metadata.generation.unwrap_or_default())
    };
    let rules: Revisions = rules.iter().map(|each| (each.name_any(), revision(&each.metadata))).collect();
    Ok(sources == task.sources && rules == *task.rules)
}

/// Each write holds what it changes together with the annotation that tracks it, so a crash orphans nothing. Each is
/// on condition that the node is as we saw it, because a patch replaces the whole list of taints.
pub async fn apply(nodes: &Api<SlimNode>, mut node: SlimNode, change: &Change) -> Result<SlimNode, CallError> {
    let name = node.name().to_owned();
    if !change.labels.is_empty() || !change.annotations.is_empty() || change.taints.is_some() {
        let mut patch =
            json!({"metadata": metadata(&node, [("labels", &change.labels), ("annotations", &change.annotations)])});
        if let Some(taints) = &change.taints {
            patch["spec"] = json!({"taints": taints});
        }
        node = call(nodes.patch(&name, &patch_params(), &Patch::Merge(patch))).await?;
    }
    if !change.capacity.is_empty() || !change.allocatable.is_empty() || !change.resource_tracking.is_empty() {
        let status = not_empty([("capacity", &change.capacity), ("allocatable", &change.allocatable)]);
        let patch =
            json!({"metadata": metadata(&node, [("annotations", &change.resource_tracking)]), "status": status});
        node = call(nodes.patch_status(&name, &patch_params(), &Patch::Merge(patch))).await?;
    }
    Ok(node)
}

fn metadata<const N: usize>(node: &SlimNode, fields: [(&str, &Edits); N]) -> Map<String, Value> {
    let mut metadata = not_empty(fields);
    metadata.insert("resourceVersion".to_owned(), json!(node.metadata.resource_version));
    metadata
}

fn not_empty<const N: usize>(fields: [(&str, &Edits); N]) -> Map<String, Value> {
    fields
        .into_iter()
        .filter(|(_, edits)| !edits.is_empty())
        .map(|(name, edits)| (name.to_owned(), json!(edits)))
        .collect()
}
