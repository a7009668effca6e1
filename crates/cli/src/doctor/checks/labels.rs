//! The way from features to labels: the workers' objects, the rules, and the brake.

use std::collections::BTreeSet;

use kube::ResourceExt;
use nodewise_api_nfd::names::READY_CONDITION;
use nodewise_api_nfd::{NodeFeatureRuleSpec, NodeFeatureRuleStatus, RuleFailure};
use nodewise_rules::{Policy, Refused};
use nodewise_verdict::brake::Stored;
use nodewise_verdict::objects::{ObjectName, RawRule};

use crate::doctor::facts::{Facts, Unread};
use crate::doctor::report::Severity::{Error, Note, Warning};
use crate::doctor::report::{Finding, Grouped, Verdict, count, quoted};
use crate::doctor::workloads::{Component, Member};
use crate::validate::refusals;

pub fn features(facts: &Facts) -> Verdict {
    let workers = facts.workloads_of(Component::Worker)?;
    if workers.is_empty() {
        return Ok((String::new(), Vec::new()));
    }
    let is_ours = |object: &&ObjectName| workers.iter().any(|worker| worker.namespace == object.namespace);
    let published: BTreeSet<_> = facts.published.as_ref()?.iter().filter(is_ours).map(|object| &object.name).collect();
    let pods: Vec<_> = facts.members.as_ref()?.iter().filter(|pod| pod.component == Component::Worker).collect();
    let wanted: i64 = workers.iter().map(|worker| i64::from(worker.wanted)).sum();
    let lacks_pods = usize::try_from(wanted).is_ok_and(|wanted| wanted > pods.len());
    let (nodes, mut grouped) = (&facts.nodes.as_ref()?.linux, Grouped::default());
    for node in nodes.iter().filter(|node| !published.contains(node)) {
        let finding = match pods.iter().find(|pod| pod.node == *node) {
            Some(Member { namespace, name, .. }) => {
                Error.finding("the worker has published no NodeFeature", format!("kubectl -n {namespace} logs {name}"))
            }
            None if lacks_pods => {
                Error.finding("no NodeFeature, and no worker", "mend the worker, as its own check says")
            }
            None => Note.finding(
                "no NodeFeature, since no worker is meant to run",
                "widen the chart's worker.nodeSelector, worker.affinity or worker.tolerations",
            ),
        };
        grouped.add(node, finding);
    }
    let described = nodes.iter().filter(|node| published.contains(node)).count();
    Ok((format!("a NodeFeature for {described} of {}", count(nodes.len(), "node")), grouped.finish()))
}

pub fn rules(facts: &Facts) -> Verdict {
    let (rules, has_master) = (facts.rules.as_ref()?, matches!(facts.runs(Component::Master), Ok(true)));
    let policy = facts.policy.as_ref().ok().and_then(Option::as_ref);
    let mut findings: Vec<_> = rules.iter().flat_map(|rule| of_rule(rule, policy, has_master)).collect();
    let has_no_status =
        |rule: &&RawRule| rule.status.parse::<NodeFeatureRuleStatus>().unwrap_or_default().conditions.is_empty();
    let unreported = rules.iter().filter(has_no_status).count();
    findings.extend((unreported > 0).then(|| {
        let message = format!("no status tells of failures on nodes, for {}", count(unreported, "NodeFeatureRule"));
        Warning.finding(message, "run `kubectl nodewise plan`, which tries them on every node")
    }));
    findings.extend(facts.policy.as_ref().err().map(Unread::finding));
    Ok((format!("{}, and no errors", count(rules.len(), "NodeFeatureRule")), findings))
}

fn of_rule(object: &RawRule, policy: Option<&Policy>, has_master: bool) -> Vec<Finding> {
    let (name, compiled) = (object.name_any(), object.compile());
    let status: NodeFeatureRuleStatus = object.status.parse().unwrap_or_default();
    let ready = status.conditions.iter().find(|condition| condition.type_ == READY_CONDITION);
    let validate = format!("kubectl get nodefeaturerule {} -o yaml | kubectl nodewise validate -f -", quoted(&name));
    let fix = format!("see where with `{validate}`, and edit it");
    let failure = |rule: &str, cause: &str| {
        let rule = if rule.is_empty() { String::new() } else { format!(", rule {rule:?}") };
        Error.finding(format!("{name}{rule}: {cause}"), &fix)
    };
    let mut findings: Vec<_> = compiled.faults().iter().map(|fault| failure(&fault.rule, &fault.message)).collect();
    // The master counts what it refuses, but the status does not show it.
    if let Some((policy, spec)) = policy.zip(object.spec.parse::<NodeFeatureRuleSpec>().ok()) {
        let refused = refusals(policy, &spec.rules).into_iter();
        findings.extend(refused.map(|Refused { key, reason, .. }| {
            Warning.finding(
                format!("{name}: the master refuses {key}: {reason}"),
                format!("kubectl edit nodefeaturerule {}", quoted(&name)),
            )
        }));
    }
    // A status is of no use once the rule has been edited. With upstream's CRD there is none.
    if ready.is_some_and(|ready| ready.observed_generation != object.metadata.generation) {
        let message = format!("{name}: the master has not reported on its latest spec");
        let fix = "if this lasts, look for a rival, and read the master's log";
        findings.extend(has_master.then(|| Warning.finding(message, fix)));
        return findings;
    }
    let is_new = |error: &&RuleFailure| compiled.faults().iter().all(|fault| fault.rule != error.rule);
    for RuleFailure { rule, message, nodes } in status.errors.iter().filter(is_new) {
        let nodes = count(usize::try_from(*nodes).unwrap_or_default(), "node");
        findings.push(failure(rule, &format!("{message} (on {nodes})")));
    }
    if let Some(ready) = ready.filter(|ready| ready.status == "False" && findings.is_empty()) {
        findings.push(failure("", &format!("{}: {}", ready.reason, ready.message)));
    }
    findings
}

pub fn brake(facts: &Facts) -> Verdict {
    let mut findings = Vec::new();
    for (ObjectName { namespace, name }, stored) in facts.brakes.as_ref()? {
        for (label, waiting) in stored.record.held() {
            let message = format!("it holds back the removal of {label} from {}", count(waiting as usize, "node"));
            let release = format!("{}={}", Stored::RELEASE_ANNOTATION, quoted(label));
            let annotate = format!("kubectl -n {namespace} annotate --overwrite configmap {} {release}", quoted(name));
            findings.push(Warning.finding(message, format!("undo the change, or if you meant it: {annotate}")));
        }
    }
    let has_master = !facts.workloads_of(Component::Master)?.is_empty();
    Ok((if has_master { "it holds no label" } else { "" }.to_owned(), findings))
}
