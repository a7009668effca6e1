//! The values that templates compute with. They keep their Go types, which show in comparisons and in printing.

mod containers;

use std::sync::Arc;

pub use containers::{Dict, List, Map};
pub(crate) use containers::{Entry, ListType, MapType};

use crate::Version;

/// The data of a template, or something that it computed. Clones share the contents.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Value {
    /// No value.
    Nil,
    /// A `bool`.
    Bool(bool),
    /// An `int`.
    Int(i64),
    /// An `int64`, which Sprig's arithmetic returns and which Go does not take for an `int`.
    Int64(i64),
    /// A `uint64`.
    Uint64(u64),
    /// A `uint8`.
    Byte(u8),
    /// A `float64`.
    Float(f64),
    /// A `complex128`.
    Complex(f64, f64),
    /// A `string`.
    String(Arc<str>),
    /// A slice.
    List(Arc<List>),
    /// A map that cannot change.
    Map(Arc<Map>),
    /// A map that a template made and may change.
    Dict(Arc<Dict>),
    /// A pointer to a version, which `semver` returns.
    Version(Arc<Version>),
    /// A version itself, which `IncMajor` and the like return.
    PlainVersion(Arc<Version>),
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::String(text.into())
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        Self::String(text.into())
    }
}

impl Value {
    /// A slice. One of string maps has the type of NFD's matched elements.
    pub fn list(items: impl IntoIterator<Item = Self>) -> Self {
        let items: Vec<_> = items.into_iter().collect();
        if items.is_empty() {
            return List::nil(ListType::Elements);
        }
        let elements = items.iter().all(|item| matches!(item, Self::Map(map) if map.of == MapType::Element));
        List::value(if elements { ListType::Elements } else { ListType::Any }, items)
    }

    /// A map; of equal keys the last one counts. One of lists has the type of a domain in NFD's data, and one of maps
    /// the type of the whole, so `index` of a missing key gives an empty list or an empty map.
    pub fn map(entries: impl IntoIterator<Item = (String, Self)>) -> Self {
        let entries: Vec<Entry> = entries.into_iter().map(|(key, value)| (key.into(), value)).collect();
        let of = if entries.iter().all(|(_, value)| matches!(value, Self::Map(_))) {
            MapType::Features
        } else if entries.iter().all(|(_, value)| matches!(value, Self::List(_))) {
            MapType::Domain
        } else {
            MapType::Any
        };
        Map::value(of, entries)
    }

    /// A map of strings, in which `index` of a missing key gives the empty string.
    pub fn string_map(entries: impl IntoIterator<Item = (String, String)>) -> Self {
        Map::value(MapType::Element, entries.into_iter().map(|(key, value)| (key.into(), value.into())).collect())
    }

    /// An `int` that counts something in memory.
    pub(crate) fn count(count: usize) -> Self {
        Self::Int(count.try_into().unwrap_or(i64::MAX))
    }

    /// Whether `if` takes it for true, which is also whether Sprig finds it not empty.
    pub(crate) fn is_true(&self) -> bool {
        match self {
            Self::Nil => false,
            Self::Bool(value) => *value,
            Self::Float(value) => *value != 0.0,
            Self::Complex(real, imaginary) => *real != 0.0 || *imaginary != 0.0,
            _ => self.integer() != Some(0) && self.length() != Some(0),
        }
    }

    /// Whether Go finds it equal to `nil`.
    pub(crate) fn is_nil(&self) -> bool {
        match self {
            Self::List(list) => list.is_nil,
            Self::Map(map) => map.is_nil,
            other => matches!(other, Self::Nil),
        }
    }

    pub(crate) fn is_map(&self) -> bool {
        matches!(self, Self::Map(_) | Self::Dict(_))
    }

    pub(crate) fn integer(&self) -> Option<i128> {
        match *self {
            Self::Int(value) | Self::Int64(value) => Some(value.into()),
            Self::Uint64(value) => Some(value.into()),
            Self::Byte(value) => Some(value.into()),
            _ => None,
        }
    }

    pub(crate) fn length(&self) -> Option<usize> {
        match self {
            Self::String(text) => Some(text.len()),
            Self::List(list) => Some(list.items.len()),
            Self::Map(map) => Some(map.entries.len()),
            Self::Dict(dict) => Some(dict.lock().len()),
            _ => None,
        }
    }

    /// What a map holds under `key`.
    pub(crate) fn get(&self, key: &str) -> Option<Self> {
        match self {
            Self::Map(map) => {
                let position = map.entries.binary_search_by(|(known, _)| (**known).cmp(key)).ok()?;
                map.entries.get(position).map(|(_, value)| value.clone())
            }
            Self::Dict(dict) => dict.lock().get(key).cloned(),
            _ => None,
        }
    }

    /// What `index` gives for a key that this map lacks.
    pub(crate) fn zero_element(&self) -> Self {
        let Self::Map(map) = self else { return Self::Nil };
        match map.of {
            MapType::Features => Map::nil(MapType::Domain),
            MapType::Domain => List::nil(ListType::Elements),
            MapType::Element | MapType::Strings => "".into(),
            MapType::Any => Self::Nil,
        }
    }

    /// What `%T` prints.
    pub(crate) fn type_name(&self) -> &'static str {
        match self {
            Self::Nil => "<nil>",
            Self::Bool(_) => "bool",
            Self::Int(_) => "int",
            Self::Int64(_) => "int64",
            Self::Uint64(_) => "uint64",
            Self::Byte(_) => "uint8",
            Self::Float(_) => "float64",
            Self::Complex(..) => "complex128",
            Self::String(_) => "string",
            Self::List(list) => list.of.name(),
            Self::Map(map) => map.of.name(),
            Self::Dict(_) => MapType::Any.name(),
            Self::Version(_) => "*semver.Version",
            Self::PlainVersion(_) => "semver.Version",
        }
    }

    /// What `kindOf` returns.
    pub(crate) fn kind_name(&self) -> &'static str {
        match self {
            Self::Nil => "invalid",
            Self::List(_) => "slice",
            Self::Map(_) | Self::Dict(_) => "map",
            Self::Version(_) => "ptr",
            Self::PlainVersion(_) => "struct",
            scalar => scalar.type_name(),
        }
    }
}
