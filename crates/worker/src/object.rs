//! The NodeFeature that this worker wants.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::ResourceExt;
use nodewise_api_nfd::names::{NODE_NAME_LABEL, WORKER_VERSION_ANNOTATION, node_label_value};
use nodewise_api_nfd::{NodeFeature, NodeFeatureSpec, StringMap};
use nodewise_discovery::Discovery;
use nodewise_runtime::VERSION;

/// The Node is the only owner, so the object outlives our pod and goes when the machine does.
///
/// Labels and annotations that others put on the published object are kept.
pub fn wanted(
    published: Option<&NodeFeature>,
    node_name: &str,
    node_uid: Option<String>,
    found: &Discovery,
) -> NodeFeature {
    let spec = NodeFeatureSpec {
        features: found.features.clone(),
        labels: found.labels.clone(),
        labels_request: StringMap::new(),
    };
    let mut object = NodeFeature::new(node_name, spec);
    if let Some(published) = published {
        object.metadata = published.metadata.clone();
    }
    object.labels_mut().insert(NODE_NAME_LABEL.to_owned(), node_label_value(node_name).into_owned());
    object.annotations_mut().insert(WORKER_VERSION_ANNOTATION.to_owned(), VERSION.to_owned());
    if let Some(uid) = node_uid {
        let (api_version, kind, name) = ("v1".to_owned(), "Node".to_owned(), node_name.to_owned());
        *object.owner_references_mut() =
            vec![OwnerReference { api_version, kind, name, uid, ..OwnerReference::default() }];
    }
    object
}

/// The UID of the Node that owns the object.
pub fn owner_uid(object: &NodeFeature) -> Option<String> {
    object.owner_references().iter().find(|owner| owner.kind == "Node").map(|owner| owner.uid.clone())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_object_is_taken_over_from_its_pod_and_then_left_alone() {
        let mut published = NodeFeature::new("n", NodeFeatureSpec::default());
        published.annotations_mut().insert("example.com/note".to_owned(), "kept".to_owned());
        published.owner_references_mut().push(OwnerReference { kind: "Pod".to_owned(), ..OwnerReference::default() });

        let ours = wanted(Some(&published), "n", Some("uid".to_owned()), &Discovery::default());
        assert_eq!((ours.owner_references().len(), owner_uid(&ours).as_deref()), (1, Some("uid")));
        assert_eq!(ours.annotations()["example.com/note"], "kept");
        assert_eq!(ours.labels()[NODE_NAME_LABEL], "n");
        assert_eq!(wanted(Some(&ours), "n", owner_uid(&ours), &Discovery::default()), ours);
    }
}
