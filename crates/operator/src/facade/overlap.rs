//! Whether two exporters would run on one node. The API server is asked, so no Node is kept here.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::{NodeSelectorRequirement, NodeSelectorTerm};
use nodewise_api_kepler::Pods;
use serde::Deserialize;

use crate::cluster::{Cluster, Key, Kind, Query};
use crate::error::Error;
use crate::objects::node_selector;

/// Each costs a list and a watch. With more, affinity is left out, which can only find more nodes.
const MAX_QUERIES: usize = 16;

/// The nodes of one exporter: those that it wants, and those that it still runs on because a change has failed.
#[derive(Clone)]
pub struct Claim {
    pub wanted: Pods,
    pub daemon_set: Option<Key>,
}

impl Claim {
    pub async fn shared_node(&self, cluster: &mut Cluster, other: &Pods) -> Result<Option<String>, Error> {
        let running = self.running(cluster).await?;
        let both = running.iter().chain([&self.wanted]);
        for query in both.flat_map(|pods| queries([pods, other])).collect::<BTreeSet<_>>() {
            if let Some(node) = cluster.any(&query).await? {
                return Ok(node.name);
            }
        }
        Ok(None)
    }

    async fn running(&self, cluster: &mut Cluster) -> Result<Option<Pods>, Error> {
        let Some(key) = &self.daemon_set else { return Ok(None) };
        let live = match cluster.get(key).await {
            Err(error) if error.is_forbidden() => None,
            result => result?,
        };
        Ok(live.and_then(|live| Pods::deserialize(&live.data["spec"]["template"]["spec"]).ok()))
    }
}

/// A node runs both if it matches any of these. Taints come and go, so they do not count as keeping the two apart.
fn queries(both: [&Pods; 2]) -> Vec<Query> {
    let labels: BTreeSet<_> =
        both.into_iter().flat_map(node_selector).map(|(key, value)| format!("{key}={value}")).collect();
    let any = [NodeSelectorTerm::default()];
    let [mut ones, mut others] = both.map(|pods| required_terms(pods).unwrap_or(&any));
    if ones.len().saturating_mul(others.len()) > MAX_QUERIES {
        (ones, others) = (&any, &any);
    }
    let query = |terms: [&NodeSelectorTerm; 2]| {
        let expressions = terms.iter().flat_map(|term| term.match_expressions.iter().flatten()).filter_map(on_labels);
        let fields = terms.iter().flat_map(|term| term.match_fields.iter().flatten()).filter_map(on_fields);
        let labels = labels.iter().cloned().chain(expressions).collect::<Vec<_>>().join(",");
        Query { labels, fields: fields.collect::<Vec<_>>().join(","), ..Kind::Node.all() }
    };
    ones.iter().flat_map(|one| others.iter().map(move |other| [one, other])).map(query).collect()
}

fn required_terms(pods: &Pods) -> Option<&[NodeSelectorTerm]> {
    let affinity = pods.affinity.as_ref()?.node_affinity.as_ref()?;
    Some(&affinity.required_during_scheduling_ignored_during_execution.as_ref()?.node_selector_terms)
}

fn on_labels(NodeSelectorRequirement { key, operator, values }: &NodeSelectorRequirement) -> Option<String> {
    let values = values.as_deref().unwrap_or_default().join(",");
    Some(match operator.as_str() {
        "In" => format!("{key} in ({values})"),
        "NotIn" => format!("{key} notin ({values})"),
        "Exists" => key.clone(),
        "DoesNotExist" => format!("!{key}"),
        "Gt" => format!("{key}>{values}"),
        "Lt" => format!("{key}<{values}"),
        _ => return None,
    })
}

fn on_fields(NodeSelectorRequirement { key, operator, values }: &NodeSelectorRequirement) -> Option<String> {
    match (operator.as_str(), values.as_deref()?) {
        ("In", [value]) => Some(format!("{key}={value}")),
        ("NotIn", [value]) => Some(format!("{key}!={value}")),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn pods(selector: &Value, terms: &Value) -> Pods {
        let required = json!({"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}});
        serde_json::from_value(json!({"nodeSelector": selector, "affinity": {"nodeAffinity": required}})).unwrap()
    }

    #[test]
    fn each_pair_of_terms_is_one_query_with_both_selectors() {
        let by_name = json!({"matchFields": [{"key": "metadata.name", "operator": "NotIn", "values": ["n"]}]});
        let by_label = json!({"matchExpressions": [{"key": "zone", "operator": "In", "values": ["x", "y"]}]});
        let one = pods(&json!({"pool": "a"}), &json!([by_name, by_label]));
        let other = pods(&json!({}), &json!([{"matchExpressions": [{"key": "gpu", "operator": "DoesNotExist"}]}]));
        let found: Vec<_> = queries([&one, &other]).into_iter().map(|query| [query.labels, query.fields]).collect();
        assert_eq!(
            found,
            [
                ["kubernetes.io/os=linux,pool=a,!gpu", "metadata.name!=n"],
                ["kubernetes.io/os=linux,pool=a,zone in (x,y),!gpu", ""]
            ]
        );
    }

    #[test]
    fn too_many_terms_leave_only_the_selectors() {
        let many = pods(&json!({}), &json!(vec![json!({"matchExpressions": [{"key": "a", "operator": "Exists"}]}); 5]));
        let labels: Vec<_> = queries([&many, &many]).into_iter().map(|query| query.labels).collect();
        assert_eq!(labels, ["kubernetes.io/os=linux"]);
    }
}
