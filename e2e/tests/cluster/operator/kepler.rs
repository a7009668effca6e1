//! The `Kepler` facade.

use serde_json::json;

use super::bmc::{self, Bmc};
use super::exporter::{self, roll_out};
use super::status::{self, wait_for};
use super::{apply_file, apply_resource, delete_without_a_trace};
use crate::support::{Temporary, exists, get, nodes, patch, release, run};

const KEPLER: &str = "kepler kepler";
const SECRET: &str = "-n nodewise secret bmcs";
const LEGACY_METRIC: &str = "kepler_container_joules_total";

#[test]
#[ignore = "needs a cluster; run hack/test"]
fn the_charts_kepler_shows_its_counts_owns_its_exporter_and_serves_no_legacy_family() {
    release::deploy_defaults();
    run("kubectl wait kepler/kepler --for condition=Available --timeout 10s");
    let table = run("kubectl get kepler");
    println!("{table}");
    let rows: Vec<Vec<_>> = table.lines().map(|line| line.split_whitespace().take(7).collect()).collect();
    let count = nodes::names().len().to_string();
    assert_eq!(rows[0], ["NAME", "PORT", "DESIRED", "CURRENT", "READY", "UP-TO-DATE", "AVAILABLE"]);
    assert_eq!(rows[1], ["kepler", "9103", &count, &count, &count, &count, &count]);

    let chain = [KEPLER, "keplerinternal kepler", "-n nodewise daemonset kepler"].map(get);
    for pair in chain.windows(2) {
        assert_eq!(pair[1]["metadata"]["ownerReferences"][0]["uid"], pair[0]["metadata"]["uid"]);
    }

    let metrics = exporter::wait_for_series(&exporter::pods(KEPLER)[0], 9103, "kepler_container_cpu_joules_total", "");
    assert!(!metrics.contains(LEGACY_METRIC) && !metrics.contains("kepler_node_info"));
}

fn apply_credentials(bmc: &Bmc, password: &str) {
    let rows: Vec<_> =
        nodes::names().iter().map(|node| format!("{node},{},{password},{}", bmc::USER, bmc.url)).collect();
    apply_file("Secret", "nodewise", "bmcs", ("redfish.csv", &rows.join("\n")));
}

#[test]
#[ignore = "needs a cluster; run hack/test"]
fn a_kepler_follows_its_redfish_secret_and_its_port_and_leaves_only_the_secret() {
    release::deploy_defaults();
    let users = (Temporary::new(KEPLER), Temporary::new(SECRET));
    run("kubectl delete kepler kepler --timeout 1m");
    let bmc = Bmc::start();

    println!("the Secret is missing");
    let redfish = json!({"secretRef": "bmcs", "probeInterval": "1s"});
    apply_resource("Kepler", "kepler", Some(json!({"exporter": {"redfish": redfish}})));
    wait_for(KEPLER, "Reconciled", "False ReconcileError", &["Secret", "nodewise/bmcs"]);
    wait_for(KEPLER, "Available", "False DaemonSetNotFound", &[]);

    println!("it has the wrong password");
    apply_credentials(&bmc, "wrong");
    status::wait_until_available(KEPLER);
    let pod = &exporter::pods(KEPLER)[0];
    bmc::wait_until_refused(pod, 9103);
    exporter::wait_for_series(pod, 9103, LEGACY_METRIC, r#"container_name="system_processes""#);

    println!("it has the right one");
    for pod in roll_out(KEPLER, || apply_credentials(&bmc, bmc::PASSWORD)) {
        bmc::wait_for_watts(&pod, 9103);
    }

    println!("it loses its key for a while, and the pods are left alone");
    let generation = || get("-n nodewise daemonset kepler")["metadata"]["generation"].take();
    let before = generation();
    patch(SECRET, &json!({"data": null}));
    wait_for(KEPLER, "Available", "Degraded ReconcileError", &["nodewise/bmcs", "redfish.csv"]);
    apply_credentials(&bmc, bmc::PASSWORD);
    status::wait_until_available(KEPLER);
    assert_eq!(generation(), before);

    println!("the port changes, to one that takes a capability");
    for pod in roll_out(KEPLER, || patch(KEPLER, &json!({"spec": {"exporter": {"deployment": {"port": 999}}}}))) {
        exporter::metrics(&pod, 9103).unwrap_err();
    }
    let through_service = run("kubectl get --raw /api/v1/namespaces/nodewise/services/kepler:999/proxy/metrics");
    assert!(through_service.contains("kepler_build_info"));
    status::wait_for_events(KEPLER, &["Warning ReconcileError", "Normal DaemonSetReady"]);

    println!("the Kepler is deleted");
    delete_without_a_trace(KEPLER);
    assert!(exists(SECRET));
    drop(users);
    release::deploy_defaults();
}
