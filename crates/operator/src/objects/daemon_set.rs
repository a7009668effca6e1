//! The exporter's pods.

use std::collections::BTreeMap;

use kube::api::DynamicObject;
use nodewise_api_kepler::MetricLevel;
use serde_json::{Value, json};

use super::config::{self, Config};
use super::{Exporter, node_selector, short_digest};
use crate::args::Settings;
use crate::cluster::{Kind, Wanted};

/// On the pods, so that a change to what they mount replaces them. A JSON object of digests.
const DIGESTS: &str = "kepler.system.sustainable.computing.io/mounted-digests";

/// The Secrets that exist, of those that the pods mount, by name.
pub type Secrets = BTreeMap<String, DynamicObject>;

struct Mount<'a> {
    secret: String,
    path: &'a str,
    read_only: bool,
    is_optional: bool,
}

pub fn build(
    exporter: &Exporter,
    settings: &Settings,
    config: &Config,
    secrets: &Secrets,
    live: Option<&DynamicObject>,
) -> Wanted {
    let (pods, mounts) = (&exporter.spec.deployment.common.pods, mounts(exporter));
    let mut volumes = vec![
        json!({"name": "sysfs", "hostPath": {"path": "/sys", "type": "Directory"}}),
        json!({"name": "cfm", "configMap": {"name": exporter.name}}),
    ];
    volumes.extend(mounts.iter().enumerate().map(|(index, mount)| {
        json!({"name": volume_name(index), "secret": {"secretName": mount.secret, "optional": mount.is_optional}})
    }));
    let mut pull_secrets: Vec<_> =
        settings.pull_secrets.iter().chain(pods.image_pull_secrets.iter().map(|secret| &secret.name)).collect();
    pull_secrets.sort_unstable();
    pull_secrets.dedup();

    let mut pod = json!({
        "containers": [container(exporter, settings, config, &mounts)],
        "enableServiceLinks": false,
        "hostPID": true,
        "imagePullSecrets": pull_secrets.iter().map(|name| json!({"name": name})).collect::<Value>(),
        "nodeSelector": node_selector(pods),
        "serviceAccountName": exporter.name,
        "tolerations": pods.tolerations,
        "volumes": volumes,
    });
    if let Some(affinity) = &pods.affinity {
        pod["affinity"] = json!(affinity);
    }
    if let Some(class) = &pods.priority_class_name {
        pod["priorityClassName"] = json!(class);
    }
    let annotations = json!({DIGESTS: digests(config, &mounts, secrets, live)});
    let spec = json!({
        "selector": {"matchLabels": exporter.pod_labels()},
        "template": {"metadata": {"labels": exporter.pod_labels(), "annotations": annotations}, "spec": pod},
        // One node at a time would take hours on a large cluster, and one dead node would stop the rollout.
        "updateStrategy": {"type": "RollingUpdate", "rollingUpdate": {"maxUnavailable": "10%"}},
    });
    exporter.object(exporter.key(Kind::DaemonSet), json!({"spec": spec}))
}

fn mounts(exporter: &Exporter) -> Vec<Mount<'_>> {
    let needed = |secret, path| Mount { secret, path, read_only: true, is_optional: false };
    let tls = exporter.is_protected().then(|| needed(exporter.tls_secret().name, config::TLS_DIRECTORY));
    let redfish = exporter.spec.redfish.iter().map(|spec| needed(spec.secret_ref.clone(), config::REDFISH_DIRECTORY));
    let listed = exporter.spec.deployment.secrets.iter().map(|secret| Mount {
        secret: secret.name.clone(),
        path: &secret.mount_path,
        read_only: secret.read_only,
        is_optional: true,
    });
    tls.into_iter().chain(redfish).chain(listed).collect()
}

/// A Secret's own name need not be fit for a volume, or be listed only once.
fn volume_name(index: usize) -> String {
    format!("secret-{index}")
}

