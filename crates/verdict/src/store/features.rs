//! A node's features, parsed and merged from its objects when they are asked for.

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use nodewise_api_nfd::{AttributeSet, FlagSet, InstanceSet};
use nodewise_rules::FeatureView;
use serde::de::DeserializeOwned;

use super::{ByAddress, Object, Shape};

/// Of JSON. Parsed, it takes several times that.
const CACHE_BYTES: usize = 2 << 20;

/// The features that were parsed lately.
#[derive(Default)]
pub struct FeatureCache {
    flags: Parsed<FlagSet>,
    attributes: Parsed<AttributeSet>,
    instances: Parsed<InstanceSet>,
}

#[derive(Default)]
struct Parsed<T> {
    sets: HashMap<ByAddress<str>, Rc<T>>,
    bytes: usize,
}

impl<T: DeserializeOwned + Default> Parsed<T> {
    fn get(&mut self, feature: &str, json: &Rc<str>) -> Rc<T> {
        let key = ByAddress(Rc::clone(json));
        if let Some(set) = self.sets.get(&key) {
            return Rc::clone(set);
        }
        if self.bytes > CACHE_BYTES || self.sets.len() >= 1024 {
            *self = Self::default();
        }
        let parsed = serde_json::from_str::<Option<T>>(json)
            .inspect_err(|error| tracing::warn!(feature, %error, "a feature is malformed, and counts as empty"));
        let set = Rc::new(parsed.ok().flatten().unwrap_or_default());
        self.bytes += json.len();
        self.sets.insert(key, Rc::clone(&set));
        set
    }
}

/// A feature that is asked for was not kept, so nothing can be said until the objects have been listed again.
#[derive(Debug, PartialEq, Eq)]
pub struct NotKept(pub Rc<str>);

/// One object's say about one feature.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Part {
    name: ByAddress<str>,
    shape: Shape,
    json: ByAddress<str>,
}

/// The features of all of a node's objects.
#[derive(Default)]
pub struct Merged {
    flags: HashMap<Rc<str>, Rc<FlagSet>>,
    attributes: HashMap<Rc<str>, Rc<AttributeSet>>,
    instances: HashMap<Rc<str>, Rc<InstanceSet>>,
}

impl Merged {
    /// What the objects say of the named features. Nodes with equal parts have equal features.
    pub(crate) fn parts(objects: &[&Object], names: &BTreeSet<String>) -> Result<Vec<Part>, NotKept> {
        let mut parts = Vec::new();
        for (place, object) in objects.iter().enumerate() {
            for feature in object.content.features.iter().filter(|feature| names.contains(&*feature.name)) {
                // Two workers, as during a takeover, see the same devices. Appending would count each twice.
                let lists_it_too = |later: &&Object| {
                    let mut features = later.content.features.iter();
                    later.is_workers && features.any(|other| other.name == feature.name && other.shape == feature.shape)
                };
                let is_repeated = object.is_workers && objects.iter().skip(place + 1).any(lists_it_too);
                if feature.shape != Shape::Instances || !is_repeated {
                    let json = feature.json.clone().ok_or_else(|| NotKept(Rc::clone(&feature.name)))?;
                    let name = ByAddress(Rc::clone(&feature.name));
                    parts.push(Part { name, shape: feature.shape, json: ByAddress(json) });
                }
            }
        }
        Ok(parts)
    }

    /// Flags are united, attributes overwrite each other, and instances are appended.
    pub(crate) fn new(parts: &[Part], cache: &mut FeatureCache) -> Self {
        fn add<T: Clone>(sets: &mut HashMap<Rc<str>, Rc<T>>, name: &Rc<str>, set: Rc<T>, join: fn(&mut T, T)) {
            match sets.get_mut(name) {
                Some(earlier) => join(Rc::make_mut(earlier), Rc::unwrap_or_clone(set)),
                None => drop(sets.insert(Rc::clone(name), set)),
            }
        }
        let mut merged = Self::default();
        for Part { name: ByAddress(name), shape, json: ByAddress(json) } in parts {
            match shape {
                Shape::Flags => add(&mut merged.flags, name, cache.flags.get(name, json), |all, more| {
                    all.elements.extend(more.elements);
                }),
                Shape::Attributes => {
                    add(&mut merged.attributes, name, cache.attributes.get(name, json), |all, more| {
                        all.elements.extend(more.elements);
                    });
                }
                Shape::Instances => add(&mut merged.instances, name, cache.instances.get(name, json), |all, more| {
                    all.elements.extend(more.elements);
                }),
            }
        }
        merged
    }
}

impl FeatureCache {
    /// The value that the last object to have one gives to an element.
    pub fn attribute(&mut self, objects: &[&Object], name: &str, element: &str) -> Result<Option<String>, NotKept> {
        let features = objects.iter().rev().flat_map(|object| &object.content.features);
        for feature in features.filter(|feature| feature.shape == Shape::Attributes && *feature.name == *name) {
            let json = feature.json.as_ref().ok_or_else(|| NotKept(Rc::clone(&feature.name)))?;
            if let Some(value) = self.attributes.get(name, json).elements.get(element) {
                return Ok(Some(value.clone()));
            }
        }
        Ok(None)
    }
}

impl FeatureView for Merged {
    fn flags(&self, feature: &str) -> Option<&FlagSet> {
        self.flags.get(feature).map(Rc::as_ref)
    }

    fn attributes(&self, feature: &str) -> Option<&AttributeSet> {
        self.attributes.get(feature).map(Rc::as_ref)
    }

    fn instances(&self, feature: &str) -> Option<&InstanceSet> {
        self.instances.get(feature).map(Rc::as_ref)
    }
}
