//! The part of a node that is ours. The tracking annotations are the only record of that.

use nodewise_api_nfd::{StringMap, Taint};
use serde::{Deserialize, Serialize};

use super::key_list::KeyList;
use super::taint_list::TaintList;
use super::{Kind, NodeState, Policy};

/// What a Node has, from us and from everyone else.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct NodeFacts {
    /// `metadata.labels`.
    pub labels: StringMap,
    /// `metadata.annotations`.
    pub annotations: StringMap,
    /// `status.capacity`.
    pub capacity: StringMap,
    /// `status.allocatable`.
    pub allocatable: StringMap,
    /// `spec.taints`.
    pub taints: Vec<Taint>,
}

impl NodeFacts {
    /// In the order of [`NodeState::maps`].
    pub(super) fn maps(&self) -> [&StringMap; 3] {
        [&self.labels, &self.annotations, &self.capacity]
    }
}

/// What a node's tracking annotations say.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Tracking {
    /// In the order of [`NodeState::maps`].
    pub(super) keys: [KeyList; 3],
    pub(super) taints: TaintList,
}

/// All that needs to be kept of a node to tell whether it needs a write.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Owned {
    /// What is tracked, present and ours to remove.
    pub state: NodeState,
    /// The record of it.
    pub tracking: Tracking,
}

impl Policy {
    /// Picks out our part of a node.
    pub fn owned(&self, node: &NodeFacts) -> Owned {
        let read = |kind, present| KeyList::read(self, kind, &node.annotations, present);
        let (label_list, labels) = read(Kind::Label, &node.labels);
        let (annotation_list, annotations) = read(Kind::Annotation, &node.annotations);
        let (resource_list, resources) = read(Kind::Resource, &node.capacity);
        let (taint_list, taints) = TaintList::read(self, node);
        Owned {
            state: NodeState { labels, annotations, resources, taints },
            tracking: Tracking { keys: [label_list, annotation_list, resource_list], taints: taint_list },
        }
    }

    /// True only if [`change`](Self::change) would be empty.
    ///
    /// Without `allow_overwrite` it is also false while someone else holds a wanted key, since `owned` does not show
    /// that.
    pub fn is_settled(&self, owned: &Owned, wanted: &NodeState) -> bool {
        let mut kinds = owned.tracking.keys.iter().zip(owned.state.maps()).zip(wanted.maps());
        kinds.all(|((list, (kind, owned)), (_, wanted))| list.is_settled(kind, owned, wanted))
            && owned.tracking.taints.is_settled(&owned.state.taints, &wanted.taints)
    }
}
