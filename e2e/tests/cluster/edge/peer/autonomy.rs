//! What an edge node is for: its pods outlast an outage, and a reboot during it.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::edge::conversion::assert_converted;
use crate::edge::host::{Host, KUBEADM, PLAIN, on_both};
use crate::edge::resource::{converge, spec};
use crate::edge::site::{Site, pod};
use crate::support::{Temporary, apply, attempt, eventually, eventually_equal, get, list, run};

const NAMESPACE: &str = "outpost";
const PODS: [&str; 2] = ["early", "late"];
const CONTROL: &str = "-n nodewise pod control";
const TAINTS: [&str; 2] = ["node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable"];
const TOLERATION_SECONDS: u32 = 5;
const HUB_PORTS: [u16; 4] = [10261, 10267, 10268, 10269];

#[test]
#[ignore = "needs a cluster and YURTHUB_BIN; run hack/test"]
fn the_pods_of_a_kubeadm_node_outlast_an_outage_and_a_reboot() {
    outlast_an_outage(KUBEADM, PLAIN);
}

#[test]
#[ignore = "needs a cluster and YURTHUB_BIN; run hack/test"]
fn the_pods_of_a_plain_node_outlast_an_outage_and_a_reboot() {
    outlast_an_outage(PLAIN, KUBEADM);
}

fn outlast_an_outage(edge: Host, cloud: Host) {
    let site = Site::with_the_operator_on(cloud);
    let _objects = (Temporary::namespace(NAMESPACE), Temporary::new(CONTROL));
    run(&format!("kubectl -n {NAMESPACE} create configmap settings --from-literal value=from-a-configmap"));
    run(&format!("kubectl -n {NAMESPACE} create secret generic secret --from-literal value=from-a-secret"));

    println!("one pod is there before the conversion, and one comes after it");
    start(&workload("early", edge));
    let (running, own_tolerations) = (workload_tasks(edge), tolerations().remove(0));
    let mut real = spec(&[edge], &[cloud]);
    real["yurtVersion"] = "real".into();
    converge(&real);
    on_both(|host| assert_converted(host, if host == edge { "edge" } else { "cloud" }));
    assert_eq!(workload_tasks(edge), running);
    start(&workload("late", edge));
    start(&control(edge));
    let is_unlimited = |pod: &Value| pod[0].as_array().unwrap().iter().all(|each| each["tolerationSeconds"].is_null());
    eventually_equal(|| tolerations().iter().all(is_unlimited), &true);
    assert_no_pod_reaches_the_hub(edge);
    let uids = living_uids();

    println!("the node is cut off, and reboots");
    let (cut, start) = (Cut::start(edge), Instant::now());
    edge.undergo("reboot");
    for name in PODS {
        eventually_equal(|| read_volumes(edge, name), &Ok("from-a-configmap from-a-secret outpost token".to_owned()));
    }
    println!("  its pods were back after {:.1?}", start.elapsed());
    let running = workload_tasks(edge);

    println!("a pod without autonomy is evicted");
    eventually_equal(|| is_evicted(CONTROL), &true);
    println!("  after {:.1?}", start.elapsed());
    // Evictions are not all made in the same instant.
    std::thread::sleep(Duration::from_secs((2 * TOLERATION_SECONDS).into()));
    assert!(taints(edge).contains(&"node.kubernetes.io/unreachable:NoExecute".to_owned()));
    assert_eq!(living_uids(), uids);

    println!("the node is back");
    let start = Instant::now();
    drop(cut);
    assert_converted(edge, "edge");
    eventually_equal(|| taints(edge), &Vec::new());
    // By their new containers, the pods' status is the rebooted kubelet's.
    let is_current = |pod: &Value| {
        let container = &pod["status"]["containerStatuses"][0];
        let id = container["containerID"].as_str().unwrap_or_default().trim_start_matches("containerd://");
        container["ready"] == true && running.iter().any(|task| task.split(' ').next() == Some(id))
    };
    eventually_equal(|| pods().iter().all(is_current), &true);
    println!("  Ready with its pods after {:.1?}", start.elapsed());
    assert_eq!(living_uids(), uids);
    run(&format!("kubectl delete {CONTROL} --ignore-not-found --timeout 2m"));

    site.revert();
    assert_eq!(tolerations(), [own_tolerations.clone(), own_tolerations]);
    assert_eq!((living_uids(), workload_tasks(edge)), (uids, running));
}

/// The node is reconnected when this is dropped.
struct Cut(Host);

impl Cut {
    fn start(host: Host) -> Self {
        host.undergo("cut");
        Self(host)
    }
}

impl Drop for Cut {
    fn drop(&mut self) {
        self.0.undergo("reconnect");
    }
}

