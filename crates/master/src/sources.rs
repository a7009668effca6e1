//! The labels that each NodeFeature asks for, by node.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use nodewise_api_nfd::StringMap;
use nodewise_rules::{Source, merge};

use crate::object::ObjectName;

/// What an object asked for. Nodes of one make ask for the same, and share one copy.
#[derive(Debug)]
pub struct Entry {
    pub node: String,
    pub labels: Arc<StringMap>,
}

#[derive(Debug, Default)]
pub struct Sources {
    by_node: HashMap<String, BTreeMap<ObjectName, Arc<StringMap>>>,
    node_of: HashMap<ObjectName, String>,
    /// Each distinct set of labels, with the number of objects that have it.
    shared: HashMap<Arc<StringMap>, usize>,
}

impl Sources {
    /// Stores an object's request, and gives back the one that it replaces.
    pub fn insert(&mut self, name: ObjectName, node: String, labels: StringMap) -> Option<Entry> {
        let before = self.remove(&name);
        let slot = self.shared.entry(Arc::new(labels));
        let labels = Arc::clone(slot.key());
        *slot.or_default() += 1;
        self.node_of.insert(name.clone(), node.clone());
        self.by_node.entry(node).or_default().insert(name, labels);
        before
    }

    pub fn remove(&mut self, name: &ObjectName) -> Option<Entry> {
        let node = self.node_of.remove(name)?;
        let objects = self.by_node.get_mut(&node)?;
        let labels = objects.remove(name)?;
        if objects.is_empty() {
            self.by_node.remove(&node);
        }
        match self.shared.get_mut(&labels) {
            Some(users @ 2..) => *users -= 1,
            _ => drop(self.shared.remove(&labels)),
        }
        Some(Entry { node, labels })
    }

    pub fn names(&self) -> HashSet<ObjectName> {
        self.node_of.keys().cloned().collect()
    }

    pub fn contains(&self, name: &ObjectName) -> bool {
        self.node_of.contains_key(name)
    }

    pub fn merged(&self, node: &str, own_namespace: &str) -> StringMap {
        let objects = self.by_node.get(node).into_iter().flatten();
        let sources = objects.map(|(id, labels)| Source { namespace: &id.namespace, name: &id.name, labels });
        let (labels, left_out) = merge(sources, own_namespace);
        if left_out > 0 {
            tracing::warn!(node, left_out, "a node's NodeFeatures ask for more labels than its annotation can list");
        }
        labels
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equal_requests_share_memory_and_nothing_outlives_its_object() {
        let names = ["a", "b"].map(|name| ObjectName { namespace: "n".to_owned(), name: name.to_owned() });
        let mut sources = Sources::default();
        for name in names.iter().chain(&names) {
            sources.insert(name.clone(), name.name.clone(), [("k".to_owned(), "v".to_owned())].into());
        }
        assert!(Arc::ptr_eq(&sources.by_node["a"][&names[0]], &sources.by_node["b"][&names[1]]));
        for name in &names {
            sources.remove(name);
        }
        assert_eq!((sources.by_node.len(), sources.node_of.len(), sources.shared.len()), (0, 0, 0));
    }
}
