mod decisions;
mod keeping;

use serde_json::{Value, json};

use super::tolerations::TAINTS;

const NOT_READY: &str = TAINTS[0].0;
const UNREACHABLE: &str = TAINTS[1].0;

fn toleration(key: &str, seconds: Option<i64>) -> Value {
    let mut toleration = json!({"key": key, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": seconds});
    toleration.as_object_mut().unwrap().retain(|_, value| !value.is_null() && value != "");
    toleration
}

fn both(seconds: Option<i64>) -> Value {
    json!([toleration(NOT_READY, seconds), toleration(UNREACHABLE, seconds)])
}

fn pod(name: &str, node: &str, tolerations: &Value) -> Value {
    json!({
        "metadata": {"name": name, "namespace": "apps", "resourceVersion": "1", "annotations": {"other": "kept"}},
        "spec": {"nodeName": node, "tolerations": tolerations},
    })
}

/// As the API server applies a merge patch.
fn merge(target: &mut Value, patch: &Value) {
    let Some(fields) = patch.as_object() else { return target.clone_from(patch) };
    for (key, value) in fields {
        merge(&mut target[key], value);
    }
    if let Some(fields) = target.as_object_mut() {
        fields.retain(|_, value| !value.is_null());
    }
}
