//! A clean cluster, made-up Nodes, and masters that run as processes.

use std::collections::BTreeMap;
use std::fs;
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::{Child, Command};
use std::sync::Once;

use serde_json::{Value, json};
use tempfile::NamedTempFile;

use crate::support::features::node_feature;
use crate::support::proxy::send;
use crate::support::{apply, attempt, eventually, eventually_equal, list, name, run, run_with};

pub const API: &str = "nfd.k8s-sigs.io/v1alpha1";
const CRDS: [&str; 3] = ["nodefeatures", "nodefeaturerules", "nodefeaturegroups"];

/// Empties the cluster, and makes the Nodes `n0`, `n1` and so on. Each has a worker's object with this spec.
pub fn reset(nodes: usize, spec: impl Fn(usize) -> String) {
    static SET_UP: Once = Once::new();
    SET_UP.call_once(|| {
        for namespace in ["lab", "vendor"] {
            apply(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}}).to_string());
        }
        install_our_crds();
        apply(&run("helm template lab charts/nodewise -n lab --kube-version 1.34.0 -s templates/master-rights.yaml \
             --set image.repository=none,master.config.restrictions.nodeFeatureNamespaceSelector.matchLabels.a=b"));
    });
    for collection in [
        "/api/v1/nodes?labelSelector=made-up",
        "/api/v1/namespaces/lab/configmaps?fieldSelector=metadata.name=nodewise-brake",
        "/api/v1/namespaces/vendor/pods",
        &format!("/apis/{API}/nodefeaturerules"),
        &format!("/apis/{API}/namespaces/lab/nodefeaturegroups"),
        &format!("/apis/{API}/namespaces/lab/nodefeatures"),
        &format!("/apis/{API}/namespaces/vendor/nodefeatures"),
    ] {
        send("DELETE", collection, &Value::Null).unwrap();
    }
    // Upstream's master cannot add a resource to a node that has none.
    let node = |name| {
        let metadata = json!({"name": name, "labels": {"made-up": ""}});
        json!({"apiVersion": "v1", "kind": "Node", "metadata": metadata, "status": {"capacity": {"pods": "1"}}})
    };
    let objects = (0..nodes).flat_map(|number| {
        let name = format!("n{number}");
        [node_feature("lab", &name, &name, &spec(number)), node(name).to_string()]
    });
    create(objects);
}

pub fn install_our_crds() {
    replace_crds(CRDS.map(|kind| format!("-f crds/{kind}.nfd.k8s-sigs.io.yaml")).join(" ").as_str());
}

/// With every object that they have.
pub fn replace_crds(files: &str) {
    run(&format!("kubectl delete --ignore-not-found {files}"));
    run(&format!("kubectl create {files}"));
    run(&format!("kubectl wait --for condition=Established {files}"));
    for kind in CRDS {
        eventually(|| attempt(&format!("kubectl get {kind}.nfd.k8s-sigs.io"), ""));
    }
}

