//! The NodeFeature that this worker wants.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference};
use kube::Resource;
use nodewise_api_nfd::NodeFeature;
use nodewise_api_nfd::names::{
    NODE_NAME_LABEL, WORKER_POD_UID_ANNOTATION, WORKER_VERSION_ANNOTATION, node_label_value,
};
use nodewise_runtime::VERSION;
use serde::Serialize;

use super::Description;

/// Node Feature Discovery lacks it, and its worker removes it, so that it cannot go stale.
const ORIGINS_ANNOTATION: &str = "nfd.node.kubernetes.io/worker.origins";

#[derive(Clone)]
pub(super) enum Owner {
    /// The object outlives our pod, and goes when the machine does.
    Node {
        uid: String,
    },
    /// It should be the Node, but we cannot learn its UID.
    Unknown,
    Nobody,
}

/// Labels and annotations that others put on the published object are kept.
pub(super) fn metadata(
    published: Option<&ObjectMeta>,
    node_name: &str,
    owner: Owner,
    origins: Option<&str>,
) -> ObjectMeta {
    let mut wanted = published.cloned().unwrap_or_default();
    wanted.name = Some(node_name.to_owned());
    wanted.labels.get_or_insert_default().insert(NODE_NAME_LABEL.to_owned(), node_label_value(node_name).into_owned());
    let annotations = wanted.annotations.get_or_insert_default();
    annotations.insert(WORKER_VERSION_ANNOTATION.to_owned(), VERSION.to_owned());
    annotations.remove(WORKER_POD_UID_ANNOTATION);
    annotations.remove(ORIGINS_ANNOTATION);
    annotations.extend(origins.map(|origins| (ORIGINS_ANNOTATION.to_owned(), origins.to_owned())));
    let mut owners = wanted.owner_references.take().unwrap_or_default();
    match owner {
        Owner::Node { uid } => {
            let (api_version, kind, name) = ("v1".to_owned(), "Node".to_owned(), node_name.to_owned());
            owners = vec![OwnerReference { api_version, kind, name, uid, ..OwnerReference::default() }];
        }
        // Those of the worker before us would take the object with them.
        Owner::Unknown => owners.retain(|owner| !matches!(owner.kind.as_str(), "Pod" | "DaemonSet")),
        Owner::Nobody => owners.clear(),
    }
    wanted.owner_references = (!owners.is_empty()).then_some(owners);
    wanted
}

pub(super) fn origins(metadata: &ObjectMeta) -> Option<&String> {
    metadata.annotations.as_ref()?.get(ORIGINS_ANNOTATION)
}

/// The UID of the Node that owns the object.
pub(super) fn owner_uid(metadata: &ObjectMeta, node_name: &str) -> Option<String> {
    let mut owners = metadata.owner_references.iter().flatten();
    owners.find(|owner| owner.kind == "Node" && owner.name == node_name).map(|owner| owner.uid.clone())
}

pub(super) fn whole<'a>(metadata: &'a ObjectMeta, spec: &'a Description<'a>) -> impl Serialize {
    #[derive(Serialize)]
    #[serde(rename_all = "camelCase")]
    struct Object<'a> {
        api_version: String,
        kind: String,
        metadata: &'a ObjectMeta,
        spec: &'a Description<'a>,
    }
    Object { api_version: NodeFeature::api_version(&()).into(), kind: NodeFeature::kind(&()).into(), metadata, spec }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_object_is_taken_over_from_its_pod_and_then_left_alone() {
        let owner = |kind| json!({"apiVersion": "v1", "kind": kind, "name": "x", "uid": "x"});
        let published = json!({
            "annotations": {"example.com/note": "kept", WORKER_POD_UID_ANNOTATION: "x", ORIGINS_ANNOTATION: "stale"},
            "ownerReferences": [owner("Pod"), owner("DaemonSet"), owner("Machine")],
        });
        let published: ObjectMeta = serde_json::from_value(published).unwrap();
        let owners = [
            (Owner::Node { uid: "uid".to_owned() }, &["Node"][..]),
            (Owner::Unknown, &["Machine"]),
            (Owner::Nobody, &[]),
        ];
        for (owner, kinds) in owners {
            let ours = metadata(Some(&published), "n", owner.clone(), None);
            assert_eq!(ours.owner_references.iter().flatten().map(|owner| &owner.kind).collect::<Vec<_>>(), kinds);
            assert_eq!(
                json!(ours.annotations),
                json!({"example.com/note": "kept", WORKER_VERSION_ANNOTATION: VERSION})
            );
            assert_eq!(json!(ours.labels), json!({NODE_NAME_LABEL: "n"}));
            assert_eq!(metadata(Some(&ours), "n", owner.clone(), None), ours);
        }
    }
}
