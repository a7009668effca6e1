//! What a YurtCluster would do to the nodes, by the operator's own state machine.

use std::collections::BTreeMap;
use std::fmt::Write;

use anyhow::{Context, anyhow, ensure};
use console::Style;
use k8s_openapi::api::core::v1 as core;
use k8s_openapi::jiff::Timestamp;
use kube::api::ListParams;
use kube::{Api, Client, ResourceExt};
use nodewise_api_yurt::names::{CLUSTER, COMPONENT_LABEL, NODE_ANNOTATION, RECORD_COMPONENT, RETRY_ANNOTATION};
use nodewise_api_yurt::{Component, Role, YurtCluster, YurtClusterSpec};
use nodewise_edge::{Change, Entry, Node, Policy, Record, Run, State, World};
use nodewise_runtime::cluster::call_if_found;
use serde::Serialize;

use crate::cluster;
use crate::input::Manifest;
use crate::output::{Table, printable};

/// Without `-o wide`, of each kind of change.
const NODES_SHOWN: usize = 10;

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct EdgePlan {
    /// Whether the file itself says so, and nothing would begin.
    paused: bool,
    /// Those that lose something come first.
    nodes: Vec<NodeChange>,
    unchanged_nodes: usize,
    components: Vec<ComponentChange>,
}

#[derive(Debug, Serialize)]
struct NodeChange {
    node: String,
    action: &'static str,
    /// What it would be. A plain node has none.
    role: Option<Role>,
    /// What stands in the way.
    #[serde(skip_serializing_if = "String::is_empty")]
    note: String,
    #[serde(skip)]
    change: Change,
}

#[derive(Debug, Serialize)]
struct ComponentChange {
    component: &'static str,
    action: &'static str,
    image: String,
}

pub async fn plan(client: &Client, manifest: &Manifest, selector: Option<&str>) -> anyhow::Result<EdgePlan> {
    let wanted: YurtCluster = manifest.parse()?;
    ensure!(manifest.name() == CLUSTER, "{}: a YurtCluster must be named {CLUSTER}", manifest.place("/metadata/name"));
    let stored = call_if_found(Api::<YurtCluster>::all(client.clone()).get(CLUSTER)).await;
    let stored = stored.context("cannot read the YurtCluster")?;
    let retry = [&wanted].into_iter().chain(&stored).find_map(|cluster| cluster.annotations().get(RETRY_ANNOTATION));
    // Paused, it says what each node waits for, and starts none.
    let spec = YurtClusterSpec { paused: true, ..wanted.spec.clone() };
    let policy = Policy::new(&spec, retry.map_or("", String::as_str)).map_err(|why| {
        let field = why.split([':', '[', ' ']).next().unwrap_or_default().replace('.', "/");
        anyhow!("{}: {why}", manifest.place(&format!("/{field}")))
    })?;

    let (mut nodes, keys) = (BTreeMap::new(), policy.label_keys());
    let params = ListParams::default().labels(selector.unwrap_or_default());
    cluster::for_each(&Api::all(client.clone()), params, "nodes", |node: core::Node| {
        let conditions = node.status.and_then(|status| status.conditions).unwrap_or_default();
        nodes.extend([Node::named(node.metadata, &conditions, &keys)]);
    })
    .await?;
    let records = records(client).await?;
    let attempts = records.values().filter_map(|record| record.attempt.as_ref());
    let runs = attempts.map(|attempt| (attempt.job.clone(), Run::Running)).collect();
    let (policy, now) = (Some(&policy), Timestamp::now());
    let world =
        World { policy, nodes: &nodes, records: &records, runs: &runs, can_convert: true, can_run_jobs: true, now };

    let mut changes: Vec<_> = nodewise_edge::plan(world).entries.into_iter().filter_map(node_change).collect();
    changes.sort_by_key(|each| each.change);
    Ok(EdgePlan {
        paused: wanted.spec.paused,
        unchanged_nodes: nodes.len() - changes.len(),
        nodes: changes,
        components: component_changes(stored.as_ref().map(|stored| &stored.spec), &wanted.spec),
    })
}

async fn records(client: &Client) -> anyhow::Result<BTreeMap<String, Record>> {
    let params = ListParams::default().labels(&format!("{COMPONENT_LABEL}={RECORD_COMPONENT}"));
    let stored = cluster::list(&Api::<core::ConfigMap>::all(client.clone()), params, "configmaps").await?;
    let record = |stored: &core::ConfigMap| {
        let text = stored.data.as_ref().and_then(|data| data.get(Record::KEY)).map_or("", String::as_str);
        let record =
            Record::decode(text).map_err(|why| anyhow!("cannot read the record {}: {why}", stored.name_any()))?;
        Ok((stored.annotations().get(NODE_ANNOTATION).cloned().unwrap_or_default(), record))
    };
    stored.iter().map(record).collect()
}

