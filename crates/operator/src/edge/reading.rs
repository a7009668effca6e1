//! Reading many objects in little memory.

use std::collections::BTreeMap;
use std::fmt::Debug;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ManagedFieldsEntry, OwnerReference, Time};
use kube::api::{ListParams, ObjectMeta};
use kube::{Api, Resource};
use nodewise_runtime::cluster::{CallError, call};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};

/// A Node with its list of images has some 30 kB, and the client holds a page three times over.
pub const PAGE_SIZE: u32 = 50;

pub async fn for_each_listed<K>(api: &Api<K>, labels: &str, mut take: impl FnMut(K)) -> Result<(), CallError>
where
    K: Resource + Clone + DeserializeOwned + Debug,
{
    let mut params = ListParams::default().labels(labels).limit(PAGE_SIZE);
    loop {
        let page = call(api.list(&params)).await?;
        page.items.into_iter().for_each(&mut take);
        params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
        if params.continue_token.is_none() {
            return Ok(());
        }
    }
}

/// Skips the managed fields, which are most of an object.
pub fn slim_metadata<'de, D: Deserializer<'de>>(deserializer: D) -> Result<ObjectMeta, D::Error> {
    #[derive(Deserialize)]
    #[serde(remote = "ObjectMeta", rename_all = "camelCase")]
    struct Slim {
        name: Option<String>,
        namespace: Option<String>,
        uid: Option<String>,
        resource_version: Option<String>,
        generation: Option<i64>,
        labels: Option<BTreeMap<String, String>>,
        annotations: Option<BTreeMap<String, String>>,
        finalizers: Option<Vec<String>>,
        owner_references: Option<Vec<OwnerReference>>,
        creation_timestamp: Option<Time>,
        deletion_timestamp: Option<Time>,
        deletion_grace_period_seconds: Option<i64>,
        generate_name: Option<String>,
        self_link: Option<String>,
        #[serde(skip)]
        managed_fields: Option<Vec<ManagedFieldsEntry>>,
    }
    Slim::deserialize(deserializer)
}
