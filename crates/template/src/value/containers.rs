//! Lists and maps. A template can nest them to any depth, so they are dropped without recursion.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::{fmt, mem};

use super::Value;

pub(crate) type Entry = (Arc<str>, Value);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ListType {
    Any,
    Strings,
    Ints,
    Lists,
    Elements,
}

impl ListType {
    pub fn name(self) -> &'static str {
        match self {
            Self::Any => "[]interface {}",
            Self::Strings => "[]string",
            Self::Ints => "[]int",
            Self::Lists => "[][]interface {}",
            Self::Elements => "[]nodefeaturerule.MatchedElement",
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum MapType {
    Any,
    Strings,
    Features,
    Domain,
    Element,
}

impl MapType {
    pub fn name(self) -> &'static str {
        match self {
            Self::Any => "map[string]interface {}",
            Self::Strings => "map[string]string",
            Self::Features => "nodefeaturerule.matchedFeatures",
            Self::Domain => "nodefeaturerule.domainMatchedFeatures",
            Self::Element => "nodefeaturerule.MatchedElement",
        }
    }
}

/// The contents of [`Value::List`].
pub struct List {
    pub(crate) of: ListType,
    /// Go's nil slice is empty, but differs from other empty ones in JSON and for `deepEqual`.
    pub(crate) is_nil: bool,
    pub(crate) items: Vec<Value>,
}

impl List {
    pub(crate) fn value(of: ListType, items: Vec<Value>) -> Value {
        Value::List(Arc::new(Self { of, is_nil: false, items }))
    }

    pub(crate) fn nil(of: ListType) -> Value {
        Value::List(Arc::new(Self { of, is_nil: true, items: Vec::new() }))
    }
}

/// The contents of [`Value::Map`].
pub struct Map {
    pub(crate) of: MapType,
    pub(crate) is_nil: bool,
    /// Sorted by key.
    pub(crate) entries: Vec<Entry>,
}

impl Map {
    pub(crate) fn value(of: MapType, mut entries: Vec<Entry>) -> Value {
        if !entries.is_sorted_by(|(left, _), (right, _)| left < right) {
            entries.reverse();
            entries.sort_by(|(left, _), (right, _)| left.cmp(right));
            entries.dedup_by(|(left, _), (right, _)| left == right);
        }
        Value::Map(Arc::new(Self { of, is_nil: false, entries }))
    }

    pub(crate) fn nil(of: MapType) -> Value {
        Value::Map(Arc::new(Self { of, is_nil: true, entries: Vec::new() }))
    }
}

/// The contents of [`Value::Dict`]. It never holds itself, however indirectly, so counting references frees it.
pub struct Dict(Mutex<BTreeMap<Arc<str>, Value>>);

impl Dict {
    pub(crate) fn value(entries: Vec<Entry>) -> Value {
        Value::Dict(Arc::new(Self(Mutex::new(entries.into_iter().collect()))))
    }

    /// Only one render ever sees a dict. The lock is there so that values can be sent between threads.
    pub(crate) fn lock(&self) -> MutexGuard<'_, BTreeMap<Arc<str>, Value>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn is_last_owner(value: &Value) -> bool {
    match value {
        Value::List(list) => Arc::strong_count(list) == 1,
        Value::Map(map) => Arc::strong_count(map) == 1,
        Value::Dict(dict) => Arc::strong_count(dict) == 1,
        _ => false,
    }
}

/// Empties each container that has no other owner before it is dropped, so that its own `drop` finds nothing to do.
fn release(values: impl Iterator<Item = Value>) {
    let mut pending: Vec<_> = values.filter(is_last_owner).collect();
    while let Some(value) = pending.pop() {
        match value {
            Value::List(list) => {
                if let Some(mut list) = Arc::into_inner(list) {
                    pending.append(&mut list.items);
                }
            }
            Value::Map(map) => {
                if let Some(mut map) = Arc::into_inner(map) {
                    pending.extend(map.entries.drain(..).map(|(_, value)| value));
                }
            }
            Value::Dict(dict) => {
                if let Some(dict) = Arc::into_inner(dict) {
                    pending.extend(mem::take(&mut *dict.lock()).into_values());
                }
            }
            _ => {}
        }
    }
}

impl Drop for List {
    fn drop(&mut self) {
        release(self.items.drain(..));
    }
}

impl Drop for Map {
    fn drop(&mut self) {
        release(self.entries.drain(..).map(|(_, value)| value));
    }
}

impl Drop for Dict {
    fn drop(&mut self) {
        release(mem::take(&mut *self.lock()).into_values());
    }
}

impl fmt::Debug for List {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} items", self.items.len())
    }
}

impl fmt::Debug for Map {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_set().entries(self.entries.iter().map(|(key, _)| key)).finish()
    }
}

impl fmt::Debug for Dict {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_set().entries(self.lock().keys()).finish()
    }
}
