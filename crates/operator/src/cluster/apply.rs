//! Server-side apply, sent only when it could change something.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ManagedFieldsEntry, OwnerReference};
use kube::ResourceExt;
use kube::api::{DynamicObject, ObjectMeta, Patch, PatchParams};
use nodewise_runtime::cluster::call;
use serde_json::{Value, json};

use super::{Cluster, FIELD_MANAGER, Key, Kind};
use crate::error::Error;
use crate::takeover::is_kepler_kind;

/// An object as it should be.
#[derive(Clone, Debug)]
pub struct Wanted {
    pub key: Key,
    pub metadata: ObjectMeta,
    /// All but its type and metadata.
    pub body: Value,
}

impl Wanted {
    fn manifest(&self) -> Value {
        let (resource, mut manifest) = (self.key.kind.resource(), self.body.clone());
        let (namespace, name) = (self.key.namespace.clone(), Some(self.key.name.clone()));
        manifest["metadata"] = json!(ObjectMeta { name, namespace, ..self.metadata.clone() });
        manifest["apiVersion"] = resource.api_version.into();
        manifest["kind"] = resource.kind.into();
        manifest
    }

    /// Whether it differs from the live object in a field that cannot be changed.
    fn needs_replacing(&self, live: &DynamicObject) -> bool {
        let field = match self.key.kind {
            Kind::DaemonSet | Kind::Deployment => "/spec/selector",
            Kind::Service if self.is_headless() => "/spec/clusterIP",
            Kind::ClusterRoleBinding | Kind::RoleBinding => "/roleRef",
            _ => return false,
        };
        self.body.pointer(field) != live.data.pointer(field)
    }

    /// Any other Service is given an address, and may be given node ports or more ports by the program behind it.
    fn is_headless(&self) -> bool {
        self.body["spec"]["clusterIP"] == "None"
    }

    /// The part in which nobody else has a say. A pod's annotations are not in it, so `kubectl rollout restart` works.
    fn exclusive_part(&self) -> Option<&'static str> {
        match self.key.kind {
            Kind::DaemonSet | Kind::Deployment => Some("/spec/template/spec"),
            Kind::Service if self.is_headless() => Some("/spec/ports"),
            Kind::ServiceMonitor | Kind::PrometheusRule => Some("/spec"),
            _ => None,
        }
    }

    /// The live object's owners, if one of them is a Kepler kind that must give way. It may have only one controller.
    fn new_owners(&self, live: &DynamicObject) -> Option<Vec<OwnerReference>> {
        let wanted = self.metadata.owner_references.as_deref().unwrap_or_default();
        let (keplers, others): (Vec<_>, Vec<_>) = live.owner_references().iter().cloned().partition(is_kepler_kind);
        let is_stale = |owner: &OwnerReference| wanted.iter().all(|wanted| wanted.uid != owner.uid);
        keplers.iter().any(is_stale).then(|| [others, wanted.to_vec()].concat())
    }
}

fn is_apply_by(entry: &ManagedFieldsEntry, field_manager: &str) -> bool {
    entry.manager.as_deref() == Some(field_manager) && entry.operation.as_deref() == Some("Apply")
}

pub fn was_applied_by(object: &DynamicObject, field_manager: &str) -> bool {
    object.managed_fields().iter().any(|entry| is_apply_by(entry, field_manager))
}

pub fn was_applied_by_us(object: &DynamicObject) -> bool {
    was_applied_by(object, FIELD_MANAGER)
}

/// For each object, a digest of what was last applied and of what that gave. The server adds defaults, so the live
/// object alone cannot tell whether an apply would change it.
#[derive(Default)]
pub struct Applied {
    this_pass: HashMap<Key, u64>,
    last_pass: HashMap<Key, u64>,
}

impl Applied {
    pub fn forget_unused(&mut self) {
        self.last_pass = std::mem::take(&mut self.this_pass);
    }
}

fn digest(manifest: &Value, live: &DynamicObject) -> u64 {
    let metadata = &live.metadata;
    let mut hasher = DefaultHasher::new();
    (manifest, &metadata.uid, &metadata.labels, &metadata.annotations).hash(&mut hasher);
    json!(metadata.owner_references).hash(&mut hasher);
    for field in live.data.as_object().into_iter().flatten().filter(|(name, _)| *name != "status") {
        field.hash(&mut hasher);
    }
    hasher.finish()
}

