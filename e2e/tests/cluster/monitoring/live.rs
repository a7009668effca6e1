//! Every query and rule in one real Prometheus, which scrapes real exporters and the real operator.

use std::collections::BTreeSet;
use std::path::Path;
use std::thread;

use serde_json::{Value, json};

use super::exporters::{self, FakeVm, METERED_WATTS};
use super::operator::endpoint;
use super::queries::{self, Dashboard, GRAFANA, Query, items, operands, rules};
use crate::public_data::dashboards;
use crate::support::prometheus::{self, first_answer, query, query_at};
use crate::support::{Temporary, eventually, nodes, release, run};

/// Series of things that need not happen while the test runs.
const RIGHTLY_ZERO: [&str; 8] = [
    "nodewise_meter_failures_total",
    "nodewise_meter_rejected_total",
    "nodewise_sampler_errors_total",
    "nodewise_sampler_lost_events_total",
    "nodewise_operator_reconcile_errors_total",
    "nodewise_node_cpu_unattributed_joules_total",
    "kepler_node_cpu_idle",
    // No pod uses the GPU.
    r#"zone="gpu""#,
];

/// What the Prometheus Operator makes of the operator's `ServiceMonitor`.
fn exporters_job() -> Value {
    let targets = prometheus::targets("kepler", "kepler").into_iter().map(|target| {
        let labels = json!({
            "namespace": "kepler", "service": "kepler", "container": "kepler", "endpoint": "http", "pod": target.pod,
            "__meta_kubernetes_pod_node_name": target.node,
        });
        json!({"targets": [target.address], "labels": labels})
    });
    let relabelings = endpoint("30s")["relabelings"].to_string();
    let relabelings = relabelings.replace("sourceLabels", "source_labels").replace("targetLabel", "target_label");
    let relabelings: Value = serde_json::from_str(&relabelings).unwrap();
    // Upstream's old dashboards select the container of a Kepler, and its new ones the job of a PowerMonitor.
    json!({"job_name": "power-monitor", "static_configs": targets.collect::<Vec<_>>(), "relabel_configs": relabelings})
}

fn operator_job() -> Value {
    let pod = &release::pods("operator")[0];
    let port = &pod["spec"]["containers"][0]["ports"][0]["containerPort"];
    let address = format!("{}:{port}", pod["status"]["podIP"].as_str().unwrap());
    json!({"job_name": "operator", "static_configs": [{"targets": [address]}]})
}

/// The queries of our dashboards, the recorded series, and the series that the alerts read.
fn our_queries(recorded: &Value, alerts: &Value) -> Vec<Query> {
    let mut texts: BTreeSet<_> = Dashboard::all().iter().flat_map(Dashboard::queries).collect();
    texts.extend(rules(recorded).map(|rule| rule["record"].as_str().unwrap().to_owned()));
    for rule in rules(alerts) {
        let operands = operands(rule["expr"].as_str().unwrap());
        assert!(!operands.is_empty(), "{rule}");
        texts.extend(operands.into_iter().map(str::to_owned));
    }
    println!("{} queries of ours", texts.len());
    let query = |promql: String| Query { may_be_zero: RIGHTLY_ZERO.iter().any(|name| promql.contains(name)), promql };
    texts.into_iter().map(query).collect()
}

