//! A clean cluster with the chart's rights for edge support, and made-up Nodes whose kubelets the tests play.

use std::sync::Once;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use serde_json::{Value, json};

use crate::operator_lab::kinds::apply_our_crds;
use crate::operator_lab::lab::grant_the_charts_rights;
use crate::operator_lab::process::{self, Process};
use crate::operator_lab::reader::{fetch, list, send};
use crate::operator_lab::resources::{equal, items, soon, wait_for_field};
use crate::operator_lab::tap::Tap;
use crate::support::name;

pub const CLUSTER: &str = "yurtcluster cluster";
pub const CLUSTERS: &str = "/apis/operator.openyurt.io/v1alpha1/yurtclusters";
const OURS: &str = "/api/v1/namespaces/ours";
const OF_THE_CONVERTOR: &str = "app.kubernetes.io/component=convertor";

pub struct Lab {
    pub tap: Tap,
    heartbeat: Option<(Sender<()>, JoinHandle<()>)>,
}

impl Lab {
    /// Leaves the cluster with just these Nodes, which stay Ready until [`set_ready`] says otherwise.
    pub fn new(nodes: &[&str]) -> Self {
        static SET_UP: Once = Once::new();
        SET_UP.call_once(|| {
            let _ = send("POST", "/api/v1/namespaces", &json!({"metadata": {"name": "ours"}}));
            apply_our_crds();
            grant_the_charts_rights("edge.enabled=true");
            soon(|| fetch("-n ours serviceaccount default"));
        });
        empty();
        for node in nodes {
            add_node(node);
        }
        let (stop, stopped) = channel();
        let beating = thread::spawn(move || {
            while stopped.recv_timeout(Duration::from_secs(10)) == Err(RecvTimeoutError::Timeout) {
                let time = format!("{}.000000Z", later_time());
                let leases = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases";
                for node in list("nodes", "").unwrap_or_default() {
                    let lease = json!({"metadata": {"name": name(&node)}, "spec": {"renewTime": time}});
                    let _ = send("PATCH", &format!("{leases}/{}", name(&node)), &lease)
                        .or_else(|_| send("POST", leases, &lease));
                }
            }
        });
        Self { tap: Tap::new(), heartbeat: Some((stop, beating)) }
    }

    pub fn start(&self) -> Process {
        process::operator(&self.tap, "operator", &["--edge"])
    }

    /// Every request since the tap was last read was within the chart's rights.
    #[track_caller]
    pub fn assert_nothing_was_forbidden(&self) {
        assert_eq!(self.tap.take().forbidden, [""; 0]);
    }
}

impl Drop for Lab {
    fn drop(&mut self) {
        if let Some((stop, beating)) = self.heartbeat.take() {
            drop(stop);
            let _ = beating.join();
        }
    }
}

