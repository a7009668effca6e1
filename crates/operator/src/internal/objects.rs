//! The objects of one exporter, as pure functions of its `KeplerInternal`.

use std::collections::BTreeMap;

use k8s_openapi::api::apps::v1::{DaemonSet, DaemonSetSpec, DaemonSetUpdateStrategy, RollingUpdateDaemonSet};
use k8s_openapi::api::core::v1::{
    Capabilities, Container, ContainerPort, EnvVar, EnvVarSource, HTTPGetAction, HostPathVolumeSource,
    LocalObjectReference, ObjectFieldSelector, PodSpec, PodTemplateSpec, Probe, ResourceRequirements, SecurityContext,
    Service, ServiceAccount, ServicePort, ServiceSpec, Volume, VolumeMount,
};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::api::ObjectMeta;
use kube::{Resource, ResourceExt};
use nodewise_api_kepler::{KeplerInternal, MetricLevel};

use crate::context::Settings;

pub const MANAGED_BY: (&str, &str) = ("app.kubernetes.io/managed-by", "kepler-operator");
const INTERNAL_LABEL: &str = "operator.sustainable-computing.io/internal";
const PORT_NAME: &str = "http";

/// Whether an object was made, by either operator, for a KeplerInternal of this name.
pub fn is_for(object: &impl Resource, internal: &KeplerInternal) -> bool {
    object.labels().get(INTERNAL_LABEL) == internal.metadata.name.as_ref()
}

pub fn strings(texts: &[&str]) -> Vec<String> {
    texts.iter().map(|&text| text.to_owned()).collect()
}

/// These are upstream's, to the letter: users' monitors select by them, and a DaemonSet's selector cannot change.
fn labels(internal: &KeplerInternal) -> BTreeMap<String, String> {
    let name = internal.name_any();
    let pairs = [
        MANAGED_BY,
        ("app.kubernetes.io/component", "exporter"),
        ("app.kubernetes.io/part-of", &name),
        (INTERNAL_LABEL, &name),
    ];
    pairs.map(|(key, value)| (key.to_owned(), value.to_owned())).into()
}

fn pod_labels(internal: &KeplerInternal) -> BTreeMap<String, String> {
    let mut labels = labels(internal);
    labels.insert("app.kubernetes.io/name".to_owned(), "kepler-exporter".to_owned());
    labels
}

fn metadata(internal: &KeplerInternal) -> ObjectMeta {
    ObjectMeta {
        name: Some(internal.name_any()),
        namespace: Some(internal.spec.exporter.deployment.namespace.clone()),
        labels: Some(labels(internal)),
        owner_references: internal.controller_owner_ref(&()).map(|owner| vec![owner]),
        ..ObjectMeta::default()
    }
}

pub fn service_account(internal: &KeplerInternal) -> ServiceAccount {
    ServiceAccount { metadata: metadata(internal), ..ServiceAccount::default() }
}

pub fn service(internal: &KeplerInternal) -> Service {
    let port = ServicePort {
        name: Some(PORT_NAME.to_owned()),
        port: internal.spec.exporter.deployment.common.port,
        target_port: Some(IntOrString::String(PORT_NAME.to_owned())),
        ..ServicePort::default()
    };
    let spec = ServiceSpec {
        cluster_ip: Some("None".to_owned()),
        selector: Some(pod_labels(internal)),
        ports: Some(vec![port]),
        ..ServiceSpec::default()
    };
    Service { metadata: metadata(internal), spec: Some(spec), status: None }
}

pub fn daemon_set(internal: &KeplerInternal, settings: &Settings) -> DaemonSet {
    let deployment = &internal.spec.exporter.deployment.common.pods;
    let mut node_selector = BTreeMap::from([("kubernetes.io/os".to_owned(), "linux".to_owned())]);
    node_selector.extend(deployment.node_selector.clone());
    let secrets = settings.pull_secrets.iter().map(|name| LocalObjectReference { name: name.clone() });
    let sysfs = HostPathVolumeSource { path: "/sys".to_owned(), type_: Some("Directory".to_owned()) };
    let pod = PodSpec {
        containers: vec![container(internal, settings)],
        host_pid: Some(true),
        image_pull_secrets: Some(secrets.collect()),
        node_selector: Some(node_selector),
        service_account_name: Some(internal.name_any()),
        tolerations: Some(deployment.tolerations.clone()),
        volumes: Some(vec![Volume { name: "sysfs".to_owned(), host_path: Some(sysfs), ..Volume::default() }]),
        ..PodSpec::default()
    };
    // One node at a time would take hours on a large cluster, and one dead node would stop the rollout.
    let rollout =
        RollingUpdateDaemonSet { max_unavailable: Some(IntOrString::String("10%".to_owned())), max_surge: None };
    let spec = DaemonSetSpec {
        selector: LabelSelector { match_labels: Some(pod_labels(internal)), match_expressions: None },
        template: PodTemplateSpec {
            metadata: Some(ObjectMeta { labels: Some(pod_labels(internal)), ..ObjectMeta::default() }),
            spec: Some(pod),
        },
        update_strategy: Some(DaemonSetUpdateStrategy {
            type_: Some("RollingUpdate".to_owned()),
            rolling_update: Some(rollout),
        }),
        ..DaemonSetSpec::default()
    };
    DaemonSet { metadata: metadata(internal), spec: Some(spec), status: None }
}

