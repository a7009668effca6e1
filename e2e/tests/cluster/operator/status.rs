//! What a resource says of itself.

use serde_json::Value;

use crate::support::release::wait_for_condition;
use crate::support::{eventually, get, list, name, run};

/// Waits until a condition has this status and reason, and a message with all of these words. It gives the message.
#[track_caller]
pub fn wait_for(resource: &str, type_: &str, wanted: &str, words: &[&str]) -> String {
    let message = eventually(|| {
        let message = wait_for_condition(resource, type_, wanted);
        if words.iter().all(|word| message.contains(word)) {
            Ok(message)
        } else {
            Err(format!("no {words:?} in: {message}"))
        }
    });
    println!("{resource}: {type_}={wanted}: {message}");
    assert_lists_are_equal(&get(resource));
    message
}

#[track_caller]
pub fn wait_until_available(resource: &str) {
    wait_for(resource, "Available", "True DaemonSetReady", &[]);
}

#[track_caller]
fn assert_lists_are_equal(resource: &Value) {
    assert_eq!(resource["status"]["conditions"], resource["status"]["exporter"]["conditions"]);
}

/// The objects in its status, each as kubectl would be asked for it.
pub fn objects(resource: &str) -> Vec<String> {
    let resource = get(resource);
    let words = |object: &Value| {
        let [kind, name] = ["kind", "name"].map(|field| object[field].as_str().unwrap());
        format!("-n {} {kind} {name}", object["namespace"].as_str().unwrap_or("default"))
    };
    resource["status"]["objects"].as_array().unwrap().iter().map(words).collect()
}

/// Waits until it has an Event of each of these types and reasons, as in `Normal DaemonSetReady`.
#[track_caller]
pub fn wait_for_events(resource: &str, wanted: &[&str]) {
    let uid = get(resource)["metadata"]["uid"].as_str().unwrap().to_owned();
    let words = |event: &Value| ["type", "reason"].map(|field| event[field].as_str().unwrap()).join(" ");
    eventually(|| {
        let events = list(&format!("-n default events --field-selector involvedObject.uid={uid}"));
        let found: Vec<_> = events.iter().map(words).collect();
        let missing = wanted.iter().find(|wanted| !found.iter().any(|event| event == *wanted));
        missing.map_or(Ok(()), |missing| Err(format!("no {missing} among {found:?}")))
    });
}

/// Waits until a `KeplerInternal` has had this `Available` at some time since it was `earlier`, however briefly.
///
/// The API server keeps at least the last hundred versions, and a watch that starts in the past replays them.
#[track_caller]
pub fn wait_for_passing_state(earlier: &Value, wanted: &str) {
    let path = format!(
        "/apis/{}/keplerinternals?watch=true&timeoutSeconds=1&fieldSelector=metadata.name={}&resourceVersion={}",
        earlier["apiVersion"].as_str().unwrap(),
        name(earlier),
        earlier["metadata"]["resourceVersion"].as_str().unwrap()
    );
    eventually(|| {
        let mut states = Vec::new();
        for line in run(&format!("kubectl get --raw {path}")).lines() {
            let resource = serde_json::from_str::<Value>(line).unwrap()["object"].take();
            assert_lists_are_equal(&resource);
            let conditions = resource["status"]["conditions"].as_array().into_iter().flatten();
            let available = conditions.filter(|condition| condition["type"] == "Available");
            states.extend(available.map(|it| ["status", "reason"].map(|field| it[field].as_str().unwrap()).join(" ")));
        }
        if states.iter().any(|state| state == wanted) { Ok(()) } else { Err(format!("no {wanted} among {states:?}")) }
    });
}
