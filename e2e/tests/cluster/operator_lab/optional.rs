//! The kinds of OpenShift and of the Prometheus Operator, which may come and go while the operator runs.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::kinds::{OPENSHIFT, PROMETHEUS, register, unregister};
use super::lab::{Inventory, Lab, USER_MONITORING, basics, describe, inventory};
use super::others::{create_prometheus_account, issue_certificate};
use super::reader::get;
use super::resources::{
    KEPLER, POWER_MONITOR, assert_says, create, items, kepler, power_monitor, wait_for, wait_for_field,
    wait_until_reconciled,
};
use crate::support::{patch, run, run_with};

/// All that a Kepler has where every kind is served.
pub fn keplers_objects() -> Inventory {
    let more = [
        "-n ours servicemonitor kepler",
        "-n ours prometheusrule kepler",
        "securitycontextconstraints kepler",
        "-n openshift-config-managed configmap power-monitoring-overview",
        "-n openshift-config-managed configmap power-monitoring-by-ns",
    ];
    &basics("ours", "kepler") | &inventory(more)
}

/// The SCC admits the pod, and no pod that asks for more.
#[track_caller]
fn assert_scc_fits(name: &str) {
    let scc = get(&format!("securitycontextconstraints {name}"));
    let pod = get(&format!("-n ours daemonset {name}"))["spec"]["template"]["spec"].take();
    let [container] = items(&pod["containers"]) else { panic!("{pod:#}") };
    let security = &container["securityContext"];
    let words = |list: &Value| -> BTreeSet<_> { items(list).iter().map(Value::to_string).collect() };

    assert_eq!(
        scc["users"],
        json!([format!("system:serviceaccount:ours:{}", pod["serviceAccountName"].as_str().unwrap())])
    );
    assert_eq!(items(&scc["groups"]).len(), 0);
    // OpenShift's schema requires these two as well.
    assert_eq!([&scc["priority"], &scc["defaultAddCapabilities"]], [&json!(0), &json!([])]);
    assert_eq!(words(&scc["allowedCapabilities"]), words(&security["capabilities"]["add"]));
    assert_eq!(words(&scc["requiredDropCapabilities"]), words(&security["capabilities"]["drop"]));
    let has_host_port = items(&container["ports"]).iter().any(|port| port["hostPort"].is_number());
    let has_host_path = items(&pod["volumes"]).iter().any(|volume| volume["hostPath"].is_object());
    for (field, is_asked) in [
        ("allowHostPID", pod["hostPID"] == true),
        ("allowHostIPC", pod["hostIPC"] == true),
        ("allowHostNetwork", pod["hostNetwork"] == true),
        ("allowHostPorts", has_host_port),
        ("allowHostDirVolumePlugin", has_host_path),
        ("allowPrivilegedContainer", security["privileged"] == true),
        ("allowPrivilegeEscalation", security["allowPrivilegeEscalation"] != false),
        ("readOnlyRootFilesystem", security["readOnlyRootFilesystem"] == true),
    ] {
        assert_eq!(scc[field], is_asked, "{field}");
    }

    // The account's token comes in a projected volume. That can hold any Secret, so `secret` allows nothing more.
    let sources = items(&pod["volumes"]).iter().flat_map(|volume| volume.as_object().unwrap().keys());
    let sources: Vec<_> =
        sources.map(String::as_str).filter(|key| *key != "name").chain(["projected", "secret"]).collect();
    assert_eq!(words(&scc["volumes"]), words(&json!(sources)));
    let profiles = [&pod["securityContext"], security].map(|context| &context["seccompProfile"]["type"]);
    if profiles.iter().any(|profile| **profile == "RuntimeDefault") {
        assert_eq!(scc["seccompProfiles"], json!(["runtime/default"]));
    }
}

#[test]
#[ignore = "needs a cluster; run hack/test"]
fn objects_follow_their_kinds_and_the_spec_without_a_restart() {
    let lab = Lab::new(&[]);
    let _operator = lab.start(&[]);
    let exporter = |settings: Value| patch(KEPLER, &json!({"spec": {"exporter": settings}}));
    create(&[kepler()]);
    wait_until_reconciled(KEPLER);
    assert_eq!(items(&get(KEPLER)["status"]["conditions"]).len(), 2);
    exporter(json!({"serviceMonitor": {"labels": {"release": "mine"}}}));
    assert_says(&wait_for(KEPLER, "Monitored=False PrometheusOperatorNotFound"), "Prometheus Operator");

    register(PROMETHEUS);
    wait_for(KEPLER, "Monitored=True ServiceMonitorReady");
    let monitor = get("-n ours servicemonitor kepler");
    assert_eq!(monitor["metadata"]["labels"]["release"], "mine");
    assert_eq!(monitor["spec"]["endpoints"][0]["interval"], "30s");
    let service = get("-n ours service kepler");
    assert_eq!(monitor["spec"]["endpoints"][0]["port"], service["spec"]["ports"][0]["name"]);
    for (key, value) in monitor["spec"]["selector"]["matchLabels"].as_object().unwrap() {
        assert_eq!(service["metadata"]["labels"][key], *value);
    }

    register(OPENSHIFT);
    assert_says(&wait_for(KEPLER, "Monitored=False UserWorkloadMonitoringDisabled"), "enableUserWorkload");
    let others = &create_prometheus_account() | &inventory([KEPLER]);
    wait_for(KEPLER, "Monitored=True ServiceMonitorReady");
    assert_eq!(lab.objects(), &keplers_objects() | &others);
    let listed = get(KEPLER)["status"]["objects"].take();
    let listed: Inventory = items(&listed).iter().map(|object| describe(&object["kind"], object)).collect();
    // The binding and the dashboards are shared, so they are not listed.
    let mut own = keplers_objects();
    own.retain(|object| object.starts_with("-n ours ") || object.starts_with("securitycontextconstraints "));
    assert_eq!(listed, own);
    assert_scc_fits("kepler");

    // The rules and the old dashboards need the legacy metrics. Process metrics need one more capability.
    exporter(json!({"legacyMetrics": false, "metricLevels": ["node", "process"]}));
    wait_until_reconciled(KEPLER);
    let mut wanted = keplers_objects();
    wanted.retain(|object| !object.contains("power-monitoring") && !object.contains("prometheusrule"));
    wanted.extend(new_dashboards());
    assert_eq!(lab.objects(), &wanted | &others);
    assert_scc_fits("kepler");

    unregister(PROMETHEUS);
    wait_for(KEPLER, "Monitored=False PrometheusOperatorNotFound");
    wait_until_reconciled(KEPLER);
    run("kubectl delete kepler kepler --timeout 2m");
    assert_eq!(lab.objects(), &others - &inventory([KEPLER]));
    lab.assert_nothing_was_forbidden();
}

