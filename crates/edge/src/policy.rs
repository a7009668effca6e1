//! A spec, checked, and what it wants of each node.

use std::collections::BTreeSet;

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use nodewise_api_yurt::names::SYSTEM_NAMESPACE;
use nodewise_api_yurt::{Component, Hub, Order, Role, Rollout, YurtClusterSpec};

use crate::selection::Selection;
use crate::{Goal, Node, digest};

pub(crate) const DEFAULT_TIMEOUT_SECONDS: u32 = 300;
/// They travel in one argument of the Job, for which Linux allows 128 KiB, and escaping may make them six times longer.
const MAX_EXTRA_ARGS_BYTES: usize = 16 * 1024;
/// An older hub lacks flags that we pass.
const OLDEST_HUB: (u32, u32) = (1, 7);

/// Every listener of the hub lends the node's identity to a caller that shows none, so they all stay on loopback.
const HUB_FLAGS: [(&str, &str); 5] = [
    ("bind-address", "127.0.0.1"),
    ("node-ip", "127.0.0.1"),
    ("profiling", "false"),
    ("namespace", SYSTEM_NAMESPACE),
    ("v", "2"),
];
/// No address for pods, and none of the filters that would send them there.
const FLAGS_WITHOUT_PODS: [(&str, &str); 2] = [
    ("enable-dummy-if", "false"),
    ("disabled-resource-filters", "masterservice,serviceenvupdater,forwardkubesvctraffic,inclusterconfig"),
];

/// A spec that has been checked.
pub struct Policy {
    cloud: Selection,
    edge: Selection,
    /// With a digest of each. A node adds its own flags.
    hubs: Vec<(Hub, String)>,
    has_pools: bool,
    max_unavailable: Share,
    pub(crate) max_failures: usize,
    pub(crate) timeout_seconds: u32,
    pub(crate) is_paused: bool,
    /// The resource is being deleted.
    pub(crate) is_final: bool,
    retry: String,
}

#[derive(Clone, Copy)]
enum Share {
    Nodes(usize),
    Percent(usize),
}

impl Policy {
    /// `retry` is the resource's retry annotation. An error names the field and the cause.
    pub fn new(spec: &YurtClusterSpec, retry: &str) -> Result<Self, String> {
        let tunnel = &spec.yurt_tunnel;
        let (cloud, edge) = (("yurtHub.cloud", &spec.yurt_hub.cloud), ("yurtHub.edge", &spec.yurt_hub.edge));
        let (server, agent) = (("yurtTunnel.server", &tunnel.server.component), ("yurtTunnel.agent", &tunnel.agent));
        for (path, component) in [cloud, edge, server, agent, ("yurtManager", &spec.yurt_manager)] {
            check(spec, component).map_err(|why| format!("spec.{path}: {why}"))?;
        }
        let hubs = [Role::Cloud, Role::Edge].into_iter().filter_map(|role| {
            Some(hub(spec, role, spec.hub(role)?).map_err(|why| format!("spec.yurtHub.{role}: {why}")))
        });
        Ok(Self {
            cloud: Selection::new(&spec.cloud_nodes).map_err(|why| format!("spec.cloudNodes.{why}"))?,
            edge: Selection::new(&spec.edge_nodes).map_err(|why| format!("spec.edgeNodes.{why}"))?,
            hubs: hubs.collect::<Result<_, _>>()?,
            has_pools: spec.manager().is_some(),
            max_unavailable: share(&spec.rollout)?,
            is_final: false,
            ..Self::for_deletion(spec, retry)
        })
    }

    /// For a resource that is being deleted: every node is to be plain, whatever is wrong with the spec.
    pub fn for_deletion(spec: &YurtClusterSpec, retry: &str) -> Self {
        let positive = |number: Option<i32>| number.filter(|number| *number > 0).map(i32::unsigned_abs);
        Self {
            cloud: Selection::default(),
            edge: Selection::default(),
            hubs: Vec::new(),
            has_pools: false,
            max_unavailable: share(&spec.rollout).unwrap_or(Share::Nodes(1)),
            max_failures: positive(spec.rollout.max_failures).map_or(1, |number| number as usize),
            timeout_seconds: positive(spec.rollout.timeout_seconds).unwrap_or(DEFAULT_TIMEOUT_SECONDS),
            is_paused: spec.paused,
            is_final: true,
            retry: retry.to_owned(),
        }
    }

    /// The Node labels that the selectors read.
    pub fn label_keys(&self) -> BTreeSet<String> {
        self.cloud.label_keys().chain(self.edge.label_keys()).map(str::to_owned).collect()
    }

    /// What a node is to be.
    pub fn goal(&self, name: &str, node: &Node) -> Goal {
        let is_edge = || self.edge.contains(name, node) && (!node.is_control_plane() || self.edge.lists(name));
        let role = if self.cloud.contains(name, node) { Some(Role::Cloud) } else { is_edge().then_some(Role::Edge) };
        let own = |common: &String| {
            let pool = node.pool().map(|pool| format!("{pool} {}", self.has_pools)).unwrap_or_default();
            digest(&format!("{common}\n{pool}\n{}", node.retry))
        };
        Goal { role, hub: self.hub_of(role).map(|(_, common)| own(common)) }
    }

