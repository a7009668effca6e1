//! The well-known label and annotation keys.

use std::borrow::Cow;

use crate::syntax::MAX_NAME_LENGTH;

/// The prefix of feature labels, and the one that a bare key gets.
pub const FEATURE_PREFIX: &str = "feature.node.kubernetes.io";

/// A second prefix under `kubernetes.io` that labels may use.
pub const PROFILE_PREFIX: &str = "profile.node.kubernetes.io";

/// The label on a NodeFeature that says which node it describes.
pub const NODE_NAME_LABEL: &str = "nfd.node.kubernetes.io/node-name";

/// The annotation on a Node that lists the labels which the master owns.
pub const TRACKED_LABELS_ANNOTATION: &str = "nfd.node.kubernetes.io/feature-labels";

/// The annotation on a Node that lists the annotations which the master owns.
pub const TRACKED_ANNOTATIONS_ANNOTATION: &str = "nfd.node.kubernetes.io/feature-annotations";

/// The annotation on a Node that lists the extended resources which the master owns.
pub const TRACKED_RESOURCES_ANNOTATION: &str = "nfd.node.kubernetes.io/extended-resources";

/// The annotation on a Node that lists the taints which the master owns.
pub const TRACKED_TAINTS_ANNOTATION: &str = "nfd.node.kubernetes.io/taints";

/// Which entries of [`TRACKED_LABELS_ANNOTATION`] stand for keys that have no prefix on the Node. NFD lacks it.
pub const UNPREFIXED_LABELS_ANNOTATION: &str = "nfd.node.kubernetes.io/unprefixed-labels";

/// The same for [`TRACKED_ANNOTATIONS_ANNOTATION`].
pub const UNPREFIXED_ANNOTATIONS_ANNOTATION: &str = "nfd.node.kubernetes.io/unprefixed-annotations";

/// The same for [`TRACKED_RESOURCES_ANNOTATION`].
pub const UNPREFIXED_RESOURCES_ANNOTATION: &str = "nfd.node.kubernetes.io/unprefixed-resources";

/// The prefix of the annotations that the master keeps for itself.
pub const ANNOTATION_PREFIX: &str = "nfd.node.kubernetes.io";

/// An annotation that old masters left on Nodes.
pub const MASTER_VERSION_ANNOTATION: &str = "nfd.node.kubernetes.io/master.version";

/// The annotation on a worker's NodeFeature that gives the worker's version. Old masters left it on Nodes too.
pub const WORKER_VERSION_ANNOTATION: &str = "nfd.node.kubernetes.io/worker.version";

/// The annotation on a worker's NodeFeature that gives the UID of the worker's pod.
pub const WORKER_POD_UID_ANNOTATION: &str = "nfd.node.kubernetes.io/worker.pod.uid";

/// The attribute feature in which a rule finds the labels and vars of the rules before it.
pub const MATCHED_FEATURE: &str = "rule.matched";

/// The one type of condition in the status of rules and groups.
pub const READY_CONDITION: &str = "Ready";

/// The key under which a master with `-instance` keeps one of its annotations.
pub fn instance_annotation<'a>(instance: &str, key: &'a str) -> Cow<'a, str> {
    if instance.is_empty() { Cow::Borrowed(key) } else { Cow::Owned(format!("{instance}.{key}")) }
}

/// What follows [`FEATURE_PREFIX`] and its slash, if the key has that prefix.
pub fn strip_feature_prefix(key: &str) -> Option<&str> {
    key.strip_prefix(FEATURE_PREFIX)?.strip_prefix('/')
}

/// The value of [`NODE_NAME_LABEL`] for a node.
///
/// It is the node's name where that fits in a label. Node names may be four times as long, so a longer one is cut
/// and ends in its 64-bit FNV-1a hash. The result is stored in users' objects and must never change.
pub fn node_label_value(node_name: &str) -> Cow<'_, str> {
    const HASH_SUFFIX_LENGTH: usize = 17;
    if node_name.len() <= MAX_NAME_LENGTH {
        return Cow::Borrowed(node_name);
    }
    let hash = node_name
        .bytes()
        .fold(0xcbf2_9ce4_8422_2325_u64, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3));
    let start: String = node_name.chars().take(MAX_NAME_LENGTH - HASH_SUFFIX_LENGTH).collect();
    Cow::Owned(format!("{start}-{hash:016x}"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::syntax::check_value;

    #[test]
    fn a_name_that_fits_is_its_own_label() {
        let name = "n".repeat(63);
        assert_eq!(node_label_value(&name), name);
    }

    #[test]
    fn long_names_get_valid_distinct_and_fixed_labels() {
        let [first, second] = ["1", "2"].map(|end| format!("{}.example.com{end}", "n".repeat(60)));
        assert_eq!(node_label_value(&first), format!("{}-d207382e8dda2f59", "n".repeat(46)));
        assert_ne!(node_label_value(&first), node_label_value(&second));
        assert_eq!(check_value(&node_label_value(&second)), Ok(()));
    }
}
