//! What one exporter says, summed over the chosen zones.

use std::collections::{BTreeMap, BTreeSet};

use nodewise_runtime::workload::Workload;

use super::args::{Query, View};
use super::zones::{self, GPU, PLATFORM};
use crate::exporters::Sample;

const METER_INFO: &str = "nodewise_meter_info";
const METER_UP: &str = "nodewise_meter_up";
const UNLISTED: &str = "nodewise_unlisted_cpu_joules_total";
const NAMESPACE_JOULES: &str = "nodewise_namespace_joules_total";
const WORKLOAD_JOULES: &str = "nodewise_workload_joules_total";
const PLATFORM_WATTS: &str = "nodewise_node_platform_watts";
const PLATFORM_JOULES: &str = "nodewise_node_platform_joules_total";
pub const METRICS: &[&str] = &[
    "kepler_pod_cpu_joules_total",
    "kepler_pod_cpu_watts",
    "kepler_pod_gpu_joules_total",
    "kepler_pod_gpu_watts",
    "kepler_node_cpu_joules_total",
    "kepler_node_cpu_watts",
    "kepler_node_cpu_active_watts",
    "kepler_node_cpu_idle_watts",
    "kepler_node_gpu_joules_total",
    "kepler_node_gpu_watts",
    "kepler_node_gpu_active_watts",
    "kepler_node_gpu_idle_watts",
    METER_INFO,
    METER_UP,
    UNLISTED,
    NAMESPACE_JOULES,
    WORKLOAD_JOULES,
    PLATFORM_WATTS,
    PLATFORM_JOULES,
];
/// The exporter's name for what it has no room or no name for.
pub const OTHER: &str = "_other";
/// No machine comes near it, and no sum of such numbers overflows.
const MAX_VALUE: f64 = 1e18;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Usage {
    pub watts: f64,
    pub joules: f64,
    /// The joules since watching began.
    pub watched: f64,
}

impl Usage {
    pub fn combine(self, other: Self, with: impl Fn(f64, f64) -> f64) -> Self {
        let (watts, joules) = (with(self.watts, other.watts), with(self.joules, other.joules));
        Self { watts, joules, watched: with(self.watched, other.watched) }
    }

    pub fn add(&mut self, other: Self) {
        *self = self.combine(other, |one, other| one + other);
    }
}

#[derive(Debug, Default)]
pub struct Pod {
    pub namespace: String,
    pub name: String,
    pub is_running: bool,
    pub usage: Usage,
}

#[derive(Debug, Default)]
pub struct Reading {
    pub zones: Vec<String>,
    pub is_estimated: bool,
    /// Those of the zones whose meter fails, so that their watts are missing.
    pub failing: BTreeSet<String>,
    pub node: Usage,
    pub active_watts: Option<f64>,
    pub idle_watts: Option<f64>,
    pub pod_watts: Option<f64>,
    pub platform_watts: Option<f64>,
    /// By UID. This and what follows hold only the namespace that was asked for, and nothing for `top nodes`.
    pub pods: BTreeMap<String, Pod>,
    /// Never less than the pods, since the exporter holds a new total back.
    pub namespaces: BTreeMap<String, Usage>,
    /// The exporter's totals, by namespace. They have no watts, and no joules while they are held back.
    pub workloads: BTreeMap<(String, Workload), Usage>,
    /// Workloads whose total was held back when watching began, and still is.
    pub held_from_before: BTreeSet<(String, Workload)>,
    /// What was watched in namespaces that the exporter has forgotten since.
    pub forgotten: f64,
}

impl Reading {
    /// An error says what the exporter lacks, and how to get it.
    pub fn new(samples: &[Sample], query: &Query) -> Result<Self, String> {
        require_level(samples, query.args.view)?;
        let zones = chosen_zones(samples, query)?;
        let mut reading = Self { pod_watts: samples.iter().any(is_of_pod_level).then_some(0.0), ..Self::default() };
        for sample in samples {
            let value = sample.value.clamp(0.0, MAX_VALUE);
            if sample.name == PLATFORM_WATTS {
                reading.platform_watts = Some(value);
            }
            if zones.contains(&zone_of(sample)) {
                reading.take(sample, value, query);
            }
        }
        if zones == [PLATFORM] && !billed_zones(samples).contains(&PLATFORM) {
            let joules = samples.iter().find(|sample| sample.name == PLATFORM_JOULES).map_or(0.0, |found| found.value);
            reading.node.joules = joules.clamp(0.0, MAX_VALUE);
            (reading.node.watts, reading.pod_watts) = (reading.platform_watts.unwrap_or_default(), None);
        }
        reading.zones = zones.into_iter().map(str::to_owned).collect();
        reading.raise_namespaces_to_their_pods();
        let held = reading.workloads.iter().filter(|(_, total)| total.joules <= 0.0);
        reading.held_from_before = held.map(|(key, _)| key.clone()).collect();
        Ok(reading)
    }

