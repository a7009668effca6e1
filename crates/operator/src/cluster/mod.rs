//! The operator's reads and writes. Reads are live, and whatever a pass has read is watched until the next.

mod apply;
mod kinds;
mod watches;

use std::collections::BTreeSet;
use std::time::Duration;

use kube::api::{DeleteParams, DynamicObject, ListParams, ObjectMeta, Patch, PatchParams, Preconditions};
use kube::{Api, Client, ResourceExt};
use nodewise_api_kepler::FINALIZER;
use nodewise_runtime::cluster::{call, call_if_found};
use serde_json::{Value, json};

use self::apply::Applied;
pub use self::apply::{Wanted, was_applied_by, was_applied_by_us};
pub use self::kinds::{Key, Kind, Query};
pub use self::watches::Watches;
use crate::error::Error;

/// Upstream's, so that applying an object that it made also removes the fields that only it set.
const FIELD_MANAGER: &str = "kepler-operator";
pub const EDGE_FIELD_MANAGER: &str = "nodewise-edge";

pub struct Cluster {
    pub client: Client,
    field_manager: &'static str,
    read: BTreeSet<Query>,
    recheck: Option<Duration>,
    applied: Applied,
}

/// What calls for the next pass.
pub struct Triggers {
    pub changes_to: BTreeSet<Query>,
    pub after: Option<Duration>,
}

impl Cluster {
    pub fn new(client: Client) -> Self {
        Self { client, field_manager: FIELD_MANAGER, read: BTreeSet::new(), recheck: None, applied: Applied::default() }
    }

    /// For OpenYurt's components.
    pub fn for_edge(client: Client) -> Self {
        Self { field_manager: EDGE_FIELD_MANAGER, ..Self::new(client) }
    }

    /// Asks for another pass within this time, for what no watch would tell of.
    pub fn recheck_in(&mut self, delay: Duration) {
        self.recheck = Some(self.recheck.map_or(delay, |earlier| earlier.min(delay)));
    }

    pub fn end_pass(&mut self) -> Triggers {
        self.applied.forget_unused();
        Triggers { changes_to: std::mem::take(&mut self.read), after: self.recheck.take() }
    }

    fn api(&self, kind: Kind, namespace: Option<&str>) -> Api<DynamicObject> {
        match namespace {
            Some(namespace) => Api::namespaced_with(self.client.clone(), namespace, &kind.resource()),
            None => Api::all_with(self.client.clone(), &kind.resource()),
        }
    }

    fn api_of(&self, key: &Key) -> Api<DynamicObject> {
        self.api(key.kind, key.namespace.as_deref())
    }

    fn merge_params(&self) -> PatchParams {
        PatchParams { field_manager: Some(self.field_manager.to_owned()), ..PatchParams::default() }
    }

    /// Reads an object without watching it.
    pub async fn peek(&self, key: &Key) -> Result<Option<DynamicObject>, Error> {
        if !key.is_well_formed() {
            return Ok(None);
        }
        call_if_found(self.api_of(key).get(&key.name)).await.map_err(Error::of("read", key))
    }

    pub async fn get(&mut self, key: &Key) -> Result<Option<DynamicObject>, Error> {
        let object = self.peek(key).await?;
        self.read.extend(key.is_well_formed().then(|| key.query()));
        Ok(object)
    }

    /// A kind that is not served has no objects.
    pub async fn list(&mut self, query: &Query) -> Result<Vec<DynamicObject>, Error> {
        let api = self.api(query.kind, query.namespace.as_deref());
        let listed = call_if_found(api.list(&list_params(query))).await.map_err(Error::of("list", query))?;
        self.read.insert(query.clone());
        Ok(listed.map(|list| list.items).unwrap_or_default())
    }