fn soon_evicted(name: &str, host: Host) -> Value {
    let mut pod = pod(name, host);
    let toleration =
        |key| json!({"key": key, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": TOLERATION_SECONDS});
    pod["spec"]["tolerations"] = json!(TAINTS.map(toleration));
    pod
}

/// Besides these volumes it has the default one, with a token.
fn workload(name: &str, host: Host) -> Value {
    let mut pod = soon_evicted(name, host);
    pod["metadata"]["namespace"] = NAMESPACE.into();
    pod["spec"]["volumes"] = json!([
        {"name": "settings", "configMap": {"name": "settings"}}, {"name": "secret", "secret": {"secretName": "secret"}},
    ]);
    pod["spec"]["containers"][0]["volumeMounts"] =
        json!([{"name": "settings", "mountPath": "/settings"}, {"name": "secret", "mountPath": "/secret"}]);
    pod
}

/// It passes for a convertor's pod, to which the operator gives no autonomy.
fn control(host: Host) -> Value {
    let mut pod = soon_evicted("control", host);
    let labels = json!({"app.kubernetes.io/component": "convertor"});
    pod["metadata"] = json!({"namespace": "nodewise", "name": "control", "labels": labels});
    // So it stays to be seen, until its kubelet is back.
    pod["spec"]["terminationGracePeriodSeconds"] = 1.into();
    pod
}

fn start(pod: &Value) {
    apply(&pod.to_string());
    let [namespace, name] = ["namespace", "name"].map(|field| pod["metadata"][field].as_str().unwrap());
    run(&format!("kubectl -n {namespace} wait pod {name} --for condition=Ready --timeout 3m"));
}

fn pods() -> Vec<Value> {
    list(&format!("-n {NAMESPACE} pods"))
}

fn living_uids() -> Vec<Value> {
    let living = pods().into_iter().filter(|pod| pod["metadata"]["deletionTimestamp"].is_null());
    let uids: Vec<_> = living.map(|pod| pod["metadata"]["uid"].clone()).collect();
    assert_eq!(uids.len(), PODS.len(), "a pod was evicted");
    uids
}

/// With the annotations that remember the original ones.
fn tolerations() -> Vec<Value> {
    let of = |pod: &Value| {
        let annotations = pod["metadata"]["annotations"].as_object().into_iter().flatten().map(|(key, _)| key);
        json!([pod["spec"]["tolerations"], annotations.filter(|key| key.contains("openyurt")).collect::<Vec<_>>()])
    };
    pods().iter().map(of).collect()
}

fn is_evicted(pod: &str) -> bool {
    let pod = get(pod);
    let mut conditions = pod["status"]["conditions"].as_array().into_iter().flatten();
    pod["metadata"]["deletionTimestamp"].is_string()
        && conditions.any(|each| each["reason"] == "DeletionByTaintManager")
}

fn taints(host: Host) -> Vec<String> {
    let taints = get(&format!("node {host}"))["spec"]["taints"].as_array().cloned().unwrap_or_default();
    taints
        .iter()
        .map(|taint| format!("{}:{}", taint["key"].as_str().unwrap(), taint["effect"].as_str().unwrap()))
        .collect()
}

/// The tasks of the main containers that have this label too, as the runtime has them.
fn tasks_with(host: Host, label: &str) -> Result<BTreeSet<String>, String> {
    let filter = format!(r#"labels."io.kubernetes.container.name"==main,labels.{label}"#);
    let ids = host.attempt(&format!("ctr -n k8s.io containers list --quiet '{filter}'"))?;
    Ok(host.tasks().into_iter().filter(|task| ids.lines().any(|id| task.starts_with(id))).collect())
}

fn workload_tasks(host: Host) -> BTreeSet<String> {
    let tasks = tasks_with(host, &format!(r#""io.kubernetes.pod.namespace"=={NAMESPACE}"#)).unwrap();
    assert!(!tasks.is_empty());
    tasks
}

/// What the pod's process sees.
fn read_volumes(host: Host, pod: &str) -> Result<String, String> {
    let task =
        tasks_with(host, &format!(r#""io.kubernetes.pod.name"=={pod}"#))?.pop_first().ok_or("it does not run")?;
    let (_, pid) = task.split_once(' ').unwrap();
    host.attempt(&format!(
        "cd /proc/{pid}/root; account=var/run/secrets/kubernetes.io/serviceaccount
        echo $(<settings/value) $(<secret/value) $(<$account/namespace) $(test -s $account/token && echo token)"
    ))
}

/// Each of the hub's listeners would lend the node's identity to any caller.
fn assert_no_pod_reaches_the_hub(host: Host) {
    let address = get(&format!("-n {NAMESPACE} pod late"))["status"]["hostIP"].as_str().unwrap().to_owned();
    let connect = |port: u16| {
        attempt(&format!("kubectl -n {NAMESPACE} exec late -- busybox nc -w 5 {address} {port} -e true"), "")
    };
    // The kubelet's port shows that the pod can reach its node at all.
    eventually(|| connect(10250));
    for port in HUB_PORTS {
        let complaint = connect(port).unwrap_err();
        assert!(complaint.contains("Connection refused"), "{port}: {complaint}");
    }
    let listeners =
        host.run(r#"ss --no-header --listening --tcp --numeric --processes | awk '/"yurthub"/ { print $4 }'"#);
    assert!(
        !listeners.is_empty() && listeners.lines().all(|listener| listener.starts_with("127.0.0.1:")),
        "{listeners}"
    );
}