    /// What the convertor is told, to bring a node to its goal.
    pub fn order(&self, name: &str, node: &Node, goal: &Goal) -> Order {
        let hub = self.hub_of(goal.role).map(|(hub, _)| {
            let mut hub = hub.clone();
            // Told to follow NodePools where there are none, a hub never gets ready.
            let follows_pools = (self.has_pools && node.pool().is_some()).to_string();
            let pool = node.pool().unwrap_or("default");
            for (flag, value) in [("node-name", name), ("nodepool-name", pool), ("enable-node-pool", &follows_pools)] {
                hub.flags.entry(flag.to_owned()).or_insert_with(|| value.to_owned());
            }
            hub
        });
        Order { node: name.to_owned(), hub, timeout_seconds: self.timeout_seconds }
    }

    fn hub_of(&self, role: Option<Role>) -> Option<&(Hub, String)> {
        self.hubs.iter().find(|(hub, _)| Some(hub.role) == role)
    }

    /// Changes whenever someone asks for a failed node to be tried again.
    pub(crate) fn retry_of(&self, node: &Node) -> String {
        digest(&format!("{}\n{}", self.retry, node.retry))
    }

    /// How many of so many nodes may change at once. A percentage is rounded up, as a DaemonSet's is.
    pub(crate) fn slots(&self, nodes: usize) -> usize {
        match self.max_unavailable {
            Share::Nodes(number) => number,
            Share::Percent(percent) => (nodes * percent).div_ceil(100),
        }
    }
}

fn share(rollout: &Rollout) -> Result<Share, String> {
    let positive = |text: &str| text.parse().ok().filter(|number: &usize| *number > 0);
    let share = match &rollout.max_unavailable {
        None => Some(Share::Nodes(1)),
        Some(IntOrString::Int(number)) => positive(&number.to_string()).map(Share::Nodes),
        Some(IntOrString::String(text)) => match text.strip_suffix('%') {
            Some(percent) => positive(percent).filter(|percent| *percent <= 100).map(Share::Percent),
            None => positive(text).map(Share::Nodes),
        },
    };
    share.ok_or_else(|| "spec.rollout.maxUnavailable must be a number from 1, or from 1% to 100%".to_owned())
}

fn check(spec: &YurtClusterSpec, component: &Component) -> Result<(), String> {
    let image = spec.image(component, "NAME");
    if image.len() > 512 || !image.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-/:@[]".contains(&byte)) {
        return Err(format!("{image:?} is no image reference"));
    }
    if component.extra_args.iter().map(|(name, value)| name.len() + value.len()).sum::<usize>() > MAX_EXTRA_ARGS_BYTES {
        return Err(format!("extraArgs may have {MAX_EXTRA_ARGS_BYTES} bytes"));
    }
    let flags = component.flags([]);
    if flags.len() < component.extra_args.len() {
        return Err("extraArgs has a flag twice, with and without dashes".to_owned());
    }
    for (name, value) in &flags {
        if name.is_empty() || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte)) {
            return Err(format!(
                "extraArgs has the key {name:?}, which is no flag's name; a value goes after the colon"
            ));
        } else if value.contains('\0') {
            return Err(format!("extraArgs.{name} has a NUL character, which no argument can hold"));
        }
    }
    Ok(())
}

fn hub(spec: &YurtClusterSpec, role: Role, component: &Component) -> Result<(Hub, String), String> {
    let image = spec.image(component, "yurthub");
    if version(&image).is_some_and(|version| version < OLDEST_HUB) {
        let (major, minor) = OLDEST_HUB;
        return Err(format!("{image} is older than v{major}.{minor}; remove or raise spec.yurtVersion and any tag"));
    }
    let extra = component.flags([]);
    if let Some(flag) = ["node-name", "working-mode"].into_iter().find(|flag| extra.contains_key(*flag)) {
        return Err(format!("extraArgs cannot set {flag}, which follows from the node and its role"));
    }
    let mode = role.to_string();
    let without_pods = FLAGS_WITHOUT_PODS.into_iter().filter(|_| !spec.yurt_hub.serve_pods);
    let mut flags = component.flags(HUB_FLAGS.into_iter().chain(without_pods).chain([("working-mode", mode.as_str())]));
    // With one of these left on, pods would be sent to an address at which nothing listens.
    let (filters, needed) = FLAGS_WITHOUT_PODS[1];
    if let Some(more) = extra.get(filters).filter(|_| !spec.yurt_hub.serve_pods) {
        flags.insert(filters.to_owned(), format!("{needed},{more}"));
    }
    let common = digest(&serde_json::json!([image, flags]).to_string());
    Ok((Hub { role, image, flags }, common))
}

/// The start of a tag such as `v1.7.0`.
fn version(image: &str) -> Option<(u32, u32)> {
    let tag = image.split('@').next()?.rsplit_once(':')?.1.strip_prefix('v')?;
    let mut numbers = tag.split(['.', '-']).map(str::parse);
    Some((numbers.next()?.ok()?, numbers.next()?.ok()?))
}
