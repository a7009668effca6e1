//! The release with edge support, and what the two nodes were like before a test.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::host::{HOSTS, Host, PLAIN, Route, on_both};
use super::resource::{self, RESOURCE};
use crate::support::release::{self, IMAGE};
use crate::support::{Temporary, apply, attempt, eventually_equal, exists, get, list, run};

/// What the tests of edge support do not need would only take CPU time.
const VALUES: &str = "--set worker.enabled=false,master.enabled=false,exporter.enabled=false,power.kind=none";

/// The nodes are reverted when it is dropped.
pub struct Site {
    originals: [Original; 2],
}

struct Original {
    files: BTreeSet<String>,
    kubelet: Vec<String>,
    marks: Value,
}

impl Site {
    pub fn new() -> Self {
        Self::with_the_operator_on(PLAIN)
    }

    pub fn with_the_operator_on(host: Host) -> Self {
        let values = attempt("helm get values nodewise -n nodewise -o json", "").unwrap_or_default();
        let values: Value = serde_json::from_str(&values).unwrap_or_default();
        let is_deployed = values["image"]["repository"] == IMAGE
            && values["edge"]["enabled"] == true
            && values["operator"]["nodeSelector"]["kubernetes.io/hostname"] == host.0;
        if !is_deployed {
            release::deploy(&Self::flags(host, true));
            release::wait_for_rollout("deployment/nodewise-operator");
        }
        resource::try_delete().unwrap();
        Self { originals: on_both(Original::of) }
    }

    /// For Helm.
    pub fn flags(operator: Host, has_edge: bool) -> String {
        format!(r"{VALUES},edge.enabled={has_edge},operator.nodeSelector.kubernetes\.io/hostname={operator}")
    }

    /// The node is Ready, and it and its Node are as they were.
    #[track_caller]
    pub fn assert_original(&self, host: Host) {
        host.assert_ready(Route::Direct);
        let (before, now) = (&self.originals[usize::from(host == PLAIN)], Original::of(host));
        let (lost, gained) = (&before.files - &now.files, &now.files - &before.files);
        assert!(lost.is_empty() && gained.is_empty(), "{host} has lost {lost:#?} and gained {gained:#?}");
        assert_eq!(now.kubelet, before.kubelet, "the kubelet's arguments on {host}");
        assert_eq!(now.marks, before.marks, "the Node {host}");
    }

    /// Deletes the resource, and checks that nothing is left of it, on the nodes or in the cluster.
    #[track_caller]
    pub fn revert(&self) {
        resource::delete();
        on_both(|host| self.assert_original(host));
        assert!(!exists("-n nodewise configmaps -l app.kubernetes.io/component=edge-record"));
        assert!(!exists("-n kube-system configmap yurt-hub-cfg"));
        eventually_equal(|| exists("-n nodewise jobs,pods -l app.kubernetes.io/component=convertor"), &false);
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            return;
        }
        let show = |result: Result<String, String>| println!("{}", result.unwrap_or_else(|complaint| complaint));
        show(attempt(&format!("kubectl get {RESOURCE} -o jsonpath={{.status}}"), ""));
        show(attempt("kubectl -n nodewise logs deployment/nodewise-operator --tail 40", ""));
        for host in HOSTS {
            show(host.attempt("journalctl --no-pager --lines 30 --unit yurthub --unit 'nodewise-*'"));
        }
        show(resource::try_delete());
    }
}

impl Original {
    fn of(host: Host) -> Self {
        let (files, node) = (host.files(), get(&format!("node {host}")));
        assert!(files.iter().any(|line| line.contains("/kubelet.service f ")), "{files:?}");
        let marks = json!([node["metadata"]["labels"], node["metadata"]["annotations"], node["spec"]["unschedulable"]]);
        Self { files, kubelet: host.arguments("kubelet"), marks }
    }
}

/// A pod that sleeps on this node.
pub fn pod(name: &str, host: Host) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"namespace": "default", "name": name},
        "spec": {
            "nodeName": host.0,
            "terminationGracePeriodSeconds": 0,
            "containers": [{"name": "main", "image": "localhost/nodewise-toolbox:1"}],
        },
    })
}

/// A pod on each node, which must never notice what happens to its kubelet.
pub struct Workloads {
    lives: Vec<Value>,
    _pods: Temporary,
}

impl Workloads {
    const PODS: &str = "-n default pods on-node-1 on-node-2";

    pub fn start() -> Self {
        let pods = Temporary::new(Self::PODS);
        let items = HOSTS.map(|host| pod(&format!("on-{host}"), host));
        apply(&json!({"apiVersion": "v1", "kind": "List", "items": items}).to_string());
        run(&format!("kubectl wait {} --for condition=Ready --timeout 3m", Self::PODS));
        Self { lives: Self::lives(), _pods: pods }
    }

    #[track_caller]
    pub fn assert_undisturbed(&self) {
        assert_eq!(Self::lives(), self.lives);
    }

    /// A pod's status may lag, so the runtime is asked too.
    fn lives() -> Vec<Value> {
        let life = |(pod, host): (Value, Host)| {
            let container = &pod["status"]["containerStatuses"][0];
            let id = container["containerID"].as_str().unwrap().trim_start_matches("containerd://");
            let task = host.tasks().into_iter().find(|task| task.starts_with(id));
            assert!(task.is_some(), "the workload on {host} does not run: {container}");
            json!([pod["metadata"]["uid"], pod["metadata"]["deletionTimestamp"], container["restartCount"], task])
        };
        list(Self::PODS).into_iter().zip(HOSTS).map(life).collect()
    }
}