fn new_dashboards() -> Inventory {
    let names = ["overview", "namespace-info"];
    inventory(names.map(|name| format!("-n openshift-config-managed configmap power-monitor-{name}")))
}

#[test]
#[ignore = "needs a cluster; run hack/test"]
fn on_openshift_a_power_monitor_admits_the_clusters_prometheus_alone() {
    const TOKEN: &str = "-n ours secret prometheus-user-workload-token";
    const BUNDLE: &str = "-n ours configmap power-monitor-serving-certs-ca-bundle";
    const MONITOR: &str = "-n ours servicemonitor power-monitor";
    let lab = Lab::new(&[PROMETHEUS, OPENSHIFT]);
    let _operator = lab.start(&[]);
    let security = |value| patch(POWER_MONITOR, &json!({"spec": {"kepler": {"deployment": {"security": value}}}}));
    let mut wanted = &create_prometheus_account() | &basics("ours", "power-monitor");
    create(&[power_monitor()]);
    assert_says(&wait_for(POWER_MONITOR, "Reconciled=False ReconcileError"), "ours/power-monitor-tls");
    issue_certificate("ours", "power-monitor");
    wait_until_reconciled(POWER_MONITOR);
    wait_for(POWER_MONITOR, "Monitored=True ServiceMonitorReady");

    wanted.extend(new_dashboards());
    wanted.extend(inventory([
        POWER_MONITOR,
        "securitycontextconstraints power-monitor",
        "-n ours secret power-monitor-tls",
    ]));
    let (guard, scraping) =
        (inventory(["clusterrolebinding nodewise-exporter-tokens"]), inventory([TOKEN, BUNDLE, MONITOR]));
    assert_eq!(lab.objects(), &(&wanted | &guard) | &scraping);
    assert_scc_fits("power-monitor");
    assert_eq!(get("-n ours service power-monitor")["spec"]["ports"][0]["port"], 8443);
    assert_eq!(get(BUNDLE)["metadata"]["annotations"]["service.beta.openshift.io/inject-cabundle"], "true");
    let endpoint = get(MONITOR)["spec"]["endpoints"][0].take();
    assert_eq!([&endpoint["scheme"], &endpoint["tlsConfig"]["serverName"]], ["https", "power-monitor.ours.svc"]);
    assert_eq!(endpoint["tlsConfig"]["ca"]["configMap"]["name"], "power-monitor-serving-certs-ca-bundle");
    assert_eq!(endpoint["authorization"]["credentials"]["name"], "prometheus-user-workload-token");

    // A lost token is issued anew, and is Prometheus' own.
    run(&format!("kubectl delete {TOKEN}"));
    wait_for_field(TOKEN, "/kind", &json!("Secret"));
    let token = run(&format!("kubectl get {TOKEN} -o go-template={{{{.data.token|base64decode}}}}"));
    let review = json!({"apiVersion": "authentication.k8s.io/v1", "kind": "TokenReview",
        "spec": {"token": token, "audiences": ["power-monitor.ours.svc"]}});
    let user = run_with("kubectl create -f - -o jsonpath={.status.user.username}", &review.to_string());
    assert_eq!(user, format!("system:serviceaccount:{USER_MONITORING}:prometheus-user-workload"));

    security(json!({"mode": "rbac", "allowedSANames": ["monitoring:another"]}));
    assert_says(&wait_for(POWER_MONITOR, "Monitored=False PrometheusNotAllowed"), "allowedSANames");
    assert_eq!(lab.objects(), &wanted | &guard);

    security(json!({"mode": "none"}));
    wait_for(POWER_MONITOR, "Monitored=True ServiceMonitorReady");
    assert_eq!(lab.objects(), &wanted | &inventory([MONITOR]));
    assert_eq!(items(&get("-n ours service power-monitor")["spec"]["ports"]).len(), 1);
    lab.assert_nothing_was_forbidden();
}
