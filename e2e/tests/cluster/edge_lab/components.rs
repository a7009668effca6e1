//! The components' objects, as the API server takes them. No pod of theirs runs here.

use std::collections::BTreeSet;
use std::time::Duration;

use serde_json::{Value, json};

use super::lab::{CLUSTER, Lab, change_node, declare, delete_the_cluster, wait_until_nothing_is_left};
use crate::operator_lab::reader::{fetch, get, send};
use crate::operator_lab::resources::{condition, equal, items, soon, wait_for, wait_for_field};
use crate::support::{Temporary, name};

const CORE: &str = "/api/v1/namespaces/kube-system";
const APPS: &str = "/apis/apps/v1/namespaces/kube-system";
const DEFINITIONS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
const AGENT: &str = "-n kube-system daemonset yurt-tunnel-agent";
const SETTINGS: &str = "-n kube-system configmap yurt-hub-cfg";
const CONTAINER: &str = "/spec/template/spec/containers/0";
const UNREADY: &str = "ComponentsReady=False ComponentNotReady";
const BLOCKED: &str = "PrerequisitesMet=False PrerequisiteMissing";
const MET: &str = "PrerequisitesMet=True PrerequisitesMet";

/// Each as `plural/name`.
fn ours() -> BTreeSet<String> {
    let kinds = [
        ("/api/v1", "configmaps services serviceaccounts"),
        ("/apis/apps/v1", "daemonsets deployments"),
        ("/apis/coordination.k8s.io/v1", "leases"),
        ("/apis/rbac.authorization.k8s.io/v1", "rolebindings clusterrolebindings"),
        ("/apis/admissionregistration.k8s.io/v1", "mutatingwebhookconfigurations validatingwebhookconfigurations"),
    ];
    let mut found = BTreeSet::new();
    for (root, plural) in kinds.iter().flat_map(|(root, plurals)| plurals.split(' ').map(move |plural| (root, plural)))
    {
        let path = format!("{root}/{plural}?labelSelector=app.kubernetes.io/managed-by=nodewise-edge");
        let list = send("GET", &path, &Value::Null).unwrap();
        found.extend(items(&list["items"]).iter().map(|object| format!("{plural}/{}", name(object))));
    }
    found
}

#[track_caller]
fn wait_until_it_says(state: &str, words: &str) {
    soon(|| {
        let message = condition(CLUSTER, state)?["message"].to_string();
        message.contains(words).then_some(()).ok_or(format!("{message} lacks: {words}"))
    });
}

fn patch(path: &str, change: &Value) {
    send("PATCH", path, change).unwrap();
}

/// Only their names matter to the operator.
fn define_the_managers_kinds() -> Temporary {
    let mut names = String::from("crd");
    for kind in ["NodePool", "NodeBucket", "YurtAppSet"] {
        let (plural, group) = (format!("{}s", kind.to_lowercase()), "apps.openyurt.io");
        let schema = json!({"openAPIV3Schema": {"type": "object"}});
        let spec = json!({
            "group": group, "scope": "Cluster", "names": {"kind": kind, "plural": plural},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
        });
        let name = format!("{plural}.{group}");
        send("POST", DEFINITIONS, &json!({"metadata": {"name": name}, "spec": spec})).unwrap();
        names = format!("{names} {name}");
    }
    Temporary::new(&names)
}

