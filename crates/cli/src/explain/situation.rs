//! One node, and the master's verdict on it with all its reasons.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, anyhow, bail};
use kube::{Api, Client};
use nodewise_api_nfd::Rule;
use nodewise_api_nfd::names::node_label_value;
use nodewise_api_nfd::syntax::{MAX_NAME_LENGTH, check_value};
use nodewise_rules::{Change, Item, Kind, NodeState, Policy, Trace};
use nodewise_runtime::cluster::call_if_found;
use nodewise_verdict::brake::Record;
use nodewise_verdict::objects::{ObjectName, SlimNode};
use nodewise_verdict::store::{NotKept, Sources};
use nodewise_verdict::{Account, Case, Judge, Judgement};

use super::worker::Origins;
use crate::master::{self, Installed, Node, Stored, rule_title};
use crate::output;

pub struct Situation {
    pub master: Installed,
    pub node: Node,
    pub stored: Stored,
    /// Our part of the node.
    pub owned: NodeState,
    pub wanted: NodeState,
    /// What the master has yet to write.
    pub change: Change,
    pub judgement: Judgement,
    pub account: Account,
    pub brake: Record,
    /// Of each worker's object that counts.
    pub workers: BTreeMap<ObjectName, Origins>,
    /// The full keys of labels that a NodeFeature asks for in vain, each with that object and the reason.
    pub ignored: Vec<(String, ObjectName, &'static str)>,
}

impl Situation {
    pub async fn read(client: &Client, master: Installed, name: &str) -> anyhow::Result<Self> {
        let Some(node) = get_node(client, name).await? else {
            bail!("there is no node {name}; `kubectl get nodes` lists them")
        };
        let stored = Stored::read(client, &master).await?;
        let (mut sources, mut origins) = (Sources::new(master.namespace.clone()), BTreeMap::new());
        sources.limit_spares(usize::MAX);
        master::each_source(client, Some(&node.key), |object| {
            origins.insert(ObjectName::of(&object.metadata), Origins::of(&object.metadata));
            sources.put(ObjectName::of(&object.metadata), &object);
        })
        .await?;
        // An object with a long name may be another node's worker's.
        let mut other_nodes = BTreeSet::new();
        for object in origins.keys().filter(|object| object.name.len() > MAX_NAME_LENGTH && object.name != node.name) {
            other_nodes.extend(get_node(client, &object.name).await?.map(|other| other.key));
        }
        let objects = &sources.accepted(&node.key, |key| other_nodes.contains(key), |name| stored.selects(name));

        let (settings, policy, mut judge) = (&master.settings, &master.settings.policy, Judge::default());
        judge.load(stored.rules.set(), Vec::new());
        let (owned, status_of) = (policy.owned(&node.facts).state, &|name: &str| stored.rules.status(name));
        let too_large = |NotKept(feature)| anyhow!("the feature {feature} is too large to keep");
        let case = Case { settings, objects, on_node: &owned, earlier: None, had_excess: false, status_of };
        let (judgement, wanted) = judge.want(case, &|| ()).map_err(too_large)?;
        let account = judge.account(settings, objects, &judgement).map_err(too_large)?;

        let mut ignored = Vec::new();
        for object in sources.of(&node.key) {
            let reason = match objects.iter().any(|counted| counted.name == object.name) {
                true if settings.takes_labels_of(object) => continue,
                true => "restrictions.denyNodeFeatureLabels is on",
                false if stored.selects(&object.name.namespace) => "it is named after another node",
                false => "restrictions.nodeFeatureNamespaceSelector does not select its namespace",
            };
            let keys = object.labels().into_iter().flat_map(BTreeMap::into_keys);
            ignored.extend(keys.map(|key| (policy.full_key(&key), object.name.clone(), reason)));
        }
        origins.retain(|name, _| objects.iter().any(|object| object.is_workers && object.name == *name));
        let change = policy.change(&node.facts, &wanted.state);
        let is_losing = change.labels.values().any(Option::is_none);
        let brake = if is_losing { master::brake_record(client, &master).await } else { Record::default() };
        let (wanted, workers) = (wanted.state, origins);
        Ok(Self { master, node, stored, owned, wanted, change, judgement, account, brake, workers, ignored })
    }