    /// One object that matches. The answer stands until that one changes, so only it is watched.
    pub async fn any(&mut self, query: &Query) -> Result<Option<ObjectMeta>, Error> {
        let api = self.api(query.kind, query.namespace.as_deref());
        let listed = call(api.list_metadata(&list_params(query).limit(1))).await.map_err(Error::of("list", query))?;
        let found = listed.items.into_iter().next().map(|found| found.metadata);
        let name = found.as_ref().and_then(|found| found.name.as_ref());
        let fields = name.map_or_else(|| query.fields.clone(), |name| format!("metadata.name={name}"));
        self.read.insert(Query { fields, ..query.clone() });
        Ok(found)
    }

    /// How many objects match, up to `most`. They are not watched.
    pub async fn count(&self, query: &Query, most: u32) -> Result<usize, Error> {
        let api = self.api(query.kind, query.namespace.as_deref());
        let listed = call(api.list_metadata(&list_params(query).limit(most))).await;
        Ok(listed.map_err(Error::of("list", query))?.items.len())
    }

    /// Asks for the deletion of this very object. It does not wait.
    pub async fn delete(&self, kind: Kind, object: &DynamicObject) -> Result<(), Error> {
        if is_going(object) {
            return Ok(());
        }
        let key = Key::of(kind, object);
        let params =
            DeleteParams::background().preconditions(Preconditions { uid: object.uid(), resource_version: None });
        call_if_found(self.api_of(&key).delete(&key.name, &params)).await.map_err(Error::of("delete", &key))?;
        tracing::info!(object = %key, "deleted");
        Ok(())
    }

    /// Merges `patch` into an object that is still as it was read, and brings `object` up to date.
    pub async fn update(&self, kind: Kind, object: &mut DynamicObject, patch: Value) -> Result<(), Error> {
        let (key, patch) = (Key::of(kind, object), unless_changed(object, patch));
        let updated = call_if_found(self.api_of(&key).patch(&key.name, &self.merge_params(), &patch)).await;
        if let Some(updated) = updated.map_err(Error::of("update", &key))? {
            *object = updated;
        }
        Ok(())
    }

    /// Like [`Self::update`], through the status subresource.
    pub async fn update_status(&self, kind: Kind, object: &mut DynamicObject, patch: Value) -> Result<(), Error> {
        let (key, patch) = (Key::of(kind, object), unless_changed(object, patch));
        let updated = call_if_found(self.api_of(&key).patch_status(&key.name, &self.merge_params(), &patch)).await;
        if let Some(updated) = updated.map_err(Error::of("update the status of", &key))? {
            *object = updated;
        }
        Ok(())
    }

    pub async fn set_finalizer(&self, kind: Kind, object: &mut DynamicObject, present: bool) -> Result<(), Error> {
        let mut finalizers: Vec<&str> = object.finalizers().iter().map(String::as_str).collect();
        if finalizers.contains(&FINALIZER) == present {
            return Ok(());
        }
        finalizers.retain(|finalizer| *finalizer != FINALIZER);
        finalizers.extend(present.then_some(FINALIZER));
        let patch = json!({"metadata": {"finalizers": finalizers}});
        self.update(kind, object, patch).await
    }
}

fn list_params(query: &Query) -> ListParams {
    ListParams::default().labels(&query.labels).fields(&query.fields)
}

fn unless_changed(object: &DynamicObject, mut patch: Value) -> Patch<Value> {
    patch["metadata"]["resourceVersion"] = json!(object.resource_version());
    Patch::Merge(patch)
}

pub fn is_going(object: &DynamicObject) -> bool {
    object.metadata.deletion_timestamp.is_some()
}

/// Whether the user asked, with `--cascade=orphan`, that what this object made be kept.
pub fn keeps_dependents(object: &DynamicObject) -> bool {
    is_going(object) && object.finalizers().iter().any(|finalizer| finalizer == "orphan")
}

pub fn is_owned_by(object: &DynamicObject, owner: &DynamicObject) -> bool {
    object.owner_references().iter().any(|reference| Some(&reference.uid) == owner.metadata.uid.as_ref())
}

pub fn find<'a>(objects: &'a [DynamicObject], name: &str) -> Option<&'a DynamicObject> {
    objects.iter().find(|object| object.metadata.name.as_deref() == Some(name))
}
