//! OpenYurt's own yurt-manager and tunnel, as the operator deploys them and with the chart's roles.

use serde_json::{Value, json};

use crate::edge::host::{Host, KUBEADM, PLAIN};
use crate::edge::resource::{RESOURCE, converge, spec};
use crate::edge::site::{Site, Workloads};
use crate::support::{Temporary, apply, attempt, eventually, eventually_equal, get, list, patch, run, run_with};

const EDGE: Host = KUBEADM;
const CLOUD: Host = PLAIN;
const POOL_LABEL: &str = "apps.openyurt.io/nodepool";

/// A change that is undone by a command, however the test ends.
struct UndoneBy(String);

impl Drop for UndoneBy {
    fn drop(&mut self) {
        let _ = attempt(&self.0, "");
    }
}

fn address(host: Host) -> String {
    run(&format!("kubectl get node {host} -o jsonpath={{.status.addresses[0].address}}"))
}

#[track_caller]
fn wait_until_ready() {
    run(&format!("kubectl wait {RESOURCE} --for condition=ComponentsReady --timeout 4m"));
}

#[test]
#[ignore = "needs a cluster and OpenYurt's programs; run hack/test"]
fn the_manager_and_the_tunnel_do_their_jobs_within_their_roles() {
    let site = Site::with_the_operator_on(CLOUD);
    let definitions = std::env::var("YURT_CRDS").unwrap();
    let files = ["nodepools", "nodebuckets", "yurtappsets"];
    let files = files.map(|plural| format!("-f {definitions}/apps.openyurt.io_{plural}.yaml")).join(" ");
    run(&format!("kubectl apply --server-side {files}"));
    let _definitions = Temporary::new(&files);
    run(&format!("kubectl label node {EDGE} {POOL_LABEL}=outpost"));
    let pool_label = UndoneBy(format!("kubectl label node {EDGE} {POOL_LABEL}-"));

    let mut real = spec(&[EDGE], &[CLOUD]);
    real["yurtVersion"] = "real".into();
    real["yurtTunnel"] = json!({});
    converge(&real);
    // After the conversions, so that no pod of theirs lands on the node that is to be at the edge.
    real["yurtManager"] = json!({"enabled": true});
    real["yurtTunnel"] = json!({"server": {"serverCount": 1}});
    converge(&real);
    run("kubectl -n kube-system rollout status deployment/yurt-tunnel-server --timeout 3m");
    let refusal = through_the_tunnel().unwrap_err();
    assert!(refusal.contains("(7)"), "the port is not shut: {refusal}");

    println!("the tunnel, once it is open, and with the certificates that the operator approves");
    real["yurtTunnel"]["server"]["extraArgs"] = json!({"secure-port": "10263"});
    converge(&real);
    wait_until_ready();
    let workloads = Workloads::start();
    eventually(|| through_the_tunnel()?.contains("on-node-1").then_some(()).ok_or("no pod is listed".to_owned()));
    assert!(run("kubectl -n kube-system get configmap yurt-tunnel-nodes -o jsonpath={.data}").contains(EDGE.0));

    println!("the manager keeps the pods in the operator's place");
    let pod = || get("-n default pod on-node-1");
    eventually_equal(|| pod()["spec"]["tolerations"][0]["tolerationSeconds"].clone(), &Value::Null);
    let managers = run("kubectl -n default get pod on-node-1 -o jsonpath={.metadata.managedFields[*].manager}");
    assert!(managers.contains("yurt-manager"), "{managers}");

    pools_get_their_workloads();
    assert_nothing_was_forbidden();

    println!("a public address, and the manager's own approver");
    real["yurtTunnel"]["server"]["publicIP"] = address(CLOUD).into();
    real["yurtManager"]["extraArgs"] = json!({"controllers": "csrapprover,podbinding,nodepool"});
    converge(&real);
    wait_until_ready();
    eventually(through_the_tunnel);
    the_manager_approves_what_the_operator_would_not();
    assert_nothing_was_forbidden();

    drop((workloads, pool_label));
    site.revert();
    let ours = "all,cm,sa,leases,rolebindings,clusterrolebindings,mutatingwebhookconfigurations";
    let left =
        || run(&format!("kubectl -n kube-system get {ours} -l app.kubernetes.io/managed-by=nodewise-edge -o name"));
    eventually_equal(left, &String::new());
}