/// Asks for many at once, since each request takes a run of kubectl, and then waits for those that had nothing yet.
fn assert_have_data(queries: &[&Query], time: impl Fn() -> String) {
    let with_data = |query: &Query| format!("({}\n) {} 0", query.promql, if query.may_be_zero { ">=" } else { ">" });
    for batch in queries.chunks(20) {
        let counts = batch.iter().enumerate().map(|(index, query)| {
            format!(r#"label_replace(count({}), "index", "{index}", "index", "")"#, with_data(query))
        });
        let answer = query_at(&counts.collect::<Vec<_>>().join(" or "), &time()).unwrap_or_default();
        let answered: Vec<usize> =
            answer.iter().map(|(labels, _)| labels["index"].as_str().unwrap().parse().unwrap()).collect();
        for (_, query) in batch.iter().enumerate().filter(|(index, _)| !answered.contains(index)) {
            let promql = with_data(query);
            eventually(|| {
                let answer = query_at(&promql, &time()).map_err(|complaint| format!("{promql}: {complaint}"))?;
                if answer.is_empty() { Err(format!("no data for {promql}")) } else { Ok(()) }
            });
        }
    }
}

fn assert_every_rule_has_run(count: usize) {
    eventually(|| {
        let loaded = prometheus::api("rules")?;
        assert_eq!(rules(&loaded).count(), count);
        rules(&loaded).find(|rule| rule["health"] != "ok").map_or(Ok(()), |rule| Err(rule.to_string()))
    });
}

/// The new console pair must do on the estimated nodes, which serve only the levels `node` and `pod`.
fn assert_both_kinds_of_node_count() {
    let names = nodes::names();
    let by_node = [("power-monitor-overview", "Nodes", 0), (GRAFANA, "Energy by node", 1)];
    for watts in by_node.map(|(dashboard, title, column)| Dashboard::named(dashboard).panel(title).remove(column)) {
        first_answer(&format!("count({watts} > 0) == {}", names.len()));
        let (node, _) =
            first_answer(&format!("abs({watts} - {METERED_WATTS}) < 0.01 and on (node_name) kepler_node_gpu_info"));
        assert_eq!(node["node_name"], names[0]);
    }
    let of_pods = Dashboard::named("power-monitor-namespace-info").panel("By node (W)").remove(0);
    first_answer(&format!("count({of_pods} > 0) == {}", names.len()));
}

#[test]
#[ignore = "needs a cluster; run hack/test"]
fn every_query_and_rule_has_data() {
    let (recorded, alerts) = (queries::recording_rules(), queries::alerts());
    let mut queries = our_queries(&recorded, &alerts);
    if std::env::var_os("NODEWISE_PUBLIC_DATA").is_some_and(|path| Path::new(&path).is_dir()) {
        queries.extend(dashboards::queries());
    }
    // They are all run as often as targets are scraped.
    let groups = items(&recorded["groups"]).chain(items(&alerts["groups"]));
    let groups: Vec<_> = groups.map(|group| json!({"name": group["name"], "rules": group["rules"]})).collect();

    release::deploy_defaults();
    let (stock, _vm) = (exporters::deploy(), FakeVm::start(&nodes::names()[0]));
    let pods = Temporary::new("-n default -f e2e/manifests/busy.yaml");
    run("kubectl apply -n default -f e2e/manifests/busy.yaml");
    let prometheus = prometheus::start_with("2s", &[exporters_job(), operator_job()], &groups);

    let (by_the_minute, others): (Vec<_>, Vec<_>) = queries.iter().partition(|query| query.promql.contains(":1m]"));
    assert_have_data(&others, String::new);
    assert_every_rule_has_run(rules(&recorded).chain(rules(&alerts)).count());
    assert_both_kinds_of_node_count();
    // Idle power may be zero, but only as far as the load says.
    let idle = "kepler_node_cpu_watts * on (instance) group_left () (1 - kepler_node_cpu_usage_ratio)";
    first_answer(&format!("max(abs(kepler_node_cpu_idle_watts - {idle})) < 0.01"));
    // The estimated nodes' ACPI meter is broken.
    first_answer(r#"ALERTS{alertname="NodewiseMeterDown", source="acpi"}"#);
    let false_alarms = r#"ALERTS{alertname=~"Nodewise(NodeCountedTwice|FellBackToEstimate|ExportersAbsent)"}"#;
    eventually(|| query(false_alarms)?.first().map_or(Ok(()), |alert| Err(format!("{alert:?} is pending"))));
    // A subquery needs samples at two whole minutes. Asked a minute ahead, it takes the latest for the second.
    assert_have_data(&by_the_minute, || first_answer("vector(time() + 60)").1.to_string());

    thread::scope(|scope| {
        scope.spawn(|| drop(stock));
        scope.spawn(|| drop(pods));
        drop(prometheus);
    });
}
