//! From exporters' pages to what the user sees.

mod formats;
mod live;
mod sums;

use std::collections::BTreeMap;

use clap::Parser;
use k8s_openapi::jiff::Timestamp;
use nodewise_runtime::workload::Workload;

use super::args::{Args, Query};
use super::reading::{METRICS, Reading};
use super::report::{Answer, Report};
use super::survey::Survey;
use crate::exporters::{Exporter, parse};

/// A server with RAPL, a GPU and a BMC. `job-1` has ended and is still listed; 300 J of older pods are not.
const METERED: &str = r#"
kepler_node_cpu_joules_total{zone="package"} 9000
kepler_node_cpu_joules_total{zone="core"} 7000
kepler_node_cpu_joules_total{zone="dram"} 1000
kepler_node_cpu_watts{zone="package"} 90
kepler_node_cpu_watts{zone="core"} 70
kepler_node_cpu_watts{zone="dram"} 10
kepler_node_cpu_active_watts{zone="package"} 45
kepler_node_cpu_active_watts{zone="dram"} 5
kepler_node_cpu_idle_watts{zone="package"} 45
kepler_node_cpu_idle_watts{zone="dram"} 5
kepler_node_gpu_joules_total{gpu="0"} 8000
kepler_node_gpu_watts{gpu="0"} 80
kepler_node_gpu_active_watts{gpu="0"} 60
kepler_node_gpu_idle_watts{gpu="0"} 20
nodewise_node_platform_joules_total{source="redfish"} 36000
nodewise_node_platform_watts{source="redfish"} 300
kepler_pod_cpu_joules_total{pod_id="1",pod_name="web-1",pod_namespace="shop",state="running",zone="package"} 2000
kepler_pod_cpu_joules_total{pod_id="1",pod_name="web-1",pod_namespace="shop",state="running",zone="core"} 1500
kepler_pod_cpu_joules_total{pod_id="2",pod_name="job-1",pod_namespace="shop",state="terminated",zone="package"} 100
kepler_pod_cpu_watts{pod_id="1",pod_name="web-1",pod_namespace="shop",state="running",zone="package"} 30
kepler_pod_cpu_watts{pod_id="1",pod_name="web-1",pod_namespace="shop",state="running",zone="core"} 25
kepler_pod_gpu_joules_total{pod_id="1",pod_name="web-1",pod_namespace="shop",state="running"} 5000
kepler_pod_gpu_watts{pod_id="1",pod_name="web-1",pod_namespace="shop",state="running"} 60
nodewise_namespace_joules_total{pod_namespace="shop",zone="package"} 2400
nodewise_namespace_joules_total{pod_namespace="shop",zone="gpu"} 5000
nodewise_namespace_joules_total{pod_namespace="shop",zone="platform"} 20000
nodewise_namespace_joules_total{pod_namespace="_other",zone="package"} 0
nodewise_workload_joules_total{pod_namespace="shop",workload_kind="Deployment",workload_name="web",zone="package"} 2300
nodewise_workload_joules_total{pod_namespace="shop",workload_kind="Deployment",workload_name="web",zone="gpu"} 5000
nodewise_workload_joules_total{pod_namespace="shop",workload_kind="Job",workload_name="job",zone="package"} 0
nodewise_meter_info{zone="package",measured="true"} 1
nodewise_meter_up{zone="package"} 1
"#;

/// A virtual machine whose totals are still held back.
const ESTIMATED: &str = r#"
kepler_node_cpu_joules_total{zone="estimate"} 3600
kepler_node_cpu_watts{zone="estimate"} 8
kepler_node_cpu_active_watts{zone="estimate"} 6
kepler_node_cpu_idle_watts{zone="estimate"} 2
kepler_pod_cpu_joules_total{pod_id="3",pod_name="web-2",pod_namespace="shop",state="running",zone="estimate"} 360
kepler_pod_cpu_joules_total{pod_id="4",pod_name="dns",pod_namespace="system",state="running",zone="estimate"} 720
kepler_pod_cpu_watts{pod_id="3",pod_name="web-2",pod_namespace="shop",state="running",zone="estimate"} 4
kepler_pod_cpu_watts{pod_id="4",pod_name="dns",pod_namespace="system",state="running",zone="estimate"} 0.25
nodewise_namespace_joules_total{pod_namespace="shop",zone="estimate"} 0
nodewise_workload_joules_total{pod_namespace="shop",workload_kind="Deployment",workload_name="web",zone="estimate"} 0
nodewise_meter_info{zone="estimate",measured="false"} 1
"#;

#[derive(Parser)]
struct Line {
    #[command(flatten)]
    args: Args,
}

/// The nodes `a` and `b` have exporters, which started 10 and 5 minutes ago.
struct Cluster {
    query: Query,
    survey: Survey,
    answers: BTreeMap<String, Answer>,
}

impl Cluster {
    fn asked(line: &str) -> Self {
        let query = Query::new(Line::parse_from(format!("top {line}").split(' ')).args, None, "shop");
        let nodes = [("a", 0), ("b", 300)].map(|(node, start)| (node.to_owned(), Some(Exporter::on(node, at(start)))));
        let pods = [("1", "Deployment", "web"), ("3", "Deployment", "web"), ("4", "Pod", "dns")]
            .map(|(uid, kind, name)| (uid.to_owned(), Workload { kind: kind.to_owned(), name: name.to_owned() }));
        let mut cluster =
            Self { query, survey: Survey { nodes: nodes.into(), pods: Some(pods.into()) }, answers: BTreeMap::new() };
        cluster.answer("a", METERED);
        cluster.answer("b", ESTIMATED);
        cluster
    }

    fn answer(&mut self, node: &str, page: &str) {
        let reading = Reading::new(&parse(page, METRICS).unwrap(), &self.query);
        self.answers.entry(node.to_owned()).or_default().update(reading);
    }

    fn report(&self) -> Report {
        Report::new(&self.query, &self.survey, &self.answers, at(600))
    }
}

fn at(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}
