//! Whether each component is there, runs, and is of one version with the others.

use std::collections::BTreeMap;

use nodewise_runtime::VERSION;

use crate::doctor::facts::{Facts, Read};
use crate::doctor::report::{Finding, Grouped, Severity, Verdict};
use crate::doctor::workloads::{Component, Member, Trouble, Workload};

const INSTALL: &str =
    "helm install nodewise charts/nodewise -n nodewise --create-namespace --set image.repository=IMAGE";

/// One finding, where each component would have the same.
pub fn none_to_check(facts: &Facts) -> Option<Finding> {
    match &facts.workloads {
        Ok(workloads) => {
            workloads.is_empty().then(|| Severity::Error.finding("the Nodewise chart is not installed", INSTALL))
        }
        Err(unread) => Some(unread.finding()),
    }
}

pub fn check(facts: &Facts, component: Component) -> Verdict {
    let workloads = facts.workloads_of(component)?;
    if workloads.is_empty() {
        return Ok((String::new(), vec![absence(facts, component)?]));
    }
    let (mut summaries, mut findings) = (Vec::new(), Vec::new());
    for workload in workloads {
        let Workload { namespace, name, wanted, ready, .. } = workload;
        summaries.extend((*wanted > 0).then(|| format!("{ready} of {wanted} ready in {namespace} ({name})")));
        findings.extend(shortfall(workload));
    }
    let mut troubles = Grouped::default();
    match &facts.members {
        Ok(members) => {
            for member in members.iter().filter(|member| member.component == component) {
                if let Some(trouble) = &member.trouble {
                    troubles.add_as(trouble.reason.clone(), &member.node, of_pod(member, trouble));
                }
            }
        }
        Err(unread) => findings.push(unread.finding()),
    }
    findings.extend(troubles.finish());
    Ok((summaries.join("; "), findings))
}

/// The command that applies the chart again, or else installs it.
pub fn helm(facts: &Facts) -> Read<String> {
    let of_chart = facts.workloads.as_ref()?.iter().find(|workload| workload.component != Component::Exporter);
    Ok(of_chart.map_or_else(|| INSTALL.to_owned(), Workload::helm_upgrade))
}

fn absence(facts: &Facts, component: Component) -> Read<Finding> {
    let (name, helm) = (component.name(), helm(facts)?);
    if component == Component::Exporter {
        if let Some(resource) = facts.power.as_ref()?.first().map(|resource| &resource.name) {
            let message = format!("{resource} asks for it, but there is no DaemonSet");
            return Ok(Severity::Error.finding(message, format!("read the conditions: kubectl describe {resource}")));
        }
    } else if facts.accounts.as_ref()?.contains(&component) {
        return Ok(Severity::Error.finding("it is missing, though its ServiceAccount shows that it is on", helm));
    }
    Ok(Severity::Note.finding("it is turned off", format!("if you want it: {helm} --set {name}.enabled=true")))
}

fn shortfall(workload: &Workload) -> Option<Finding> {
    let Workload { component, name, wanted, ready, updated, .. } = workload;
    if *wanted == 0 && matches!(component, Component::Operator | Component::Master) {
        let fix = format!("if you want it: {} --replicas 1", workload.kubectl("scale"));
        Some(Severity::Note.finding(format!("{name} is scaled to 0"), fix))
    } else if *wanted == 0 {
        let fix = format!("check its node selector and tolerations: {}", workload.kubectl("describe"));
        Some(Severity::Warning.finding(format!("{name} fits no node"), fix))
    } else if ready < wanted {
        let severity = if *ready == 0 { Severity::Error } else { Severity::Warning };
        let fix = format!("read the events: {}", workload.kubectl("describe"));
        Some(severity.finding(format!("{name} has {ready} of {wanted} pods ready"), fix))
    } else {
        let message = format!("{name} has {updated} of {wanted} pods up to date");
        (updated < wanted).then(|| Severity::Warning.finding(message, workload.kubectl("rollout status")))
    }
}

fn of_pod(Member { namespace, name, .. }: &Member, Trouble { reason, detail, has_crashed }: &Trouble) -> Finding {
    let describe = format!("kubectl -n {namespace} describe pod {name}");
    let fix = if reason.contains("OOMKilled") {
        "raise the memory limit in the component's `resources`".to_owned()
    } else if *has_crashed {
        format!("kubectl -n {namespace} logs {name} --previous")
    } else if reason.contains("Image") {
        format!("check the chart's image.repository, image.tag and image.pullSecrets: {describe}")
    } else {
        describe
    };
    Severity::Error.finding(format!("the pod {name}: {reason}: {detail}").trim_end_matches([':', ' ']), fix)
}

/// All components come in one image, so any other is another build.
pub fn versions(facts: &Facts) -> Verdict {
    let (workloads, helm) = (facts.workloads.as_ref()?, helm(facts)?);
    let (mut images, mut findings) = (BTreeMap::<&str, Vec<&str>>::new(), Vec::new());
    for workload in workloads {
        images.entry(&workload.image).or_default().push(workload.component.name());
    }
    if images.len() > 1 {
        let each: Vec<_> = images.iter().map(|(image, users)| format!("{image} ({})", users.join(", "))).collect();
        findings.push(Severity::Warning.finding(format!("the images differ: {}", each.join(", ")), helm));
    }
    if let Some(other) = workloads.iter().filter_map(|workload| workload.version.as_ref()).find(|is| *is != VERSION) {
        let message = format!("the chart is {other} and this plugin is {VERSION}, so their answers may differ");
        let fix = "in the chart's own source: cargo install --locked --path crates/cli";
        findings.push(Severity::Warning.finding(message, fix));
    }
    Ok((images.keys().next().map(|image| format!("all run {image}")).unwrap_or_default(), findings))
}
