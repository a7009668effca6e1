//! The few fields of a NodeFeature that we need. Raw features and field ownership, nearly all of its 100 kB, are
//! skipped while parsing.

use kube::api::ObjectMeta;
use nodewise_api_nfd::names::NODE_NAME_LABEL;
use nodewise_api_nfd::{NodeFeature, StringMap, null_as_empty};
use nodewise_rules::Request;
use serde::{Deserialize, Deserializer};

#[derive(Clone, Debug, Deserialize, kube::Resource)]
#[resource(inherit = NodeFeature)]
pub struct SlimNodeFeature {
    #[serde(deserialize_with = "slim_metadata")]
    metadata: ObjectMeta,
    #[serde(default, deserialize_with = "null_as_empty")]
    spec: Spec,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    #[serde(deserialize_with = "null_as_empty")]
    labels: StringMap,
    #[serde(deserialize_with = "null_as_empty")]
    labels_request: StringMap,
}

fn slim_metadata<'de, D: Deserializer<'de>>(deserializer: D) -> Result<ObjectMeta, D::Error> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Slim {
        name: Option<String>,
        namespace: Option<String>,
        labels: Option<StringMap>,
        resource_version: Option<String>,
    }
    let Slim { name, namespace, labels, resource_version } = Slim::deserialize(deserializer)?;
    Ok(ObjectMeta { name, namespace, labels, resource_version, ..ObjectMeta::default() })
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ObjectName {
    pub namespace: String,
    pub name: String,
}

/// What a NodeFeature says.
#[derive(Debug)]
pub struct Parsed {
    pub name: ObjectName,
    /// The value of its node-name label.
    pub node: String,
    pub request: Request,
}

impl From<SlimNodeFeature> for Parsed {
    fn from(SlimNodeFeature { metadata, spec }: SlimNodeFeature) -> Self {
        Self {
            name: ObjectName {
                namespace: metadata.namespace.unwrap_or_default(),
                name: metadata.name.unwrap_or_default(),
            },
            node: metadata.labels.and_then(|mut labels| labels.remove(NODE_NAME_LABEL)).unwrap_or_default(),
            request: Request::new(spec.labels, spec.labels_request),
        }
    }
}
