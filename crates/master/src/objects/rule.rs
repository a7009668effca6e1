//! The two kinds that hold rules.

use kube::api::ObjectMeta;
use nodewise_api_nfd::{NodeFeatureGroup, NodeFeatureRule};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use super::slim_metadata;

#[derive(Clone, Debug, Deserialize, kube::Resource)]
#[resource(inherit = NodeFeatureRule)]
pub struct RawRule {
    #[serde(deserialize_with = "slim_metadata")]
    pub metadata: ObjectMeta,
    #[serde(default)]
    pub spec: Unparsed,
    #[serde(default)]
    pub status: Unparsed,
}

#[derive(Clone, Debug, Deserialize, kube::Resource)]
#[resource(inherit = NodeFeatureGroup)]
pub struct RawGroup {
    #[serde(deserialize_with = "slim_metadata")]
    pub metadata: ObjectMeta,
    #[serde(default)]
    pub spec: Unparsed,
    #[serde(default)]
    pub status: Unparsed,
}

#[derive(Clone, Debug, Default, Deserialize)]
pub struct Unparsed(Option<Box<RawValue>>);

impl Unparsed {
    pub fn parse<T: DeserializeOwned + Default>(&self) -> serde_json::Result<T> {
        self.0.as_ref().map_or_else(|| Ok(T::default()), |text| serde_json::from_str(text.get()))
    }
}
