//! The Kepler and the PowerMonitor, and what each node's exporter says of its meters and its sampler.

use std::collections::BTreeSet;

use nodewise_api_kepler::Condition;

use crate::doctor::facts::{Facts, PowerResource, Unread};
use crate::doctor::report::Severity::{Error, Note, Warning};
use crate::doctor::report::{Finding, Grouped, Verdict, count};
use crate::doctor::workloads::Component;
use crate::exporters::{Exporter, Sample};

const BUILD: &str = "nodewise_exporter_build_info";
const METER: &str = "nodewise_meter_info";
const METER_UP: &str = "nodewise_meter_up";
const SAMPLER: &str = "nodewise_sampler_info";
const LOST_EVENTS: &str = "nodewise_sampler_lost_events_total";
const FAILED_SAMPLES: &str = "nodewise_sampler_errors_total";
pub const METRICS: [&str; 6] = [BUILD, METER, METER_UP, SAMPLER, LOST_EVENTS, FAILED_SAMPLES];

pub fn resources(facts: &Facts) -> Verdict {
    let (resources, mut findings) = (facts.power.as_ref()?, Vec::new());
    for PowerResource { name, generation, conditions } in resources {
        if matches!(facts.runs(Component::Operator), Ok(false)) {
            let message = format!("no operator of ours runs, so the status of {name} may be old, and changes wait");
            findings.push(Warning.finding(message, "start the operator, as its own check says"));
        } else if conditions.iter().all(|condition| condition.observed_generation != *generation) {
            let message = format!("the operator has not acted on the latest spec of {name}");
            findings.push(Warning.finding(message, "if this lasts, look for a rival, and read the operator's log"));
        }
        findings.extend(conditions.iter().filter_map(|condition| of_condition(name, condition)));
    }
    let summaries: Vec<_> = resources.iter().map(|resource| format!("{} is available", resource.name)).collect();
    Ok((summaries.join("; "), findings))
}

fn of_condition(name: &str, Condition { type_, status, reason, message, .. }: &Condition) -> Option<Finding> {
    let severity = match (type_.as_str(), status.as_str()) {
        (_, "True") => return None,
        ("Monitored", _) | (_, "Unknown") => Warning,
        _ => Error,
    };
    let fix = match reason.as_str() {
        "NodesAlreadyMetered" => format!("give it a nodeSelector of its own, or: kubectl delete {name}"),
        "SecretNotFound" => format!("make the Secret in the exporter's namespace, or drop it: kubectl edit {name}"),
        "PrometheusOperatorNotFound" => format!("install that, or drop serviceMonitor: kubectl edit {name}"),
        "PrometheusNotAllowed" => format!("add Prometheus' account to allowedSANames: kubectl edit {name}"),
        "UserWorkloadMonitoringDisabled" => "set enableUserWorkload in cluster-monitoring-config".to_owned(),
        _ if reason.starts_with("DaemonSet") => "mend the exporter's pods, as their own check says".to_owned(),
        _ => format!("mend what the message names: kubectl edit {name}"),
    };
    Some(severity.finding(format!("{name} is {type_}={status} ({reason}): {message}"), fix))
}

pub fn meters(facts: &Facts) -> Verdict {
    let (answers, mut grouped) = (facts.answers.as_ref()?, Grouped::default());
    let sets = facts.workloads_of(Component::Exporter).unwrap_or_default();
    if answers.is_empty() && sets.is_empty() {
        return Ok((String::new(), Vec::new()));
    }
    for (Exporter { node, namespace, pod, trouble, .. }, answer) in answers {
        let (describe, log) =
            (format!("kubectl -n {namespace} describe pod {pod}"), format!("kubectl -n {namespace} logs {pod}"));
        match (trouble, answer) {
            (Some(state), _) => {
                grouped.add(node, Error.finding(format!("the exporter is in the state {state}"), describe));
            }
            (None, Err(cause)) => {
                let fix = format!("asking takes the right to get pods/proxy; if you have it: {describe}");
                grouped.add_alike(node, Error.finding(format!("the exporter gave no metrics: {cause}"), fix));
            }
            (None, Ok(samples)) => of_samples(samples, &log).into_iter().for_each(|found| grouped.add(node, found)),
        }
    }
    let metered: BTreeSet<_> = answers.iter().map(|(exporter, _)| &exporter.node).collect();
    let wanted: i64 = sets.iter().map(|set| i64::from(set.wanted)).sum();
    let unmetered = match sets.first().filter(|_| usize::try_from(wanted).is_ok_and(|wanted| wanted > metered.len())) {
        Some(set) => Error.finding("there is no exporter", format!("read the events: {}", set.kubectl("describe"))),
        None => Note.finding("no exporter is meant to run", "widen its nodeSelector, affinity or tolerations"),
    };
    for node in facts.nodes.iter().flat_map(|nodes| &nodes.linux).filter(|node| !metered.contains(node)) {
        grouped.add(node, unmetered.clone());
    }
    let mut findings = grouped.finish();
    findings.extend(facts.nodes.as_ref().err().map(Unread::finding));
    Ok((format!("{} answered, and no meter is down", count(answers.len(), "exporter")), findings))
}

/// `log` is the command that shows the exporter's log.
fn of_samples(samples: &[Sample], log: &str) -> Vec<Finding> {
    let series = |name: &'static str| samples.iter().filter(move |sample| sample.name == name);
    if series(BUILD).next().is_none() {
        return vec![Warning.finding("the exporter is not Nodewise's", "see docs/from-kepler-operator.md")];
    }
    let mut findings = Vec::new();
    if series(METER).next().is_none() {
        let message = "the exporter gives no energy: it gets no sample in time, or has no meter and may not estimate";
        findings.push(Error.finding(message, log));
    }
    for down in series(METER_UP).filter(|sample| sample.value < 1.0) {
        let message = format!("the meter {} of the zone {} is down", down.label("source"), down.label("zone"));
        findings.push(Error.finding(message, format!("the log gives the cause: {log}")));
    }
    if series(METER).any(|sample| sample.label("source") == "estimate") {
        let fix = format!("none on a virtual machine; elsewhere the log says why each meter was passed over: {log}");
        findings.push(Note.finding("the CPU has no meter, so its power is an estimate", fix));
    }
    if series(SAMPLER).any(|sample| sample.label("kind") == "procfs") {
        let fix = format!("eBPF takes Linux 5.11 with BTF, and the log says what it lacks: {log}");
        findings.push(Warning.finding("the sampler is procfs and not eBPF, so it misses short-lived processes", fix));
    }
    if series(LOST_EVENTS).any(|sample| sample.value > 0.0) {
        let message = "the sampler has lost events since it started, so some work was billed to nobody";
        findings.push(Warning.finding(message, "shorten the exporter's monitor.interval, or raise its CPU limit"));
    }
    if series(FAILED_SAMPLES).any(|sample| sample.value > 0.0) {
        findings.push(Warning.finding("samples have failed since the exporter started", log));
    }
    findings
}
