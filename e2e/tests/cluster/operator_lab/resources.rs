//! The operator's custom resources, and their conditions.

use std::fmt::Debug;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::reader::{fetch, send};
pub use crate::support::objects::items;
use crate::support::objects::{patch, path_of};

pub const GROUP: &str = "kepler.system.sustainable.computing.io";
pub const KEPLER: &str = "kepler kepler";
pub const POWER_MONITOR: &str = "powermonitor power-monitor";

pub fn resource(kind: &str, name: &str, spec: &Value) -> Value {
    json!({"apiVersion": format!("{GROUP}/v1alpha1"), "kind": kind, "metadata": {"name": name}, "spec": spec})
}

/// For the Node `a`.
pub fn kepler() -> Value {
    resource("Kepler", "kepler", &json!({"exporter": {"deployment": {"nodeSelector": {"pool": "a"}}}}))
}

/// For the Node `b`.
pub fn power_monitor() -> Value {
    resource("PowerMonitor", "power-monitor", &json!({"kepler": {"deployment": {"nodeSelector": {"pool": "b"}}}}))
}

#[track_caller]
pub fn create(objects: &[Value]) {
    for object in objects {
        let namespace = object["metadata"]["namespace"].as_str().unwrap_or("default");
        let collection = soon(|| path_of(&format!("-n {namespace} {}", object["kind"].as_str().unwrap())));
        send("POST", &format!("{collection}&fieldValidation=Strict"), object).unwrap();
    }
}

/// A JSON patch of one step.
#[track_caller]
pub fn edit(what: &str, operation: &str, path: &str, value: &Value) {
    patch(what, &json!([{"op": operation, "path": path, "value": value}]));
}

/// Like `eventually`, but it tries more often, since nothing here waits for a kubelet.
#[track_caller]
pub fn soon<T>(mut check: impl FnMut() -> Result<T, String>) -> T {
    let start = Instant::now();
    loop {
        match check() {
            Ok(found) => return found,
            Err(complaint) => assert!(start.elapsed() < Duration::from_mins(2), "{complaint}"),
        }
        std::thread::sleep(Duration::from_millis(50));
    }
}

pub fn equal<T: PartialEq + Debug>(found: &T, wanted: &T) -> Result<(), String> {
    (found == wanted).then_some(()).ok_or_else(|| format!("{found:?} is not {wanted:?}"))
}

/// Waits until the object has this value at a JSON pointer, where null stands for none. Gives the object.
#[track_caller]
pub fn wait_for_field(what: &str, path: &str, wanted: &Value) -> Value {
    soon(|| {
        let object = fetch(what)?;
        equal(object.pointer(path).unwrap_or(&Value::Null), wanted)
            .map_err(|error| format!("{what}{path}: {error}"))?;
        Ok(object)
    })
}

/// The condition, if it speaks of the present generation and is as in `Reconciled=True ReconcileSuccess`.
pub fn condition(what: &str, wanted: &str) -> Result<Value, String> {
    let object = fetch(what)?;
    let conditions = &object["status"]["conditions"];
    let found = items(conditions).iter().find(|condition| {
        let [type_, status, reason] = ["type", "status", "reason"].map(|field| condition[field].as_str().unwrap());
        format!("{type_}={status} {reason}") == wanted
            && condition["observedGeneration"] == object["metadata"]["generation"]
    });
    found.cloned().ok_or_else(|| format!("{what} is not {wanted}: {conditions:#}"))
}

/// Waits for a [`condition`], and gives its message.
#[track_caller]
pub fn wait_for(what: &str, wanted: &str) -> String {
    soon(|| condition(what, wanted))["message"].as_str().unwrap().to_owned()
}

#[track_caller]
pub fn wait_until_reconciled(what: &str) {
    wait_for(what, "Reconciled=True ReconcileSuccess");
}

#[track_caller]
pub fn assert_says(message: &str, words: &str) {
    println!("{message}");
    assert!(message.contains(words), "the message lacks: {words}");
}