pub fn create(objects: impl IntoIterator<Item = String>) {
    let items = objects.into_iter().collect::<Vec<_>>().join(",");
    run_with(
        "kubectl create --validate=false -f -",
        &format!(r#"{{"apiVersion":"v1","kind":"List","items":[{items}]}}"#),
    );
}

/// Everything on a Node that is not Kubernetes' own, as lines such as `label F/a=b`.
pub type State = Vec<String>;

pub fn states() -> BTreeMap<String, State> {
    list("nodes -l made-up").iter().map(|node| (name(node).to_owned(), state_of(node))).collect()
}

pub fn state(node: &str) -> State {
    states().remove(node).unwrap()
}

fn state_of(node: &Value) -> State {
    let maps =
        [("label", "/metadata/labels"), ("annotation", "/metadata/annotations"), ("resource", "/status/capacity")];
    let entries = maps.into_iter().flat_map(|(kind, path)| {
        let map = node.pointer(path).and_then(Value::as_object).into_iter().flatten();
        map.map(move |(key, value)| format!("{kind} {key}={}", value.as_str().unwrap()))
    });
    let taints = node["spec"]["taints"].as_array().into_iter().flatten().map(|taint| {
        let [key, value, effect] = ["key", "value", "effect"].map(|field| taint[field].as_str().unwrap_or_default());
        format!("taint {key}={value}:{effect}")
    });
    let is_kubernetes = |line: &String| {
        ["label made-up=", "resource pods=", "annotation node.alpha.", "taint node.kubernetes.io/"]
            .iter()
            .any(|start| line.starts_with(start))
    };
    let short =
        |line: String| line.replace("feature.node.kubernetes.io/", "F/").replace("nfd.node.kubernetes.io/", "N/");
    let mut lines: Vec<_> = entries.chain(taints).filter(|line| !is_kubernetes(line)).map(short).collect();
    lines.sort_unstable();
    lines
}

/// Waits until the node has exactly this, apart from the annotations that track it.
#[track_caller]
pub fn wait_for(node: &str, wanted: &[&str]) {
    let mut wanted: Vec<_> = wanted.iter().map(|line| (*line).to_owned()).collect();
    wanted.sort_unstable();
    eventually_equal(|| state(node).into_iter().filter(|line| !line.contains("N/")).collect::<Vec<_>>(), &wanted);
}

pub fn count_nodes_with(line: &str) -> usize {
    states().values().filter(|state| state.iter().any(|each| each == line)).count()
}

/// The notes of the Events with this reason, about an object of this name or UID.
pub fn events(reason: &str, object: &str) -> Vec<String> {
    let all = list(&format!("events -A --field-selector reason={reason}"));
    let about = |event: &&Value| ["name", "uid"].iter().any(|field| event["involvedObject"][field] == object);
    all.iter().filter(about).map(|event| event["message"].as_str().unwrap().to_owned()).collect()
}

/// It is killed when this is dropped, and its log is shown if the test fails.
pub struct Master {
    process: Child,
    port: u16,
    log: NamedTempFile,
    _kubeconfig: NamedTempFile,
}

impl Master {
    /// Ours. It has read the cluster when this returns.
    pub fn start(flags: &[&str]) -> Self {
        let master = Self::ours(flags);
        eventually(|| master.fetch("/readyz"));
        master
    }

    fn ours(flags: &[&str]) -> Self {
        let program = std::env::current_exe().unwrap().ancestors().nth(2).unwrap().join("nodewise-master");
        let account = "system:serviceaccount:lab:lab-nodewise-master";
        Self::spawn(program, Some(account), "-web.listen-address=127.0.0.1:", flags)
    }

    /// It listens on every interface, of which the local provider's network namespace has none that leads out.
    pub fn upstream(flags: &[&str]) -> Self {
        Self::spawn(std::env::var_os("NODEWISE_NFD_MASTER").unwrap().into(), None, "-port=", flags)
    }

    pub fn prune(flags: &[&str]) {
        assert!(Self::ours(&[&["-prune"], flags].concat()).process.wait().unwrap().success());
    }

    fn spawn(program: PathBuf, account: Option<&str>, port_flag: &str, flags: &[&str]) -> Self {
        let mut config: Value = serde_json::from_str(&run("kubectl config view --raw --minify -o json")).unwrap();
        if let Some(account) = account {
            config["users"][0]["user"]["as"] = account.into();
        }
        let (kubeconfig, log) = (NamedTempFile::new().unwrap(), NamedTempFile::new().unwrap());
        fs::write(&kubeconfig, config.to_string()).unwrap();
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let process = Command::new(program)
            .args([format!("{port_flag}{port}"), format!("-kubeconfig={}", kubeconfig.path().display())])
            .arg("-config=/nonexistent")
            .args(flags)
            .envs([("KUBERNETES_NAMESPACE", "lab"), ("NODE_NAME", "n0"), ("POD_NAME", &format!("master-{port}"))])
            .stderr(log.reopen().unwrap())
            .spawn()
            .unwrap();
        Self { process, port, log, _kubeconfig: kubeconfig }
    }

    fn fetch(&self, path: &str) -> Result<String, String> {
        let mut answer = String::new();
        let mut stream = TcpStream::connect(("127.0.0.1", self.port)).map_err(|error| error.to_string())?;
        write!(stream, "GET {path} HTTP/1.0\r\n\r\n").unwrap();
        stream.read_to_string(&mut answer).unwrap();
        if answer.get(9..12) == Some("200") { Ok(answer) } else { Err(answer) }
    }

    pub fn metric(&self, name: &str) -> u64 {
        let text = self.fetch("/metrics").unwrap();
        text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' ')?.parse().ok()).unwrap()
    }

    pub fn pod_name(&self) -> String {
        format!("master-{}", self.port)
    }

    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap()
    }

    /// Sends a label through the master and takes it back, and gives the number of its other writes to nodes.
    ///
    /// The master has then acted on all that came before, and has shown that it does remove labels.
    pub fn catch_up(&self, node: &str) -> u64 {
        let has_probe = || state(node).iter().any(|line| line.starts_with("label F/probe="));
        create([node_feature("lab", "probe", node, "{labels: {probe: ''}}")]);
        eventually_equal(has_probe, &true);
        run("kubectl -n lab delete nodefeature probe --wait=false");
        eventually_equal(has_probe, &false);
        // A write is counted only once its answer is back.
        eventually(|| {
            self.metric("nfd_master_node_updates_total").checked_sub(2).ok_or("a write is not counted".into())
        })
    }
}

impl Drop for Master {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
        if std::thread::panicking() {
            self.log().lines().rev().take(30).collect::<Vec<_>>().iter().rev().for_each(|line| println!("{line}"));
        }
    }
}