fn container(internal: &KeplerInternal, settings: &Settings) -> Container {
    let exporter = &internal.spec.exporter;
    let port = exporter.deployment.common.port;
    let levels = if exporter.metric_levels.is_empty() { &MetricLevel::DEFAULTS[..] } else { &exporter.metric_levels };
    let mut args = strings(&["--kube.enable", "--host.sysfs=/host/sys", &format!("--web.listen-address=:{port}")]);
    args.extend(levels.iter().map(|level| format!("--metrics={level:?}").to_lowercase()));

    let node_name = ObjectFieldSelector { field_path: "spec.nodeName".to_owned(), api_version: Some("v1".to_owned()) };
    let node_name = EnvVarSource { field_ref: Some(node_name), ..EnvVarSource::default() };
    let quantities = |pairs: &[(&str, &str)]| {
        pairs.iter().map(|&(name, amount)| (name.to_owned(), Quantity(amount.to_owned()))).collect()
    };
    Container {
        name: internal.name_any(),
        image: Some(exporter.deployment.image.clone()),
        image_pull_policy: Some(settings.pull_policy.clone()),
        command: Some(strings(&["/usr/bin/nodewise-exporter"])),
        args: Some(args),
        env: Some(vec![EnvVar { name: "NODE_NAME".to_owned(), value: None, value_from: Some(node_name) }]),
        ports: Some(vec![ContainerPort {
            name: Some(PORT_NAME.to_owned()),
            container_port: port,
            ..ContainerPort::default()
        }]),
        liveness_probe: Some(probe("/healthz", 60)),
        readiness_probe: Some(probe("/readyz", 30)),
        startup_probe: Some(Probe { failure_threshold: Some(120), ..probe("/readyz", 1) }),
        resources: Some(ResourceRequirements {
            requests: Some(quantities(&[("cpu", "5m"), ("memory", "32Mi")])),
            limits: Some(quantities(&[("memory", "256Mi")])),
            claims: None,
        }),
        security_context: Some(security_context(levels)),
        // Runtimes hide powercap in a container's own /sys.
        volume_mounts: Some(vec![VolumeMount {
            name: "sysfs".to_owned(),
            mount_path: "/host/sys".to_owned(),
            read_only: Some(true),
            ..VolumeMount::default()
        }]),
        ..Container::default()
    }
}

fn probe(path: &str, period_seconds: i32) -> Probe {
    let get = HTTPGetAction {
        path: Some(path.to_owned()),
        port: IntOrString::String(PORT_NAME.to_owned()),
        ..HTTPGetAction::default()
    };
    Probe { http_get: Some(get), period_seconds: Some(period_seconds), timeout_seconds: Some(5), ..Probe::default() }
}

/// It is root only because RAPL's files are root's, and because Kubernetes gives capabilities to no other user.
fn security_context(levels: &[MetricLevel]) -> SecurityContext {
    let mut capabilities = strings(&["BPF", "PERFMON"]);
    if levels.contains(&MetricLevel::Process) {
        // For the `exe` label.
        capabilities.push("SYS_PTRACE".to_owned());
    }
    SecurityContext {
        privileged: Some(false),
        allow_privilege_escalation: Some(false),
        read_only_root_filesystem: Some(true),
        run_as_user: Some(0),
        capabilities: Some(Capabilities { add: Some(capabilities), drop: Some(strings(&["ALL"])) }),
        ..SecurityContext::default()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn pod(exporter: &Value) -> Value {
        let internal = KeplerInternal::new("kepler", serde_json::from_value(json!({"exporter": exporter})).unwrap());
        serde_json::to_value(daemon_set(&internal, &Settings::default())).unwrap()["spec"]["template"]["spec"].take()
    }

    #[test]
    fn the_spec_reaches_the_pod() {
        let deployment =
            json!({"image": "i", "namespace": "n", "port": 9000, "nodeSelector": {"a": "b"}, "tolerations": []});
        let pod = pod(&json!({"deployment": deployment}));
        assert_eq!(pod["nodeSelector"], json!({"a": "b", "kubernetes.io/os": "linux"}));
        assert_eq!(pod["tolerations"], json!([]));
        assert_eq!(pod["containers"][0]["ports"][0]["containerPort"], 9000);
        assert_eq!(pod["containers"][0]["args"][2], "--web.listen-address=:9000");
    }

    #[test]
    fn only_process_series_bring_the_right_to_inspect_processes() {
        for (levels, wanted) in
            [(json!([]), json!(["BPF", "PERFMON"])), (json!(["process"]), json!(["BPF", "PERFMON", "SYS_PTRACE"]))]
        {
            let pod = pod(&json!({"deployment": {"image": "i", "namespace": "n"}, "metricLevels": levels}));
            assert_eq!(
                pod["containers"][0]["securityContext"]["capabilities"],
                json!({"add": wanted, "drop": ["ALL"]})
            );
        }
    }
}
