//! The record of which file or rule gave which keys. It is published, so that a restart keeps just what it must.

use std::collections::BTreeSet;

use nodewise_description::custom::RuleKeys;
use nodewise_discovery::FileKeys;
use serde::{Deserialize, Serialize};

/// All annotations of an object may have 256 KiB together.
const MAX_BYTES: usize = 32 << 10;

/// A label that is not in here is a built-in source's.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Origins {
    #[serde(skip_serializing_if = "FileKeys::is_empty")]
    pub(super) files: FileKeys,
    #[serde(skip_serializing_if = "RuleKeys::is_empty")]
    pub(super) rules: RuleKeys,
    /// Labels that were taken over without a record, and have been kept on a guess since.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub(super) unknown: BTreeSet<String>,
}

/// A later release may add fields, or another version beside this one.
#[derive(Serialize, Deserialize)]
struct Versions<T> {
    v1: T,
}

impl Origins {
    pub(super) fn decode(text: &str) -> Option<Self> {
        (text.len() <= MAX_BYTES).then(|| serde_json::from_str::<Versions<Self>>(text).ok())?.map(|all| all.v1)
    }

    /// Nothing if it is too large, since a part would pass for the whole.
    pub(super) fn encode(&self) -> Option<String> {
        serde_json::to_string(&Versions { v1: self }).ok().filter(|text| text.len() <= MAX_BYTES)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_format_is_fixed_open_to_additions_and_bounded() {
        let text = r#"{"v1":{"files":{"gpu":["a"]},"rules":{"config":{"fast":["b"]}},"unknown":["c"]}}"#;
        let mut origins = Origins::decode(text).unwrap();
        assert_eq!(origins.encode().unwrap(), text);
        assert_eq!(Origins::decode(r#"{"v1":{"more":1},"v2":[]}"#), Some(Origins::default()));
        assert_eq!([r#"{"v2":{}}"#, "{", ""].map(Origins::decode), [None, None, None]);
        origins.unknown.insert("k".repeat(MAX_BYTES));
        assert_eq!(origins.encode(), None);
    }
}
