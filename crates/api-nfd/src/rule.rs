//! The NodeFeatureRule resource.

use std::collections::BTreeSet;
use std::fmt;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Branch, StringMap, Term, null_as_empty};

/// Rules that turn a node's features into labels, annotations, taints and extended resources.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "nfd.k8s-sigs.io",
    version = "v1alpha1",
    kind = "NodeFeatureRule",
    shortname = "nfr",
    status = "NodeFeatureRuleStatus",
    derive = "PartialEq",
    derive = "Default",
    doc = "Gives labels, annotations, taints and extended resources to the nodes whose features match. Objects run \
           in the order of their names.",
    printcolumn(name = "Ready", type_ = "string", json_path = r#".status.conditions[?(@.type=="Ready")].status"#),
    printcolumn(name = "Nodes", type_ = "integer", json_path = ".status.matchedNodes"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
pub struct NodeFeatureRuleSpec {
    /// They run in order, and the last to set a key wins.
    #[serde(default, deserialize_with = "null_as_empty")]
    #[schemars(!default)]
    pub rules: Vec<Rule>,
}

/// What to give a node, and when. A rule with neither `matchFeatures` nor `matchAny` matches every node.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Rule {
    /// What errors call the rule.
    #[serde(default, deserialize_with = "null_as_empty")]
    #[schemars(!default)]
    pub name: String,
    /// Labels for the node. A key without a prefix gets `feature.node.kubernetes.io/`. The value
    /// `@<domain>.<feature>.<element>` stands for that attribute's value.
    #[serde(default, deserialize_with = "null_as_empty", skip_serializing_if = "StringMap::is_empty")]
    pub labels: StringMap,
    /// A Go template over the matched elements. Each line of its output is a label: `key=value`, or `key` for `true`.
    #[serde(default, deserialize_with = "null_as_empty", skip_serializing_if = "String::is_empty")]
    pub labels_template: String,
    /// Annotations for the node. Keys are as in `labels`.
    #[serde(default, deserialize_with = "null_as_empty", skip_serializing_if = "StringMap::is_empty")]
    pub annotations: StringMap,
    /// Values that do not reach the node. Later rules find them, and the labels, in the feature `rule.matched`.
    #[serde(default, deserialize_with = "null_as_empty", skip_serializing_if = "StringMap::is_empty")]
    pub vars: StringMap,
    /// Like `labelsTemplate`, for vars.
    #[serde(default, deserialize_with = "null_as_empty", skip_serializing_if = "String::is_empty")]
    pub vars_template: String,
    /// Quantities for the node's capacity. Keys and `@` values are as in `labels`.
    #[serde(default, deserialize_with = "null_as_empty", skip_serializing_if = "StringMap::is_empty")]
    pub extended_resources: StringMap,
    /// Taints for the node. They are set only if the master has `enableTaints`.
    #[serde(default, deserialize_with = "null_as_empty", skip_serializing_if = "Vec::is_empty")]
    pub taints: Vec<Taint>,
    /// Terms that must all hold.
    #[serde(default, deserialize_with = "null_as_empty", skip_serializing_if = "Vec::is_empty")]
    pub match_features: Vec<Term>,
    /// Alternatives, of which at least one must hold.
    #[serde(default, deserialize_with = "null_as_empty", skip_serializing_if = "Vec::is_empty")]
    pub match_any: Vec<Branch>,
}

/// A taint, as on a Node.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Taint {
    /// It must have a prefix.
    #[serde(default, deserialize_with = "null_as_empty")]
    #[schemars(!default)]
    pub key: String,
    /// It has the syntax of a label's value.
    #[serde(default, deserialize_with = "null_as_empty", skip_serializing_if = "String::is_empty")]
    pub value: String,
    /// `NoSchedule`, `PreferNoSchedule` or `NoExecute`.
    #[serde(default, deserialize_with = "null_as_empty")]
    #[schemars(!default)]
    pub effect: String,
    /// When the taint was added.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(extend("format" = "date-time"))]
    pub time_added: Option<String>,
}

impl Taint {
    /// `key:Effect`. A node has at most one taint for each.
    pub fn id(&self) -> String {
        format!("{}:{}", self.key, self.effect)
    }

    /// Whether this is the taint's [`id`](Self::id).
    pub fn has_id(&self, id: &str) -> bool {
        id.strip_prefix(&self.key).and_then(|rest| rest.strip_prefix(':')) == Some(&self.effect)
    }

