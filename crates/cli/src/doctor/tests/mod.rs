//! Each case changes one thing in a healthy cluster, and says what must be found.

mod cases;

use kube::ResourceExt;
use nodewise_runtime::VERSION;
use nodewise_verdict::objects::ObjectName;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::checks::{self, METRICS};
use super::facts::{Answer, Facts, Nodes, PowerResource, Unread};
use super::report::{Check, Report, quoted};
use super::workloads::{Component, Workload};
use crate::exporters::{self, Exporter};

const NOW: &str = "2026-01-01T12:00:00.000000Z";
const PAGE: &str = r#"nodewise_exporter_build_info 1
nodewise_meter_info{source="powercap"} 1
nodewise_meter_up{source="powercap",zone="package"} 1
nodewise_sampler_info{kind="ebpf"} 1
nodewise_sampler_lost_events_total 0
nodewise_sampler_errors_total 0"#;

fn parse<T: DeserializeOwned>(value: &Value) -> T {
    serde_json::from_str(&value.to_string()).unwrap()
}

fn answer(node: &str, page: &str) -> Answer {
    (Exporter::on(node, NOW.parse().unwrap()), Ok(exporters::parse(page, &METRICS).unwrap()))
}

fn condition(type_: &str, status: &str, reason: &str) -> Value {
    json!({"type": type_, "status": status, "reason": reason, "message": "why", "lastTransitionTime": NOW, "observedGeneration": 1})
}

fn workload(component: Component) -> Workload {
    let name = component.name();
    let labels = json!({"app.kubernetes.io/component": name, "app.kubernetes.io/version": VERSION});
    let container = json!({"name": name, "image": "ours:1", "command": [format!("/usr/bin/nodewise-{name}")]});
    let deployment = json!({
        "metadata": {"namespace": "own", "name": name, "labels": labels},
        "spec": {"replicas": 1, "selector": {}, "template": {"spec": {"containers": [container]}}},
        "status": {"readyReplicas": 1, "updatedReplicas": 1},
    });
    Workload::of_deployment(parse(&deployment)).unwrap()
}

fn healthy() -> Facts {
    let established = checks::DEFINITIONS.iter().cloned().map(|mut definition| {
        definition.status = Some(parse(&json!({"conditions": [{"type": "Established", "status": "True"}]})));
        (definition.name_any(), definition)
    });
    let conditions = vec![parse(&condition("Available", "True", "DaemonSetReady"))];
    Facts {
        now: NOW.parse().unwrap(),
        definitions: Ok(established.collect()),
        workloads: Ok(Component::ALL.map(workload).into()),
        members: Ok(Vec::new()),
        accounts: Ok(Vec::new()),
        power: Ok(vec![PowerResource { name: "kepler/kepler".to_owned(), generation: Some(1), conditions }]),
        nodes: Ok(Nodes { linux: vec!["n1".to_owned()], last_written_by_upstream: None }),
        answers: Ok(vec![answer("n1", PAGE)]),
        published: Ok([ObjectName { namespace: "own".to_owned(), name: "n1".to_owned() }].into()),
        rules: Ok(Vec::new()),
        policy: Ok(Some(nodewise_rules::Policy::default())),
        brakes: Ok(Vec::new()),
        suspects: Ok(Vec::new()),
        master_leases: Ok(Vec::new()),
        operator_leases: Ok(Vec::new()),
        yurt_clusters: Ok(Vec::new()),
        converted: Ok(Vec::new()),
    }
}

/// A change, and how each finding must start.
type Case = (fn(&mut Facts), &'static [&'static str]);

#[track_caller]
fn assert_cases(cases: &[Case]) {
    for (change, wanted) in cases {
        let (mut facts, mut found) = (healthy(), Vec::new());
        change(&mut facts);
        for Check { name, findings, .. } in checks::all(&facts) {
            found.extend(findings.iter().map(|one| format!("{:?} {name} {} | {}", one.severity, one.message, one.fix)));
        }
        let is_alike = found.iter().zip(*wanted).all(|(found, wanted)| found.starts_with(wanted));
        assert!(is_alike && found.len() == wanted.len(), "{found:#?} is not {wanted:#?}");
    }
}

#[test]
fn a_healthy_cluster_has_a_line_for_each_check() {
    let report = Report::new(checks::all(&healthy()));
    let text = report.render(false);
    assert_eq!(text.lines().filter(|line| line.starts_with("ok ")).count(), report.checks.len(), "{text}");
    assert!(text.ends_with("\nno errors, no warnings, no notes\n"), "{text}");
}

#[test]
fn the_server_must_be_new_enough() {
    for (version, is_ok) in
        [("v1.30.0", true), ("v1.34.3-eks-1", true), ("v1.29.9", false), ("v2.0.0", true), ("", false)]
    {
        let info = parse(&json!({"gitVersion": version}));
        assert_eq!(Check::new("", checks::server(&Ok(info))).ok, is_ok, "{version}");
    }
}

#[test]
fn whatever_cannot_be_read_is_an_error_that_names_the_right() {
    fn deny<T>(read: &mut Result<T, Unread>) {
        *read = Err(Unread { cause: "no".to_owned(), right: "list things".to_owned(), is_forbidden: true });
    }
    let denials: [fn(&mut Facts); 16] = [
        |facts| deny(&mut facts.definitions),
        |facts| deny(&mut facts.workloads),
        |facts| deny(&mut facts.members),
        |facts| {
            facts.workloads.as_mut().unwrap().remove(1);
            deny(&mut facts.accounts);
        },
        |facts| deny(&mut facts.power),
        |facts| deny(&mut facts.nodes),
        |facts| deny(&mut facts.answers),
        |facts| deny(&mut facts.published),
        |facts| deny(&mut facts.rules),
        |facts| deny(&mut facts.policy),
        |facts| deny(&mut facts.brakes),
        |facts| deny(&mut facts.suspects),
        |facts| deny(&mut facts.master_leases),
        |facts| deny(&mut facts.operator_leases),
        |facts| deny(&mut facts.yurt_clusters),
        |facts| deny(&mut facts.converted),
    ];
    for (index, denial) in denials.into_iter().enumerate() {
        let mut facts = healthy();
        denial(&mut facts);
        let report = Report::new(checks::all(&facts));
        assert!(report.errors > 0 && report.render(false).contains("ask for the right to list things"), "{index}");
    }
}

#[test]
fn nodes_with_one_fault_share_a_finding_and_wide_names_all() {
    let silent = |number| (answer(&format!("n{number}"), "").0, Err(format!("dial 10.0.0.{number}: \u{1b}refused")));
    let report = Report::new(checks::all(&Facts { answers: Ok((1..=7).map(silent).collect()), ..healthy() }));
    assert_eq!(report.errors, 1);
    assert!(report.render(false).contains("on 7 nodes: n1, n2, n3, n4, n5 and 2 more\n"));
    assert!(report.render(true).contains("n5, n6, n7\n") && report.render(true).contains(r"\u{1b}refused"));
}

#[test]
fn a_fix_is_safe_to_paste() {
    assert_eq!(["a.b/c-1", "a; b'c", ""].map(quoted), ["a.b/c-1", r"'a; b'\''c'", "''"]);
}
