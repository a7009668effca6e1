//! What the Kepler operator leaves behind. It makes a resource the owner of its Namespace, so that deleting the
//! resource would delete the user's Secrets too. That is undone before anything else is touched.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::ResourceExt;
use kube::api::DynamicObject;
use nodewise_api_kepler::{GROUP, KEPLER_NAME, POWER_MONITOR_NAME};
use serde_json::json;

use crate::cluster::{Cluster, Kind, Query, is_going};
use crate::error::Error;
use crate::objects::{MANAGED_BY, is_for};

pub fn is_kepler_kind(owner: &OwnerReference) -> bool {
    owner.api_version.split('/').next() == Some(GROUP)
}

/// Where a KeplerInternal or a PowerMonitorInternal deploys.
pub fn namespace_of(internal: &DynamicObject) -> Option<&str> {
    ["exporter", "kepler"].iter().find_map(|part| internal.data["spec"][part]["deployment"]["namespace"].as_str())
}

/// A facade's outlasts its KeplerInternal, so that the next one goes back to where the user's Secrets are.
pub fn last_namespace(resource: &DynamicObject) -> Option<&str> {
    resource.data["status"]["namespace"].as_str()
}

/// Whether upstream last said that it deploys no exporter for this KeplerInternal, as v0.18 to v0.20 do.
pub fn is_dormant(internal: &DynamicObject) -> bool {
    internal.data["status"]["conditions"][0]["reason"] == "KeplerResourceDeprecated"
}

/// The Namespaces that the resources have to do with.
#[derive(Default)]
pub struct Namespaces {
    usable: BTreeSet<String>,
    /// By the owner's UID, those that we lack the right to free.
    still_owned: BTreeMap<String, String>,
}

impl Namespaces {
    pub async fn free(cluster: &mut Cluster, resources: &[&DynamicObject]) -> Result<Self, Error> {
        let labelled = Query { labels: format!("{}={}", MANAGED_BY.0, MANAGED_BY.1), ..Kind::Namespace.all() };
        let mut found = cluster.list(&labelled).await?;
        let named: BTreeSet<_> =
            resources.iter().filter_map(|resource| namespace_of(resource).or(last_namespace(resource))).collect();
        for name in named {
            if crate::cluster::find(&found, name).is_none() {
                found.extend(cluster.get(&Kind::Namespace.named(name)).await?);
            }
        }
        let mut namespaces = Self::default();
        for namespace in found.into_iter().filter(|namespace| !is_going(namespace)) {
            namespaces.usable.insert(namespace.name_any());
            namespaces.disown(cluster, namespace).await?;
        }
        Ok(namespaces)
    }

    async fn disown(&mut self, cluster: &mut Cluster, mut namespace: DynamicObject) -> Result<(), Error> {
        let (keplers, others): (Vec<_>, Vec<_>) =
            namespace.owner_references().iter().cloned().partition(is_kepler_kind);
        if keplers.is_empty() {
            return Ok(());
        }
        let name = namespace.name_any();
        // Through its status: OpenShift would otherwise have us hold the right to delete the Namespace.
        let patch = json!({"metadata": {"ownerReferences": others}});
        match cluster.update_status(Kind::Namespace, &mut namespace, patch).await {
            Err(error) if error.is_forbidden() => tracing::debug!(%error, "cannot free a namespace"),
            result => result?,
        }
        if namespace.owner_references().iter().any(is_kepler_kind) {
            self.still_owned.extend(keplers.into_iter().map(|owner| (owner.uid, name.clone())));
            cluster.recheck_in(crate::run::LONGEST_RETRY);
        } else {
            tracing::info!(namespace = name, "the namespace will no longer be deleted with a resource");
        }
        Ok(())
    }

    /// Whether it exists, and is not being deleted.
    pub fn is_usable(&self, name: &str) -> bool {
        self.usable.contains(name)
    }

    /// Fails if a Namespace would go with this resource.
    pub fn check_unowned_by(&self, resource: &DynamicObject) -> Result<(), Error> {
        let owned = resource.metadata.uid.as_ref().and_then(|uid| self.still_owned.get(uid));
        owned.map_or(Ok(()), |namespace| Err(Error::OwnsNamespace(namespace.clone())))
    }
}

/// Whether a DaemonSet is upstream's and runs `image`, which our command line would then not work in.
pub fn runs_upstreams(daemon_set: &DynamicObject, image: &str) -> bool {
    let containers = daemon_set.data["spec"]["template"]["spec"]["containers"].as_array();
    let is_upstreams = |container: &serde_json::Value| container["command"][0] == "/usr/bin/kepler";
    containers.into_iter().flatten().any(|container| is_upstreams(container) && container["image"] == image)
}

/// Upstream's exporter may use every kubelet's API, and ours runs under the same account.
pub async fn revoke_rights(cluster: &Cluster, name: &str) -> Result<(), Error> {
    // We have the right to these two names alone. Others' roles go with their owner.
    if [KEPLER_NAME, POWER_MONITOR_NAME].contains(&name) {
        for kind in [Kind::ClusterRoleBinding, Kind::ClusterRole] {
            if let Some(object) = cluster.peek(&kind.named(name)).await?.filter(|object| is_for(object, name)) {
                cluster.delete(kind, &object).await?;
            }
        }
    }
    Ok(())
}
