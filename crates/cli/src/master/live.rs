//! What the master reads from the cluster.

use std::collections::HashSet;

use k8s_openapi::api::core::v1::{ConfigMap, Namespace};
use kube::api::ListParams;
use kube::core::PartialObjectMeta;
use kube::{Api, Client, ResourceExt};
use nodewise_api_nfd::names::{NODE_NAME_LABEL, node_label_value};
use nodewise_rules::NodeFacts;
use nodewise_runtime::cluster::call_if_found;
use nodewise_verdict::brake::{self, Record};
use nodewise_verdict::objects::{RawRule, SlimNode, SlimNodeFeature};

use super::{Installed, Rules};
use crate::{cluster, output};

pub struct Node {
    pub name: String,
    /// What its NodeFeatures call it.
    pub key: String,
    pub facts: NodeFacts,
}

impl From<SlimNode> for Node {
    fn from(node: SlimNode) -> Self {
        Self { name: node.name().to_owned(), key: node_label_value(node.name()).into_owned(), facts: node.into_facts() }
    }
}

/// What bears on all nodes.
pub struct Stored {
    pub rules: Rules,
    /// Those whose NodeFeatures count, if not all do.
    namespaces: Option<HashSet<String>>,
}

impl Stored {
    pub async fn read(client: &Client, master: &Installed) -> anyhow::Result<Self> {
        let (mut rules, api) = (Rules::default(), Api::<RawRule>::all(client.clone()));
        let listed = cluster::for_each(&api, ListParams::default(), "nodefeaturerules", |rule| rules.put(&rule)).await;
        listed.map_err(name_missing_crds)?;
        let Some(selector) = &master.settings.namespace_selector else { return Ok(Self { rules, namespaces: None }) };
        let api = Api::<PartialObjectMeta<Namespace>>::all(client.clone());
        let selected = cluster::list(&api, ListParams::default().labels_from(selector), "namespaces").await?;
        Ok(Self { rules, namespaces: Some(selected.iter().map(ResourceExt::name_any).collect()) })
    }

    pub fn selects(&self, namespace: &str) -> bool {
        self.namespaces.as_ref().is_none_or(|selected| selected.contains(namespace))
    }
}

/// Hands over the NodeFeatures of the node with this key, or else of all nodes.
pub async fn each_source(client: &Client, key: Option<&str>, take: impl FnMut(SlimNodeFeature)) -> anyhow::Result<()> {
    let selector = key.map_or(NODE_NAME_LABEL.to_owned(), |key| format!("{NODE_NAME_LABEL}={key}"));
    let (api, params) = (Api::all(client.clone()), ListParams::default().labels(&selector));
    cluster::for_each(&api, params, "nodefeatures", take).await.map_err(name_missing_crds)
}

fn name_missing_crds(error: anyhow::Error) -> anyhow::Error {
    if cluster::is_not_served(&error) {
        anyhow::anyhow!(
            "this cluster has neither Nodewise nor NFD; install the chart, or use dryrun, which needs no cluster"
        )
    } else {
        error
    }
}

/// What the brake remembers. Without it an answer is still of use, so a failure is only a warning.
pub async fn brake_record(client: &Client, master: &Installed) -> Record {
    let api = Api::<ConfigMap>::namespaced(client.clone(), &master.namespace);
    match call_if_found(api.get(&brake::Stored::name(&master.settings.policy.instance))).await {
        Ok(found) => found.map(|map| brake::Stored::from(map).record).unwrap_or_default(),
        Err(error) => {
            output::warn(&format!("cannot tell what the brake has counted or holds already: {error}"));
            Record::default()
        }
    }
}

impl Installed {
    /// The command that lets held removals through.
    pub fn release_command(&self, which: &str) -> String {
        let (namespace, name) = (&self.namespace, brake::Stored::name(&self.settings.policy.instance));
        format!("kubectl -n {namespace} annotate --overwrite configmap {name} release={which}")
    }
}
