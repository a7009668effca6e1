//! The Nodes and their NodeFeatures, and what a master must make of them.

use std::collections::BTreeMap;
use std::io::BufRead;
use std::sync::mpsc::{Receiver, sync_channel};
use std::time::Instant;

use anyhow::{Context, ensure};
use serde::Deserialize;
use serde_json::{Value, json};

use super::hardware::{self, VARIANTS, has_resource};
use super::rules::{FROM_VENDORS, LABEL, RESOURCE};
use super::{NODE_FEATURES, NODES};
use crate::rig::Api;

type Strings = BTreeMap<String, String>;

#[derive(Deserialize)]
pub struct Node {
    metadata: Metadata,
    status: Status,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Metadata {
    name: String,
    resource_version: String,
    labels: Strings,
}

#[derive(Deserialize)]
struct Status {
    capacity: Strings,
}

impl Node {
    pub fn number(&self) -> anyhow::Result<usize> {
        self.metadata.name.strip_prefix('n').and_then(|digits| digits.parse().ok()).context("a Node is not ours")
    }

    pub fn firmware(&self) -> Option<u32> {
        self.metadata.labels.get(LABEL)?.parse().ok()
    }
}

pub struct Fleet<'a> {
    api: &'a Api,
    specs: Vec<Value>,
    /// The version that each node's NodeFeature gives. It is the feature that changes.
    pub firmware: Vec<u32>,
    has_vendors_rules: bool,
    /// The labels and resources that the first master gave to each variant, less those that change.
    outcomes: BTreeMap<usize, (Strings, Strings)>,
}

impl<'a> Fleet<'a> {
    pub fn new(api: &'a Api, has_vendors_rules: bool) -> Self {
        let specs = (0..VARIANTS).map(hardware::spec).collect();
        Self { api, specs, firmware: Vec::new(), has_vendors_rules, outcomes: BTreeMap::new() }
    }

    pub fn grow_to(&mut self, nodes: usize) -> anyhow::Result<()> {
        let first = self.firmware.len();
        ensure!(nodes >= first, "the clusters must be given from the smallest on");
        self.firmware.resize(nodes, 1);
        self.api.create_many(NODE_FEATURES, nodes - first, |place| {
            let (name, mut spec) = (format!("n{}", first + place), self.specs[(first + place) % VARIANTS].clone());
            spec["features"]["attributes"]["system.name"] = json!({"elements": {"nodename": name}});
            spec["features"]["attributes"]["system.dmiid"] = json!({"elements": {"bios_version": "1"}});
            let metadata = json!({"name": name, "labels": {"nfd.node.kubernetes.io/node-name": name}});
            json!({"apiVersion": "nfd.k8s-sigs.io/v1alpha1", "kind": "NodeFeature", "metadata": metadata, "spec": spec})
        })
    }

    /// Makes every Node anew, as no master has seen it.
    pub fn renew_nodes(&self) -> anyhow::Result<()> {
        self.api.delete_all(NODES)?;
        self.api.create_many(NODES, self.firmware.len(), |number| hardware::node(&format!("n{number}")))
    }

    /// Gives the time at which the API server said that it was stored.
    pub fn update_firmware(&mut self, number: usize) -> anyhow::Result<Instant> {
        self.firmware[number] += 1;
        let attributes = json!({"system.dmiid": {"elements": {"bios_version": self.firmware[number].to_string()}}});
        self.api
            .patch(&format!("{NODE_FEATURES}/n{number}"), &json!({"spec": {"features": {"attributes": attributes}}}))
    }

    pub fn has_resource(number: usize) -> bool {
        has_resource(number % VARIANTS)
    }

    pub fn is_done(&self, node: &Node) -> anyhow::Result<bool> {
        let number = node.number()?;
        let firmware = self.firmware.get(number).copied();
        let resource = node.status.capacity.get(RESOURCE).and_then(|count| count.parse().ok());
        Ok(node.firmware() == firmware && resource == firmware.filter(|_| Self::has_resource(number)))
    }

    /// Every node is done, has its worker's labels, and is like all others of its variant under any master.
    pub fn check(&mut self) -> anyhow::Result<()> {
        #[derive(Deserialize)]
        struct List {
            items: Vec<Node>,
        }
        let nodes = self.api.get::<List>(NODES)?.items;
        ensure!(nodes.len() == self.firmware.len(), "Nodes are missing");
        for node in nodes {
            let (number, is_done) = (node.number()?, self.is_done(&node)?);
            let (mut labels, mut resources) = (node.metadata.labels, node.status.capacity);
            let mut published = self.specs[number % VARIANTS]["labels"].as_object().into_iter().flatten();
            ensure!(
                is_done && published.all(|(key, value)| labels.get(key).is_some_and(|found| value == found)),
                "n{number} lacks labels"
            );
            if self.has_vendors_rules && number == 0 {
                ensure!(FROM_VENDORS.iter().all(|key| labels.contains_key(*key)), "n0 lacks the vendors' labels");
            }
            labels.retain(|key, _| key != LABEL && key != "kubernetes.io/hostname");
            resources.remove(RESOURCE);
            let outcome = (labels, resources);
            let first = self.outcomes.entry(number % VARIANTS).or_insert_with(|| outcome.clone());
            ensure!(*first == outcome, "n{number} has {outcome:?}, and another like it had {first:?}");
        }
        Ok(())
    }

    /// Each change to a Node from now on, with the time at which it was seen.
    pub fn watch(&self) -> anyhow::Result<Receiver<(Instant, Node)>> {
        #[derive(Deserialize)]
        struct Event {
            object: Node,
        }
        let list: Value = self.api.get(&format!("{NODES}?limit=1"))?;
        let mut version = list["metadata"]["resourceVersion"].as_str().context("a list has no version")?.to_owned();
        let (api, (sender, receiver)) = (self.api.clone(), sync_channel(1 << 14));
        // It ends with the receiver, at the next event. If it fails, the receiver finds it gone.
        std::thread::spawn(move || -> anyhow::Result<()> {
            loop {
                for line in api.watch(NODES, &version)?.lines() {
                    let (seen_at, node) = (Instant::now(), serde_json::from_str::<Event>(&line?)?.object);
                    version.clone_from(&node.metadata.resource_version);
                    sender.send((seen_at, node)).ok().context("nobody listens")?;
                }
            }
        });
        Ok(receiver)
    }
}
