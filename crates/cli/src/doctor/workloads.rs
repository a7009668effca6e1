//! The little that matters of the components' Deployments, DaemonSets and pods.

use k8s_openapi::api::apps::v1::{DaemonSet, Deployment};
use k8s_openapi::api::core::v1::{ContainerStatus, Pod, PodTemplateSpec};
use kube::ResourceExt;
use kube::api::ObjectMeta;
use nodewise_api_yurt::names::COMPONENT_LABEL;
use nodewise_edge::shortened;
use nodewise_runtime::flags;

use super::report::quoted;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Component {
    Operator,
    Master,
    Worker,
    Exporter,
}

impl Component {
    pub const ALL: [Self; 4] = [Self::Operator, Self::Master, Self::Worker, Self::Exporter];

    pub fn name(self) -> &'static str {
        match self {
            Self::Operator => "operator",
            Self::Master => "master",
            Self::Worker => "worker",
            Self::Exporter => "exporter",
        }
    }

    pub fn of(metadata: &ObjectMeta) -> Option<Self> {
        let label = metadata.labels.as_ref()?.get(COMPONENT_LABEL)?;
        Self::ALL.into_iter().find(|component| component.name() == label)
    }
}

#[derive(Clone, Debug)]
pub struct Workload {
    pub component: Component,
    pub namespace: String,
    /// As kubectl takes it, such as `deployment/nodewise-master`.
    pub name: String,
    pub release: Option<String>,
    pub version: Option<String>,
    pub image: String,
    pub command_line: Vec<String>,
    pub wanted: i32,
    pub ready: i32,
    pub updated: i32,
}

impl Workload {
    pub fn of_deployment(deployment: Deployment) -> Option<Self> {
        let (spec, status) = (deployment.spec?, deployment.status.unwrap_or_default());
        let counts = [spec.replicas, status.ready_replicas, status.updated_replicas].map(Option::unwrap_or_default);
        Self::new("deployment", deployment.metadata, spec.template, counts)
    }

    pub fn of_daemon_set(set: DaemonSet) -> Option<Self> {
        let status = set.status.unwrap_or_default();
        let counts =
            [status.desired_number_scheduled, status.number_ready, status.updated_number_scheduled.unwrap_or(0)];
        Self::new("daemonset", set.metadata, set.spec?.template, counts)
    }

    fn new(kind: &str, metadata: ObjectMeta, pod: PodTemplateSpec, [wanted, ready, updated]: [i32; 3]) -> Option<Self> {
        let (component, container) = (Component::of(&metadata)?, pod.spec?.containers.into_iter().next()?);
        let mut labels = metadata.labels?;
        Some(Self {
            component,
            namespace: metadata.namespace?,
            name: format!("{kind}/{}", metadata.name?),
            release: labels.remove("app.kubernetes.io/instance"),
            version: labels.remove("app.kubernetes.io/version"),
            image: container.image.unwrap_or_default(),
            command_line: container.command.into_iter().chain(container.args).flatten().collect(),
            wanted,
            ready,
            updated,
        })
    }

    /// Whether its command line turns this switch on.
    pub fn has(&self, switch: &str) -> bool {
        let rest = self
            .command_line
            .iter()
            .filter_map(|word| word.strip_prefix('-')?.trim_start_matches('-').strip_prefix(switch));
        let mut values = rest.filter_map(|rest| if rest.is_empty() { Some("true") } else { rest.strip_prefix('=') });
        values.next_back().map(flags::boolean) == Some(Ok(true))
    }

    pub fn kubectl(&self, verb: &str) -> String {
        format!("kubectl -n {} {verb} {}", self.namespace, self.name)
    }

    /// The command that applies the chart to its release again.
    pub fn helm_upgrade(&self) -> String {
        let release = quoted(self.release.as_deref().unwrap_or("nodewise"));
        format!("helm upgrade {release} charts/nodewise -n {} --reset-then-reuse-values", self.namespace)
    }
}

/// A component's pod.
pub struct Member {
    pub component: Component,
    pub namespace: String,
    pub name: String,
    pub node: String,
    pub trouble: Option<Trouble>,
}

pub struct Trouble {
    /// Kubernetes' word, such as `ImagePullBackOff`.
    pub reason: String,
    pub detail: String,
    pub has_crashed: bool,
}

impl Member {
    /// Nothing for a pod that is on its way out, or has ended and been replaced.
    pub fn of(pod: &Pod) -> Option<Self> {
        let status = pod.status.as_ref()?;
        if pod.metadata.deletion_timestamp.is_some() || matches!(status.phase.as_deref(), Some("Failed" | "Succeeded"))
        {
            return None;
        }
        let unscheduled = || {
            let mut conditions = status.conditions.iter().flatten();
            let stuck =
                conditions.find(|condition| condition.type_ == "PodScheduled" && condition.status == "False")?;
            let detail = shortened(stuck.message.as_deref().unwrap_or_default());
            Some(Trouble { reason: stuck.reason.clone()?, detail, has_crashed: false })
        };
        Some(Self {
            component: Component::of(&pod.metadata)?,
            namespace: pod.namespace()?,
            name: pod.name_any(),
            node: pod.spec.as_ref()?.node_name.clone().unwrap_or_default(),
            trouble: status.container_statuses.iter().flatten().find_map(trouble).or_else(unscheduled),
        })
    }
}

/// The last line that tells of an error, or else the last of all.
fn last_words(log: &str) -> Option<&str> {
    let mut lines = log.trim_end().lines();
    lines.clone().rfind(|line| line.to_lowercase().contains("error")).or_else(|| lines.next_back())
}

/// A crash loop shows now as a container that waits, and now as one that has ended.
fn trouble(container: &ContainerStatus) -> Option<Trouble> {
    let state = container.state.as_ref()?;
    let reason = state.waiting.as_ref().and_then(|waiting| waiting.reason.as_deref());
    let earlier = container.last_state.as_ref().filter(|_| reason == Some("CrashLoopBackOff"));
    if let Some(end) = earlier.unwrap_or(state).terminated.as_ref() {
        let last_words = end.message.as_deref().and_then(last_words);
        let reason = format!("crashes ({}, status {})", end.reason.as_deref().unwrap_or("Error"), end.exit_code);
        return Some(Trouble { reason, detail: shortened(last_words.unwrap_or_default()), has_crashed: true });
    }
    let reason = reason.filter(|reason| !matches!(*reason, "ContainerCreating" | "PodInitializing"))?.to_owned();
    let detail = shortened(state.waiting.as_ref()?.message.as_deref().unwrap_or_default());
    Some(Trouble { reason, detail, has_crashed: false })
}
