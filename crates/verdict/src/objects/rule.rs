//! The two kinds that hold rules.

use kube::api::ObjectMeta;
use nodewise_api_nfd::{NodeFeatureGroup, NodeFeatureRule, NodeFeatureRuleSpec};
use nodewise_rules::RuleObject;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use super::slim_metadata;

/// A NodeFeatureRule, which may be malformed.
#[derive(Clone, Debug, Deserialize, kube::Resource)]
#[resource(inherit = NodeFeatureRule)]
pub struct RawRule {
    /// Without the fields that each writer manages.
    #[serde(deserialize_with = "slim_metadata")]
    pub metadata: ObjectMeta,
    /// Its rules.
    #[serde(default)]
    pub spec: Unparsed,
    /// What a master has said of them.
    #[serde(default)]
    pub status: Unparsed,
}

impl RawRule {
    /// One that cannot be parsed fails on every node.
    pub fn compile(&self) -> RuleObject {
        let name = self.metadata.name.as_deref().unwrap_or_default();
        match self.spec.parse::<NodeFeatureRuleSpec>() {
            Ok(spec) => RuleObject::compile(name, &spec.rules),
            Err(error) => RuleObject::malformed(name, &error.to_string()),
        }
    }
}

/// A NodeFeatureGroup, which may be malformed.
#[derive(Clone, Debug, Deserialize, kube::Resource)]
#[resource(inherit = NodeFeatureGroup)]
pub struct RawGroup {
    /// Without the fields that each writer manages.
    #[serde(deserialize_with = "slim_metadata")]
    pub metadata: ObjectMeta,
    /// Its rules.
    #[serde(default)]
    pub spec: Unparsed,
    /// What a master has said of them.
    #[serde(default)]
    pub status: Unparsed,
}

/// A part of an object, as JSON text.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct Unparsed(Option<Box<RawValue>>);

impl Unparsed {
    /// A part that is missing is the default.
    pub fn parse<T: DeserializeOwned + Default>(&self) -> serde_json::Result<T> {
        self.0.as_ref().map_or_else(|| Ok(T::default()), |text| serde_json::from_str(text.get()))
    }
}
