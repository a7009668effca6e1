//! Conversions that are stuck.

use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use nodewise_api_yurt::names::{ABANDON_ANNOTATION, CLUSTER, RETRY_ANNOTATION};
use nodewise_api_yurt::{NodeCondition, YurtCluster, YurtClusterStatus};

use super::components::helm;
use crate::doctor::facts::Facts;
use crate::doctor::report::Severity::{Error, Note, Warning};
use crate::doctor::report::{Finding, Grouped, Verdict, quoted};
use crate::doctor::workloads::Workload;

const DEFAULT_TIMEOUT_SECONDS: i32 = 300;
/// A change has three steps, each with the timeout. This is twice that.
const STUCK_AFTER_TIMEOUTS: i64 = 6;
const EDIT: &str = "kubectl edit yurtcluster cluster";

pub fn check(facts: &Facts) -> Verdict {
    let cluster = facts.yurt_clusters.as_ref()?.iter().find(|cluster| cluster.name_any() == CLUSTER);
    let (operator, mut findings) = (facts.edge_operator()?, Vec::new());
    let converted =
        facts.converted.as_ref().map_err(|unread| findings.push(unread.finding())).cloned().unwrap_or_default();
    if cluster.is_none() && converted.is_empty() {
        return Ok((if operator.is_some() { "on, with no YurtCluster" } else { "off" }.to_owned(), findings));
    }
    let Some(operator) = operator.filter(|operator| operator.ready > 0) else {
        let fix = match operator {
            Some(_) => "start the operator, as its own check says".to_owned(),
            None => format!("{} --set edge.enabled=true", helm(facts)?),
        };
        let what = if cluster.is_some() { "there is a YurtCluster" } else { "nodes are converted" };
        let finding = Error.finding(format!("{what}, but no operator runs with --edge"), fix);
        findings.push(Finding { nodes: converted, ..finding });
        return Ok((String::new(), findings));
    };
    let Some(cluster) = cluster else {
        let fix =
            "make the YurtCluster again; it carries on from the records, and reverts the nodes that it leaves out";
        findings.push(Finding { nodes: converted, ..Warning.finding("nodes are converted, with no YurtCluster", fix) });
        return Ok((String::new(), findings));
    };
    let none = YurtClusterStatus::default();
    let status = cluster.status.as_ref().unwrap_or(&none);
    findings.extend(of_resource(cluster, status, operator));
    let timeout = cluster.spec.rollout.timeout_seconds.unwrap_or(DEFAULT_TIMEOUT_SECONDS);
    let mut grouped = Grouped::default();
    for (node, condition) in &status.node_conditions {
        if let Some(finding) = of_node(node, condition, operator, i64::from(timeout), facts.now) {
            grouped.add_alike(node, finding);
        }
    }
    findings.extend(grouped.finish());
    let (phase, counts) = (status.phase.as_deref().unwrap_or_default(), status.counts.unwrap_or_default());
    let (edge, cloud, left) = (counts.edge, counts.cloud, counts.pending.saturating_add(counts.changing));
    Ok((format!("{phase}: {edge} edge, {cloud} cloud, {left} still to change"), findings))
}

fn of_resource(cluster: &YurtCluster, status: &YurtClusterStatus, operator: &Workload) -> Vec<Finding> {
    let (log, mut findings) = (operator.kubectl("logs"), Vec::new());
    if status.observed_generation != cluster.metadata.generation {
        let message = "the operator has not acted on the YurtCluster's latest spec";
        findings.push(Warning.finding(message, format!("if this lasts: {log}")));
    }
    if cluster.spec.paused {
        let fix = r#"kubectl patch yurtcluster cluster --type merge --patch '{"spec":{"paused":false}}'"#;
        findings.push(Warning.finding("the YurtCluster is paused, so no node changes, not even for a deletion", fix));
    }
    for condition in status.conditions.iter().filter(|condition| condition.status == "False") {
        let (severity, what, fix) = match (condition.type_.as_str(), status.phase.as_deref()) {
            ("Valid", _) => (Error, "the YurtCluster is Invalid", EDIT.to_owned()),
            ("PrerequisitesMet", _) => (Error, "conversions are Blocked", format!("mend that; for more: {log}")),
            ("ComponentsReady", _) => {
                (Warning, "a component is not ready", "kubectl -n kube-system get pods".to_owned())
            }
            ("Ready", Some("Failed")) => {
                let retry =
                    format!("kubectl annotate --overwrite yurtcluster cluster {RETRY_ANNOTATION}=\"$(date +%s)\"");
                (Error, "the rollout has Failed", format!("mend the nodes, and then retry all: {retry}"))
            }
            _ => continue,
        };
        findings.push(severity.finding(format!("{what}: {}", condition.message), fix));
    }
    findings
}

fn of_node(
    node: &str,
    condition: &NodeCondition,
    operator: &Workload,
    timeout: i64,
    now: Timestamp,
) -> Option<Finding> {
    let (NodeCondition { state, message, last_transition_time, .. }, node) = (condition, quoted(node));
    let retry = format!("kubectl annotate --overwrite node {node} {RETRY_ANNOTATION}=\"$(date +%s)\"");
    let limit = timeout * STUCK_AFTER_TIMEOUTS;
    let is_overdue = last_transition_time.as_ref().is_some_and(|since| now.as_second() - since.0.as_second() > limit);
    let (severity, fix) = match state.as_str() {
        "Failed" => (Error, format!("change the spec, or mend the cause and then: {retry}")),
        "Refused" => (Error, format!("add it to excludedNames, or mend the host and then: {retry}")),
        "Unreachable" => {
            (Warning, format!("bring it back, or give it up: kubectl annotate node {node} {ABANDON_ANNOTATION}=true"))
        }
        "Abandoned" => (Note, format!("to take it up again: kubectl annotate node {node} {ABANDON_ANNOTATION}-")),
        "Converting" | "Reverting" if is_overdue => {
            let fix = format!(
                "kubectl -n {} describe jobs,pods -l app.kubernetes.io/component=convertor",
                operator.namespace
            );
            return Some(Error.finding(format!("{state} for more than {limit}s, with a timeout of {timeout}s"), fix));
        }
        _ => return None,
    };
    Some(severity.finding(format!("{state}: {message}").trim_end_matches([':', ' ']), fix))
}