/// The edge node's pods, as its kubelet lists them. The connection goes to the cloud node.
fn through_the_tunnel() -> Result<String, String> {
    let (kubelet, server) = (format!("{}:10250", address(EDGE)), format!("{}:10263", address(CLOUD)));
    let flags = "--silent --show-error --fail-with-body --insecure --noproxy * --max-time 10";
    attempt(&format!("curl {flags} --connect-to {kubelet}:{server} https://{kubelet}/pods"), "")
}

fn pools_get_their_workloads() {
    println!("a NodePool and a YurtAppSet, through the manager's webhooks");
    // The test's control plane has no kube-proxy of its own.
    let service = run("kubectl -n kube-system get service yurt-manager-webhook-service -o jsonpath={.spec.clusterIP}");
    run(&format!("ip route replace {service} via {}", address(CLOUD)));
    let _route = UndoneBy(format!("ip route del {service}"));

    let pool = json!({
        "apiVersion": "apps.openyurt.io/v1beta2", "kind": "NodePool", "metadata": {"name": "outpost"}, "spec": {},
    });
    eventually(|| attempt("kubectl apply -f -", &pool.to_string()));
    eventually_equal(|| get("nodepool outpost")["status"]["nodes"].clone(), &json!([EDGE.0]));
    assert_eq!(get("nodepools.v1beta1.apps.openyurt.io outpost")["spec"]["type"], "Edge", "defaulted and converted");
    eventually_equal(|| list("nodebuckets").len(), &1);
    assert!(attempt("kubectl delete nodepool outpost", "").unwrap_err().contains("denied the request"));

    let labels = json!({"app": "pooled"});
    let container = json!({"name": "main", "image": "localhost/nodewise-toolbox:1"});
    let pod = json!({"terminationGracePeriodSeconds": 0, "containers": [container]});
    let template = json!({"metadata": {"labels": labels}, "spec": pod});
    let deployment =
        json!({"metadata": {"labels": labels}, "spec": {"selector": {"matchLabels": labels}, "template": template}});
    let set = json!({
        "apiVersion": "apps.openyurt.io/v1beta1", "kind": "YurtAppSet",
        "metadata": {"namespace": "default", "name": "pooled"},
        "spec": {"pools": ["outpost"], "workload": {"workloadTemplate": {"deploymentTemplate": deployment}}},
    });
    apply(&set.to_string());
    let _set = Temporary::new("-n default yurtappset pooled --cascade foreground");
    eventually_equal(|| get("-n default yurtappset pooled")["status"]["readyWorkloads"].clone(), &json!(1));
    assert_eq!(list("-n default pods -l app=pooled")[0]["spec"]["nodeName"], EDGE.0);

    println!("a change of a Service's topology");
    run("kubectl -n default create service clusterip pooled --tcp 80");
    let _service = Temporary::new("-n default service pooled");
    let slices = || list("-n default endpointslices -l kubernetes.io/service-name=pooled");
    eventually_equal(|| slices().len(), &1);
    patch(
        "-n default service pooled",
        &json!({"metadata": {"annotations": {"openyurt.io/topologyKeys": "openyurt.io/nodepool"}}}),
    );
    eventually_equal(|| slices()[0]["metadata"]["annotations"]["openyurt.io/update-trigger"].is_string(), &true);
}

/// An agent's request, made again by the cluster's admin.
fn the_manager_approves_what_the_operator_would_not() {
    let is_agents = |csr: &Value| csr["spec"]["username"] == "system:serviceaccount:kube-system:yurt-tunnel-agent";
    let spec = list("csr").into_iter().find(is_agents).unwrap()["spec"].take();
    let csr = json!({
        "apiVersion": "certificates.k8s.io/v1", "kind": "CertificateSigningRequest",
        "metadata": {"name": "again"}, "spec": spec,
    });
    run_with("kubectl create -f -", &csr.to_string());
    let _csr = Temporary::new("csr again");
    eventually_equal(|| get("csr again")["status"]["conditions"][0]["reason"].clone(), &json!("AutoApproved"));
}

#[track_caller]
fn assert_nothing_was_forbidden() {
    let logs = run("kubectl -n kube-system logs -l app.kubernetes.io/managed-by=nodewise-edge --prefix --tail -1");
    for program in ["yurt-manager", "yurt-tunnel-server", "yurt-tunnel-agent"] {
        assert!(logs.contains(&format!("/{program}]")), "there is no log of {program}");
    }
    let hub = EDGE.attempt("journalctl --no-pager --unit yurthub").unwrap();
    let refusals: Vec<_> = logs.lines().chain(hub.lines()).filter(|line| line.contains("is forbidden: User")).collect();
    assert_eq!(refusals, [""; 0]);
}