#[test]
#[ignore = "needs a cluster; run hack/test"]
fn components_are_deployed_repaired_upgraded_and_removed() {
    let lab = Lab::new(&["a"]);
    change_node("a", &json!({"labels": {"apps.openyurt.io/nodepool": "outpost"}}));
    let _operator = lab.start();
    declare(&json!({"yurtTunnel": {}, "yurtManager": {"enabled": true}}));
    for words in ["the tunnel has no server", "no cloud node", "carries no request", "apps.openyurt.io_nodepools.yaml"]
    {
        wait_until_it_says(UNREADY, words);
    }
    wait_until_it_says(BLOCKED, "the hub of a node in a pool could not start");
    assert!(!ours().iter().any(|object| object.contains("manager") || object.starts_with("deployments")));

    println!("prerequisites that arrive later are noticed");
    let _kinds = define_the_managers_kinds();
    wait_until_it_says(UNREADY, "the Deployment kube-system/yurt-manager has 0 of 1 pods ready");
    wait_for(CLUSTER, MET);
    change_node("a", &json!({"labels": {"kubernetes.io/os": "linux", "node-role.kubernetes.io/control-plane": ""}}));
    wait_until_it_says(UNREADY, "the DaemonSet kube-system/yurt-tunnel-server has 0 of 1 pods ready");

    println!("the user's settings stay, and other changes are undone");
    let lost = json!({"openyurt.io/configmap-name": null, "app.kubernetes.io/managed-by": null});
    patch(
        &format!("{CORE}/configmaps/yurt-hub-cfg"),
        &json!({"metadata": {"labels": lost}, "data": {"cache_agents": "*"}}),
    );
    let settings = wait_for_field(SETTINGS, "/metadata/labels/openyurt.io~1configmap-name", &json!("yurt-hub-cfg"));
    assert_eq!(settings["data"], json!({"cache_agents": "*"}));
    patch(&format!("{APPS}/daemonsets/yurt-tunnel-agent"), &json!({"spec": {"template": {"spec": {"hostPID": true}}}}));
    wait_for_field(AGENT, "/spec/template/spec/hostPID", &Value::Null);

    println!("an upgrade, with every optional object");
    let server = json!({"serverCount": 3, "publicIP": "192.0.2.1", "extraArgs": {"enable-iptables": "true"}});
    let manager = json!({"extraArgs": {"controllers": "csrapprover,podbinding"}});
    declare(&json!({"yurtVersion": "v1.8.0", "yurtTunnel": {"server": server}, "yurtManager": manager}));
    wait_until_it_says(UNREADY, "the Deployment kube-system/yurt-tunnel-server has 0 of 2 pods ready");
    assert_eq!(
        get(AGENT).pointer(&format!("{CONTAINER}/image")).unwrap(),
        "docker.io/openyurt/yurt-tunnel-agent:v1.8.0"
    );
    assert_eq!(get("-n kube-system service x-tunnel-server-svc")["spec"]["type"], "ClusterIP");
    assert_eq!(get("-n kube-system service x-tunnel-server-svc-nodeport")["spec"]["ports"][0]["nodePort"], 32502);
    let all = ours();
    assert!(all.contains("clusterrolebindings/nodewise-yurt-tunnel-kubelets"), "{all:#?}");
    assert!(all.contains("clusterrolebindings/nodewise-yurt-manager-certificates"), "{all:#?}");

    println!("its programs' own writes start no pass");
    lab.tap.wait_for_silence(Duration::from_millis(700));
    lab.assert_nothing_was_forbidden();
    let lease = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/yurt-manager";
    patch(lease, &json!({"spec": {"holderIdentity": "a-pod"}}));
    patch(&format!("{CORE}/configmaps/yurt-tunnel-nodes"), &json!({"data": {"tunnel-nodes": "192.0.2.2 a"}}));
    lab.tap.wait_for_silence(Duration::from_millis(300));
    assert_eq!(lab.tap.take().reads, [""; 0]);

    println!("what is turned off goes, unless it is to be skipped");
    let skip = |value: Value| json!({"metadata": {"annotations": {"operator.openyurt.io/skip-reconcile": value}}});
    patch(&format!("{APPS}/daemonsets/yurt-tunnel-agent"), &skip(json!("true")));
    let off = json!({"enabled": false});
    declare(&json!({"yurtTunnel": {"server": off, "agent": off}, "yurtManager": off}));
    wait_for(CLUSTER, "ComponentsReady=True ComponentsReady");
    let left = [
        "clusterrolebindings/nodewise-yurt-hub",
        "configmaps/yurt-hub-cfg",
        "daemonsets/yurt-tunnel-agent",
        "rolebindings/nodewise-yurt-hub-system",
    ];
    assert_eq!(ours(), left.map(str::to_owned).into());

    patch(&format!("{APPS}/daemonsets/yurt-tunnel-agent"), &skip(Value::Null));
    delete_the_cluster();
    wait_until_nothing_is_left();
    assert_eq!(ours(), BTreeSet::new());
    lab.assert_nothing_was_forbidden();
}

#[test]
#[ignore = "needs a cluster; run hack/test"]
fn what_is_someone_elses_is_reported_and_left_alone() {
    let lab = Lab::new(&[]);
    let _theirs = Temporary::new(
        "-n kube-system configmap/yurt-hub-cfg serviceaccount/yurt-tunnel-agent deployment/yurt-manager \
         deployment/yurt-operator-manager",
    );
    // The lab's last test may have left ours.
    let _ = send("DELETE", &format!("{CORE}/configmaps/yurt-hub-cfg"), &Value::Null);
    send("POST", &format!("{CORE}/configmaps"), &json!({"metadata": {"name": "yurt-hub-cfg"}})).unwrap();
    send("POST", &format!("{CORE}/serviceaccounts"), &json!({"metadata": {"name": "yurt-tunnel-agent"}})).unwrap();
    for name in ["yurt-manager", "yurt-operator-manager"] {
        let container = json!({"name": name, "image": "localhost/theirs", "args": ["--controllers=*"]});
        let template = json!({"metadata": {"labels": {"app": name}}, "spec": {"containers": [container]}});
        let spec = json!({"selector": {"matchLabels": {"app": name}}, "template": template});
        send("POST", &format!("{APPS}/deployments"), &json!({"metadata": {"name": name}, "spec": spec})).unwrap();
    }
    let _operator = lab.start();
    declare(&json!({"yurtTunnel": {}, "yurtManager": {"enabled": true}}));
    for words in [
        "label --overwrite configmap yurt-hub-cfg",
        "delete the Deployment kube-system/yurt-operator-manager",
        "-yurt-node-conversion-controller",
        "--disable-independent-webhooks",
    ] {
        wait_until_it_says(BLOCKED, words);
    }
    wait_until_it_says(UNREADY, "the ServiceAccount kube-system/yurt-tunnel-agent exists and is someone else's");
    wait_until_it_says(UNREADY, "the Deployment kube-system/yurt-manager is someone else's");
    assert!(ours().contains("daemonsets/yurt-tunnel-server") && fetch(AGENT).is_err());

    let label = json!({"metadata": {"labels": {"openyurt.io/configmap-name": "yurt-hub-cfg"}}});
    patch(&format!("{CORE}/configmaps/yurt-hub-cfg"), &label);
    for name in ["yurt-manager", "yurt-operator-manager"] {
        patch(&format!("{APPS}/deployments/{name}"), &json!({"spec": {"replicas": 0}}));
    }
    wait_for(CLUSTER, MET);
    let theirs = [SETTINGS, "-n kube-system serviceaccount yurt-tunnel-agent"];
    let before = theirs.map(get);
    assert_eq!(before[0]["metadata"]["labels"], label["metadata"]["labels"]);

    delete_the_cluster();
    soon(|| equal(&fetch(CLUSTER).is_ok(), &false));
    assert_eq!((ours(), theirs.map(get)), (BTreeSet::new(), before));
    send("GET", &format!("{APPS}/deployments/yurt-manager"), &Value::Null).unwrap();
    lab.assert_nothing_was_forbidden();
}
