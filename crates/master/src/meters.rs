//! The master's own metrics: upstream's master's and garbage collector's, and ours.

use nodewise_rules::Kind;
use nodewise_runtime::metrics::Metrics;
use prometheus::{Histogram, HistogramOpts, IntCounter, IntGauge, Opts};

#[derive(Clone)]
pub struct Meters {
    pub requests: IntCounter,
    pub updates: IntCounter,
    pub failures: IntCounter,
    refused_labels: IntCounter,
    refused_annotations: IntCounter,
    refused_resources: IntCounter,
    refused_taints: IntCounter,
    pub rule_errors: IntCounter,
    pub rule_duration: Histogram,
    pub collected: IntCounter,
    pub collection_failures: IntCounter,
    pub leading: IntGauge,
    pub rivals: IntGauge,
    pub held_labels: IntGauge,
    pub failing_objects: IntGauge,
}

impl Meters {
    pub fn new(metrics: &Metrics) -> prometheus::Result<Self> {
        let counter = |name: &str, help| metrics.counter(&format!("nfd_master_{name}_total"), help);
        let gauge = |name: &str, help| metrics.add(IntGauge::new(format!("nodewise_master_{name}"), help)?);
        let of_collector = |name: &str, help: &str| {
            metrics.add(IntCounter::with_opts(Opts::new(name, help).const_label("kind", "NodeFeature"))?)
        };
        let duration = HistogramOpts::new(
            "nfd_master_nodefeaturerule_processing_duration_seconds",
            "The time that all rules took.",
        )
        .buckets(vec![0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01]);
        Ok(Self {
            requests: counter("node_update_requests", "Times that a node seemed to need a change.")?,
            updates: counter("node_updates", "Updates that changed a node.")?,
            failures: counter("node_update_failures", "Updates that failed and were tried again.")?,
            refused_labels: counter("node_labels_rejected", "Labels that were refused.")?,
            refused_annotations: metrics
                .counter("nodewise_master_node_annotations_rejected_total", "Annotations that were refused.")?,
            refused_resources: counter("node_extendedresources_rejected", "Extended resources that were refused.")?,
            refused_taints: counter("node_taints_rejected", "Taints that were refused.")?,
            rule_errors: counter("nodefeaturerule_processing_errors", "Times that a rule failed on a node.")?,
            rule_duration: metrics.add(Histogram::with_opts(duration)?)?,
            collected: of_collector("nfd_gc_objects_deleted_total", "Objects deleted because their node is gone.")?,
            collection_failures: of_collector("nfd_gc_object_delete_failures_total", "Such deletions that failed.")?,
            leading: gauge("leading", "1 unless this replica stands by for the Lease.")?,
            rivals: gauge("rivals", "Signs of another master. While there are any, this one writes nothing.")?,
            held_labels: gauge("held_labels", "Labels whose removal the brake holds back.")?,
            failing_objects: gauge("failing_rule_objects", "NodeFeatureRules and NodeFeatureGroups with an error.")?,
        })
    }

    pub fn stand_by(&self) {
        for gauge in [&self.leading, &self.rivals, &self.held_labels, &self.failing_objects] {
            gauge.set(0);
        }
    }

    pub fn count_refusal(&self, kind: Kind) {
        match kind {
            Kind::Label => self.refused_labels.inc(),
            Kind::Annotation => self.refused_annotations.inc(),
            Kind::Resource => self.refused_resources.inc(),
            Kind::Taint => self.refused_taints.inc(),
        }
    }
}

pub fn set(gauge: &IntGauge, value: usize) {
    gauge.set(i64::try_from(value).unwrap_or(i64::MAX));
}
