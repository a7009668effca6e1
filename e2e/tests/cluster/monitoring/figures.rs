//! The dashboards and recording rules give the right numbers at a scrape every 30 s.

use serde_json::{Value, json};

use super::promtool::{self, Check, case, series, target_labels};
use super::queries::{Dashboard, GRAFANA, recording_rules};

/// The watts of each node's CPU zones, and of the zones that only its totals have.
type Zones = &'static [(&'static str, u32)];
const NODES: [(&str, Zones, Zones); 4] = [
    ("rapl", &[("psys", 60), ("package", 40), ("core", 24), ("dram", 6)], &[("platform", 300), ("gpu", 100)]),
    ("hwmon", &[("esocket", 30), ("vrm", 10)], &[("platform", 150)]),
    ("bmc", &[("platform", 104)], &[]),
    ("guest", &[("estimate", 20)], &[]),
];
/// Package and memory, the socket, the platform, and the estimate.
const WATTS: f64 = 46.0 + 30.0 + 104.0 + 20.0;

/// What exporters serve at the levels `node` and `pod`, where one pod has half of all power.
fn cluster(scrape_config: usize) -> Vec<Value> {
    let mut all = Vec::new();
    for (node, of_cpu, others) in NODES {
        let target = &target_labels(node)[scrape_config];
        let mut add = |name: &str, zone: &str, labels: &str, values: String| {
            all.push(series(&format!(r#"{name}{{{target}, node_name="{node}", zone="{zone}", {labels}}}"#), &values));
        };
        let (gauge, counter) = (|watts| format!("{watts}+0x160"), |watts| format!("0+{}x160", watts * 30));
        for &(zone, watts) in of_cpu {
            add("kepler_node_cpu_watts", zone, "", gauge(watts));
            add("kepler_node_cpu_joules_total", zone, "", counter(watts));
            let tenths = |tenths: u32| format!("0+{}x160", watts * 3 * tenths);
            add("kepler_node_cpu_idle_joules_total", zone, "", tenths(2));
            add("kepler_node_cpu_active_joules_total", zone, "", tenths(8));
            add("nodewise_node_cpu_unattributed_joules_total", zone, "", tenths(1));
            add("nodewise_unlisted_cpu_joules_total", zone, r#"level="pod", reason="outside""#, tenths(2));
            add("kepler_pod_cpu_watts", zone, r#"pod_namespace="kepler", pod_name="web""#, gauge(watts / 2));
        }
        for &(zone, watts) in of_cpu.iter().chain(others) {
            let workload = r#"pod_namespace="kepler", workload_kind="DaemonSet", workload_name="web""#;
            add("nodewise_meter_info", zone, &format!(r#"measured="{}""#, zone != "estimate"), gauge(1));
            add("nodewise_namespace_joules_total", zone, r#"pod_namespace="kepler""#, counter(watts / 2));
            add("nodewise_workload_joules_total", zone, workload, counter(watts / 2));
        }
    }
    all
}

/// The sum of an expression's series must be this, to four decimals.
fn sum_is(time: &'static str, expr: &str, value: f64) -> Check<'static> {
    (time, format!("round(sum({expr}) * 1e4)"), Some(("{}", (value * 1e4).round())))
}

#[test]
#[ignore = "needs promtool; run hack/test"]
fn no_zone_is_counted_twice_and_no_node_is_left_out() {
    let (overview, namespace) = ("power-monitor-overview", "power-monitor-namespace-info");
    let (kwh, pod_watts, pod_kwh) = (WATTS / 1000.0, WATTS / 2.0, WATTS / 2000.0);
    let panels: [(&str, &str, &[f64]); _] = [
        (overview, "Power now", &[WATTS]),
        (overview, "Energy in the time range", &[kwh]),
        (overview, "Measured, not estimated", &[0.9]),
        (overview, "Nodes", &[WATTS, kwh]),
        (overview, "Namespaces", &[pod_watts, pod_kwh]),
        (namespace, "Power now", &[pod_watts]),
        (namespace, "Energy in the time range", &[pod_kwh]),
        (namespace, "Pods that draw most (W)", &[pod_watts]),
        (namespace, "Workloads", &[pod_kwh]),
        (GRAFANA, "Power now", &[WATTS]),
        (GRAFANA, "Energy", &[kwh]),
        (GRAFANA, "Measured", &[0.9]),
        (GRAFANA, "Unattributed", &[0.125]),
        (GRAFANA, "Nodes", &[4.0]),
        (GRAFANA, "Where the power goes", &[pod_watts, 0.2 * WATTS, 0.1 * WATTS, 0.2 * WATTS]),
        (GRAFANA, "Measured and estimated", &[WATTS - 20.0, 20.0]),
        (GRAFANA, "Power by node", &[WATTS]),
        (GRAFANA, "Energy by node", &[kwh, WATTS]),
        (GRAFANA, "Power by namespace", &[pod_watts]),
        (GRAFANA, "Energy by namespace", &[pod_kwh, 0.05]),
        (GRAFANA, "Power by workload", &[pod_watts]),
        (GRAFANA, "Energy by workload", &[pod_kwh, 0.05]),
    ];
    let mut checks = Vec::new();
    for (dashboard, title, values) in panels {
        let queries = Dashboard::named(dashboard).panel(title);
        assert_eq!(queries.len(), values.len(), "{title}");
        checks.extend(queries.iter().zip(values).map(|(expr, value)| sum_is("70m", expr, *value)));
    }
    let cases = [case("ServiceMonitor", &cluster(0), &checks), case("plain", &cluster(1), &checks)];
    promtool::test(&json!({"groups": []}), "10m", &cases);
}

#[test]
#[ignore = "needs promtool; run hack/test"]
fn legacy_watts_outlast_a_missed_scrape_and_count_a_restarted_exporter_once() {
    let of = |service: &str, pod: &str, values: &str| {
        let labels = format!(r#"namespace="kepler", service="{service}", pod="{pod}", container_namespace="kepler""#);
        ["", "package_"].map(|part| series(&format!("kepler_container_{part}joules_total{{{labels}}}"), values))
    };
    // At 10 W. The scrape at 10m is missed, and the exporter is replaced at 20m.
    let ours = [of("kepler", "old", "0+300x19 _ 6300+300x18 stale"), of("kepler", "new", "_x40 0+300x20")].concat();
    let with_another = [&ours[..], &of("experiment", "other", "0+300x60")].concat();

    let at_both = |expr: &str| ["10m", "22m"].map(|time| sum_is(time, expr, 10.0));
    let recorded = at_both("kepler:kepler:container_package_watts:1m:by_ns_pod");
    let shown = at_both(&Dashboard::named("power-monitoring-by-ns").panel("Power now")[0]);
    promtool::test(&recording_rules(), "1m", &[case("rule", &with_another, &recorded), case("console", &ours, &shown)]);
}