/// To the node controller, any later time is a sign of life. It remembers the last of an earlier Node of the same name.
fn later_time() -> String {
    static SECONDS: AtomicU32 = AtomicU32::new(0);
    let seconds = SECONDS.fetch_add(1, Ordering::Relaxed);
    format!("2030-01-01T{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60)
}

fn empty() {
    let _ = send("PATCH", &format!("{CLUSTERS}/cluster"), &json!({"metadata": {"finalizers": null}}));
    for collection in [
        CLUSTERS,
        "/api/v1/nodes",
        "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases",
        "/apis/batch/v1/namespaces/ours/jobs?propagationPolicy=Background",
        "/api/v1/namespaces/ours/pods?gracePeriodSeconds=0",
        "/api/v1/namespaces/ours/configmaps?labelSelector=app.kubernetes.io/component",
        "/api/v1/namespaces/default/events",
    ] {
        send("DELETE", collection, &Value::Null).unwrap();
    }
}

pub fn add_node(name: &str) {
    send("POST", "/api/v1/nodes", &json!({"metadata": {"name": name}})).unwrap();
    set_ready(name, true);
}

pub fn set_ready(node: &str, is_ready: bool) {
    let (status, time) = (if is_ready { "True" } else { "False" }, format!("{}Z", later_time()));
    let ready = json!({"type": "Ready", "status": status, "lastHeartbeatTime": time});
    send("PATCH", &format!("/api/v1/nodes/{node}/status"), &json!({"status": {"conditions": [ready]}})).unwrap();
}

pub fn change_node(node: &str, metadata: &Value) {
    send("PATCH", &format!("/api/v1/nodes/{node}"), &json!({"metadata": metadata})).unwrap();
}

/// Makes the YurtCluster, or merges this into its spec. A new one has no tunnel unless the spec asks for it.
#[track_caller]
pub fn declare(spec: &Value) {
    if send("PATCH", &format!("{CLUSTERS}/cluster"), &json!({"spec": spec})).is_err() {
        let (mut spec, off) = (spec.clone(), json!({"enabled": false}));
        spec.as_object_mut().unwrap().entry("yurtTunnel").or_insert(json!({"server": off, "agent": off}));
        let kind = ("operator.openyurt.io/v1alpha1", "YurtCluster");
        send(
            "POST",
            CLUSTERS,
            &json!({"apiVersion": kind.0, "kind": kind.1, "metadata": {"name": "cluster"}, "spec": spec}),
        )
        .unwrap();
    }
}

/// It does not wait.
pub fn delete_the_cluster() {
    send("DELETE", &format!("{CLUSTERS}/cluster"), &Value::Null).unwrap();
}

/// The convertors that have yet to end, as their pods.
pub fn convertors() -> Vec<Value> {
    let mut pods = list("pods", OF_THE_CONVERTOR).unwrap();
    pods.retain(|pod| pod["status"]["phase"] == "Pending" && pod["metadata"]["deletionTimestamp"].is_null());
    pods
}

pub fn order_of(pod: &Value) -> Value {
    let command = items(&pod["spec"]["containers"][0]["command"]);
    serde_json::from_str(command.iter().skip_while(|word| *word != "--order").nth(1).unwrap().as_str().unwrap())
        .unwrap()
}

/// Waits for a node's convertor, and gives its pod.
#[track_caller]
pub fn convertor_of(node: &str) -> Value {
    soon(|| {
        convertors().into_iter().find(|pod| pod["spec"]["nodeName"] == node).ok_or(format!("{node} has no convertor"))
    })
}

/// Ends a convertor as its kubelet would. A failure is one that was rolled back whole.
pub fn end(pod: &Value, outcome: &str, message: &str) {
    let is_done = outcome == "Done";
    let left = if is_done && order_of(pod)["hub"].is_object() { "Hub" } else { "Nothing" };
    let report = json!({"outcome": outcome, "left": left, "message": message});
    let state = json!({"terminated": {"exitCode": i32::from(!is_done), "message": report.to_string()}});
    let container =
        json!({"name": "convertor", "image": "", "imageID": "", "ready": false, "restartCount": 0, "state": state});
    let status = json!({"phase": if is_done { "Succeeded" } else { "Failed" }, "containerStatuses": [container]});
    send("PATCH", &format!("{OURS}/pods/{}/status", name(pod)), &json!({"status": status})).unwrap();
}

/// Waits for a node's convertor, lets it succeed, and gives its order.
#[track_caller]
pub fn finish(node: &str) -> Value {
    let pod = convertor_of(node);
    end(&pod, "Done", "");
    order_of(&pod)
}

/// Waits until the status gives a node this state, and gives its message.
#[track_caller]
pub fn wait_for_state(node: &str, state: &str) -> String {
    let cluster = wait_for_field(CLUSTER, &format!("/status/nodeConditions/{node}/state"), &json!(state));
    cluster["status"]["nodeConditions"][node]["message"].as_str().unwrap_or_default().to_owned()
}

/// The nodes that have a record.
pub fn records() -> Vec<String> {
    let records = list("configmaps", "app.kubernetes.io/component=edge-record").unwrap();
    records
        .iter()
        .map(|record| record["metadata"]["annotations"]["operator.openyurt.io/node"].as_str().unwrap().to_owned())
        .collect()
}

#[track_caller]
pub fn wait_until_nothing_is_left() {
    soon(|| equal(&fetch(CLUSTER).is_ok(), &false));
    assert_eq!((records(), list("jobs", OF_THE_CONVERTOR).unwrap()), (vec![], vec![]));
    assert_eq!(list("nodes", "openyurt.io/is-edge-worker").unwrap(), [Value::Null; 0]);
    assert!(fetch("-n kube-system configmap yurt-hub-cfg").is_err());
}
