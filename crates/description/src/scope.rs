//! The names of what can be read again: the sources, the custom rules and the config file.

use std::collections::BTreeSet;

use nodewise_discovery::SOURCE_NAMES;

/// Some of those names.
pub type Scope = BTreeSet<&'static str>;

/// The config file.
pub const CONFIG: &str = "config";
/// The custom rules.
pub const CUSTOM: &str = "custom";
/// The source that reads feature files.
pub const LOCAL: &str = "local";

/// Every source of features or labels.
pub fn sources() -> impl Iterator<Item = &'static str> {
    SOURCE_NAMES.iter().copied().chain([CUSTOM])
}

/// The sources and the config file.
pub fn everything() -> Scope {
    sources().chain([CONFIG]).collect()
}

/// A feature is named `<source>.<feature>`.
pub fn source_of(feature: &str) -> &str {
    feature.split_once('.').map_or(feature, |(source, _)| source)
}
