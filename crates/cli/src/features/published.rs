//! A node's NodeFeatures, as the master takes them.

use anyhow::anyhow;
use k8s_openapi::api::core::v1::Node;
use kube::api::ListParams;
use kube::core::PartialObjectMeta;
use kube::{Api, Client, ResourceExt};
use nodewise_api_nfd::NodeFeatureSpec;
use nodewise_api_nfd::names::node_label_value;
use nodewise_verdict::objects::ObjectName;
use nodewise_verdict::store::{NotKept, Sources};

use crate::cluster::{self, Connection};
use crate::master::{ConfigFile, Installed, Stored, each_source};
use crate::output::nearest;

pub struct Published {
    client: Client,
    master: Installed,
    /// Only if the master takes some namespaces and not others.
    stored: Option<Stored>,
}

impl Published {
    pub async fn connect(connection: &Connection, config: &ConfigFile) -> anyhow::Result<Self> {
        let client = connection.client().await?;
        let master = config.in_cluster(&client, connection.namespace.as_deref()).await?;
        let stored = match master.settings.namespace_selector {
            Some(_) => Some(Stored::read(&client, &master).await?),
            None => None,
        };
        Ok(Self { client, master, stored })
    }

    /// Nothing if the node has no NodeFeature that counts.
    pub async fn of(&self, node: &str) -> anyhow::Result<Option<NodeFeatureSpec>> {
        let (key, mut sources) = (node_label_value(node), Sources::new(self.master.namespace.clone()));
        sources.limit_spares(usize::MAX);
        each_source(&self.client, Some(&key), |object| drop(sources.put(ObjectName::of(&object.metadata), &object)))
            .await?;
        let is_selected = |namespace: &str| self.stored.as_ref().is_none_or(|stored| stored.selects(namespace));
        let objects = sources.accepted(&key, |_| true, is_selected);
        let merged = (!objects.is_empty()).then(|| nodewise_verdict::flatten(&self.master.settings, &objects));
        merged.transpose().map_err(|NotKept(feature)| anyhow!("the feature {feature} is too large to keep"))
    }

    pub async fn node_names(&self, selector: &str) -> anyhow::Result<Vec<String>> {
        let (api, mut names) = (Api::<PartialObjectMeta<Node>>::all(self.client.clone()), Vec::new());
        cluster::for_each(&api, ListParams::default().labels(selector), "nodes", |node| names.push(node.name_any()))
            .await?;
        Ok(names)
    }

    /// The right to list nodes is not needed for this, but makes it more exact.
    pub async fn why_none(&self, node: &str) -> anyhow::Error {
        match self.node_names("").await {
            Ok(names) if !names.iter().any(|name| name == node) => {
                match nearest(node, names.iter().map(String::as_str)) {
                    Some(near) => anyhow!("there is no node {node}; did you mean {near}?"),
                    None => anyhow!("there is no node {node}; kubectl get nodes lists them"),
                }
            }
            _ => anyhow!("the node {node} has no NodeFeature that the master takes; kubectl nodewise doctor tells why"),
        }
    }
}