fn node_change(Entry { node, goal, change, state, message, .. }: Entry) -> Option<NodeChange> {
    let change = change.filter(|_| state != State::Abandoned)?;
    let action = match change {
        Change::Revert => "revert",
        Change::LoseHub => "removeHub",
        Change::Switch(_) => "switch",
        Change::Convert(_) => "convert",
        Change::Update => "updateHub",
        Change::Relabel => "relabel",
    };
    let note = match state {
        State::Failed | State::Refused => format!("not until a retry, since this was tried already: {message}"),
        State::Unreachable => "not until it is Ready".to_owned(),
        State::Changing => "it is changing now".to_owned(),
        _ => String::new(),
    };
    Some(NodeChange { node, action, role: goal.role, note, change })
}

fn component_changes(before: Option<&YurtClusterSpec>, after: &YurtClusterSpec) -> Vec<ComponentChange> {
    type Pick = fn(&YurtClusterSpec) -> Option<&Component>;
    let picks: [(&str, Pick); 3] = [
        ("yurt-manager", YurtClusterSpec::manager),
        ("yurt-tunnel-agent", YurtClusterSpec::tunnel_agent),
        ("yurt-tunnel-server", |spec| spec.tunnel_server().map(|server| &server.component)),
    ];
    let change = |(component, pick): (&'static str, Pick)| {
        let setup = |spec: &YurtClusterSpec| {
            let server = &spec.yurt_tunnel.server;
            let tunnel = component
                .contains("tunnel")
                .then(|| (server.server_count, server.public_ip.clone(), server.public_port));
            pick(spec).map(|own| (spec.image(own, component), own.flags([]), tunnel))
        };
        let (action, (image, ..)) = match (before.and_then(setup), setup(after)) {
            (Some(old), None) => ("remove", old),
            (None, Some(new)) => ("deploy", new),
            (Some(old), Some(new)) if old != new => ("update", new),
            _ => return None,
        };
        Some(ComponentChange { component, action, image })
    };
    picks.into_iter().filter_map(change).collect()
}

impl EdgePlan {
    pub fn render(&self, wide: bool) -> String {
        let mut text = String::new();
        for group in self.nodes.chunk_by(|one, other| one.change == other.change) {
            let Some(first) = group.first() else { continue };
            let (heading, is_loss) = heading(first.change);
            let style = if is_loss { Style::new().red().bold() } else { Style::new().bold() };
            let count = if group.len() == 1 { "1 node".to_owned() } else { format!("{} nodes", group.len()) };
            writeln!(text, "{}", style.apply_to(format!("{heading}: {count}"))).ok();
            let shown = if wide { group.len() } else { NODES_SHOWN };
            for NodeChange { node, note, .. } in group.iter().take(shown) {
                let note = if note.is_empty() { String::new() } else { format!(" ({})", printable(note)) };
                writeln!(text, "  {}{note}", printable(node)).ok();
            }
            if group.len() > shown {
                writeln!(text, "  and {} more; -o wide names all", group.len() - shown).ok();
            }
            text.push('\n');
        }
        if !self.components.is_empty() {
            let mut table = Table::of(&["COMPONENT", "ACTION", "IMAGE"]);
            for ComponentChange { component, action, image } in &self.components {
                let style = if *action == "remove" { Style::new().red() } else { Style::new() };
                table.add_styled([*component, *action, image], style);
            }
            writeln!(text, "{}", table.render()).ok();
        }
        writeln!(
            text,
            "The YurtCluster would change {} of {} nodes.",
            self.nodes.len(),
            self.nodes.len() + self.unchanged_nodes
        )
        .ok();
        if self.paused {
            text.push_str("It says paused, so nothing would begin yet.\n");
        }
        text
    }
}

/// And whether the nodes lose something.
fn heading(change: Change) -> (String, bool) {
    match change {
        Change::Revert => ("REVERT to a plain node, which REMOVES the hub and restarts the kubelet".into(), true),
        Change::LoseHub => ("REMOVE the hub, which restarts the kubelet".into(), true),
        Change::Switch(Role::Cloud) => ("Switch to cloud, which REMOVES the cache and the autonomy".into(), true),
        Change::Switch(Role::Edge) => ("Switch to edge, which restarts the hub".into(), false),
        Change::Convert(role) => (format!("Convert to {role}, which restarts the kubelet"), false),
        Change::Update => ("Update the hub, which restarts it".into(), false),
        Change::Relabel => ("Change only the label".into(), false),
    }
}
