//! One object, and where each of its fields was written.

use std::fmt::{self, Display};
use std::rc::Rc;

use nodewise_runtime::config::stream::{Content, Node};
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_path_to_error::Segment;

use super::{json, schema};

const MAX_FAULTS_SHOWN: usize = 20;

/// What is wrong, and where.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    pub file: String,
    pub line: usize,
    /// The JSON pointer of the field. It is empty if the file or the whole object is at fault.
    pub pointer: String,
    /// The same as kubectl would name it, such as `spec.rules[0].name`.
    pub field: String,
    pub cause: String,
}

impl Fault {
    pub(super) fn new(file: &str, line: usize, cause: impl Display) -> Self {
        Self { file: file.to_owned(), line, pointer: String::new(), field: String::new(), cause: cause.to_string() }
    }
}

impl Display for Fault {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { file, line, field, cause, .. } = self;
        let text = format!("{file}:{line}: {field}{}{cause}", if field.is_empty() { "" } else { ": " });
        formatter.write_str(&crate::output::printable(&text))
    }
}

impl std::error::Error for Fault {}

#[derive(Clone)]
pub(super) struct Origin {
    pub file: Rc<str>,
    /// In the file, before the text that `root` was parsed from.
    pub lines_before: usize,
    pub root: Node,
    /// Where `root` stands in the object.
    pub pointer: &'static str,
}

impl Origin {
    pub fn fault(&self, node: &Node, cause: impl Display) -> Fault {
        Fault::new(&self.file, self.lines_before + node.line(), cause)
    }
}

#[derive(Clone)]
pub struct Manifest {
    /// It has an `apiVersion` and a `kind`.
    pub value: Value,
    origin: Origin,
}

impl fmt::Debug for Manifest {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} {} at {}", self.kind(), self.name(), self.place(""))
    }
}

impl Manifest {
    pub(super) fn new(value: Value, origin: Origin) -> Self {
        Self { value, origin }
    }

    pub fn kind(&self) -> &str {
        self.text("/kind")
    }

    pub fn name(&self) -> &str {
        self.text("/metadata/name")
    }

    /// Empty unless the field is a string.
    pub fn text(&self, pointer: &str) -> &str {
        self.value.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
    }

    /// `FILE:LINE` of the field, or of its nearest parent that is there.
    pub fn place(&self, pointer: &str) -> String {
        format!("{}:{}", self.origin.file, self.locate(pointer).0)
    }

    pub fn fault(&self, pointer: &str, cause: impl Display) -> Fault {
        let (mut field, mut value) = (String::new(), Some(&self.value));
        for key in keys(pointer) {
            if let Some(Value::Array(items)) = value {
                value = key.parse().ok().and_then(|index: usize| items.get(index));
                field.extend(["[", &key, "]"]);
            } else {
                value = value.and_then(|value| value.get(&key));
                field.extend([if field.is_empty() { "" } else { "." }, &key]);
            }
        }
        Fault { pointer: pointer.to_owned(), field, ..Fault::new(&self.origin.file, self.locate(pointer).0, cause) }
    }

    /// All that the API server would refuse, if the kind is NFD's or a YurtCluster.
    pub fn schema_faults(&self) -> Vec<Fault> {
        let mut faults = schema::check(self);
        faults.sort_by_key(|fault| fault.line);
        faults
    }

    /// The object as the API server would store it. Unknown fields are errors, as under kubectl's strict validation.
    pub fn parse<T: DeserializeOwned>(&self) -> anyhow::Result<T> {
        let mut faults = self.schema_faults();
        if faults.is_empty() {
            match self.decode() {
                Ok(object) => return Ok(object),
                Err(found) => faults = found,
            }
        }
        let mut lines: Vec<_> = faults.iter().take(MAX_FAULTS_SHOWN).map(Fault::to_string).collect();
        lines.extend((faults.len() > lines.len()).then(|| format!("and {} more", faults.len() - lines.len())));
        Err(anyhow::Error::msg(lines.join("\n")))
    }

    fn decode<T: DeserializeOwned>(&self) -> Result<T, Vec<Fault>> {
        let mut unknown = Vec::new();
        let mut note = |path: serde_ignored::Path| unknown.push(ignored_pointer(&path));
        let watched = serde_ignored::Deserializer::new(without_nulls(&self.value), &mut note);
        let object = serde_path_to_error::deserialize(watched).map_err(|error| {
            let pointer = error.path().iter().fold(String::new(), |pointer, segment| match segment {
                Segment::Seq { index } => child_pointer(&pointer, index),
                Segment::Map { key } => child_pointer(&pointer, key),
                Segment::Enum { .. } | Segment::Unknown => pointer,
            });
            vec![self.fault(&pointer, error.inner())]
        })?;
        unknown.retain(|pointer| !matches!(keys(pointer).next().as_deref(), Some("apiVersion" | "kind" | "status")));
        let faults: Vec<_> = unknown.iter().map(|pointer| self.fault(pointer, "unknown field")).collect();
        if faults.is_empty() { Ok(object) } else { Err(faults) }
    }

    /// How a word without quotes was written.
    pub(super) fn spelling(&self, pointer: &str) -> Option<&str> {
        self.locate(pointer).1?.plain()
    }

    /// The line, and the node if the whole way to it is there.
    fn locate(&self, pointer: &str) -> (usize, Option<&Node>) {
        let Origin { root, lines_before, .. } = &self.origin;
        let Some(pointer) = pointer.strip_prefix(self.origin.pointer) else {
            return (lines_before + root.line(), None);
        };
        let (mut line, mut node) = (root.line(), root);
        for key in keys(pointer) {
            let child = match node.content() {
                Content::List(items) => {
                    key.parse().ok().and_then(|index: usize| items.get(index)).map(|item| (item, item))
                }
                _ => entry(node, &key),
            };
            let Some((start, child)) = child else { return (lines_before + line, None) };
            (line, node) = (start.line(), child);
        }
        (lines_before + line, Some(node))
    }
}

pub(super) fn entry<'a>(map: &'a Node, key: &str) -> Option<(&'a Node, &'a Node)> {
    let Content::Map(entries) = map.content() else { return None };
    entries.iter().find(|(name, _)| json::key(name).as_deref() == Some(key)).map(|(name, value)| (name, value))
}

/// The JSON pointer of a key or an index under `parent`.
pub fn child_pointer(parent: &str, key: impl Display) -> String {
    format!("{parent}/{}", key.to_string().replace('~', "~0").replace('/', "~1"))
}

fn keys(pointer: &str) -> impl Iterator<Item = String> {
    pointer.split('/').skip(1).map(|key| key.replace("~1", "/").replace("~0", "~"))
}

fn ignored_pointer(path: &serde_ignored::Path) -> String {
    use serde_ignored::Path;
    match path {
        Path::Root => String::new(),
        Path::Seq { parent, index } => child_pointer(&ignored_pointer(parent), index),
        Path::Map { parent, key } => child_pointer(&ignored_pointer(parent), key),
        Path::Some { parent } | Path::NewtypeStruct { parent } | Path::NewtypeVariant { parent } => {
            ignored_pointer(parent)
        }
    }
}

/// The API server drops a key that has no value.
fn without_nulls(value: &Value) -> Value {
    match value {
        Value::Object(fields) => {
            let kept = fields.iter().filter(|(_, value)| !value.is_null());
            Value::Object(kept.map(|(key, value)| (key.clone(), without_nulls(value))).collect())
        }
        Value::Array(items) => items.iter().map(without_nulls).collect(),
        scalar => scalar.clone(),
    }
}
