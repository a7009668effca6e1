//! What the master tells people: statuses, Events and the brake's record.

use k8s_openapi::api::core::v1::{ConfigMap, ObjectReference};
use k8s_openapi::api::events::v1::Event;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use k8s_openapi::jiff::Timestamp;
use kube::api::{ObjectMeta, Patch};
use kube::{Api, Client, Resource};
use nodewise_api_nfd::{NodeFeatureGroup, NodeFeatureRule};
use nodewise_runtime::cluster::{CallError, call};
use nodewise_verdict::brake::{Record, Stored};
use nodewise_verdict::objects::{RawGroup, RawRule, Unparsed};
use serde_json::{Value, json};

use super::{MANAGER, patch_params, post_params};
use crate::view::{Report, Status};

/// The API allows 1 kB.
const MAX_NOTE_BYTES: usize = 1000;

/// What came of a [`Report`].
pub enum Answer {
    Kept(Unparsed),
    /// The object is gone, or its CRD has no status, or we may not write that. Trying again is of no use.
    Refused,
    Failed,
}

#[derive(Clone)]
pub struct Reporter {
    pub client: Client,
    pub pod_name: String,
}

impl Reporter {
    pub async fn report(&self, report: &Report) -> Answer {
        let answer = if report.is_withheld { Answer::Refused } else { self.write_status(report).await };
        if let Some(news) = report.news.as_ref().filter(|_| !matches!(answer, Answer::Failed)) {
            let object = match report.status {
                Status::Rule(_) => reference::<NodeFeatureRule>(None, &report.name),
                Status::Group(_) => self.own::<NodeFeatureGroup>(&report.name),
            };
            tracing::warn!(kind = object.kind, name = report.name, "{news}");
            let object = ObjectReference { uid: Some(report.uid.clone()), ..object };
            self.warn(object, "RuleFailed", &format!("{news}. What it gave before stays.")).await;
        }
        answer
    }

    async fn write_status(&self, report: &Report) -> Answer {
        // The test keeps the status from an object that has since taken the name.
        let operations = json!([
            {"op": "test", "path": "/metadata/uid", "value": report.uid},
            {"op": "add", "path": "/status", "value": report.status},
        ]);
        let Ok(patch) = serde_json::from_value(operations).map(Patch::<()>::Json) else { return Answer::Refused };
        let (client, params) = (self.client.clone(), patch_params());
        let result = match report.status {
            Status::Rule(_) => call(Api::<RawRule>::all(client).patch_status(&report.name, &params, &patch))
                .await
                .map(|rule| rule.status),
            Status::Group(_) => {
                let api = Api::<RawGroup>::default_namespaced(client);
                call(api.patch_status(&report.name, &params, &patch)).await.map(|group| group.status)
            }
        };
        match result {
            Ok(kept) => Answer::Kept(kept),
            Err(error) if error.is_not_found() || error.is_forbidden() => Answer::Refused,
            Err(error) => {
                tracing::warn!(name = report.name, %error, "cannot write a status");
                if error.is_invalid() { Answer::Refused } else { Answer::Failed }
            }
        }
    }

    /// An object in our namespace.
    pub fn own<K: Resource<DynamicType = ()>>(&self, name: &str) -> ObjectReference {
        reference::<K>(Some(self.client.default_namespace()), name)
    }

    /// An Event is a courtesy: the log has the same, so one that is lost is not sent again.
    pub async fn warn(&self, regarding: ObjectReference, reason: &str, note: &str) {
        let api = Api::<Event>::namespaced(self.client.clone(), regarding.namespace.as_deref().unwrap_or("default"));
        let event = Event {
            metadata: ObjectMeta { generate_name: Some(format!("{MANAGER}-")), ..ObjectMeta::default() },
            type_: Some("Warning".to_owned()),
            action: Some("Label".to_owned()),
            reason: Some(reason.to_owned()),
            note: Some(note[..note.floor_char_boundary(MAX_NOTE_BYTES)].to_owned()),
            event_time: Some(MicroTime(Timestamp::now())),
            regarding: Some(regarding),
            reporting_controller: Some(MANAGER.to_owned()),
            reporting_instance: Some(self.pod_name.chars().take(128).collect()),
            ..Event::default()
        };
        if let Err(error) = call(api.create(&post_params(), &event)).await {
            tracing::info!(reason, %error, "cannot record an Event");
        }
    }

    /// Also takes off the annotation that `stored` shows, which has been acted on, but none that came later.
    pub async fn record(&self, name: &str, record: &Record, stored: &Stored) -> Result<(), CallError> {
        let api = Api::<ConfigMap>::default_namespaced(self.client.clone());
        let text = serde_json::to_string_pretty(record).unwrap_or_default();
        let data = [(Stored::DATA_KEY.to_owned(), text)].into();
        let Some(version) = &stored.version else {
            let metadata = ObjectMeta { name: Some(name.to_owned()), ..ObjectMeta::default() };
            let map = ConfigMap { metadata, data: Some(data), ..ConfigMap::default() };
            return call(api.create(&post_params(), &map)).await.map(drop);
        };
        let metadata = json!({"resourceVersion": version, "annotations": {Stored::RELEASE_ANNOTATION: Value::Null}});
        let patch = Patch::Merge(json!({"metadata": metadata, "data": data}));
        call(api.patch(name, &patch_params(), &patch)).await.map(drop)
    }
}

fn reference<K: Resource<DynamicType = ()>>(namespace: Option<&str>, name: &str) -> ObjectReference {
    ObjectReference {
        api_version: Some(K::api_version(&()).into_owned()),
        kind: Some(K::kind(&()).into_owned()),
        namespace: namespace.map(str::to_owned),
        name: Some(name.to_owned()),
        ..ObjectReference::default()
    }
}
