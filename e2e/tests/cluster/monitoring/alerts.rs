//! Each alert fires for its trouble, and none fires for anything else.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::promtool::{self, case, series, target_labels};
use super::queries::{alerts, rules};

const UP: &str = "up{TARGET}";
const BUILD: &str = "nodewise_exporter_build_info{TARGET}";
const LOST: &str = "nodewise_sampler_lost_events_total{TARGET}";
const ERRORS: &str = "nodewise_sampler_errors_total{TARGET}";
const INFO: &str = r#"nodewise_meter_info{ZONE, source="powercap"}"#;
const METER_UP: &str = r#"nodewise_meter_up{ZONE, source="powercap"}"#;
const FAILURES: &str = r#"nodewise_meter_failures_total{ZONE, source="powercap"}"#;
const REJECTED: &str = r#"nodewise_meter_rejected_total{ZONE, source="powercap"}"#;
const JOULES: &str = "kepler_node_cpu_joules_total{ZONE}";
const WATTS: &str = "kepler_node_cpu_watts{ZONE}";
const ACTIVE: &str = "kepler_node_cpu_active_joules_total{ZONE}";
const UNATTRIBUTED: &str = "nodewise_node_cpu_unattributed_joules_total{ZONE}";
const LOAD: &str = r#"kepler_node_cpu_usage_ratio{TARGET, node_name="a"}"#;
const OVERFLOW: &str = r#"nodewise_workload_joules_total{ZONE, workload_name="_other"}"#;
const ESTIMATE: &str = r#"nodewise_meter_info{TARGET, node_name="a", zone="estimate", source="estimate"}"#;
const OPERATOR_UP: &str = r#"up{job="pods", instance="operator:8080"}"#;
const OPERATOR_BUILD: &str = r#"nodewise_operator_build_info{job="pods", instance="operator:8080"}"#;
const OPERATOR_ERRORS: &str = r#"nodewise_operator_reconcile_errors_total{job="pods", instance="operator:8080"}"#;

// Each lasts for 80 minutes.
const ONE: &str = "1+0x160";
const ZERO: &str = "0+0x160";
const RISING: &str = "0+100x160";
const ENDS: &str = "1+0x40 stale";
const BEGINS: &str = "_x41 1+0x119";
const FALLS: &str = "1+0x40 0+0x119";
const ONE_STEP: &str = "0+0x40 500+0x119";
const BRIEFLY_ZERO: &str = "1+0x40 0+0x15 1+0x103";

const HEALTHY: [(&str, &str); 16] = [
    (UP, ONE),
    (BUILD, ONE),
    (LOST, ZERO),
    (ERRORS, ZERO),
    (INFO, ONE),
    (METER_UP, ONE),
    (FAILURES, ZERO),
    (REJECTED, ZERO),
    (JOULES, RISING),
    (WATTS, ONE),
    (ACTIVE, RISING),
    (UNATTRIBUTED, "0+20x160"),
    (LOAD, "0.5+0x160"),
    (OPERATOR_UP, ONE),
    (OPERATOR_BUILD, ONE),
    (OPERATOR_ERRORS, ZERO),
];

