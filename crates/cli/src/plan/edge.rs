//! What a YurtCluster would do to the nodes, by the operator's own state machine.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use anyhow::{Context, anyhow, ensure};
use console::Style;
use k8s_openapi::api::apps::v1::Deployment;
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
    /// What else keeps nodes from changing, as things stand.
    obstacles: Vec<String>,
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
    // What would happen once it is no longer paused.
    let spec = YurtClusterSpec { paused: false, ..wanted.spec.clone() };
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
    let (namespace, mut obstacles) = (operators_namespace(client).await?, Vec::new());
    obstacles.extend(
        namespace.is_none().then(|| "no operator with --edge was found; set the chart's edge.enabled".to_owned()),
    );
    let conditions = stored.iter().filter_map(|stored| stored.status.as_ref()).flat_map(|status| &status.conditions);
    let unmet = conditions.filter(|condition| condition.type_ == "PrerequisitesMet" && condition.status == "False");
    obstacles.extend(unmet.map(|condition| condition.message.clone()));
    let namespace = namespace.as_deref().unwrap_or(client.default_namespace());
    let (records, unreadable) = records(Api::namespaced(client.clone(), namespace)).await?;
    for (node, why) in unreadable {
        obstacles.push(format!("the record of {node} cannot be read: {why}"));
        nodes.remove(&node);
    }
    let attempts = records.values().filter_map(|record| record.attempt.as_ref());
    let runs = attempts.map(|attempt| (attempt.job.clone(), Run::Running)).collect();
    let (policy, now) = (Some(&policy), Timestamp::now());
    let world =
        World { policy, nodes: &nodes, records: &records, runs: &runs, can_convert: true, can_run_jobs: true, now };

    let plan = nodewise_edge::plan(world);
    obstacles.extend(plan.is_halted.then(|| "failures have stopped the rollout, until they are retried".to_owned()));
    let mut changes: Vec<_> = plan.entries.into_iter().filter_map(|entry| node_change(entry, &records)).collect();
    changes.sort_by_key(|each| each.change);
    Ok(EdgePlan {
        paused: wanted.spec.paused,
        obstacles,
        unchanged_nodes: nodes.len() - changes.len(),
        nodes: changes,
        components: component_changes(stored.as_ref().map(|stored| &stored.spec), &wanted.spec),
    })
}

/// Only that namespace's records count. Without an operator, it is the one of `-n` or of the context.
async fn operators_namespace(client: &Client) -> anyhow::Result<Option<String>> {
    let params = ListParams::default().labels(&format!("app.kubernetes.io/name=nodewise,{COMPONENT_LABEL}=operator"));
    let operators = cluster::list(&Api::<Deployment>::all(client.clone()), params, "deployments").await?;
    let has_edge = |operator: &&Deployment| {
        let pods = operator.spec.iter().filter_map(|spec| spec.template.spec.as_ref());
        let mut arguments = pods.flat_map(|pod| &pod.containers).flat_map(|container| container.args.iter().flatten());
        arguments.any(|argument| matches!(argument.trim_start_matches('-'), "edge" | "edge=true"))
    };
    let namespaces: BTreeSet<_> = operators.iter().filter(has_edge).filter_map(ResourceExt::namespace).collect();
    let chosen = client.default_namespace();
    if namespaces.contains(chosen) {
        return Ok(Some(chosen.to_owned()));
    }
    ensure!(namespaces.len() < 2, "operators with --edge are in the namespaces {namespaces:?}; name yours with -n");
    Ok(namespaces.into_iter().next())
}

/// By node: the records, and why the others cannot be read.
async fn records(api: Api<core::ConfigMap>) -> anyhow::Result<(BTreeMap<String, Record>, BTreeMap<String, String>)> {
    let params = ListParams::default().labels(&format!("{COMPONENT_LABEL}={RECORD_COMPONENT}"));
    let (mut records, mut unreadable) = (BTreeMap::new(), BTreeMap::new());
    cluster::for_each(&api, params, "configmaps", |stored| {
        let node = stored.annotations().get(NODE_ANNOTATION).cloned().unwrap_or_default();
        match Record::decode(stored.data.as_ref().and_then(|data| data.get(Record::KEY)).map_or("", String::as_str)) {
            _ if stored.name_any() != Record::name(&node) => {}
            Ok(record) => records.extend([(node, record)]),
            Err(why) => unreadable.extend([(node, why)]),
        }
    })
    .await?;
    Ok((records, unreadable))
}

fn node_change(
    Entry { node, goal, change, state, message, .. }: Entry,
    records: &BTreeMap<String, Record>,
) -> Option<NodeChange> {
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
        State::Changing if records.get(&node).is_some_and(|record| record.attempt.is_some()) => {
            "it is changing now".to_owned()
        }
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
        for obstacle in &self.obstacles {
            writeln!(text, "In the way: {}", printable(obstacle)).ok();
        }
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
