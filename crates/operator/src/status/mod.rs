//! Writes a resource's status, and tells of what is new in it.

mod availability;
pub mod events;
mod report;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use kube::Resource;
use kube::api::DynamicObject;
use nodewise_api_kepler::{KeplerStatus, PowerMonitorStatus};
use serde::Deserialize;
use serde_json::json;

pub use self::availability::Rollout;
pub use self::report::{Report, Verdict};
use crate::cluster::{Cluster, Kind};
use crate::error::Error;

/// A PowerMonitor's status has every field that we write. One that cannot be read is as good as none.
fn stored(resource: &DynamicObject) -> PowerMonitorStatus {
    PowerMonitorStatus::deserialize(&resource.data["status"]).unwrap_or_default()
}

pub async fn publish(cluster: &Cluster, kind: Kind, resource: &DynamicObject, report: Report) -> Result<(), Error> {
    let present = stored(resource);
    let wanted = PowerMonitorStatus {
        kepler: (kind == Kind::PowerMonitor).then_some(report.counters),
        common: report.into_status(&present.common, resource.metadata.generation, &Time(Timestamp::now())),
    };
    if wanted == present {
        return Ok(());
    }
    // A merge patch keeps what it does not name.
    let mut patch = json!(wanted);
    patch["namespace"] = json!(wanted.common.namespace);
    patch["objects"] = json!(Some(&wanted.common.objects).filter(|objects| !objects.is_empty()));
    cluster.update_status(kind, &mut resource.clone(), json!({"status": patch})).await?;
    announce(cluster, kind, resource, &present.common, &wanted.common).await;
    Ok(())
}

async fn announce(cluster: &Cluster, kind: Kind, resource: &DynamicObject, old: &KeplerStatus, new: &KeplerStatus) {
    let mut told = Vec::new();
    for condition in &new.conditions {
        let before = report::find(old, &condition.type_);
        let is_known = before.is_some_and(|old| old.status == condition.status && old.reason == condition.reason);
        if !is_known && !told.contains(&&condition.reason) {
            let is_bad = matches!(condition.status.as_str(), "False" | "Degraded");
            let type_ = if is_bad { events::WARNING } else { events::NORMAL };
            let (name, reason) = (resource.metadata.name.as_deref(), &condition.reason);
            tracing::info!(%kind, name, reason, "{}", condition.message);
            events::emit(&cluster.client, resource.object_ref(&kind.resource()), type_, reason, &condition.message)
                .await;
            told.push(reason);
        }
    }
}
