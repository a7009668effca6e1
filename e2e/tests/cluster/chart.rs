//! What the chart makes of its values, and what it refuses.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::support::release::{self, VERSION};
use crate::support::{Temporary, attempt, name, run};

fn template(flags: &str) -> Result<String, String> {
    attempt(&format!("helm template nodewise charts/nodewise --kube-version 1.30.0-eks-1 --no-hooks {flags}"), "")
}

fn objects(flags: &str) -> Vec<Value> {
    let text = template(&format!("--set image.repository=example.com:5000/team/nodewise {flags}")).unwrap();
    serde_yaml::Deserializer::from_str(&text).map(|document| Value::deserialize(document).unwrap()).collect()
}

/// The objects that run something.
fn workloads(flags: &str) -> Vec<Value> {
    let mut objects = objects(flags);
    objects.retain(|object| matches!(object["kind"].as_str(), Some("DaemonSet" | "Deployment" | "Kepler")));
    objects
}

fn find<'a>(objects: &'a [Value], kind: &str, component: &str) -> &'a Value {
    let wanted = format!("nodewise-{component}");
    objects.iter().find(|object| object["kind"] == kind && name(object) == wanted).unwrap_or(&Value::Null)
}

#[test]
#[ignore = "needs Helm; run hack/test"]
fn each_component_can_be_turned_off_alone() {
    for (component, left) in [
        ("exporter", "nodewise-master nodewise-operator nodewise-worker"),
        ("master", "kepler nodewise-operator nodewise-worker"),
        ("operator", "nodewise-master nodewise-worker"),
        ("worker", "kepler nodewise-master nodewise-operator"),
    ] {
        let workloads = workloads(&format!("--set {component}.enabled=false"));
        let mut names: Vec<_> = workloads.iter().map(name).collect();
        names.sort_unstable();
        assert_eq!(names.join(" "), left);
    }
}

#[test]
#[ignore = "needs Helm; run hack/test"]
fn every_pod_has_this_versions_image_its_pull_secret_probes_and_requests() {
    let pods = workloads("--set exporter.enabled=false,image.pullSecrets={registry}");
    assert_eq!(pods.len(), 3);
    for pod in pods.iter().map(|workload| &workload["spec"]["template"]["spec"]) {
        let container = &pod["containers"][0];
        assert_eq!(container["image"], format!("example.com:5000/team/nodewise:{VERSION}"));
        assert_eq!(pod["imagePullSecrets"][0]["name"], "registry");
        for field in ["/livenessProbe", "/readinessProbe", "/resources/requests/cpu", "/resources/requests/memory"] {
            assert!(container.pointer(field).is_some(), "{field}");
        }
    }
}

#[test]
#[ignore = "needs Helm; run hack/test"]
fn a_config_reaches_its_file_unchanged_and_rolls_only_its_own_pods() {
    let rule =
        json!({"name": "r", "matchFeatures": [{"feature": "pci.device", "matchExpressions": {"vendor": [8086]}}]});
    let config = json!({
        "core": {"sleepInterval": 60_000_000_000_u64},
        "sources": {"pci": {"deviceClassWhitelist": ["0300", "12", "0e00"]}, "custom": [rule]},
    });
    let [plain, set] = [String::new(), format!("--set-json worker.config={config}")].map(|flags| objects(&flags));
    let file = find(&set, "ConfigMap", "worker")["data"]["nfd-worker.conf"].as_str().unwrap();
    assert_eq!(serde_yaml::from_str::<Value>(file).unwrap(), config);
    assert_ne!(find(&plain, "DaemonSet", "worker"), find(&set, "DaemonSet", "worker"));
    assert_eq!(find(&plain, "Deployment", "master"), find(&set, "Deployment", "master"));
}

#[test]
#[ignore = "needs Helm; run hack/test"]
fn upstreams_values_become_its_flags_and_the_rights_follow_them() {
    let master = json!({
        "replicaCount": 3, "instance": "Blue-1.a", "enableTaints": true, "extraLabelNs": ["a.io", "b.io"],
        "denyLabelNs": ["*"], "resyncPeriod": "1h30m", "nfdApiParallelism": 2_000_000, "extraArgs": ["-v=2"],
        "config": {"restrictions": {"nodeFeatureNamespaceSelector": {}}},
    });
    let flags = master.as_object().unwrap().iter().map(|(key, value)| format!("--set-json master.{key}={value}"));
    let flags = flags.collect::<Vec<_>>().join(" ");
    let set = objects(&format!("{flags} --set featureGates.DisableAutoPrefix=true,worker.admissionPolicy=false"));
    let wanted = "-enable-leader-election -enable-taints -deny-label-ns=* -extra-label-ns=a.io,b.io -instance=Blue-1.a \
                  -nfd-api-parallelism=2000000 -resync-period=1h30m -port=8080 -feature-gates=DisableAutoPrefix=true -v=2";
    let pod = &find(&set, "Deployment", "master")["spec"]["template"]["spec"];
    assert_eq!(pod["containers"][0]["args"], json!(wanted.split(' ').collect::<Vec<_>>()));
    assert!(find(&set, "Role", "master").to_string().contains(r#""nodewise-brake-blue-1-a""#));

    let reads_namespaces = |objects| find(objects, "ClusterRole", "master").to_string().contains("namespaces");
    let has_policy = |objects| find(objects, "ValidatingAdmissionPolicyBinding", "worker").is_object();
    let plain = objects("");
    assert_eq!([reads_namespaces(&plain), reads_namespaces(&set)], [false, true]);
    assert_eq!([has_policy(&plain), has_policy(&set)], [true, false]);
}

#[test]
#[ignore = "needs Helm; run hack/test"]
fn a_mistake_is_refused_with_its_fix_or_its_key() {
    for (flags, wanted) in [
        ("", "--set image.repository="),
        ("--set image.repository=a/b:1", "A tag goes in image.tag"),
        ("--set image.repository=a/b --kube-version 1.29.9", "needs Kubernetes 1.30 or newer, and this is v1.29.9"),
        ("--set image.repository=a/b,worker.enable=false", "enable"),
        ("--set image.repository=a/b,exporter.port=0", "port"),
        ("--set image.repository=a/b,worker.config.sources.pci.deviceClassWhitelist={03,12}", "Put it in quotes"),
        ("--set image.repository=a/b,worker.config.sources.custom[0].matchExpressions.class.value={192}", "in quotes"),
        ("--set image.repository=a/b,master.extraArgs={-instance=x}", "Set master.instance"),
        ("--set image.repository=a/b,master.resyncPeriod=60", "resyncPeriod"),
        ("--set image.repository=a/b,gc.enable=false", "enable"),
    ] {
        let complaint = template(flags).unwrap_err();
        assert!(complaint.contains(wanted), "{complaint}");
    }
}

#[test]
#[ignore = "needs a cluster; run hack/test"]
fn pod_security_stops_an_install_with_a_fix_that_works() {
    release::deploy_defaults();
    release::uninstall();
    let _namespace = Temporary::namespace("strict");
    run("kubectl label namespace strict pod-security.kubernetes.io/enforce=restricted");
    let install =
        || attempt("helm install nodewise charts/nodewise -n strict --set image.repository=a/b --dry-run=server", "");

    let complaint = install().unwrap_err();
    run(complaint.split_once("Allow them with: ").expect(&complaint).1.lines().next().unwrap());
    install().unwrap();
}