    fn take(&mut self, sample: &Sample, value: f64, query: &Query) {
        let add_to = |sum: &mut Option<f64>| *sum = Some(sum.unwrap_or_default() + value);
        let is_watts = sample.name.ends_with("_watts");
        let usage = if is_watts {
            Usage { watts: value, ..Usage::default() }
        } else {
            Usage { joules: value, ..Usage::default() }
        };
        let label = |name| sample.label(name).to_owned();
        let namespace = label("pod_namespace");
        let is_asked =
            query.args.view != View::Nodes && query.namespace.as_ref().is_none_or(|asked| *asked == namespace);
        match sample.name {
            METER_INFO => self.is_estimated |= sample.label("measured") == "false",
            METER_UP if value <= 0.0 => drop(self.failing.insert(label("zone"))),
            NAMESPACE_JOULES if is_asked && (namespace != OTHER || value > 0.0) => {
                self.namespaces.entry(namespace).or_default().add(usage);
            }
            WORKLOAD_JOULES if is_asked && namespace != OTHER && query.args.view == View::Workloads => {
                let workload = Workload { kind: label("workload_kind"), name: label("workload_name") };
                self.workloads.entry((namespace, workload)).or_default().add(usage);
            }
            name if name.ends_with("_active_watts") => add_to(&mut self.active_watts),
            name if name.ends_with("_idle_watts") => add_to(&mut self.idle_watts),
            name if name.starts_with("kepler_node_") => self.node.add(usage),
            name if name.starts_with("kepler_pod_") => {
                if is_watts {
                    add_to(&mut self.pod_watts);
                }
                if is_asked {
                    let new = || Pod { namespace, name: label("pod_name"), ..Pod::default() };
                    let pod = self.pods.entry(label("pod_id")).or_insert_with(new);
                    pod.is_running |= sample.label("state") != "terminated";
                    pod.usage.add(usage);
                }
            }
            _ => {}
        }
    }

    pub fn raise_namespaces_to_their_pods(&mut self) {
        let mut sums = BTreeMap::<&str, Usage>::new();
        for pod in self.pods.values() {
            sums.entry(&pod.namespace).or_default().add(pod.usage);
        }
        for (namespace, sum) in sums {
            let total = self.namespaces.entry(namespace.to_owned()).or_default();
            *total = total.combine(sum, f64::max);
        }
    }
}

fn is_of_pod_level(sample: &Sample) -> bool {
    sample.name.starts_with("kepler_pod_") || (sample.name == UNLISTED && sample.label("level") == "pod")
}

fn require_level(samples: &[Sample], view: View) -> Result<(), String> {
    let (level, is_served, flags) = if view == View::Nodes {
        ("node", samples.iter().any(|sample| sample.name.starts_with("kepler_node_")), "--metrics=node")
    } else {
        ("pod", samples.iter().any(is_of_pod_level), "--metrics=pod and --kube.enable")
    };
    match (is_served, samples.is_empty()) {
        (true, _) => Ok(()),
        (false, true) => Err("the exporter serves no energy; try again, or read its log".to_owned()),
        (false, false) => Err(format!(
            "the exporter lacks the metric level `{level}`; add it to metricLevels in your Kepler or PowerMonitor, or \
             give a DaemonSet of your own {flags}"
        )),
    }
}

fn zone_of(sample: &Sample) -> &str {
    if sample.name.contains("_gpu_") { GPU } else { sample.label("zone") }
}

/// Those in which pods have watts, in the exporter's order.
fn billed_zones(samples: &[Sample]) -> Vec<&str> {
    let is_billed =
        |sample: &&Sample| sample.name.starts_with("kepler_") || sample.name == UNLISTED || zone_of(sample) == GPU;
    let mut seen = BTreeSet::new();
    samples.iter().filter(is_billed).map(zone_of).filter(|zone| seen.insert(*zone)).collect()
}

fn chosen_zones<'a>(samples: &'a [Sample], query: &'a Query) -> Result<Vec<&'a str>, String> {
    let mut served = billed_zones(samples);
    let Some(asked) = query.args.zone.as_deref() else { return Ok(zones::choose(&served)) };
    let has_platform = samples.iter().any(|sample| sample.name == PLATFORM_JOULES);
    if has_platform && query.args.view == View::Nodes && !served.contains(&PLATFORM) {
        served.push(PLATFORM);
    }
    if served.contains(&asked) {
        Ok(vec![asked])
    } else {
        Err(format!("there is no zone {asked} for {}; --zone may be {}", query.args.view.plural(), served.join(", ")))
    }
}