    /// Whether both have the same key and effect.
    pub fn is_same_as(&self, other: &Self) -> bool {
        self.key == other.key && self.effect == other.effect
    }
}

/// As kubectl and the tracking annotation spell it.
impl fmt::Display for Taint {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let equals = if self.value.is_empty() { "" } else { "=" };
        write!(formatter, "{}{equals}{}:{}", self.key, self.value, self.effect)
    }
}

/// What the master last saw of the rules at work.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct NodeFeatureRuleStatus {
    /// `Ready` is false while a rule fails.
    #[serde(default, deserialize_with = "null_as_empty", skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
    /// How many nodes match at least one of the rules.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub matched_nodes: Option<i32>,
    /// The rules that fail. Nodes keep what such a rule gave them before.
    #[serde(default, deserialize_with = "null_as_empty", skip_serializing_if = "Vec::is_empty")]
    pub errors: Vec<RuleFailure>,
    /// The keys that the rules give to any node. After a restart they tell the master what a failing rule had set.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub outputs: Option<OutputKeys>,
    /// The `-instance` of the master that wrote this. A master without one has the last word.
    #[serde(default, deserialize_with = "null_as_empty", skip_serializing_if = "String::is_empty")]
    pub instance: String,
}

/// A rule that cannot be evaluated.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct RuleFailure {
    /// The rule's name. It is empty if the whole object is at fault.
    pub rule: String,
    /// The cause.
    pub message: String,
    /// How many nodes it fails on.
    pub nodes: i32,
}

/// Keys, as they stand on nodes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct OutputKeys {
    /// Of labels.
    #[serde(default, deserialize_with = "null_as_empty", skip_serializing_if = "BTreeSet::is_empty")]
    #[schemars(with = "Vec<String>")]
    pub labels: BTreeSet<String>,
    /// Of annotations.
    #[serde(default, deserialize_with = "null_as_empty", skip_serializing_if = "BTreeSet::is_empty")]
    #[schemars(with = "Vec<String>")]
    pub annotations: BTreeSet<String>,
    /// Of extended resources.
    #[serde(default, deserialize_with = "null_as_empty", skip_serializing_if = "BTreeSet::is_empty")]
    #[schemars(with = "Vec<String>")]
    pub extended_resources: BTreeSet<String>,
    /// Of taints, each as `key:Effect`.
    #[serde(default, deserialize_with = "null_as_empty", skip_serializing_if = "BTreeSet::is_empty")]
    #[schemars(with = "Vec<String>")]
    pub taints: BTreeSet<String>,
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn null_absent_and_empty_are_the_same_except_for_match_expressions() {
        let read = json!({"rules": [{
            "name": "r", "labels": null, "labelsTemplate": null, "vars": {}, "taints": [], "matchAny": [{}],
            "matchFeatures": [
                {"feature": "a.b", "matchExpressions": null, "matchName": {"op": "Exists", "value": null, "type": ""}},
                {"feature": "a.c", "matchExpressions": {}},
            ],
        }]});
        let written = serde_json::to_value(serde_json::from_value::<NodeFeatureRuleSpec>(read).unwrap()).unwrap();
        let terms =
            json!([{"feature": "a.b", "matchName": {"op": "Exists"}}, {"feature": "a.c", "matchExpressions": {}}]);
        assert_eq!(
            written,
            json!({"rules": [{"name": "r", "matchAny": [{"matchFeatures": []}], "matchFeatures": terms}]})
        );
    }

    #[test]
    fn a_taint_is_written_as_on_a_node_and_as_in_the_annotation() {
        for (object, text) in [
            (json!({"key": "a/b", "effect": "NoSchedule"}), "a/b:NoSchedule"),
            (
                json!({"key": "a/b", "value": "c", "effect": "NoExecute", "timeAdded": "2020-01-01T00:00:00Z"}),
                "a/b=c:NoExecute",
            ),
        ] {
            let taint: Taint = serde_json::from_value(object.clone()).unwrap();
            assert_eq!((serde_json::to_value(&taint).unwrap(), taint.to_string().as_str()), (object, text));
            assert!(taint.has_id(&taint.id()) && !taint.has_id("a/b:PreferNoSchedule"));
        }
    }
}
