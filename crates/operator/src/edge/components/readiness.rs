//! Whether a component's pods are all there, of the current template, and ready.

use kube::api::DynamicObject;
use serde_json::Value;

use super::pieces::{Care, Piece};
use crate::cluster::Kind;

/// Nothing for a piece that is no workload, or is not wanted.
pub fn complaint(piece: &Piece, live: Option<&DynamicObject>) -> Option<String> {
    let key = piece.key();
    let counters = match key.kind {
        _ if piece.care == Care::Absent => return None,
        Kind::DaemonSet => ["/status/desiredNumberScheduled", "/status/updatedNumberScheduled", "/status/numberReady"],
        Kind::Deployment => ["/spec/replicas", "/status/updatedReplicas", "/status/readyReplicas"],
        _ => return None,
    };
    let Some(live) = live else { return Some(format!("the {key} has not been made")) };
    let [wanted, updated, ready] = counters.map(|path| live.data.pointer(path).and_then(Value::as_u64).unwrap_or(0));
    let status = &live.data["status"];
    let mut conditions = status["conditions"].as_array().into_iter().flatten();
    let refusal = conditions.find(|condition| condition["type"] == "ReplicaFailure" && condition["status"] == "True");

    if let Some(message) = refusal.and_then(|refusal| refusal["message"].as_str()) {
        Some(format!("the {key} cannot make its pods: {message}"))
    } else if status["observedGeneration"].as_i64() < live.metadata.generation {
        Some(format!("the {key} has just changed"))
    } else if ready < wanted {
        Some(format!("the {key} has {ready} of {wanted} pods ready"))
    } else {
        (updated < wanted).then(|| format!("the {key} has {updated} of {wanted} pods up to date"))
    }
}
