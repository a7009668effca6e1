//! Events on the resources, and on Nodes.

use k8s_openapi::api::core::v1::{Event, EventSource, ObjectReference};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use kube::api::{ObjectMeta, PostParams};
use kube::{Api, Client};
use nodewise_runtime::cluster::call;

pub const NORMAL: &str = "Normal";
pub const WARNING: &str = "Warning";

/// One that cannot be made is only logged, since the status says the same or the caller repeats it.
pub async fn emit(client: &Client, resource: ObjectReference, type_: &str, reason: &str, message: &str) {
    let now = Some(Time(Timestamp::now()));
    let event = Event {
        metadata: ObjectMeta {
            generate_name: Some(format!("{}-", resource.name.as_deref().unwrap_or_default())),
            ..ObjectMeta::default()
        },
        involved_object: resource,
        type_: Some(type_.to_owned()),
        reason: Some(reason.to_owned()),
        message: Some(message.to_owned()),
        source: Some(EventSource { component: Some("nodewise-operator".to_owned()), host: None }),
        count: Some(1),
        first_timestamp: now.clone(),
        last_timestamp: now,
        ..Event::default()
    };
    // The API server takes a cluster-scoped object's Events nowhere else.
    let events = Api::<Event>::namespaced(client.clone(), "default");
    if let Err(error) = call(events.create(&PostParams::default(), &event)).await {
        tracing::warn!(%error, reason, "cannot make an Event");
    }
}
