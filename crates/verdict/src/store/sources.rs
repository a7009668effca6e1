//! What each NodeFeature says, by node. No object is kept: only its labels and features, as text that is shared.

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use nodewise_api_nfd::names::node_label_value;
use nodewise_api_nfd::syntax::MAX_NAME_LENGTH;
use nodewise_rules::merge_order;
use serde_json::value::RawValue;
use tokio::time::Instant;

use super::Pool;
use crate::objects::{ObjectName, RawSpec, SlimNodeFeature};

/// Up to here, features that no rule names are kept too, so that a new rule needs no new list.
const SPARE_BYTES: usize = 16 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Shape {
    Flags,
    Attributes,
    Instances,
}

#[derive(Clone, Debug)]
pub struct Feature {
    pub name: Rc<str>,
    pub shape: Shape,
    /// None if there was no room for it, and no rule named it.
    pub json: Option<Rc<str>>,
}

#[derive(Clone, Debug, Default)]
pub struct Content {
    pub labels: Option<Rc<str>>,
    pub labels_request: Option<Rc<str>>,
    pub features: Box<[Feature]>,
}

/// What is kept of one NodeFeature.
#[derive(Debug)]
pub struct Object {
    /// Which it is.
    pub name: ObjectName,
    /// Its UID.
    pub uid: String,
    /// Its resource version.
    pub version: String,
    pub(crate) content: Content,
    /// It comes from the worker of this installation.
    pub is_own_workers: bool,
    /// It comes from that worker, or from another installation's.
    pub is_workers: bool,
    /// A pod or a DaemonSet owns it.
    pub is_owned_by_workload: bool,
    /// It has been deleted, and still counts until then.
    pub lingers_until: Option<Instant>,
}

/// All NodeFeatures. A node's key is the value that the node-name label has for it.
pub struct Sources {
    own_namespace: String,
    /// In the order of merging.
    by_node: HashMap<String, Vec<Object>>,
    node_of: HashMap<ObjectName, String>,
    features: Pool<str>,
    words: Pool<str>,
    /// Features that are kept whatever they cost: those that rules name, and those that `@` values were seen to.
    needed: BTreeSet<String>,
    spare_bytes: usize,
}

impl Sources {
    /// Takes the namespace of the master and its workers.
    pub fn new(own_namespace: String) -> Self {
        Self {
            own_namespace,
            by_node: HashMap::new(),
            node_of: HashMap::new(),
            features: Pool::default(),
            words: Pool::default(),
            needed: BTreeSet::new(),
            spare_bytes: SPARE_BYTES,
        }
    }

    /// Sets how much may be kept of the features that are not needed.
    pub fn limit_spares(&mut self, bytes: usize) {
        self.spare_bytes = bytes;
    }

    /// The namespace of the master and its workers.
    pub fn own_namespace(&self) -> &str {
        &self.own_namespace
    }

    /// From now on, these features are kept whatever they cost.
    pub fn need_only(&mut self, features: BTreeSet<String>) {
        self.needed = features;
    }

    /// Adds one to those.
    pub fn need(&mut self, feature: &str) {
        self.needed.insert(feature.to_owned());
    }

    /// A node's objects, in the order of merging.
    pub fn of(&self, node: &str) -> &[Object] {
        self.by_node.get(node).map_or(&[], Vec::as_slice)
    }

    /// Those of a node's objects that count. `is_node` takes a key, and `is_selected` a namespace.
    pub fn accepted(
        &self,
        key: &str,
        is_node: impl Fn(&str) -> bool,
        is_selected: impl Fn(&str) -> bool,
    ) -> Vec<&Object> {
        let accepts = |object: &&Object| {
            let ObjectName { namespace, name } = &object.name;
            // The admission policy cannot work out the hash in a long node's label, so its worker could name another's.
            let is_forged = name.len() > MAX_NAME_LENGTH
                && *namespace == self.own_namespace
                && Some(node_label_value(name)).is_some_and(|own| own != key && is_node(&own));
            !is_forged && is_selected(namespace)
        };
        self.of(key).iter().filter(accepts).collect()
    }