/// What happens, the one alert that fires for it if any, and the series that differ from the healthy ones.
type Story = (&'static str, Option<&'static str>, &'static [(&'static str, &'static str)]);

const STORIES: &[Story] = &[
    ("all is well", None, &[]),
    ("an exporter dies", Some("ExporterDown"), &[(UP, FALLS), (BUILD, ENDS), OTHER_BUILD, OTHER_INFO]),
    ("an exporter never answers", Some("ExporterDown"), &[(r#"up{job="power-monitor", instance="b"}"#, ZERO)]),
    ("an exporter restarts", None, &[(UP, BRIEFLY_ZERO)]),
    ("another program in the job dies", None, &[(r#"up{job="pods", instance="web:80"}"#, FALLS)]),
    ("the targets are gone", Some("ExportersAbsent"), &[(UP, ENDS), (BUILD, ENDS)]),
    ("samples stop", Some("ExporterSilent"), &[(INFO, ENDS), OTHER_BUILD, OTHER_INFO]),
    ("a second exporter", Some("NodeCountedTwice"), &[(r#"nodewise_meter_info{job="x", node_name="a"}"#, ONE)]),
    ("a second meter", None, &[(r#"nodewise_meter_info{TARGET, node_name="a", zone="dram"}"#, ONE)]),
    ("events are lost", Some("SamplerLosingEvents"), &[(LOST, RISING)]),
    ("samples fail", Some("SamplesFailing"), &[(ERRORS, RISING)]),
    ("much is unattributed", Some("HighUnattributedShare"), &[(UNATTRIBUTED, "0+30x160")]),
    ("the same on an idle node", None, &[(UNATTRIBUTED, "0+30x160"), (LOAD, "0.02+0x160")]),
    ("too many workloads", Some("TotalsOverflowing"), &[(OVERFLOW, RISING)]),
    (
        "a meter dies",
        Some("MeterDown"),
        &[(METER_UP, FALLS), (FAILURES, "0+0x40 1+6x119"), (JOULES, "0+9x40 360+0x119")],
    ),
    ("a meter is out for a while", None, &[(METER_UP, BRIEFLY_ZERO), (FAILURES, "0+0x40 1+1x15 16+0x103")]),
    ("reads fail", Some("MeterUnreliable"), &[(FAILURES, RISING)]),
    ("readings are impossible", Some("MeterUnreliable"), &[(REJECTED, RISING)]),
    ("a counter stops", Some("MeterStale"), &[(JOULES, "0+9x40 360+0x119")]),
    ("a meter is lost", Some("FellBackToEstimate"), &[(INFO, ENDS), (WATTS, ENDS), (ESTIMATE, BEGINS)]),
    ("a meter that never moved is given up", None, &[(INFO, "1 1 stale"), (WATTS, "0 0 stale"), (ESTIMATE, ONE)]),
    ("the operator dies", Some("OperatorDown"), &[(OPERATOR_UP, FALLS), (OPERATOR_BUILD, ENDS)]),
    ("the operator fails", Some("OperatorFailing"), &[(OPERATOR_ERRORS, RISING)]),
    (
        "one bad moment",
        None,
        &[
            (LOST, ONE_STEP),
            (ERRORS, ONE_STEP),
            (REJECTED, ONE_STEP),
            (OVERFLOW, ONE_STEP),
            (OPERATOR_ERRORS, ONE_STEP),
        ],
    ),
];
const OTHER_BUILD: (&str, &str) = (r#"nodewise_exporter_build_info{job="pods", instance="b"}"#, ONE);
const OTHER_INFO: (&str, &str) = (r#"nodewise_meter_info{job="pods", instance="b", node_name="b"}"#, ONE);

fn as_case((name, alert, changes): &Story, target: &str) -> Value {
    let all: BTreeMap<_, _> = HEALTHY.iter().chain(*changes).copied().collect();
    let selector =
        |text: &str| text.replace("ZONE", r#"TARGET, node_name="a", zone="package""#).replace("TARGET", target);
    let all: Vec<_> = all.iter().map(|(text, values)| series(&selector(text), values)).collect();

    let ever_fired = r#"count by (alertname) (last_over_time(ALERTS{alertstate="firing"}[2h]))"#.to_owned();
    let labels = alert.map(|alert| format!(r#"{{alertname="Nodewise{alert}"}}"#));
    case(&format!("{name}, with {target}"), &all, &[("80m", ever_fired, labels.as_deref().map(|labels| (labels, 1.0)))])
}

#[test]
#[ignore = "needs promtool; run hack/test"]
fn each_fires_for_its_own_trouble_only() {
    let targets = target_labels("a");
    let cases: Vec<_> = STORIES.iter().flat_map(|story| targets.iter().map(|target| as_case(story, target))).collect();
    promtool::test(&alerts(), "5m", &cases);
}

#[test]
fn each_has_a_story_and_says_what_is_wrong() {
    let (alerts, told) = (alerts(), STORIES.iter().filter_map(|story| Some(format!("Nodewise{}", story.1?))));
    let names: BTreeSet<_> = rules(&alerts).map(|rule| rule["alert"].as_str().unwrap().to_owned()).collect();
    assert_eq!(names, told.collect());
    for rule in rules(&alerts) {
        let texts = [&rule["labels"]["severity"], &rule["annotations"]["summary"], &rule["annotations"]["description"]];
        assert!(texts.iter().all(|text| text.is_string()), "{rule}");
    }
}