/// A Secret that has gone keeps its last digest: the running pods have read it, and new ones could not.
fn digests(config: &Config, mounts: &[Mount], secrets: &Secrets, live: Option<&DynamicObject>) -> String {
    let earlier = live.and_then(|live| live.data["spec"]["template"]["metadata"]["annotations"][DIGESTS].as_str());
    let earlier: BTreeMap<String, String> =
        earlier.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default();
    let mut digests = BTreeMap::from([("config".to_owned(), short_digest(&config.object.body))]);
    for mount in mounts {
        let key = format!("secret/{}", mount.secret);
        // With the UID, someone who may read only pods cannot test guesses of a password.
        let present = secrets.get(&mount.secret).map(|secret| json!([secret.metadata.uid, secret.data["data"]]));
        if let Some(digest) = present.as_ref().map(short_digest).or_else(|| earlier.get(&key).cloned()) {
            digests.insert(key, digest);
        }
    }
    json!(digests).to_string()
}

fn container(exporter: &Exporter, settings: &Settings, config: &Config, mounts: &[Mount]) -> Value {
    let deployment = &exporter.spec.deployment;
    let (port, port_name) = (deployment.common.port, exporter.scheme());
    let probe = |path: &str, period: u32, failures: u32| {
        let mut probe = json!({"periodSeconds": period, "timeoutSeconds": 5, "failureThreshold": failures});
        if config.has_users_web_file {
            probe["tcpSocket"] = json!({"port": port_name});
        } else {
            probe["httpGet"] = json!({"path": path, "port": port_name, "scheme": port_name.to_uppercase()});
        }
        probe
    };
    let mut volume_mounts = vec![
        // Runtimes hide powercap in a container's own /sys.
        json!({"name": "sysfs", "mountPath": config::SYSFS, "readOnly": true}),
        json!({"name": "cfm", "mountPath": config::DIRECTORY, "readOnly": true}),
    ];
    volume_mounts.extend(mounts.iter().enumerate().map(
        |(index, mount)| json!({"name": volume_name(index), "mountPath": mount.path, "readOnly": mount.read_only}),
    ));
    let default_resources = || json!({"requests": {"cpu": "5m", "memory": "32Mi"}, "limits": {"memory": "256Mi"}});
    json!({
        "name": exporter.name,
        "image": deployment.image,
        "imagePullPolicy": settings.pull_policy,
        "command": ["/usr/bin/nodewise-exporter"],
        // The port is not in the file, which a pod of the old spec would read if it restarted during a rollout.
        "args": [format!("--config.file={}/{}", config::DIRECTORY, config::KEY), format!("--web.listen-address=:{port}")],
        "env": [{"name": "NODE_NAME", "valueFrom": {"fieldRef": {"apiVersion": "v1", "fieldPath": "spec.nodeName"}}}],
        "ports": [{"name": port_name, "containerPort": port}],
        "startupProbe": probe("/readyz", 1, 120),
        "readinessProbe": probe("/readyz", 30, 3),
        "livenessProbe": probe("/healthz", 60, 3),
        "resources": deployment.common.pods.resources.as_ref().map_or_else(default_resources, |asked| json!(asked)),
        // It is root only because RAPL's files are root's, and because Kubernetes gives capabilities to no other user.
        "securityContext": {
            "privileged": false,
            "allowPrivilegeEscalation": false,
            "readOnlyRootFilesystem": true,
            "runAsUser": 0,
            "capabilities": {"add": capabilities(exporter), "drop": ["ALL"]},
        },
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "volumeMounts": volume_mounts,
    })
}

pub fn capabilities(exporter: &Exporter) -> Vec<&'static str> {
    let for_the_exe_label = exporter.levels().contains(&MetricLevel::Process).then_some("SYS_PTRACE");
    let for_a_low_port = (exporter.spec.deployment.common.port < 1024).then_some("NET_BIND_SERVICE");
    ["BPF", "PERFMON"].into_iter().chain(for_the_exe_label).chain(for_a_low_port).collect()
}