    pub fn policy(&self) -> &Policy {
        &self.master.settings.policy
    }

    /// An item's value on the Node, whoever has set it.
    pub fn present(&self, Item { kind, key }: &Item) -> Option<&str> {
        let facts = &self.node.facts;
        let value = match kind {
            Kind::Label => facts.labels.get(key),
            Kind::Annotation => facts.annotations.get(key),
            Kind::Resource => facts.capacity.get(key),
            Kind::Taint => facts.taints.iter().find(|taint| taint.has_id(key)).map(|taint| &taint.value),
        };
        value.map(String::as_str)
    }

    /// Each rule that could be read, with its place among all and how it fared.
    pub fn rules(&self) -> impl Iterator<Item = (usize, &Trace, &Rule)> {
        let traces = self.account.traces.iter().enumerate();
        traces.filter_map(|(place, trace)| Some((place, trace, self.stored.rules.rule(&trace.object, trace.index)?)))
    }

    /// The items that a rule spells out.
    pub fn items_of(&self, rule: &Rule) -> Vec<Item> {
        let maps = [
            (Kind::Label, &rule.labels),
            (Kind::Annotation, &rule.annotations),
            (Kind::Resource, &rule.extended_resources),
        ];
        let keys =
            maps.into_iter().flat_map(|(kind, map)| map.keys().map(move |key| (kind, self.policy().full_key(key))));
        keys.chain(rule.taints.iter().map(|taint| (Kind::Taint, taint.id())))
            .map(|(kind, key)| Item { kind, key })
            .collect()
    }

    /// All that is ours on the node, or is asked for.
    pub fn all_items(&self) -> BTreeSet<Item> {
        let asked = self.account.claims.iter().map(|claim| claim.item.clone());
        let ignored = self.ignored.iter().map(|(key, ..)| Item { kind: Kind::Label, key: key.clone() });
        asked.chain(ignored).chain(self.owned.missing_from(&NodeState::default())).collect()
    }

    /// Also what others have set, and what rules give other nodes.
    pub fn known_items(&self) -> BTreeSet<Item> {
        let facts = self.node.facts.clone();
        let present = NodeState {
            labels: facts.labels,
            annotations: facts.annotations,
            resources: facts.capacity,
            taints: facts.taints,
        };
        let mut items = self.all_items();
        items.extend(present.missing_from(&NodeState::default()));
        items.extend(self.rules().flat_map(|(_, _, rule)| self.items_of(rule)));
        items
    }

    /// What a user may mean by a key, which may be copied with its value. One that nothing knows is taken for a label's.
    pub fn items_named(&self, typed: &str) -> BTreeSet<Item> {
        let typed = typed.split('=').next().unwrap_or_default();
        let full = self.policy().full_key(typed);
        let mut items = self.known_items();
        items.retain(|Item { kind, key }| {
            let without_effect = key.rsplit_once(':').filter(|_| *kind == Kind::Taint).map(|(key, _)| key);
            key == typed || *key == full || without_effect == Some(typed)
        });
        if items.is_empty() {
            items.insert(Item { kind: if typed.contains(':') { Kind::Taint } else { Kind::Label }, key: full });
        }
        items
    }

    pub fn warn_of_failures(&self) {
        for outcome in &self.judgement.evaluation.outcomes {
            if let Some(error) = &outcome.error {
                output::warn(&format!("{} fails: {error}", rule_title(&outcome.object, &outcome.rule)));
            }
        }
    }
}

async fn get_node(client: &Client, name: &str) -> anyhow::Result<Option<Node>> {
    // The name becomes part of a path.
    if name.is_empty() || name.contains(['/', '?', '#', '%']) || check_value(&node_label_value(name)).is_err() {
        return Ok(None);
    }
    let found = call_if_found(Api::<SlimNode>::all(client.clone()).get(name)).await;
    Ok(found.with_context(|| format!("cannot read the node {name}"))?.map(Node::from))
}
