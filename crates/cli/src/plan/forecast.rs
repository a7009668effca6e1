//! Takes the master's steps: it meets each node as the cluster is, and then takes in the change.

use std::collections::{BTreeSet, HashSet};

use anyhow::bail;
use k8s_openapi::api::core::v1 as core;
use kube::api::ListParams;
use kube::core::PartialObjectMeta;
use kube::{Api, Client, ResourceExt};
use nodewise_rules::Fate;
use nodewise_verdict::objects::{ObjectName, SlimNode};
use nodewise_verdict::store::{NotKept, Sources};
use nodewise_verdict::{Case, Judge, Judgement};

use super::proposal::Proposal;
use super::report::{Report, Tally};
use crate::master::{self, Installed, Node, Rules, Stored};
use crate::{cluster, output};

/// Of features that no rule's term names, but an `@` value might. Nodes of one make share theirs.
const SPARE_BYTES: usize = 128 << 20;
const MAX_LISTS: usize = 8;

pub async fn forecast(
    client: &Client,
    master: &Installed,
    proposal: &Proposal,
    selector: Option<&str>,
) -> anyhow::Result<Report> {
    let stored = Stored::read(client, master).await?;
    let rules = proposal.edit_rules(&stored.rules)?;
    let selected = select(client, selector).await?;
    // The brake counts all nodes, whichever are shown.
    let (mut nodes, api) = (Vec::new(), Api::<SlimNode>::all(client.clone()));
    cluster::for_each(&api, ListParams::default(), "nodes", |node| nodes.push(Node::from(node))).await?;
    let keys = nodes.iter().map(|node| node.key.as_str()).collect();
    let fleet = Fleet { master, stored: &stored, nodes: &nodes, keys, selected };
    for object in proposal.sources.iter().filter(|object| !object.node().is_empty()) {
        let name = ObjectName::of(&object.metadata);
        if !fleet.keys.contains(object.node()) {
            output::warn(&format!("the NodeFeature {name} is about {}, which is no node here", object.node()));
        } else if !stored.selects(&name.namespace) {
            output::warn(&format!(
                "the NodeFeature {name} is outside nodeFeatureNamespaceSelector, and does not count"
            ));
        }
    }

    let mut needed: BTreeSet<String> = stored.rules.set().features() | rules.set().features();
    for _ in 0..MAX_LISTS {
        let mut sources = Sources::new(master.namespace.clone());
        sources.limit_spares(SPARE_BYTES);
        sources.need_only(needed.clone());
        master::each_source(client, None, |object| drop(sources.put(ObjectName::of(&object.metadata), &object)))
            .await?;
        let before = fleet.meet(&sources);
        proposal.edit_sources(&mut sources)?;
        match before.and_then(|before| fleet.reassess(&sources, &rules, &before)) {
            Ok(mut tally) => {
                tally.add_faults(&proposal.rules.set());
                return Ok(tally.report(master, &master::brake_record(client, master).await));
            }
            Err(NotKept(feature)) => needed.insert(feature.to_string()),
        };
    }
    bail!("the features that @ values name are too many and too large to keep; try dryrun on single nodes")
}

async fn select(client: &Client, selector: Option<&str>) -> anyhow::Result<Option<HashSet<String>>> {
    let Some(selector) = selector else { return Ok(None) };
    let (mut names, api) = (HashSet::new(), Api::<PartialObjectMeta<core::Node>>::all(client.clone()));
    cluster::for_each(&api, ListParams::default().labels(selector), "nodes", |node| names.extend([node.name_any()]))
        .await?;
    Ok(Some(names))
}

struct Fleet<'a> {
    master: &'a Installed,
    stored: &'a Stored,
    nodes: &'a [Node],
    keys: HashSet<&'a str>,
    selected: Option<HashSet<String>>,
}

impl Fleet<'_> {
    /// For each node, its judgement by the stored rules, and whether it has something that it should not.
    fn meet(&self, sources: &Sources) -> Result<Vec<(Judgement, bool)>, NotKept> {
        let (mut judge, settings, rules) = (Judge::default(), &self.master.settings, &self.stored.rules);
        judge.load(rules.set(), Vec::new());
        let assess = |node: &Node| {
            let objects = &sources.accepted(&node.key, |key| self.keys.contains(key), |name| self.stored.selects(name));
            let (on_node, status_of) = (&settings.policy.owned(&node.facts).state, &|name: &str| rules.status(name));
            let case = Case { settings, objects, on_node, earlier: None, had_excess: false, status_of };
            let (judgement, wanted) = judge.want(case, &|| ())?;
            Ok((judgement, !on_node.missing_from(&wanted.state).is_empty()))
        };
        self.nodes.iter().map(assess).collect()
    }

    fn reassess(&self, sources: &Sources, rules: &Rules, before: &[(Judgement, bool)]) -> Result<Tally, NotKept> {
        let (mut judge, mut tally, settings) = (Judge::default(), Tally::default(), &self.master.settings);
        judge.load(rules.set(), Vec::new());
        let progress = output::Progress::new("Running the rules");
        for (done, (node, (earlier, had_excess))) in self.nodes.iter().zip(before).enumerate() {
            let objects = &sources.accepted(&node.key, |key| self.keys.contains(key), |name| self.stored.selects(name));
            let (on_node, status_of) = (&settings.policy.owned(&node.facts).state, &|name: &str| rules.status(name));
            let (earlier, had_excess) = (Some(&earlier.evaluation), *had_excess);
            let (judgement, wanted) =
                judge.want(Case { settings, objects, on_node, earlier, had_excess, status_of }, &|| ())?;
            let change = settings.policy.change(&node.facts, &wanted.state);
            tally.count_for_brake(&change);
            if self.selected.as_ref().is_none_or(|names| names.contains(&node.name)) {
                tally.add(node, &change, &judgement.evaluation, &wanted.refused);
                let claims = judge.claims(settings, objects, &judgement)?;
                tally
                    .turned_off
                    .extend(claims.iter().filter(|each| each.fate == Fate::TurnedOff).map(|each| each.item.kind));
                tally.unreported += usize::from(!objects.iter().any(|object| object.is_workers));
            }
            progress.advance(1, Some(self.nodes.len() - done - 1));
        }
        Ok(tally)
    }
}
