//! What the chart makes of its values, and what it refuses.

use serde::Deserialize;
use serde_json::Value;

use crate::support::release::{self, VERSION};
use crate::support::{Temporary, attempt, name, run};

fn template(flags: &str) -> Result<String, String> {
    attempt(&format!("helm template nodewise charts/nodewise --kube-version 1.30.0-eks-1 --no-hooks {flags}"), "")
}

/// The objects that run something.
fn workloads(flags: &str) -> Vec<Value> {
    let text = template(&format!("--set image.repository=example.com:5000/team/nodewise {flags}")).unwrap();
    let objects = serde_yaml::Deserializer::from_str(&text).map(|document| Value::deserialize(document).unwrap());
    objects.filter(|object| matches!(object["kind"].as_str(), Some("DaemonSet" | "Deployment" | "Kepler"))).collect()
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
fn a_mistake_is_refused_with_its_fix_or_its_key() {
    for (flags, wanted) in [
        ("", "--set image.repository="),
        ("--set image.repository=a/b:1", "A tag goes in image.tag"),
        ("--set image.repository=a/b --kube-version 1.29.9", "needs Kubernetes 1.30 or newer, and this is v1.29.9"),
        ("--set image.repository=a/b,worker.enable=false", "enable"),
        ("--set image.repository=a/b,exporter.port=0", "port"),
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
