//! yurt-manager, with the controllers for pools and their workloads, and none that converts or evicts.

use std::iter::once;

use kube::api::DynamicObject;
use nodewise_api_yurt::names::SYSTEM_NAMESPACE;
use nodewise_api_yurt::{Component, Flags, YurtClusterSpec};
use serde_json::{Value, json};

use super::objects::{Program, account_subject, container_flags, not_at_the_edge, on_nodes};
use super::pieces::{Care, Piece};
use super::tunnel::CONTROL_PLANE;
use crate::cluster::{Key, Kind};
use crate::error::Error;

pub const MANAGER: Program = Program("yurt-manager");
pub const POOLS: &str = "nodepools";
/// The plurals of the kinds that its controllers serve.
pub const KINDS: [&str; 3] = [POOLS, "nodebuckets", "yurtappsets"];

/// A controller has a name, and a short one that `--controllers` takes too.
pub type Controller = [&'static str; 2];
pub const NODE_CONVERSION: Controller = ["yurt-node-conversion-controller", "yurtnodeconversion"];
const NODE_LIFECYCLE: Controller = ["node-life-cycle-controller", "nodelifecycle"];
const POD_BINDING: Controller = ["pod-binding-controller", "podbinding"];

/// Those that run by default.
const CONTROLLERS: [&str; 7] = [
    "daemon-pod-updater-controller",
    "node-bucket-controller",
    "nodepool-controller",
    POD_BINDING[0],
    "service-topology-endpoints-controller",
    "service-topology-endpointslice-controller",
    "yurt-app-set-controller",
];
/// It never asks who wants a certificate, so any node could get another's. It runs only if the spec names it.
const CSR_APPROVER: Controller = ["csr-approver-controller", "csrapprover"];

const GROUP: &str = "apps.openyurt.io";
const DEFINITIONS: &str = "https://raw.githubusercontent.com/openyurtio/openyurt/v1.7.0/charts/yurt-manager/crds";
const SERVICE: &str = "yurt-manager-webhook-service";
const HEALTH_PORT: u16 = 10272;
const WEBHOOK_PORT: u16 = 10273;

pub fn definition(plural: &str) -> Key {
    Kind::CustomResourceDefinition.named(&format!("{plural}.{GROUP}"))
}

pub fn missing_definitions(plurals: &[&str]) -> Error {
    let files: Vec<_> = plurals.iter().map(|plural| format!("-f {DEFINITIONS}/{GROUP}_{plural}.yaml")).collect();
    Error::Invalid(format!("OpenYurt's CRDs are missing; run `kubectl apply --server-side {}`", files.join(" ")))
}

pub fn pieces(spec: &YurtClusterSpec, component: &Component) -> Vec<Piece> {
    let flags = flags(component);
    let has_approver = flags.get("controllers").is_some_and(|list| selects(list, CSR_APPROVER));
    // Each controller writes as an account of its own, for which the manager gets tokens.
    let account_of = |controller: &str| format!("{}-{controller}", MANAGER.0);
    let accounts: Vec<_> = once(MANAGER.0.to_owned()).chain(CONTROLLERS.map(account_of)).collect();
    let subjects: Vec<_> = accounts.iter().map(|account| account_subject(account)).collect();
    let (approver, manager) = (account_of(CSR_APPROVER[0]), account_subject(MANAGER.0));
    let port = json!([{"name": "https", "port": 443, "targetPort": WEBHOOK_PORT}]);

    let mut pieces: Vec<_> = accounts.iter().map(|account| MANAGER.account(account)).collect();
    pieces.extend([
        MANAGER.account(&approver).only_if(has_approver),
        MANAGER.lease(MANAGER.0),
        MANAGER.cluster_binding("nodewise-yurt-manager", &subjects),
        MANAGER.local_binding("nodewise-yurt-manager-system", std::slice::from_ref(&manager)),
        MANAGER
            .cluster_binding("nodewise-yurt-manager-certificates", &[manager, account_subject(&approver)])
            .only_if(has_approver),
        MANAGER.service(SERVICE, "ClusterIP", &port),
    ]);
    pieces.extend(webhooks());
    pieces.push(deployment(&spec.image(component, MANAGER.0), &flags));
    pieces
}

fn flags(component: &Component) -> Flags {
    let controllers = CONTROLLERS.join(",");
    let built_in = [("v", "2"), ("working-namespace", SYSTEM_NAMESPACE), ("controllers", &controllers)];
    // The metrics' port also serves Go's profiler, to anyone.
    let mut flags = container_flags(component, &[&built_in[..], &[("metrics-addr", "0")]].concat());
    // The first mention counts, so no list of the user's can undo these. The Node webhook would refuse our label.
    let fixed = [
        ("controllers", format!("-{},-{}", NODE_CONVERSION[0], NODE_LIFECYCLE[0])),
        ("disable-independent-webhooks", "node,pod".to_owned()),
    ];
    for (name, first) in fixed {
        let list = flags.entry(name.to_owned()).or_default();
        *list = if list.is_empty() { first } else { format!("{first},{list}") };
    }
    flags
}

fn deployment(image: &str, flags: &Flags) -> Piece {
    let probe = |path: &str| json!({"httpGet": {"path": path, "port": HEALTH_PORT}, "timeoutSeconds": 5});
    let mut container = MANAGER.container(image, flags, "128Mi");
    // Each pod makes its own authority for the webhooks, so it needs no Secret, and only one pod may run.
    container["env"] = json!([{"name": "WEBHOOK_CERT_WRITER", "value": "fs"}]);
    container["startupProbe"] = probe("/healthz");
    container["startupProbe"]["periodSeconds"] = 2.into();
    container["startupProbe"]["failureThreshold"] = 90.into();
    container["livenessProbe"] = probe("/healthz");
    container["readinessProbe"] = probe("/readyz");
    let mut affinity = on_nodes(&[not_at_the_edge()]);
    affinity["nodeAffinity"]["preferredDuringSchedulingIgnoredDuringExecution"] =
        json!([{"weight": 100, "preference": {"matchExpressions": [{"key": CONTROL_PLANE, "operator": "Exists"}]}}]);
    let pod = json!({
        "priorityClassName": "system-cluster-critical",
        "affinity": affinity,
        "tolerations": [{"key": CONTROL_PLANE, "operator": "Exists", "effect": "NoSchedule"}],
        "containers": [container],
    });
    MANAGER.workload(Kind::Deployment, json!({"replicas": 1, "strategy": {"type": "Recreate"}}), pod)
}

/// The manager fills each configuration in from this annotation, so no webhook is called before it has once run.
fn webhooks() -> [Piece; 2] {
    let configuration = |kind: Kind, name: &str, webhooks: &[Value]| {
        let piece = MANAGER.piece(kind.named(name), Care::Exact, json!({}));
        piece.annotated("yurt-manager-template", &json!(webhooks).to_string())
    };
    let (pools, sets) = ([GROUP, "v1beta2", "nodepool"], [GROUP, "v1beta1", "yurtappset"]);
    let mutating = [
        webhook("mutate", pools, &["CREATE"]),
        webhook("mutate", sets, &["CREATE", "UPDATE"]),
        // These keep the addresses of a cut-off node's pods ready.
        webhook("mutate", ["", "v1", "endpoints"], &["UPDATE"]),
        webhook("mutate", ["discovery.k8s.io", "v1", "endpointslice"], &["UPDATE"]),
    ];
    let validating =
        [webhook("validate", pools, &["CREATE", "UPDATE", "DELETE"]), webhook("validate", sets, &["CREATE", "UPDATE"])];
    [
        configuration(Kind::MutatingWebhookConfiguration, "yurt-manager-mutating-webhook-configuration", &mutating),
        configuration(
            Kind::ValidatingWebhookConfiguration,
            "yurt-manager-validating-webhook-configuration",
            &validating,
        ),
    ]
}

/// While the manager is down, only writes of its own kinds fail.
fn webhook(verb: &str, [group, version, kind]: [&str; 3], operations: &[&str]) -> Value {
    let prefix = if group.is_empty() { "core.openyurt.io" } else { group }.replace('.', "-");
    let path = format!("/{verb}-{prefix}-{version}-{kind}");
    let plural = format!("{}s", kind.trim_end_matches('s'));
    let (failure_policy, timeout) = if group == GROUP { ("Fail", 10) } else { ("Ignore", 2) };
    json!({
        "name": format!("{verb}.{plural}.openyurt.io"),
        "clientConfig": {"service": {"namespace": SYSTEM_NAMESPACE, "name": SERVICE, "path": path}},
        "rules": [{"apiGroups": [group], "apiVersions": [version], "resources": [plural], "operations": operations}],
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "failurePolicy": failure_policy,
        "timeoutSeconds": timeout,
    })
}

/// As the manager reads `--controllers`: the first mention decides, and else a star.
fn selects(list: &str, controller: Controller) -> bool {
    let mut mentions = list.split(',').filter(|entry| controller.contains(&entry.trim_start_matches('-')));
    mentions.next().map_or_else(|| list.split(',').any(|entry| entry == "*"), |entry| !entry.starts_with('-'))
}

pub fn containers(deployment: &DynamicObject) -> impl Iterator<Item = &Value> {
    deployment.data["spec"]["template"]["spec"]["containers"].as_array().into_iter().flatten()
}

/// All that a Deployment passes for a flag that takes a list.
pub fn list_flag(deployment: &DynamicObject, name: &str) -> String {
    let lists = containers(deployment).flat_map(|container| [&container["command"], &container["args"]]);
    let mut words = lists.filter_map(Value::as_array).flatten().filter_map(Value::as_str);
    let mut values = Vec::new();
    while let Some(word) = words.next() {
        match word.strip_prefix("--").and_then(|flag| flag.strip_prefix(name)) {
            Some("") => values.extend(words.next()),
            Some(rest) => values.extend(rest.strip_prefix('=')),
            None => {}
        }
    }
    values.join(",")
}

pub fn runs(deployment: &DynamicObject, controller: Controller) -> bool {
    selects(&list_flag(deployment, "controllers"), controller)
}

pub fn keeps_pods(deployment: &DynamicObject) -> bool {
    deployment.data["status"]["readyReplicas"].as_u64().is_some_and(|ready| ready > 0) && runs(deployment, POD_BINDING)
}
