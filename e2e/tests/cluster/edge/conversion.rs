//! The way there and back, when nothing goes wrong.

use serde_json::{Value, json};

use super::host::{HOSTS, Host, KUBEADM, PLAIN, Route, on_both};
use super::resource::{converge, spec, states};
use super::site::{Site, Workloads};
use crate::support::{attempt, get, release, run};

/// Each part means something to a shell, to systemd or to the kubelet.
const AWKWARD: &str =
    "two  words \"double\" 'single' %n %% $(HOSTNAME) ${PATH} $$ `id` ; \\n \\\nExecStart=/bin/false é\\";

#[test]
#[ignore = "needs a cluster; run hack/test"]
fn nodes_convert_switch_roles_and_revert_while_their_pods_run() {
    let (site, workloads) = (Site::new(), Workloads::start());

    println!("by a pattern, with an exclusion");
    let untouched = PLAIN.pid("kubelet");
    let mut by_pattern = spec(&[], &[]);
    by_pattern["edgeNodes"] = json!({"pattern": r"^node-\d+$", "excludedPattern": "2$"});
    assert_eq!(states(&converge(&by_pattern)), ["Edge", ""]);
    assert_converted(KUBEADM, "edge");
    site.assert_original(PLAIN);
    assert_eq!(PLAIN.pid("kubelet"), untouched);
    workloads.assert_undisturbed();

    println!("one node switches its role, and the other is converted");
    assert_eq!(states(&converge(&spec(&[PLAIN], &[KUBEADM]))), ["Cloud", "Edge"]);
    on_both(|host| assert_converted(host, if host == PLAIN { "edge" } else { "cloud" }));
    workloads.assert_undisturbed();

    println!("both switch, with an awkward argument");
    let mut switched = spec(&[KUBEADM], &[PLAIN]);
    let hub = json!({"extraArgs": {"awkward": AWKWARD}});
    switched["yurtHub"] = json!({"edge": hub, "cloud": hub});
    let before = converge(&switched);
    assert_eq!(states(&before), ["Edge", "Cloud"]);
    on_both(|host| {
        assert_converted(host, if host == PLAIN { "cloud" } else { "edge" });
        let arguments = host.arguments("yurthub");
        assert!(arguments.contains(&format!("--awkward={AWKWARD}")), "{arguments:?}");
        assert!(arguments[1..].iter().all(|argument| argument.starts_with("--")), "{arguments:?}");
    });
    workloads.assert_undisturbed();

    println!("an edit that means nothing to these nodes");
    let processes = || on_both(|host| [host.pid("kubelet"), host.pid("yurthub")]);
    let running = processes();
    switched["edgeNodes"]["names"] = json!([KUBEADM.0, "yet-to-join"]);
    switched["rollout"]["timeoutSeconds"] = 301.into();
    assert_eq!(last_runs(&converge(&switched)), last_runs(&before));

    println!("neither the release nor its edge support can go");
    let turned_off = release::try_deploy("charts/nodewise", &Site::flags(PLAIN, false)).unwrap_err();
    assert!(turned_off.contains("while nodes are converted") && turned_off.contains(KUBEADM.0), "{turned_off}");
    attempt("helm uninstall nodewise -n nodewise", "").unwrap_err();
    let refusal = run("kubectl -n nodewise logs -l job-name --tail 20");
    assert!(refusal.contains("while nodes are converted"), "{refusal}");
    let release: Value = serde_json::from_str(&run("helm list -n nodewise -o json")).unwrap();
    assert_eq!(release[0]["status"], "deployed");
    assert_eq!(processes(), running);

    println!("the resource is deleted");
    site.revert();
    workloads.assert_undisturbed();
}

fn last_runs(status: &Value) -> [&str; 2] {
    HOSTS.map(|host| status["nodeConditions"][host.0]["lastTransitionTime"].as_str().unwrap())
}

/// `role` is `edge` or `cloud`.
#[track_caller]
pub fn assert_converted(host: Host, role: &str) {
    host.assert_ready(Route::Hub);
    let arguments = host.arguments("yurthub");
    assert!(arguments.contains(&format!("--working-mode={role}")), "{host}: {arguments:?}");
    let (node, is_edge) = (get(&format!("node {host}")), role == "edge");
    assert_eq!(node["metadata"]["labels"]["openyurt.io/is-edge-worker"], is_edge.to_string());
    assert_eq!(node["metadata"]["annotations"]["node.beta.openyurt.io/autonomy"].as_str(), is_edge.then_some("true"));
}
