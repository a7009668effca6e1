//! Whether an edge hub's disk holds what the kubelet needs to start its pods without the API server.
//!
//! The hub caches only what passes through it, and a kubelet that was not restarted just resumes its watches. So
//! whatever is missing, we ask for in the kubelet's name.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use super::Places;
use crate::api::Api;
use crate::disk::Disk;
use crate::host::{Host, Request};

/// A request, and the entry that its answer makes in the kubelet's part of the cache.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Need {
    entry: PathBuf,
    request: String,
}

impl Need {
    fn new(entry: impl Into<PathBuf>, request: impl Into<String>) -> Self {
        Self { entry: entry.into(), request: request.into() }
    }

    /// A hub that finds unknown directories in its cache takes it for an old one, and leaves out versions and groups.
    fn find(&self, disk: Disk, component: &Path) -> Option<PathBuf> {
        let mut parts = self.entry.iter();
        let resource = parts.next()?.to_str()?.split('.').next()?;
        let old: PathBuf = [resource.as_ref()].into_iter().chain(parts).collect();
        [&self.entry, &old].into_iter().map(|entry| component.join(entry)).find(|path| disk.exists(path))
    }

    fn namespaced(resource: &str, namespace: &str, name: &str) -> Self {
        let request = format!("/api/v1/namespaces/{namespace}/{resource}/{name}");
        Self::new(format!("{resource}.v1.core/{namespace}/{name}"), request)
    }
}

/// Fails, saying what was missing, until nothing is. A hub that keeps no cache passes.
pub fn fill(host: &dyn Host, api: &Api, node: &str, places: &Places) -> Result<()> {
    let (disk, cache) = (Disk(host), places.cache.join("kubelet"));
    if !disk.exists(&cache) && !disk.exists(places.cache.join("_internal")) {
        return Ok(());
    }
    let reply = api.get(&pods_request(node))?;
    ensure!(reply.status == 200, "the node's pods cannot be listed: {}", reply.summary());
    let mut needs = needs(node, &serde_json::from_str(&reply.body).context("the list of pods is malformed")?);
    let volumes =
        needs.iter().filter(|need| need.entry.starts_with("persistentvolumeclaims.v1.core")).filter_map(|need| {
            let claim: Value = serde_json::from_str(&disk.read(need.find(disk, &cache)?).ok()?).ok()?;
            let name = name(&claim["spec"]["volumeName"])?;
            Some(Need::new(format!("persistentvolumes.v1.core/{name}"), format!("/api/v1/persistentvolumes/{name}")))
        });
    needs.extend(volumes.collect::<Vec<_>>());

    // The hub serves Services to all its clients from one list, which it keeps under a name of its own.
    let services = Need::new("services.v1.core", "/api/v1/services");
    let has_services = disk.list(&places.cache).iter().any(|component| services.find(disk, component).is_some());
    needs.extend((!has_services).then_some(services));

    let mut missing = Vec::new();
    for need in needs.iter().filter(|need| need.find(disk, &cache).is_none()) {
        let request =
            Request { agent: "kubelet", ..Request::plain(format!("http://{}{}", places.proxy, need.request)) };
        // What does not exist, or is not the node's to read, the kubelet does without when online too.
        if !matches!(host.get(&request).context("the hub does not answer")?.status, 403 | 404) {
            missing.push(need.entry.display());
        }
    }
    if let Some(first) = missing.first() {
        bail!("the hub's cache is not ready for an outage: {} entries are missing, such as {first}", missing.len());
    }
    Ok(())
}

/// The hub caches lists under one selector only, so this must be the kubelet's.
fn pods_request(node: &str) -> String {
    format!("/api/v1/pods?fieldSelector=spec.nodeName%3D{node}")
}

fn needs(node: &str, pods: &Value) -> BTreeSet<Need> {
    let mut needs = BTreeSet::from([
        Need::new(format!("nodes.v1.core/{node}"), format!("/api/v1/nodes?fieldSelector=metadata.name%3D{node}")),
        Need::new(format!("csinodes.v1.storage.k8s.io/{node}"), format!("/apis/storage.k8s.io/v1/csinodes/{node}")),
        Need::new("csidrivers.v1.storage.k8s.io", "/apis/storage.k8s.io/v1/csidrivers"),
        Need::new("runtimeclasses.v1.node.k8s.io", "/apis/node.k8s.io/v1/runtimeclasses"),
        Need::new("pods.v1.core", pods_request(node)),
    ]);
    for pod in pods["items"].as_array().into_iter().flatten() {
        let (Some(namespace), Some(pod_name)) = (name(&pod["metadata"]["namespace"]), name(&pod["metadata"]["name"]))
        else {
            continue;
        };
        if pod["metadata"]["deletionTimestamp"].is_string()
            || matches!(pod["status"]["phase"].as_str(), Some("Succeeded" | "Failed"))
        {
            continue;
        }
        needs.insert(Need::namespaced("pods", namespace, pod_name));
        needs.extend(
            references(&pod["spec"]).into_iter().map(|(resource, name)| Need::namespaced(resource, namespace, name)),
        );
    }
    needs
}

/// The objects that a pod's spec names, in volumes, projections and variables.
fn references(spec: &Value) -> Vec<(&'static str, &str)> {
    let (mut found, mut pending) = (Vec::new(), vec![("", spec)]);
    while let Some((key, value)) = pending.pop() {
        match value {
            Value::Array(items) => pending.extend(items.iter().map(|item| (key, item))),
            Value::Object(fields) => {
                pending.extend(fields.iter().map(|(key, field)| (key.as_str(), field)));
                let resource = match key {
                    "configMap" | "configMapRef" | "configMapKeyRef" => "configmaps",
                    "secret" | "secretRef" | "secretKeyRef" | "nodePublishSecretRef" | "imagePullSecrets" => "secrets",
                    "persistentVolumeClaim" => "persistentvolumeclaims",
                    _ => continue,
                };
                let named = ["name", "secretName", "claimName"].into_iter().find_map(|field| name(&value[field]));
                found.extend(named.map(|name| (resource, name)));
            }
            _ => {}
        }
    }
    found
}

/// Not every reference is validated, and a name goes into a URL and a path.
fn name(value: &Value) -> Option<&str> {
    value.as_str().filter(|name| crate::survey::is_object_name(name))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_live_pod_needs_everything_that_it_names() {
        let spec = json!({
            "imagePullSecrets": [{"name": "pull"}, {"name": "../odd"}],
            "containers": [{"name": "c", "envFrom": [{"configMapRef": {"name": "env"}}]}],
            "volumes": [
                {"name": "a", "secret": {"secretName": "keys"}},
                {"name": "b", "projected": {"sources": [{"configMap": {"name": "ca.crt"}}]}},
                {"name": "c", "persistentVolumeClaim": {"claimName": "data"}},
            ],
        });
        let pods = json!({"items": [
            {"metadata": {"namespace": "ns", "name": "live"}, "spec": spec},
            {"metadata": {"namespace": "old", "name": "done"}, "spec": spec, "status": {"phase": "Succeeded"}},
        ]});
        let (all, always) = (needs("n", &pods), needs("n", &Value::Null));
        let entries: Vec<_> = all.difference(&always).map(|need| need.entry.to_str().unwrap()).collect();
        let expected = [
            "configmaps.v1.core/ns/ca.crt",
            "configmaps.v1.core/ns/env",
            "persistentvolumeclaims.v1.core/ns/data",
            "pods.v1.core/ns/live",
            "secrets.v1.core/ns/keys",
            "secrets.v1.core/ns/pull",
        ];
        assert_eq!(entries, expected);
    }
}
