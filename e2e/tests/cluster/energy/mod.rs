//! The exporter in its pod, as a real Prometheus sees it.

pub mod totals;

use std::time::Instant;

use serde_json::json;

use crate::support::prometheus::{self, first_answer, query};
use crate::support::{Temporary, apply, eventually, eventually_equal, list, nodes, release, run, stock};

#[test]
#[ignore = "needs a cluster; run hack/test"]
fn prometheus_finds_the_busy_pods_watts() {
    release::deploy_defaults();
    let _prometheus = prometheus::start("nodewise", "kepler", "2s");
    finds_the_busy_pods_watts();
}

#[test]
#[ignore = "needs a cluster; run hack/test"]
fn keplers_stock_deployment_works_with_only_the_image_changed() {
    // Where NVIDIA's driver container runs, another C library is on the stock library path.
    for node in nodes::names() {
        nodes::run_in(&node, "install -D /etc/os-release /run/nvidia/driver/usr/lib64/libc.so.6");
    }
    let _stock = stock::deploy(&[]);
    let _prometheus = prometheus::start("kepler", "kepler", "2s");
    finds_the_busy_pods_watts();
    first_answer(r#"kepler_process_cpu_watts{comm="kubelet", exe=~".*/kubelet"}"#);
    assert!(list("-n kepler pods").iter().all(|pod| pod["status"]["containerStatuses"][0]["restartCount"] == 0));
}

/// Waits until the watts that Prometheus has from each node are of a window that began after this call.
///
/// The first scrape from now may get an older sample. The next sample ends later, and the one after it begins later.
fn wait_for_a_new_window() {
    let (start, nodes) = (Instant::now(), nodes::names().len());
    eventually(|| {
        let samples = format!("changes(kepler_node_cpu_joules_total[{}ms])", start.elapsed().as_millis());
        let fresh = query(&format!("max by (instance) ({samples}) >= 2"))?;
        if fresh.len() == nodes { Ok(()) } else { Err(format!("only these have two new samples: {fresh:?}")) }
    });
}

fn finds_the_busy_pods_watts() {
    let _pods = Temporary::new("-n default -f e2e/manifests/busy.yaml");
    run("kubectl apply -n default -f e2e/manifests/busy.yaml");
    // Even the idle pod pays for the work of starting it.
    run("kubectl wait -n default -f e2e/manifests/busy.yaml --for condition=Ready --timeout 3m");
    wait_for_a_new_window();
    first_answer(&format!(r#"count(nodewise_sampler_info{{kind="ebpf"}}) == {}"#, nodes::names().len()));

    // It spins on one CPU, so once it has run for a whole window it has about one CPU's part of the active power.
    let cpus_worth = r#"kepler_pod_cpu_watts{pod_name="busy", pod_namespace="default", state="running"}
        / on (node_name, zone) group_left kepler_node_cpu_active_watts
        * on (instance) group_left () (kepler_node_cpu_usage_ratio * on (instance) count by (instance) (kepler_node_cpu_info))"#;
    let (_, cpus) = first_answer(&format!("{cpus_worth} > 0.6"));
    assert!(cpus < 1.05, "the busy pod is billed for {cpus} CPUs");

    let (top, watts) = first_answer("topk(1, kepler_pod_cpu_watts)");
    assert_eq!(top["pod_name"], "busy", "{top} draws most, {watts} W");
    println!("the busy pod draws {watts} W in the zone {}, for {cpus:.2} CPUs", top["zone"]);
    let (_, idle) = first_answer(r#"max(kepler_pod_cpu_watts{pod_name="idle"})"#);
    assert!(idle < watts / 20.0, "the idle pod draws {idle} W, and the busy one {watts} W");

    let (container, _) = first_answer(r#"topk(1, kepler_container_cpu_watts{container_name!=""})"#);
    assert_eq!((&container["container_name"], &container["pod_id"]), (&json!("spin"), &top["pod_id"]));
    let overdrawn = "sum by (node_name, zone) (kepler_pod_cpu_joules_total) > on (node_name, zone) kepler_node_cpu_active_joules_total";
    assert_eq!(query(overdrawn), Ok(vec![]));
}

#[test]
#[ignore = "needs a cluster; run hack/test"]
fn a_pod_whose_processes_each_live_a_millisecond_is_billed() {
    release::deploy_defaults();
    let _pod = Temporary::new("-n default pod storm");
    let container = json!({
        "name": "storm", "image": "localhost/nodewise-toolbox:1", "command": ["sh", "-c", "while :; do /bin/true; done"],
    });
    let spec = json!({"containers": [container], "terminationGracePeriodSeconds": 0});
    apply(&json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "storm", "namespace": "default"}, "spec": spec}).to_string());

    // Most of the time is the children's, so the shell alone could not come to this share.
    eventually(|| {
        let metrics =
            release::pods("exporter").iter().map(release::metrics).find(|text| text.contains(r#"pod_name="storm""#));
        let metrics = metrics.ok_or("the pod has no series")?;
        let value = |name: &str, label: &str| {
            let line = metrics.lines().find(|line| line.starts_with(name) && line.contains(label)).unwrap();
            line.rsplit(' ').next().unwrap().parse::<f64>().unwrap()
        };
        let cpus = metrics.lines().filter(|line| line.starts_with("kepler_node_cpu_info")).map(|_| 1.0).sum::<f64>();
        let share = value("kepler_pod_cpu_watts", r#"pod_name="storm""#) / value("kepler_node_cpu_active_watts", "");
        let billed_cpus = share * value("kepler_node_cpu_usage_ratio", "") * cpus;
        if billed_cpus > 0.6 { Ok(()) } else { Err(format!("it is billed for {billed_cpus} CPUs")) }
    });
}

#[test]
#[ignore = "needs a cluster; run hack/test"]
fn the_exporter_is_not_privileged_and_process_series_are_asked_for() {
    let has_processes = || release::metrics(&release::pods("exporter")[0]).contains("kepler_process_");
    release::deploy_defaults();
    let security = release::pods("exporter")[0]["spec"]["containers"][0]["securityContext"].clone();
    assert_eq!(security["privileged"], false);
    assert_eq!(security["capabilities"], json!({"add": ["BPF", "PERFMON"], "drop": ["ALL"]}));
    assert!(!has_processes());

    release::deploy("--set exporter.metricLevels={node,process}");
    release::wait_until_working();
    let names_the_kubelet = || {
        let metrics = release::metrics(&release::pods("exporter")[0]);
        metrics.lines().any(|line| line.contains(r#"comm="kubelet""#) && line.contains(r#"/kubelet",type="#))
    };
    eventually_equal(names_the_kubelet, &true);
}
