//! What a rule asks of a node's features.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::null_as_empty;

/// Every operator that the definitions allow.
pub const OPERATORS: [&str; 13] =
    ["In", "NotIn", "InRegexp", "Exists", "DoesNotExist", "Gt", "Ge", "Lt", "Le", "GtLt", "GeLe", "IsTrue", "IsFalse"];

/// One alternative of `matchAny`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Branch {
    /// Terms that must all hold.
    #[serde(default, deserialize_with = "null_as_empty")]
    #[schemars(!default)]
    pub match_features: Vec<Term>,
}

/// A test of one feature. It never holds on a node that lacks the feature.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Term {
    /// The feature, as `<domain>.<feature>`. Case is ignored.
    #[serde(default, deserialize_with = "null_as_empty")]
    #[schemars(!default)]
    pub feature: String,
    /// A test for each named element. All must hold; in a list such as `pci.device`, on one and the same instance.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub match_expressions: Option<BTreeMap<String, Expression>>,
    /// A test that the name of at least one element must pass.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub match_name: Option<Expression>,
}

/// A test of one element, or of its name.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Expression {
    /// How to test.
    // Not an enum, so that an operator which we do not know costs one rule and not the whole object.
    #[serde(default, deserialize_with = "null_as_empty")]
    #[schemars(!default, extend("enum" = OPERATORS))]
    pub op: String,
    /// The operands: one or more for `In`, `NotIn` and `InRegexp`, one for `Gt`, `Ge`, `Lt` and `Le`, two for `GtLt`
    /// and `GeLe`, and none for the rest.
    #[serde(default, deserialize_with = "null_as_empty", skip_serializing_if = "Vec::is_empty")]
    pub value: Vec<String>,
    /// `version` makes the operators that order things compare versions, and not integers.
    #[serde(rename = "type", default, deserialize_with = "null_as_empty", skip_serializing_if = "String::is_empty")]
    pub type_: String,
}
