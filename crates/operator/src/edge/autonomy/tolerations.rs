//! Decides how a pod's tolerations change. Pure.
//!
//! For each taint, the eviction controller heeds the first toleration that matches, and evicts at once if none does.
//! An update may add a toleration anywhere and change its seconds, but may remove none.

use k8s_openapi::api::core::v1::Toleration;
use nodewise_edge::Autonomy;
use serde_json::{Map, Value, json};

use super::pod::SlimPod;

const NO_EXECUTE: &str = "NoExecute";
/// Each taint, and the annotation in which yurt-manager too keeps the pod's own seconds.
pub const TAINTS: [(&str, &str); 2] = [
    ("node.kubernetes.io/not-ready", "apps.openyurt.io/original-not-ready-toleration-duration"),
    ("node.kubernetes.io/unreachable", "apps.openyurt.io/original-unreachable-toleration-duration"),
];

/// What is done to the pods of a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Policy {
    Keep(Autonomy),
    Restore,
}

/// A merge patch that applies only to this version of the pod, or `None` if the pod is as it should be.
pub fn patch(pod: &SlimPod, policy: Policy, own_namespace: &str) -> Option<Value> {
    if !pod.is_evictable {
        return None;
    }
    let (mut tolerations, mut annotations) = (pod.tolerations.clone(), Map::new());
    for ((taint, annotation), original) in TAINTS.into_iter().zip(pod.originals) {
        let noted = match policy {
            Policy::Keep(autonomy) if !pod.is_ours(own_namespace) => keep(&mut tolerations, taint, original, autonomy),
            _ => {
                restore(&mut tolerations, taint, original);
                None
            }
        };
        if noted != original {
            annotations.insert(annotation.to_owned(), json!(noted.map(|seconds| seconds.to_string())));
        }
    }
    (tolerations != pod.tolerations || !annotations.is_empty()).then(|| {
        json!({
            "metadata": {"resourceVersion": pod.metadata.resource_version, "annotations": annotations},
            "spec": {"tolerations": tolerations},
        })
    })
}

/// Returns the seconds to restore later.
fn keep(tolerations: &mut Vec<Toleration>, taint: &str, original: Option<i64>, autonomy: Autonomy) -> Option<i64> {
    let wanted = match autonomy {
        Autonomy::Unlimited => None,
        Autonomy::Seconds(seconds) => Some(seconds),
    };
    let (place, own) = match tolerations.iter_mut().enumerate().find(|(_, each)| tolerates(each, taint)) {
        Some((_, heeded)) if is_just_for(heeded, taint) => {
            // A pod that stays for ever of its own accord, as a DaemonSet's does, is left so.
            let own = original.or(heeded.toleration_seconds.filter(|seconds| Some(*seconds) != wanted))?;
            heeded.toleration_seconds = wanted;
            return Some(own);
        }
        // A wildcard covers other taints too, so it stays as it is, and ours goes before it.
        Some((place, heeded)) => match heeded.toleration_seconds {
            Some(own) => (place, own),
            None => return original,
        },
        None => (tolerations.len(), 0),
    };
    let added = Toleration {
        key: Some(taint.to_owned()),
        operator: Some("Exists".to_owned()),
        effect: Some(NO_EXECUTE.to_owned()),
        toleration_seconds: wanted,
        value: None,
    };
    tolerations.insert(place, added);
    Some(own)
}

fn restore(tolerations: &mut [Toleration], taint: &str, original: Option<i64>) {
    if let Some(changed) = tolerations.iter_mut().find(|each| tolerates(each, taint) && is_just_for(each, taint)) {
        changed.toleration_seconds = original.or(changed.toleration_seconds);
    }
}

/// Neither taint has a value.
fn tolerates(toleration: &Toleration, taint: &str) -> bool {
    let [key, operator, value, effect] = [&toleration.key, &toleration.operator, &toleration.value, &toleration.effect]
        .map(|field| field.as_deref().unwrap_or_default());
    ["", taint].contains(&key)
        && ["", NO_EXECUTE].contains(&effect)
        && matches!((operator, value), ("Exists", _) | ("" | "Equal", ""))
}

fn is_just_for(toleration: &Toleration, taint: &str) -> bool {
    toleration.key.as_deref() == Some(taint) && toleration.effect.as_deref() == Some(NO_EXECUTE)
}
