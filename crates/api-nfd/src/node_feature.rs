//! The NodeFeature resource.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Features, StringMap, null_as_empty};

/// Features of one node, and the labels that its publisher wants the node to have.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "nfd.k8s-sigs.io",
    version = "v1alpha1",
    kind = "NodeFeature",
    namespaced,
    derive = "PartialEq",
    doc = "Describes the node that its label nfd.node.kubernetes.io/node-name names. A node may have many, in any \
           namespace.",
    printcolumn(name = "Node", type_ = "string", json_path = r".metadata.labels.nfd\.node\.kubernetes\.io/node-name"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[serde(rename_all = "camelCase")]
pub struct NodeFeatureSpec {
    /// The raw features.
    #[serde(default, deserialize_with = "null_as_empty", skip_serializing_if = "Features::is_empty")]
    pub features: Features,
    /// Labels to put on the node. A key without a prefix gets `feature.node.kubernetes.io/`.
    #[serde(default, deserialize_with = "null_as_empty", skip_serializing_if = "StringMap::is_empty")]
    pub labels: StringMap,
    /// Another name for `labels`. Where both set a key, `labels` wins.
    #[serde(default, deserialize_with = "null_as_empty", skip_serializing_if = "StringMap::is_empty")]
    pub labels_request: StringMap,
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn null_absent_and_empty_mean_the_same() {
        for spec in [
            json!({}),
            json!({"features": null, "labels": null, "labelsRequest": null}),
            json!({"features": {"flags": null, "attributes": {}, "instances": null}, "labels": {}}),
        ] {
            assert_eq!(serde_json::from_value::<NodeFeatureSpec>(spec).unwrap(), NodeFeatureSpec::default());
        }
    }

    #[test]
    fn empty_sets_are_written_out_because_the_upstream_crd_requires_them() {
        let read = json!({"features": {
            "flags": {"a.b": {"elements": null}},
            "attributes": {"a.c": {}},
            "instances": {"a.d": {"elements": [{}]}},
        }});
        let written = serde_json::to_value(serde_json::from_value::<NodeFeatureSpec>(read).unwrap()).unwrap();
        assert_eq!(
            written,
            json!({"features": {
                "flags": {"a.b": {"elements": {}}},
                "attributes": {"a.c": {"elements": {}}},
                "instances": {"a.d": {"elements": [{"attributes": {}}]}},
            }})
        );
    }
}
