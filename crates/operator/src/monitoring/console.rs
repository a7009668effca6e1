//! The console's two dashboards. They select by no label of a target, so they suit any resource and any scrape config.
//!
//! Nodes need the level `node`. Namespaces need `pod` as well, or in the legacy pair `container`.

use serde_json::Value;

use super::latest_watts;
use super::panels::{dashboard, figure, graph, table, variable};

const NODE_JOULES: &str = "kepler_node_cpu_joules_total";

/// The zones that add up: package and memory, or the estimate, or on a node with neither the one that has used most.
/// `of_zones` gives the node's counters that have a matcher.
fn disjoint_zones(of_zones: impl Fn(&str) -> String) -> String {
    let [named, others, package] =
        [r#"zone=~"package|dram|estimate""#, r#"zone!~"dram|estimate""#, r#"zone="package""#].map(of_zones);
    format!("on (node_name, zone) ({named} or topk by (node_name) (1, {others}) unless on (node_name) {package})")
}

/// Those of the series that can be summed.
fn summable(series: &str) -> String {
    format!("{series} and {}", disjoint_zones(|matcher| format!("{NODE_JOULES}{{{matcher}}}")))
}

/// The kWh of those of the counters that can be summed, with the nodes and zones that have gone since.
fn kwh(joules: &str) -> String {
    let zones = disjoint_zones(|matcher| format!("last_over_time({NODE_JOULES}{{{matcher}}}[$__range])"));
    format!("increase({joules}[$__range]) / 3.6e6 and {zones}")
}

fn sum_by(labels: &str, series: &str) -> String {
    format!("sum by ({labels}) ({series})")
}

/// What pods use, in one family or the other.
struct Pods {
    namespace_label: &'static str,
    watts: String,
    kwh: String,
}

impl Pods {
    /// `namespaces` is the operator and the value of a matcher.
    fn of(legacy: bool, namespaces: &str) -> Self {
        if legacy {
            let joules = format!("kepler_container_joules_total{{container_namespace{namespaces}}}");
            let kwh = format!("increase({joules}[$__range]) / 3.6e6");
            Self { namespace_label: "container_namespace", watts: latest_watts(&joules), kwh }
        } else {
            Self {
                namespace_label: "pod_namespace",
                watts: summable(&format!("kepler_pod_cpu_watts{{pod_namespace{namespaces}}}")),
                kwh: kwh(&format!("nodewise_namespace_joules_total{{pod_namespace{namespaces}}}")),
            }
        }
    }
}

/// Both pairs can be there at once, and the console lists them by title.
fn title(legacy: bool, subject: &str) -> String {
    format!("{} / {subject}", if legacy { "Power Monitoring" } else { "Power Monitor" })
}

pub fn overview(legacy: bool) -> Value {
    let [watts, active, idle] = ["", "active_", "idle_"].map(|part| summable(&format!("kepler_node_cpu_{part}watts")));
    let kwh = kwh(NODE_JOULES);
    let measured = format!(r#"({watts}) and on (node_name, zone) nodewise_meter_info{{measured="true"}}"#);
    let headline = vec![
        figure("Power now", "W", &format!("sum({watts})")),
        figure("Energy in the time range", "kWh", &format!("sum({kwh})")),
        figure("Measured, not estimated", "%", &format!("(sum({measured}) or vector(0)) / sum({watts})")),
        figure("Meters that fail", "meters", "sum(1 - nodewise_meter_up)"),
    ];

    let [node_watts, node_kwh] = [&watts, &kwh].map(|series| sum_by("node_name", series));
    let nodes = vec![
        graph("Active and idle (W)", true, &[("active", &format!("sum({active})")), ("idle", &format!("sum({idle})"))]),
        graph("Nodes that draw most (W)", false, &[("{{node_name}}", &format!("topk(10, {node_watts})"))]),
        table("Nodes", &[("Node", "node_name")], &[("W now", &node_watts), ("kWh in the time range", &node_kwh)]),
    ];

    let pods = Pods::of(legacy, r#"!="""#);
    let label = pods.namespace_label;
    let [watts, kwh] = [&pods.watts, &pods.kwh].map(|series| sum_by(label, series));
    let legend = ["{{", label, "}}"].concat();
    let namespaces = vec![
        graph("Namespaces that draw most (W)", false, &[(&legend, &format!("topk(10, {watts})"))]),
        table("Namespaces", &[("Namespace", label)], &[("W now", &watts), ("kWh in the time range", &kwh)]),
    ];

    let rows = vec![("Cluster", headline), ("Nodes", nodes), ("Namespaces", namespaces), ("Meters", meters())];
    dashboard(&title(legacy, "Overview"), &[], rows)
}

fn meters() -> Vec<Value> {
    let up = r#"min by (id, node_name, source, zone) (label_join(nodewise_meter_up, "id", " ", "node_name", "zone"))"#;
    vec![
        graph("Zones, which overlap (W)", false, &[("{{zone}}", "sum by (zone) (kepler_node_cpu_watts)")]),
        table("Meters", &[("Node", "node_name"), ("Zone", "zone"), ("Source", "source")], &[("Up", up)]),
    ]
}

pub fn namespace(legacy: bool) -> Value {
    let pods = Pods::of(legacy, r#"="$namespace""#);
    let series = if legacy { "kepler_container_joules_total" } else { "kepler_pod_cpu_watts" };
    let variables = [variable("namespace", series, pods.namespace_label)];

    let headline = vec![
        figure("Power now", "W", &format!("sum({})", pods.watts)),
        figure("Energy in the time range", "kWh", &format!("sum({})", pods.kwh)),
    ];
    let [by_pod, by_node] =
        ["pod_name", if legacy { "instance" } else { "node_name" }].map(|by| sum_by(by, &pods.watts));
    let node_legend = if legacy { "{{instance}}" } else { "{{node_name}}" };
    let power = vec![
        graph("Pods that draw most (W)", false, &[("{{pod_name}}", &format!("topk(10, {by_pod})"))]),
        graph("By node (W)", true, &[(node_legend, &by_node)]),
    ];
    let energy = if legacy {
        let kwh = sum_by("pod_name", &pods.kwh);
        table("Pods", &[("Pod", "pod_name")], &[("W now", &by_pod), ("kWh in the time range", &kwh)])
    } else {
        let kwh = kwh(r#"nodewise_workload_joules_total{pod_namespace="$namespace"}"#);
        let kwh =
            sum_by("workload", &format!(r#"label_join({kwh}, "workload", "/", "workload_kind", "workload_name")"#));
        table("Workloads", &[("Workload", "workload")], &[("kWh in the time range", &kwh)])
    };
    let rows = vec![("Namespace", headline), ("Power", power), ("Energy", vec![energy])];
    dashboard(&title(legacy, "Namespace"), &variables, rows)
}
