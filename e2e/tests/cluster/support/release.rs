//! The Helm release, and the state of what it runs.

use std::sync::Mutex;

use serde_json::Value;

use super::objects::try_list;
use super::proxy::raw;
use super::{attempt, eventually, eventually_equal, get, list, name, nodes, run};

pub const IMAGE: &str = "localhost/nodewise";
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The release's [`fingerprint`] when it was last brought to its defaults, if it has been given no values since.
static DEFAULTS: Mutex<Option<String>> = Mutex::new(None);

/// Installs or upgrades the release, with these flags on top of the defaults.
pub fn try_deploy(chart: &str, flags: &str) -> Result<String, String> {
    *DEFAULTS.lock().unwrap() = None;
    let place = "-n nodewise --create-namespace";
    attempt(
        &format!(
            "helm upgrade --install nodewise {chart} {place} --reset-values --set image.repository={IMAGE} {flags}"
        ),
        "",
    )
}

#[track_caller]
pub fn deploy(flags: &str) {
    try_deploy("charts/nodewise", flags).unwrap();
}

#[track_caller]
pub fn deploy_defaults() {
    let known = DEFAULTS.lock().unwrap().clone();
    if known.is_none() || known != fingerprint() {
        deploy("");
        *DEFAULTS.lock().unwrap() = fingerprint();
    }
    wait_until_working();
}

/// It changes when one of the release's objects is made again or gets another spec.
fn fingerprint() -> Option<String> {
    let kinds = "keplers,deployments,daemonsets,configmaps,roles,rolebindings,clusterroles,clusterrolebindings";
    let ours = "-n nodewise -l app.kubernetes.io/instance=nodewise";
    let identity = |object: &Value| format!("{} {} ", object["metadata"]["uid"], object["metadata"]["generation"]);
    Some(try_list(&format!("{kinds} {ours}")).ok()?.iter().map(identity).collect())
}

#[track_caller]
pub fn wait_until_working() {
    for workload in ["deployment/nodewise-operator", "deployment/nodewise-master", "daemonset/nodewise-worker"] {
        wait_for_rollout(workload);
    }
    wait_for_condition("kepler kepler", "Available", "True DaemonSetReady");
    for node in nodes::names() {
        eventually_equal(|| nodes::labels(&node).contains_key(&nodes::feature("kernel-version.full")), &true);
    }
}

/// As `kubectl rollout status` does.
#[track_caller]
pub fn wait_for_rollout(workload: &str) {
    eventually(|| {
        let object = get(&format!("-n nodewise {workload}"));
        let (status, count) = (&object["status"], |value: &Value| value.as_u64().unwrap_or(0));
        let (wanted, fields) = if object["kind"] == "DaemonSet" {
            (&status["desiredNumberScheduled"], &["updatedNumberScheduled", "numberAvailable"][..])
        } else {
            (&object["spec"]["replicas"], &["updatedReplicas", "replicas", "availableReplicas"][..])
        };
        let is_done = status["observedGeneration"] == object["metadata"]["generation"]
            && fields.iter().all(|field| count(&status[field]) == count(wanted));
        is_done.then_some(()).ok_or(format!("{workload} is not rolled out: {status}"))
    });
}

pub fn uninstall() {
    run("helm uninstall nodewise -n nodewise --ignore-not-found");
}

/// Waits until a condition about the resource's present spec has this status and reason, and gives its message.
#[track_caller]
pub fn wait_for_condition(resource: &str, type_: &str, wanted: &str) -> String {
    eventually(|| {
        let object = get(resource);
        let conditions = object["status"]["conditions"].as_array().cloned().unwrap_or_default();
        let text = |condition: &Value, field: &str| condition[field].as_str().unwrap().to_owned();
        let found = conditions.iter().find(|condition| {
            condition["type"] == type_
                && condition["observedGeneration"] == object["metadata"]["generation"]
                && format!("{} {}", text(condition, "status"), text(condition, "reason")) == wanted
        });
        found
            .map(|condition| text(condition, "message"))
            .ok_or(format!("{resource} is not {type_}={wanted}: {conditions:?}"))
    })
}

/// The pods of one component that are not on their way out.
pub fn pods(component: &str) -> Vec<Value> {
    let mut pods = list(&format!("-n nodewise pods -l app.kubernetes.io/component={component}"));
    pods.retain(|pod| pod["metadata"]["deletionTimestamp"].is_null());
    pods
}

/// Unlike a rollout's status, this is never about pods that have just been deleted.
#[track_caller]
pub fn wait_until_ready(component: &str, count: usize) {
    let readiness = || pods(component).iter().map(|pod| container(pod)["ready"] == true).collect::<Vec<_>>();
    eventually_equal(readiness, &vec![true; count]);
}

fn container(pod: &Value) -> &Value {
    &pod["status"]["containerStatuses"][0]
}

/// Sends SIGKILL to the daemons in these pods, and waits until the kubelet has started them again.
pub fn kill(pods: &[Value]) {
    for pod in pods {
        let id = container(pod)["containerID"].as_str().unwrap().trim_start_matches("containerd://");
        nodes::run_in(pod["spec"]["nodeName"].as_str().unwrap(), &format!("ctr -n k8s.io tasks kill -s SIGKILL {id}"));
    }
    for pod in pods {
        let is_back = || {
            let now = get(&format!("-n nodewise pod {}", name(pod)));
            container(&now)["containerID"] != container(pod)["containerID"] && container(&now)["ready"] == true
        };
        eventually_equal(is_back, &true);
    }
}

pub fn metrics(pod: &Value) -> String {
    let port = &pod["spec"]["containers"][0]["ports"][0]["containerPort"];
    raw(&format!("/api/v1/namespaces/nodewise/pods/{}:{port}/proxy/metrics", name(pod))).unwrap()
}