    /// The keys of the nodes that have any.
    pub fn nodes(&self) -> impl Iterator<Item = &String> {
        self.by_node.keys()
    }

    /// Stores what an object says, and gives the node that it was about before.
    pub fn put(&mut self, name: ObjectName, object: &SlimNodeFeature) -> Option<String> {
        let before = self.remove(&name);
        let content = match object.spec() {
            Ok(spec) => self.share(&spec),
            Err(error) => {
                tracing::warn!(object = %name, %error, "a NodeFeature is malformed; what it said before stands");
                before.as_ref().map(|(_, earlier)| earlier.content.clone()).unwrap_or_default()
            }
        };
        let is_named_after_node = node_label_value(&name.name) == object.node();
        let is_own_workers = is_named_after_node && name.namespace == self.own_namespace;
        self.node_of.insert(name.clone(), object.node().to_owned());
        let objects = self.by_node.entry(object.node().to_owned()).or_default();
        let own = &self.own_namespace;
        let place = objects.partition_point(|other| order_of(&other.name, own) < order_of(&name, own));
        objects.reserve_exact(1);
        objects.insert(
            place,
            Object {
                name,
                uid: object.metadata.uid.clone().unwrap_or_default(),
                version: object.metadata.resource_version.clone().unwrap_or_default(),
                content,
                is_own_workers,
                is_workers: is_own_workers || (is_named_after_node && object.has_worker_version()),
                is_owned_by_workload: object.is_owned_by_workload(),
                lingers_until: None,
            },
        );
        before.map(|(node, _)| node)
    }

    fn share(&mut self, spec: &RawSpec) -> Content {
        let raw = &spec.features;
        let sets =
            [(Shape::Flags, &raw.flags), (Shape::Attributes, &raw.attributes), (Shape::Instances, &raw.instances)];
        let features = sets.into_iter().flat_map(|(shape, sets)| sets.iter().map(move |set| (shape, set)));
        let features = features.map(|(shape, (name, json))| {
            let json = json.get();
            let has_room = self.features.bytes() + json.len() < self.spare_bytes || self.needed.contains(&**name);
            let json = if has_room { Some(self.features.share(json)) } else { self.features.get(json) };
            Feature { name: self.words.share(name), shape, json }
        });
        let features = features.collect();
        let mut labels = |json: Option<&RawValue>| json.map(|json| self.words.share(json.get()));
        Content { labels: labels(spec.labels), labels_request: labels(spec.labels_request), features }
    }

    /// The node that an object is about, and what is kept of the object.
    pub fn find(&mut self, name: &ObjectName) -> Option<(&str, &mut Object)> {
        let node = self.node_of.get(name)?;
        Some((node, self.by_node.get_mut(node)?.iter_mut().find(|object| object.name == *name)?))
    }

    /// Forgets an object, and gives it with its node.
    pub fn remove(&mut self, name: &ObjectName) -> Option<(String, Object)> {
        let node = self.node_of.remove(name)?;
        let objects = self.by_node.get_mut(&node)?;
        let object = objects.remove(objects.iter().position(|object| object.name == *name)?);
        if objects.is_empty() {
            self.by_node.remove(&node);
        }
        Some((node, object))
    }

    /// Forgets a node's deleted objects whose time has come.
    pub fn expire(&mut self, node: &str, is_due: impl Fn(Instant) -> bool) {
        let due = self.of(node).iter().filter(|object| object.lingers_until.is_some_and(&is_due));
        for name in due.map(|object| object.name.clone()).collect::<Vec<_>>() {
            self.remove(&name);
        }
    }

    /// Gives back the memory of values that nothing uses any more.
    pub fn sweep(&mut self) {
        self.features.sweep();
        self.words.sweep();
    }
}

fn order_of<'a>(name: &'a ObjectName, own_namespace: &'a str) -> impl Ord + 'a {
    merge_order(&name.namespace, &name.name, own_namespace)
}
