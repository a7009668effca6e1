//! Raw features, in their three shapes.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{StringMap, null_as_empty};

/// What is known about a node. Every feature is named `<domain>.<feature>`, such as `cpu.model`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Features {
    /// Features that are a set of names, such as the CPU's instruction sets.
    #[serde(default, deserialize_with = "null_as_empty", skip_serializing_if = "BTreeMap::is_empty")]
    pub flags: BTreeMap<String, FlagSet>,
    /// Features that give each name a value, such as the kernel's version.
    #[serde(default, deserialize_with = "null_as_empty", skip_serializing_if = "BTreeMap::is_empty")]
    pub attributes: BTreeMap<String, AttributeSet>,
    /// Features that a node may have many of, such as PCI devices.
    #[serde(default, deserialize_with = "null_as_empty", skip_serializing_if = "BTreeMap::is_empty")]
    pub instances: BTreeMap<String, InstanceSet>,
}

impl Features {
    /// Whether there is no feature of any shape.
    pub fn is_empty(&self) -> bool {
        self.flags.is_empty() && self.attributes.is_empty() && self.instances.is_empty()
    }

    /// The value of one element of an attribute feature.
    pub fn attribute(&self, feature: &str, element: &str) -> Option<&str> {
        self.attributes.get(feature)?.elements.get(element).map(String::as_str)
    }

    /// Copies one feature from `other`, in every shape that it has there.
    pub fn copy_from(&mut self, other: &Self, feature: &str) {
        fn copy<T: Clone>(to: &mut BTreeMap<String, T>, from: &BTreeMap<String, T>, feature: &str) {
            if let Some(set) = from.get(feature) {
                to.insert(feature.to_owned(), set.clone());
            }
        }
        copy(&mut self.flags, &other.flags, feature);
        copy(&mut self.attributes, &other.attributes, feature);
        copy(&mut self.instances, &other.instances, feature);
    }
}

/// A set of names.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct FlagSet {
    /// The names that are present, each with the value `{}`.
    #[serde(default, deserialize_with = "null_as_empty")]
    pub elements: BTreeMap<String, Present>,
}

/// The value of a flag. It holds nothing: the name alone counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Present {}

impl<S: Into<String>> FromIterator<S> for FlagSet {
    fn from_iter<I: IntoIterator<Item = S>>(names: I) -> Self {
        Self { elements: names.into_iter().map(|name| (name.into(), Present {})).collect() }
    }
}

/// Names with values.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct AttributeSet {
    /// The value of each name. Numbers and booleans are written as strings.
    #[serde(default, deserialize_with = "null_as_empty")]
    pub elements: StringMap,
}

/// A list of like things.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct InstanceSet {
    /// One entry for each thing found.
    #[serde(default, deserialize_with = "null_as_empty")]
    pub elements: Vec<Instance>,
}

/// One thing, such as a device.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Instance {
    /// What is known about it.
    #[serde(default, deserialize_with = "null_as_empty")]
    pub attributes: StringMap,
}
