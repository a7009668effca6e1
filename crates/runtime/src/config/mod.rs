//! The one place that reads users' YAML files. A file means here what it means to Go's yaml.
//!
//! Text becomes a tree ([`tree`]), and the tree fills a type ([`decode`]). The serde front ends for YAML cannot leave a
//! field at its default when its key is empty, and their errors quote values, so only the parser is borrowed.

mod decode;
mod document;
mod duration;
mod error;
mod file;
mod scalar;
pub mod stream;
#[cfg(test)]
mod tests;
mod tree;

use std::path::Path;

use serde::de::DeserializeOwned;

pub use self::document::{Document, parse_go_json_style, read_layered};
pub use self::duration::{GoDuration, NfdDuration};
pub use self::error::ConfigError;
pub(crate) use self::error::{Problem, child_key};
pub use self::file::{MAX_FILE_BYTES, read_text, read_text_if_found};

/// The two Go libraries whose reading of a file we keep.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Dialect {
    /// Go's yaml, as Kepler and Prometheus use it.
    Yaml,
    /// Kubernetes' yaml, which turns a file into JSON first, as Node Feature Discovery uses it.
    Json,
}

/// What a file said.
#[derive(Debug)]
pub struct Parsed<T> {
    /// The settings.
    pub value: T,
    /// The dotted paths of the keys that `T` has no field for. Keys under `#[serde(flatten)]` are not seen.
    pub unknown_keys: Vec<String>,
}

/// Parses the first document of `text`. `path` is only for messages.
///
/// A field whose key has nothing after it counts as left out, so `#[serde(default)]` applies to it.
pub fn parse_yaml<T: DeserializeOwned + Default>(path: &Path, text: &str) -> Result<Parsed<T>, ConfigError> {
    decode_root(path, tree::first_document(text))
}

/// Like [`parse_yaml`], but a key that is set to `""` counts as left out too, except in the sections to `spare`.
pub fn parse_yaml_without_blanks<T: DeserializeOwned + Default>(
    path: &Path,
    text: &str,
    spare: impl Fn(&str) -> bool,
) -> Result<Parsed<T>, ConfigError> {
    decode_root(path, tree::first_document(text).map(|root| root.map(|root| root.without_blanks(&spare))))
}

fn decode_root<T: DeserializeOwned + Default>(
    path: &Path,
    root: Result<Option<tree::Node>, Problem>,
) -> Result<Parsed<T>, ConfigError> {
    let parsed = root.and_then(|root| match root {
        Some(root) if !root.is_null() => decode::decode(&root, Dialect::Yaml),
        _ => Ok(Parsed { value: T::default(), unknown_keys: Vec::new() }),
    });
    parsed.map_err(|problem| problem.in_file(path))
}

/// [`read_text`], then [`parse_yaml`].
pub fn read_yaml<T: DeserializeOwned + Default>(path: &Path) -> Result<Parsed<T>, ConfigError> {
    parse_yaml(path, &read_text(path)?)
}
