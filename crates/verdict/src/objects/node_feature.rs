//! A NodeFeature, whose features stay JSON text until a rule asks for them.

use std::borrow::Cow;
use std::collections::BTreeMap;

use kube::api::ObjectMeta;
use nodewise_api_nfd::names::{NODE_NAME_LABEL, WORKER_VERSION_ANNOTATION};
use nodewise_api_nfd::{NodeFeature, null_as_empty};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::slim_metadata;

/// A NodeFeature whose spec has not been parsed.
#[derive(Clone, Debug, Deserialize, kube::Resource)]
#[resource(inherit = NodeFeature)]
pub struct SlimNodeFeature {
    /// Without the fields that each writer manages.
    #[serde(deserialize_with = "slim_metadata")]
    pub metadata: ObjectMeta,
    spec: Option<Box<RawValue>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct RawSpec<'a> {
    #[serde(borrow, deserialize_with = "null_as_empty")]
    pub features: RawFeatures<'a>,
    #[serde(borrow)]
    pub labels: Option<&'a RawValue>,
    #[serde(borrow)]
    pub labels_request: Option<&'a RawValue>,
}

type RawSets<'a> = BTreeMap<Cow<'a, str>, &'a RawValue>;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct RawFeatures<'a> {
    #[serde(borrow, deserialize_with = "null_as_empty")]
    pub flags: RawSets<'a>,
    #[serde(borrow, deserialize_with = "null_as_empty")]
    pub attributes: RawSets<'a>,
    #[serde(borrow, deserialize_with = "null_as_empty")]
    pub instances: RawSets<'a>,
}

impl SlimNodeFeature {
    pub(crate) fn spec(&self) -> serde_json::Result<RawSpec<'_>> {
        self.spec.as_ref().map_or_else(|| Ok(RawSpec::default()), |spec| serde_json::from_str(spec.get()))
    }

    /// The value of its node-name label.
    pub fn node(&self) -> &str {
        self.metadata.labels.as_ref().and_then(|labels| labels.get(NODE_NAME_LABEL)).map_or("", String::as_str)
    }

    /// Whether it bears the mark of a worker, ours or upstream's.
    pub fn has_worker_version(&self) -> bool {
        self.metadata.annotations.as_ref().is_some_and(|all| all.contains_key(WORKER_VERSION_ANNOTATION))
    }

    /// Whether it goes with its publisher, as those of upstream's worker do.
    pub fn is_owned_by_workload(&self) -> bool {
        self.metadata.owner_references.iter().flatten().any(|owner| matches!(&*owner.kind, "Pod" | "DaemonSet"))
    }
}
