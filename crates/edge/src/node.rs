//! What matters of a Node.

use std::collections::BTreeMap;

use k8s_openapi::jiff::Timestamp;
use nodewise_api_yurt::Role;
use nodewise_api_yurt::names::{EDGE_WORKER_LABEL, POOL_LABEL};

use crate::Marks;

const CONTROL_PLANE_LABELS: [&str; 2] = ["node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master"];

/// How long the pods of a node stay once it is cut off.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Autonomy {
    /// For ever.
    Unlimited,
    /// For this many seconds.
    Seconds(i64),
}

/// What matters of a Node.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Node {
    /// It changes when the node registers anew.
    pub uid: String,
    /// At least those of [`Node::LABELS`] and of [`Policy::label_keys`](crate::Policy::label_keys).
    pub labels: BTreeMap<String, String>,
    /// Since when it is Ready, if it is.
    pub ready_since: Option<Timestamp>,
    /// Its retry annotation.
    pub retry: String,
    /// Whether it has been given up.
    pub is_abandoned: bool,
    /// What its annotations grant.
    pub autonomy: Option<Autonomy>,
    /// Whether its annotations limit or refuse autonomy, which we then must not grant.
    pub limits_autonomy: bool,
}

impl Node {
    /// The labels that matter whatever the spec says.
    pub const LABELS: [&str; 4] = [CONTROL_PLANE_LABELS[0], CONTROL_PLANE_LABELS[1], EDGE_WORKER_LABEL, POOL_LABEL];

    pub(crate) fn is_control_plane(&self) -> bool {
        CONTROL_PLANE_LABELS.iter().any(|label| self.labels.contains_key(*label))
    }

    pub(crate) fn pool(&self) -> Option<&str> {
        self.labels.get(POOL_LABEL).map(String::as_str).filter(|pool| !pool.is_empty())
    }

    pub(crate) fn bears(&self, marks: Marks) -> bool {
        let label = self.labels.get(EDGE_WORKER_LABEL).and_then(|label| label.parse().ok());
        label == Some(marks.role == Role::Edge) && (!marks.autonomy || self.autonomy == Some(Autonomy::Unlimited))
    }
}