impl Cluster {
    /// Makes an object as it is wanted, unless one of that name exists that `is_ours` does not accept.
    ///
    /// `listed` is the object, if the caller has come across it.
    pub async fn apply(
        &mut self,
        wanted: &Wanted,
        listed: Option<&DynamicObject>,
        is_ours: impl Fn(&DynamicObject) -> bool,
    ) -> Result<DynamicObject, Error> {
        let (key, manifest) = (&wanted.key, wanted.manifest());
        let live = match listed {
            Some(listed) => Some(listed.clone()),
            None => self.get(key).await?,
        };
        let applied = match live {
            Some(live) if !is_ours(&live) => return Err(Error::Foreign(key.clone())),
            Some(live) if self.applied.last_pass.get(key) == Some(&digest(&manifest, &live)) => live,
            Some(live) => self.change(wanted, &manifest, live).await?,
            None => self.send(key, &manifest).await?,
        };
        self.applied.this_pass.insert(key.clone(), digest(&manifest, &applied));
        Ok(applied)
    }

    /// Makes an object that was just found absent, without watching it.
    pub async fn create(&self, wanted: &Wanted) -> Result<DynamicObject, Error> {
        self.send(&wanted.key, &wanted.manifest()).await
    }

    async fn change(&self, wanted: &Wanted, manifest: &Value, mut live: DynamicObject) -> Result<DynamicObject, Error> {
        let key = &wanted.key;
        if wanted.needs_replacing(&live) {
            // Nothing that runs is deleted for a spec that the server would then refuse.
            self.rehearse_creation(key, manifest).await?;
            self.delete(key.kind, &live).await?;
            return self.send(key, manifest).await;
        }
        if let Some(owners) = wanted.new_owners(&live) {
            self.update(key.kind, &mut live, json!({"metadata": {"ownerReferences": owners}})).await?;
        }
        let applied = match self.send(key, manifest).await {
            // Someone who renumbers a port owns it, and an apply would add ours beside it under the same name.
            Err(Error::Call { cause, .. }) if cause.is_invalid() => {
                self.update(key.kind, &mut live, wanted.body.clone()).await?;
                self.send(key, manifest).await?
            }
            result => result?,
        };
        self.remove_additions(wanted, applied).await
    }

    /// An apply leaves a field that someone else has added, such as a pod's `hostNetwork`.
    async fn remove_additions(&self, wanted: &Wanted, live: DynamicObject) -> Result<DynamicObject, Error> {
        let Some(path) = wanted.exclusive_part() else { return Ok(live) };
        let mut others = live.managed_fields().iter().filter(|entry| !is_apply_by(entry, self.field_manager));
        let owned = path.replace('/', "/f:");
        if !others.any(|entry| entry.fields_v1.as_ref().is_some_and(|fields| fields.0.pointer(&owned).is_some())) {
            return Ok(live);
        }
        let (key, steps) = (&wanted.key, json!([{"op": "replace", "path": path, "value": wanted.body.pointer(path)}]));
        let repair = Patch::<()>::Json(serde_json::from_value(steps).unwrap_or_default());
        call(self.api_of(key).patch(&key.name, &self.merge_params(), &repair)).await.map_err(Error::of("repair", key))
    }

    async fn rehearse_creation(&self, key: &Key, manifest: &Value) -> Result<(), Error> {
        // The right to a binding is by its name, and a user's spec has no part in it.
        if matches!(key.kind, Kind::ClusterRoleBinding | Kind::RoleBinding) {
            return Ok(());
        }
        let (name, mut manifest) = ("nodewise-rehearsal", manifest.clone());
        manifest["metadata"]["name"] = name.into();
        let params = PatchParams::apply(self.field_manager).force().dry_run();
        let rehearsed = call(self.api_of(key).patch(name, &params, &Patch::Apply(manifest))).await;
        rehearsed.map(drop).map_err(Error::of("replace", key))
    }

    async fn send(&self, key: &Key, manifest: &Value) -> Result<DynamicObject, Error> {
        tracing::debug!(object = %key, "applying");
        let params = PatchParams::apply(self.field_manager).force();
        match call(self.api_of(key).patch(&key.name, &params, &Patch::Apply(manifest))).await {
            // The server names one such field at random, and each new message would bring another pass.
            Err(cause) if key.kind == Kind::KeplerInternal && cause.to_string().contains("not declared in schema") => {
                Err(Error::StaleDefinition(key.clone()))
            }
            result => result.map_err(Error::of("apply", key)),
        }
    }
}
