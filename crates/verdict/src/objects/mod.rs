//! The few fields that we need of each kind. The rest is skipped while parsing, and a custom resource's spec is parsed
//! only later, so that one malformed object cannot fail a whole list.

mod node;
mod node_feature;
mod rule;

use kube::api::ObjectMeta;

pub use self::node::SlimNode;
pub(crate) use self::node_feature::RawSpec;
pub use self::node_feature::SlimNodeFeature;
pub use self::rule::{RawGroup, RawRule, Unparsed};

/// Which object of a kind.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ObjectName {
    /// Empty if the kind has none.
    pub namespace: String,
    /// Its name.
    pub name: String,
}

impl ObjectName {
    /// A part that is missing is empty.
    pub fn of(metadata: &ObjectMeta) -> Self {
        Self {
            namespace: metadata.namespace.clone().unwrap_or_default(),
            name: metadata.name.clone().unwrap_or_default(),
        }
    }
}

impl std::fmt::Display for ObjectName {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{}/{}", self.namespace, self.name)
    }
}

/// Metadata without the record of who wrote each field, which is as large as the object.
pub fn slim_metadata<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<ObjectMeta, D::Error> {
    use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ManagedFieldsEntry, OwnerReference, Time};
    use nodewise_api_nfd::StringMap;
    use serde::Deserialize;

    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Slim {
        name: Option<String>,
        namespace: Option<String>,
        uid: Option<String>,
        generation: Option<i64>,
        resource_version: Option<String>,
        deletion_timestamp: Option<Time>,
        labels: Option<StringMap>,
        annotations: Option<StringMap>,
        owner_references: Option<Vec<OwnerReference>>,
        managed_fields: Option<Vec<Writer>>,
    }
    #[derive(Deserialize)]
    struct Writer {
        manager: Option<String>,
        time: Option<Time>,
    }

    let slim = Slim::deserialize(deserializer)?;
    let entry = |Writer { manager, time }| ManagedFieldsEntry { manager, time, ..ManagedFieldsEntry::default() };
    Ok(ObjectMeta {
        name: slim.name,
        namespace: slim.namespace,
        uid: slim.uid,
        generation: slim.generation,
        resource_version: slim.resource_version,
        deletion_timestamp: slim.deletion_timestamp,
        labels: slim.labels,
        annotations: slim.annotations,
        owner_references: slim.owner_references,
        managed_fields: slim.managed_fields.map(|writers| writers.into_iter().map(entry).collect()),
        ..ObjectMeta::default()
    })
}
