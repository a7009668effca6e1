//! The annotation that lists the labels which we own. It is the only record of that, and upstream's format.

use nodewise_api_nfd::StringMap;
use nodewise_api_nfd::names::{FEATURE_PREFIX, TRACKED_LABELS_ANNOTATION};

use crate::request::check_ownable;

/// The part of a node that is ours.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Owned {
    /// The tracked labels that the node has.
    pub labels: StringMap,
    /// The tracking annotation, as it is written.
    pub annotation: Option<String>,
}

impl Owned {
    /// Reads a node's labels and annotations.
    ///
    /// A kubelet may edit its node's annotations, so a listed key that we could never have set does not count.
    pub fn of_node(labels: &StringMap, annotations: &StringMap) -> Self {
        let annotation = annotations.get(TRACKED_LABELS_ANNOTATION).cloned();
        let entries = annotation.iter().flat_map(|list| list.split(','));
        let keys = entries
            .map(|entry| if entry.contains('/') { entry.to_owned() } else { format!("{FEATURE_PREFIX}/{entry}") });
        let owned = keys
            .filter(|key| check_ownable(key).is_ok())
            .filter_map(|key| labels.get(&key).cloned().map(|value| (key, value)));
        Self { labels: owned.collect(), annotation }
    }

    /// A node on which exactly these labels are ours.
    pub fn of_labels(labels: StringMap) -> Self {
        let short = labels
            .keys()
            .map(|key| key.strip_prefix(FEATURE_PREFIX).and_then(|rest| rest.strip_prefix('/')).unwrap_or(key));
        let mut entries: Vec<&str> = short.collect();
        entries.sort_unstable();
        Self { annotation: (!entries.is_empty()).then(|| entries.join(",")), labels }
    }
}
