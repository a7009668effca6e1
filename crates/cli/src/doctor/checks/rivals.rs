//! Other programs that do our work, by the signs that the master and the operator go by.

use std::collections::{BTreeMap, BTreeSet};

use kube::ResourceExt;
use nodewise_api_kepler::lease;
use nodewise_verdict::objects::ObjectName;
use nodewise_verdict::rivals::{self, Intent, SlimPod};

use crate::doctor::facts::{Facts, Read, Unread};
use crate::doctor::report::Severity::{Error, Note, Warning};
use crate::doctor::report::{Finding, Verdict, count, quoted};
use crate::doctor::workloads::{Component, Workload};

const RECENT_SECONDS: i64 = 60;

/// A master's `-instance`.
pub fn instance(master: &Workload) -> String {
    let words: Vec<_> = master.command_line.iter().map(String::as_str).collect();
    Intent::of(&words).map(|intent| intent.instance.to_owned()).unwrap_or_default()
}

pub fn check(facts: &Facts) -> Verdict {
    facts.workloads.as_ref()?;
    let or_why_not = |found: Read<Vec<Finding>>| found.unwrap_or_else(|unread: Unread| vec![unread.finding()]);
    let findings: Vec<_> = [nfd(facts), operators(facts)].into_iter().flat_map(or_why_not).collect();
    Ok((if findings.is_empty() { "no other NFD or Kepler operator runs" } else { "" }.to_owned(), findings))
}

fn nfd(facts: &Facts) -> Read<Vec<Finding>> {
    // A pod may match several selectors.
    let running = facts.suspects.as_ref()?.iter().filter(|pod| pod.may_run());
    let pods: BTreeMap<_, _> = running.map(|pod| (ObjectName::of(&pod.metadata), pod)).collect();
    let mut ours = facts.workloads_of(Component::Master)?;
    ours.retain(|master| master.wanted > 0);
    let mut findings = workers(&pods, !facts.workloads_of(Component::Worker)?.is_empty());
    if ours.is_empty() {
        findings.extend(pods.iter().find(|(_, pod)| runs(pod, "nfd-master")).map(|(name, _)| {
            let message = format!("NFD's master runs in {}, and ours does not", name.namespace);
            Note.finding(message, "before you start ours or remove that one, read docs/from-nfd.md")
        }));
    }
    for master in ours {
        findings.extend(masters(facts, master, &pods)?);
    }
    Ok(findings)
}

fn masters(facts: &Facts, ours: &Workload, pods: &BTreeMap<ObjectName, &SlimPod>) -> Read<Vec<Finding>> {
    let instance = instance(ours);
    let effect = "ours writes nothing meanwhile, unless it has ignoreRivals";
    let (mut findings, mut namespaces) = (Vec::new(), BTreeSet::new());
    for (name, pod) in pods {
        let is_replica = name.namespace == ours.namespace
            && workload(pod).is_some_and(|(kind, owner)| ours.name == format!("{kind}/{owner}"));
        let competes = pod.command_lines().filter_map(|words| Some(Intent::of(&words)?.competes_with(&instance))).max();
        let Some(competes) = competes.filter(|_| !is_replica) else { continue };
        namespaces.insert(name.namespace.as_str());
        let fix = format!("give one a -instance, or stop the other, as docs/from-nfd.md says: {}", stop(name, pod));
        findings.push(if competes {
            Error.finding(format!("the pod {name} is another master; {effect}"), fix)
        } else {
            let message = format!("the pod {name} is another master, which keeps apart from ours");
            Note.finding(message, "see that their keys differ, with denyLabelNs")
        });
    }
    for lease in facts.master_leases.as_ref()? {
        let name = ObjectName::of(&lease.metadata);
        let is_shared = name.namespace == ours.namespace && ours.has("enable-leader-election");
        // The pods that hold it tell more.
        if !is_shared && !namespaces.contains(&*name.namespace) && rivals::is_live(lease, &instance, facts.now) {
            let fix = format!("stop its holder: kubectl -n {} get lease {}", name.namespace, name.name);
            findings.push(Error.finding(format!("another master renews the Lease {name}; {effect}"), fix));
        }
    }
    let written = facts.nodes.as_ref().ok().and_then(|nodes| nodes.last_written_by_upstream);
    if findings.is_empty() && written.is_some_and(|time| facts.now.as_second() - time.as_second() < RECENT_SECONDS) {
        let fix = "unless you have just stopped it, look for one outside the cluster";
        findings.push(Warning.finding("an nfd-master has written to a node in the last minute", fix));
    }
    Ok(findings)
}

/// The kind and name of what made the pod. The pod's own name may have been cut short.
fn workload(pod: &SlimPod) -> Option<(&'static str, &str)> {
    let owner = pod.owner_references().first()?;
    match owner.kind.as_str() {
        "ReplicaSet" => Some(("deployment", owner.name.rsplit_once('-')?.0)),
        "DaemonSet" => Some(("daemonset", &owner.name)),
        _ => None,
    }
}

/// The command that deletes a pod's workload, or else the pod.
fn stop(ObjectName { namespace, name }: &ObjectName, pod: &SlimPod) -> String {
    let (kind, name) = workload(pod).unwrap_or(("pod", name));
    format!("kubectl -n {namespace} delete {kind} {}", quoted(name))
}

fn runs(pod: &SlimPod, program: &str) -> bool {
    pod.command_lines().any(|words| words.first().and_then(|path| path.rsplit('/').next()) == Some(program))
}

fn workers(pods: &BTreeMap<ObjectName, &SlimPod>, has_ours: bool) -> Vec<Finding> {
    let mut by_namespace = BTreeMap::<&str, (usize, String)>::new();
    for (name, pod) in pods.iter().filter(|(_, pod)| has_ours && runs(pod, "nfd-worker")) {
        by_namespace.entry(&name.namespace).or_insert_with(|| (0, stop(name, pod))).0 += 1;
    }
    let finding = |(namespace, (pods, stop)): (&str, (usize, String))| {
        let message =
            format!("NFD's worker runs in {namespace} ({}), so rules see each device twice", count(pods, "pod"));
        Warning.finding(message, format!("stop NFD's master first, as docs/from-nfd.md says, and then: {stop}"))
    };
    by_namespace.into_iter().map(finding).collect()
}

fn operators(facts: &Facts) -> Read<Vec<Finding>> {
    let (installed, mut findings) = (facts.workloads_of(Component::Operator)?, Vec::new());
    for found in facts.operator_leases.as_ref()? {
        if found.spec.as_ref().and_then(|spec| lease::time_left(spec, facts.now)).is_none() {
            continue;
        }
        let namespace = found.namespace().unwrap_or_default();
        let sign = format!("another Kepler operator holds the Lease {namespace}/{}", lease::NAME);
        if installed.is_empty() {
            findings.push(
                Note.finding(&sign, "before you start ours or remove that one, read docs/from-kepler-operator.md"),
            );
        }
        for ours in installed.iter().filter(|ours| ours.wanted > 0 && ours.namespace != namespace) {
            let (severity, effect) = if ours.has("ignore-rivals") {
                (Warning, "ours ignores it, so each may undo the other's work")
            } else {
                (Error, "ours changes nothing meanwhile")
            };
            let fix = format!("remove it as docs/from-kepler-operator.md says: kubectl -n {namespace} get deployments");
            findings.push(severity.finding(format!("{sign}; {effect}"), fix));
        }
    }
    Ok(findings)
}
