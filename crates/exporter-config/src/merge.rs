//! Several config files as one.
//!
//! Only the schema knows that `0` is a name in one place and a zero in another. So each layer is read as the exporter
//! would read it, and the keys that it gave are then taken from the result.

use std::collections::BTreeSet;
use std::path::Path;

use nodewise_runtime::config::{ConfigError, MAX_FILE_BYTES, parse_yaml, parse_yaml_without_blanks};
use serde_json::Value as Json;
use serde_yaml::{Mapping, Value};

use crate::{File, Invalid};

const OUR_SECTION: &str = "nodewise";
const OVERRIDES: &str = "the resource";
const RESULT: &str = "the merged config";

/// What [`merge`] makes.
#[derive(Debug)]
pub struct Merged {
    /// YAML with only the keys that were given, in the same order every time.
    pub text: String,
    /// What the exporter reads from that text.
    pub file: File,
    /// The dotted paths of the keys that were left out, sorted.
    pub unknown_keys: Vec<String>,
}

/// Why there is no config. It names the layer, the key and the cause, and quotes no value.
#[derive(Debug, thiserror::Error)]
pub enum MergeError {
    /// A layer is not YAML, or a value does not suit its key.
    #[error(transparent)]
    Unreadable(#[from] ConfigError),
    /// The layers together would end the exporter.
    #[error("{layer}: {invalid}")]
    Invalid {
        /// The last one that has a part in the fault.
        layer: String,
        /// The fault.
        invalid: Invalid,
    },
    /// The exporter would not read so much.
    #[error("{RESULT}: larger than 1 MiB")]
    TooLarge,
    /// The YAML could not be written.
    #[error("{RESULT}: {0}")]
    Unwritable(#[from] serde_yaml::Error),
}

/// Lays each of `layers`, a name for messages and a text, over those before it, and `overrides` over them all.
///
/// Sections merge, and lists replace. In a layer, `0`, `0s`, `""`, `[]` and null change nothing, except under `nodewise`.
/// There, and in `overrides`, they count, and null brings back the default.
pub fn merge(layers: &[(&str, &str)], overrides: &Json) -> Result<Merged, MergeError> {
    let (mut settings, mut unknown_keys) = (Vec::<Setting<'_>>::new(), BTreeSet::new());
    let overrides = overrides.to_string();
    let users = layers.iter().map(|&(name, text)| (Layer { name, always_wins: false }, text));
    for (layer, text) in users.chain([(Layer { name: OVERRIDES, always_wins: true }, overrides.as_str())]) {
        let name = Path::new(layer.name);
        let read = parse_yaml_without_blanks::<File>(name, text, |section| layer.counts_zeros_in(section))?;
        let given = parse_yaml::<Json>(name, text)?.value;
        layer.collect(&[], &serde_yaml::to_value(read.value)?, &given, &mut settings);
        unknown_keys.extend(read.unknown_keys);
    }

    let text = serde_yaml::to_string(&nest(&settings))?;
    if text.len() as u64 > MAX_FILE_BYTES {
        return Err(MergeError::TooLarge);
    }
    let file = parse_yaml::<File>(Path::new(RESULT), &text)?.value;
    file.check().map_err(|invalid| blame(invalid, &settings))?;
    Ok(Merged { text, file, unknown_keys: unknown_keys.into_iter().collect() })
}

#[derive(Clone, Copy)]
struct Layer<'a> {
    name: &'a str,
    always_wins: bool,
}

/// A value that is in force so far.
struct Setting<'a> {
    path: Vec<String>,
    value: Value,
    layer: &'a str,
}

impl<'a> Layer<'a> {
    fn counts_zeros_in(self, section: &str) -> bool {
        self.always_wins || section == OUR_SECTION
    }

    /// `read` has every key of the section at `parent`, and `given` those that the layer wrote.
    fn collect(self, parent: &[String], read: &Value, given: &Json, settings: &mut Vec<Setting<'a>>) {
        for (key, value) in read.as_mapping().into_iter().flatten() {
            let Some((key, given)) = key.as_str().and_then(|key| Some((key, given.get(key)?))) else { continue };
            let path = [parent, &[key.to_owned()]].concat();
            // JSON has only null for `.nan` and `.inf`.
            let is_null = given.is_null() && value.as_f64().is_none_or(f64::is_finite);
            let counts_zeros = self.counts_zeros_in(parent.first().map_or(key, String::as_str));
            // A section whose keys are all commented out is null too, and must not undo the earlier layers.
            if value.is_mapping() && !(is_null && self.always_wins) {
                self.collect(&path, value, given, settings);
            } else if counts_zeros || !(is_null || given == "" || is_zero(value)) {
                settings.retain(|setting| !setting.path.starts_with(&path));
                settings.extend((!is_null).then(|| Setting { path, value: value.clone(), layer: self.name }));
            }
        }
    }
}

fn is_zero(value: &Value) -> bool {
    value.as_f64() == Some(0.0) || value.as_str() == Some("0s") || value.as_sequence().is_some_and(Vec::is_empty)
}

fn nest(settings: &[Setting<'_>]) -> Value {
    let mut sorted: Vec<_> = settings.iter().collect();
    sorted.sort_by_key(|setting| &setting.path);
    let mut root = Value::Mapping(Mapping::new());
    for setting in sorted {
        // Indexing makes the sections on the way, and no path leads through a value.
        *setting.path.iter().fold(&mut root, |section, key| &mut section[key]) = setting.value.clone();
    }
    root
}

fn blame(invalid: Invalid, settings: &[Setting<'_>]) -> MergeError {
    let has_part = |key: &str| key == invalid.key || Some(key) == invalid.with_key;
    let last = settings.iter().rfind(|setting| has_part(&setting.path.join(".")));
    MergeError::Invalid { layer: last.map_or(RESULT, |setting| setting.layer).to_owned(), invalid }
}
