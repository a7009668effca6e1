//! Which pod meters each node.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{ContainerState, Pod};
use k8s_openapi::jiff::Timestamp;
use kube::api::ListParams;
use kube::{Api, Client, ResourceExt};
use nodewise_runtime::cluster::CallError;

use super::Access;
use crate::cluster;

/// Those of a `Kepler`, of a `PowerMonitor`, and of Kepler's own manifests and chart.
const SELECTOR: &str = "app.kubernetes.io/name in (kepler-exporter,power-monitor-exporter,kepler)";
const RESOURCE_LABEL: &str = "operator.sustainable-computing.io/internal";
const DEFAULT_PORT: u16 = 28282;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Exporter {
    pub node: String,
    pub namespace: String,
    pub pod: String,
    /// Why the pod cannot answer, if its status says so.
    pub trouble: Option<String>,
    /// On a lost node it is not, although it seems to run. To ask it may then take the whole timeout.
    pub is_ready: bool,
    /// When its counters were at zero.
    pub started: Option<Timestamp>,
    pub(super) port: u16,
    /// Set in the mode `rbac`.
    pub(super) protected: Option<Protected>,
}

/// The resource whose exporters need a token.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Protected {
    pub namespace: String,
    pub name: String,
}

impl Protected {
    /// The name in its certificate, and the audience of tokens for it.
    pub fn host_name(&self) -> String {
        format!("{}.{}.svc", self.name, self.namespace)
    }
}

/// One for each node that has any, sorted by node. A second would count the same energy again.
pub async fn find(client: &Client, access: &Access) -> anyhow::Result<Vec<Exporter>> {
    let (api, advice) = match &access.exporter_namespace {
        Some(namespace) => (Api::namespaced(client.clone(), namespace), "you need the right to list pods there"),
        None => (Api::all(client.clone()), "name the exporters' namespace with --exporter-namespace"),
    };
    let mut choice = Choice::default();
    match cluster::for_each(&api, ListParams::default().labels(SELECTOR), "exporters", |pod| choice.add(&pod)).await {
        Err(error) if error.downcast_ref().is_some_and(CallError::is_forbidden) => anyhow::bail!("{error:#}; {advice}"),
        result => result.map(|()| choice.finish()),
    }
}

#[derive(Default)]
struct Choice {
    /// With each, its flaws, the worst first.
    best: BTreeMap<String, ([bool; 4], Exporter)>,
}

impl Choice {
    fn add(&mut self, pod: &Pod) {
        let Some(exporter) = exporter(pod) else { return };
        let flaws = [
            pod.spec.as_ref().is_none_or(|spec| spec.host_pid != Some(true)),
            exporter.trouble.is_some(),
            pod.metadata.deletion_timestamp.is_some(),
            !pod.labels().contains_key(RESOURCE_LABEL),
        ];
        if self.best.get(&exporter.node).is_none_or(|(least, _)| flaws < *least) {
            self.best.insert(exporter.node.clone(), (flaws, exporter));
        }
    }

    fn finish(self) -> Vec<Exporter> {
        self.best.into_values().map(|(_, exporter)| exporter).collect()
    }
}

fn exporter(pod: &Pod) -> Option<Exporter> {
    pod.owner_references().iter().find(|owner| owner.kind == "DaemonSet")?;
    let (spec, namespace) = (pod.spec.as_ref()?, pod.namespace()?);
    let ports = || spec.containers.iter().flat_map(|container| container.ports.iter().flatten());
    let named = |name| ports().find(|port| port.name.as_deref() == Some(name));
    let port = named("https").or_else(|| named("http")).or_else(|| ports().next());
    let resource = named("https").and(pod.labels().get(RESOURCE_LABEL));
    let mut conditions = pod.status.iter().flat_map(|status| status.conditions.iter().flatten());
    Some(Exporter {
        node: spec.node_name.clone()?,
        pod: pod.name_any(),
        trouble: trouble(pod),
        started: states(pod).find_map(|state| Some(state.running.as_ref()?.started_at.as_ref()?.0)),
        port: port.and_then(|port| port.container_port.try_into().ok()).unwrap_or(DEFAULT_PORT),
        protected: resource.map(|name| Protected { namespace: namespace.clone(), name: name.clone() }),
        is_ready: conditions.any(|condition| condition.type_ == "Ready" && condition.status == "True"),
        namespace,
    })
}

fn states(pod: &Pod) -> impl Iterator<Item = &ContainerState> {
    let containers = pod.status.iter().flat_map(|status| status.container_statuses.iter().flatten());
    containers.filter_map(|container| container.state.as_ref())
}

fn trouble(pod: &Pod) -> Option<String> {
    let waiting = states(pod).find_map(|state| state.waiting.as_ref()?.reason.clone());
    let phase = pod.status.as_ref().and_then(|status| status.phase.as_deref()).unwrap_or("Pending");
    waiting.or_else(|| (phase != "Running").then(|| phase.to_owned()))
}

#[cfg(test)]
impl Exporter {
    pub fn on(node: &str, started: Timestamp) -> Self {
        let (node, namespace, pod) = (node.to_owned(), "nodewise".to_owned(), format!("kepler-{node}"));
        let (started, port) = (Some(started), DEFAULT_PORT);
        Self { node, namespace, pod, trouble: None, started, port, protected: None, is_ready: true }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn pod(namespace: &str, name: &str, node: &str, port: &str) -> Value {
        let owner = json!({"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "d", "uid": "1"});
        json!({
            "metadata": {"namespace": namespace, "name": name, "labels": {RESOURCE_LABEL: "pm"}, "ownerReferences": [owner]},
            "spec": {"nodeName": node, "hostPID": true, "containers": [{"name": "c", "ports": [{"name": port, "containerPort": 9}]}]},
            "status": {"phase": "Running"},
        })
    }

    fn choose(pods: impl IntoIterator<Item = Value>) -> Vec<Exporter> {
        let mut choice = Choice::default();
        pods.into_iter().for_each(|pod| choice.add(&serde_json::from_value(pod).unwrap()));
        choice.finish()
    }

    #[test]
    fn each_node_gets_the_one_pod_that_is_most_likely_to_answer() {
        let (mut failed, mut stray) = (pod("a", "failed", "n1", "http"), pod("a", "stray", "n3", "http"));
        failed["status"]["phase"] = json!("Failed");
        stray["metadata"]["ownerReferences"] = json!([]);
        let found = choose([failed, pod("a", "good", "n1", "http"), pod("b", "second", "n1", "http"), stray]);
        assert_eq!(found.iter().map(|found| (&*found.pod, found.port)).collect::<Vec<_>>(), [("good", 9)]);
    }

    #[test]
    fn a_pod_tells_whether_it_needs_a_token_and_whether_it_is_ready() {
        let mut ready = pod("a", "x", "n1", "https");
        ready["status"]["conditions"] = json!([{"type": "Ready", "status": "True"}]);
        let found = choose([ready, pod("b", "y", "n2", "http")]);
        assert_eq!(found[0].protected.as_ref().unwrap().host_name(), "pm.a.svc");
        assert!(found[0].is_ready && !found[1].is_ready && found[1].protected.is_none());
    }
}
