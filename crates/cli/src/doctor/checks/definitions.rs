//! Whether the cluster's CRDs can hold what we write.

use std::sync::LazyLock;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    CustomResourceDefinition, CustomResourceDefinitionVersion,
};
use kube::{CustomResourceExt, ResourceExt};
use nodewise_api_nfd::{NodeFeature, NodeFeatureGroup, NodeFeatureRule};
use serde_json::{Value, json};

use crate::doctor::facts::Facts;
use crate::doctor::report::{Finding, Severity, Verdict, count, some_of};
use crate::doctor::workloads::Component;

pub static OURS: LazyLock<Vec<CustomResourceDefinition>> = LazyLock::new(|| {
    let features = [NodeFeature::crd(), NodeFeatureRule::crd(), NodeFeatureGroup::crd()];
    nodewise_api_kepler::definitions().into_iter().chain(features).chain([nodewise_api_yurt::definition()]).collect()
});

pub fn check(facts: &Facts) -> Verdict {
    let stored = facts.definitions.as_ref()?;
    // If we cannot tell which components there are, it is the chart's defaults.
    let has = |component| facts.workloads_of(component).map_or(true, |workloads| !workloads.is_empty());
    let mut needed: Vec<_> = OURS.iter().collect();
    needed.retain(|definition| match definition.spec.group.as_str() {
        nodewise_api_kepler::GROUP => has(Component::Operator),
        "operator.openyurt.io" => matches!(facts.edge_operator(), Ok(Some(_))),
        _ => has(Component::Master) || has(Component::Worker),
    });
    let findings = needed.iter().filter_map(|wanted| compare(wanted, stored.get(&wanted.name_any()))).collect();
    let summary = format!("{} served, with all our fields", count(needed.len(), "CRD"));
    Ok((if needed.is_empty() { String::new() } else { summary }, findings))
}

fn compare(wanted: &CustomResourceDefinition, found: Option<&CustomResourceDefinition>) -> Option<Finding> {
    let name = wanted.name_any();
    let apply = format!("kubectl apply --server-side --force-conflicts -f crds/{name}.yaml");
    let Some(found) = found else { return Some(Severity::Error.finding(format!("{name} is missing"), apply)) };
    if found.metadata.deletion_timestamp.is_some() {
        let fix = format!("wait for the objects in `kubectl get {name} -A` to go, and then: {apply}");
        return Some(Severity::Error.finding(format!("{name} is being deleted"), fix));
    }
    let mut conditions = found.status.iter().flat_map(|status| status.conditions.iter().flatten());
    if !conditions.any(|condition| condition.type_ == "Established" && condition.status == "True") {
        let fix = format!("read its conditions: kubectl describe crd {name}");
        return Some(Severity::Error.finding(format!("{name} is not established"), fix));
    }
    let wanted = wanted.spec.versions.first()?;
    let Some(found) = found.spec.versions.iter().find(|version| version.name == wanted.name && version.served) else {
        return Some(Severity::Error.finding(format!("{name} does not serve {}", wanted.name), apply));
    };
    let schema = |version: &CustomResourceDefinitionVersion| json!(version.schema)["openAPIV3Schema"].take();
    let has_status = |version: &CustomResourceDefinitionVersion| !json!(version.subresources)["status"].is_null();
    let mut lost = Vec::new();
    if wanted.schema != found.schema {
        pruned(&schema(wanted), &schema(found), "", &mut lost);
    }
    if has_status(wanted) && !has_status(found) {
        lost.retain(|field| !field.starts_with(".status"));
        lost.push(".status".to_owned());
    }
    lost.sort_unstable();
    // Without a status, the daemons still do their work.
    let severity = if lost.first()?.starts_with(".status") { Severity::Warning } else { Severity::Error };
    Some(severity.finding(format!("{name} is upstream's or an older one, and drops {}", some_of(&lost, 3)), apply))
}

/// Adds the fields of `wanted` that the API server would drop under `found`. It goes only as deep as our own schema.
fn pruned(wanted: &Value, found: &Value, path: &str, lost: &mut Vec<String>) {
    let keeps_unknown = found["x-kubernetes-preserve-unknown-fields"] == true;
    for (name, field) in wanted["properties"].as_object().into_iter().flatten() {
        let path = format!("{path}.{name}");
        match found["properties"].get(name).or_else(|| found.get("additionalProperties")) {
            Some(counterpart) => pruned(field, counterpart, &path, lost),
            None if keeps_unknown => {}
            None => lost.push(path),
        }
    }
    for (key, step) in [("items", "[]"), ("additionalProperties", ".*")] {
        if let Some((inner, counterpart)) = wanted.get(key).zip(found.get(key)) {
            pruned(inner, counterpart, &format!("{path}{step}"), lost);
        }
    }
}
