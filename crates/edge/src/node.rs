//! What matters of a Node.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::core::v1::NodeCondition;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use k8s_openapi::jiff::Timestamp;
use nodewise_api_yurt::Role;
use nodewise_api_yurt::names::{
    ABANDON_ANNOTATION, AUTONOMY_ANNOTATION, AUTONOMY_DURATION_ANNOTATION, BINDING_ANNOTATION, EDGE_WORKER_LABEL,
    POOL_LABEL, RETRY_ANNOTATION,
};
use nodewise_runtime::config::NfdDuration;

use crate::{Marks, digest};

const SYSTEM_LABEL: &str = "kubernetes.io/os";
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
    /// Those that always matter, and at least those of [`Policy::label_keys`](crate::Policy::label_keys).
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
    const LABELS: [&str; 5] =
        [CONTROL_PLANE_LABELS[0], CONTROL_PLANE_LABELS[1], SYSTEM_LABEL, EDGE_WORKER_LABEL, POOL_LABEL];

    /// A Node's name, and what matters of it. Most labels are dropped, since a node may have a hundred.
    pub fn named(
        metadata: ObjectMeta,
        conditions: &[NodeCondition],
        selected_labels: &BTreeSet<String>,
    ) -> (String, Self) {
        let (mut labels, annotations) = (metadata.labels.unwrap_or_default(), metadata.annotations.unwrap_or_default());
        labels.retain(|key, _| selected_labels.contains(key) || Self::LABELS.contains(&key.as_str()));
        let is_true = |key: &str| annotations.get(key).map(|value| value == "true");
        let duration = annotations.get(AUTONOMY_DURATION_ANNOTATION);
        let is_unlimited = [AUTONOMY_ANNOTATION, BINDING_ANNOTATION].into_iter().any(|key| is_true(key) == Some(true));
        let ready = conditions.iter().find(|each| each.type_ == "Ready" && each.status == "True");
        let node = Self {
            uid: metadata.uid.unwrap_or_default(),
            labels: labels.into_iter().collect(),
            ready_since: ready.map(|ready| ready.last_transition_time.as_ref().map(|time| time.0).unwrap_or_default()),
            retry: annotations.get(RETRY_ANNOTATION).map(|retry| digest(retry)).unwrap_or_default(),
            is_abandoned: is_true(ABANDON_ANNOTATION) == Some(true),
            autonomy: if is_unlimited { Some(Autonomy::Unlimited) } else { duration.map(|text| autonomy_for(text)) },
            limits_autonomy: duration.is_some() || is_true(AUTONOMY_ANNOTATION) == Some(false),
        };
        (metadata.name.unwrap_or_default(), node)
    }

    pub(crate) fn is_control_plane(&self) -> bool {
        CONTROL_PLANE_LABELS.iter().any(|label| self.labels.contains_key(*label))
    }

    pub(crate) fn runs_linux(&self) -> bool {
        self.labels.get(SYSTEM_LABEL).is_none_or(|system| system == "linux")
    }

    pub(crate) fn pool(&self) -> Option<&str> {
        self.labels.get(POOL_LABEL).map(String::as_str).filter(|pool| !pool.is_empty())
    }

    pub(crate) fn bears(&self, marks: Marks) -> bool {
        let label = self.labels.get(EDGE_WORKER_LABEL).and_then(|label| label.parse().ok());
        label == Some(marks.role == Role::Edge) && (!marks.autonomy || self.autonomy == Some(Autonomy::Unlimited))
    }
}

/// A slip of the pen must not cost a node its pods, so what is no duration is no limit.
fn autonomy_for(duration: &str) -> Autonomy {
    let limit = duration.parse().ok().and_then(|NfdDuration(limit)| limit);
    limit.and_then(|limit| limit.as_secs().try_into().ok()).map_or(Autonomy::Unlimited, Autonomy::Seconds)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn node(metadata: &Value) -> Node {
        Node::named(serde_json::from_value(metadata.clone()).unwrap(), &[], &["zone".to_owned()].into()).1
    }

    #[test]
    fn only_the_labels_that_matter_are_kept() {
        let kept = node(&json!({"labels": {"zone": "a", "cpu": "b", EDGE_WORKER_LABEL: "true"}})).labels;
        assert_eq!(kept.keys().collect::<Vec<_>>(), [EDGE_WORKER_LABEL, "zone"]);
    }

    #[test]
    fn the_annotations_for_autonomy_rank_as_upstreams_do() {
        let unlimited = Some(Autonomy::Unlimited);
        for (annotations, autonomy, is_limited) in [
            (json!({}), None, false),
            (json!({AUTONOMY_ANNOTATION: "true"}), unlimited, false),
            (json!({AUTONOMY_ANNOTATION: "false"}), None, true),
            (json!({AUTONOMY_DURATION_ANNOTATION: "1h30m"}), Some(Autonomy::Seconds(5400)), true),
            (json!({AUTONOMY_DURATION_ANNOTATION: "1h", BINDING_ANNOTATION: "true"}), unlimited, true),
            (json!({AUTONOMY_DURATION_ANNOTATION: "-1s"}), unlimited, true),
            (json!({AUTONOMY_DURATION_ANNOTATION: "2 days"}), unlimited, true),
        ] {
            let node = node(&json!({"annotations": annotations}));
            assert_eq!((node.autonomy, node.limits_autonomy), (autonomy, is_limited), "{annotations}");
        }
    }
}
