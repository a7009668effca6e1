//! What the checks found, for people and for programs.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt::Write;

use console::style;
use serde::Serialize;

use super::facts::Read;
use crate::output::printable;

const MAX_NAMED: usize = 5;
const MAX_FINDINGS_SHOWN: usize = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Severity {
    /// Something does not work, or could not be checked.
    Error,
    /// It works, but not fully, or not yet.
    Warning,
    /// It may well be meant.
    Note,
}

#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    pub severity: Severity,
    pub message: String,
    pub nodes: Vec<String>,
    pub fix: String,
}

impl Severity {
    pub fn finding(self, message: impl Into<String>, fix: impl Into<String>) -> Finding {
        Finding { severity: self, message: message.into(), nodes: Vec::new(), fix: fix.into() }
    }
}

/// One finding for all nodes with the same fault, so that 5,000 of them do not bury the rest.
#[derive(Default)]
pub struct Grouped(BTreeMap<String, Finding>);

impl Grouped {
    pub fn add(&mut self, node: &str, finding: Finding) {
        self.add_as(finding.message.clone(), node, finding);
    }

    /// The first finding with this key speaks for all.
    pub fn add_as(&mut self, key: String, node: &str, finding: Finding) {
        self.0.entry(key).or_insert(finding).nodes.extend((!node.is_empty()).then(|| node.to_owned()));
    }

    /// Like `add`, for a cause that differs from node to node in names, addresses and times.
    pub fn add_alike(&mut self, node: &str, finding: Finding) {
        let is_common = |word: &&str| !word.contains(|next: char| next.is_ascii_digit()) && !word.contains(node);
        let key = finding.message.split(' ').filter(is_common).collect::<String>() + &format!("{:?}", finding.severity);
        self.add_as(key, node, finding);
    }

    pub fn finish(self) -> Vec<Finding> {
        self.0.into_values().collect()
    }
}

/// What to say if there is no error or warning, and the findings. With nothing to say, a check shows only its notes.
pub type Verdict = Read<(String, Vec<Finding>)>;

#[derive(Debug, Serialize)]
pub struct Check {
    pub name: &'static str,
    /// Whether it has no error and no warning.
    pub ok: bool,
    /// Empty unless it is ok.
    pub summary: String,
    /// The worst first.
    pub findings: Vec<Finding>,
}

impl Check {
    pub fn new(name: &'static str, verdict: Verdict) -> Self {
        let (summary, mut findings) = verdict.unwrap_or_else(|unread| (String::new(), vec![unread.finding()]));
        for finding in &mut findings {
            finding.nodes.sort_unstable();
            finding.nodes.dedup();
        }
        findings.sort_by_key(|finding| (finding.severity, Reverse(finding.nodes.len())));
        let ok = findings.iter().all(|finding| finding.severity == Severity::Note);
        Self { name, ok, summary: if ok { summary } else { String::new() }, findings }
    }
}

#[derive(Debug, Serialize)]
pub struct Report {
    pub errors: usize,
    pub warnings: usize,
    pub notes: usize,
    pub checks: Vec<Check>,
}

impl Report {
    pub fn new(checks: Vec<Check>) -> Self {
        let [errors, warnings, notes] = [Severity::Error, Severity::Warning, Severity::Note].map(|severity| {
            checks.iter().flat_map(|check| &check.findings).filter(|finding| finding.severity == severity).count()
        });
        Self { errors, warnings, notes, checks }
    }

    pub fn render(&self, is_wide: bool) -> String {
        let (most_findings, most_nodes) =
            if is_wide { (usize::MAX, usize::MAX) } else { (MAX_FINDINGS_SHOWN, MAX_NAMED) };
        let mut text = String::new();
        let mut line = |mark, name: &str, words: &str| {
            writeln!(text, "{mark:<7}  {name:<10}  {}", printable(words)).ok();
        };
        for Check { name, summary, findings, .. } in &self.checks {
            if !summary.is_empty() {
                line(style("ok").green(), name, summary);
            }
            for Finding { severity, message, nodes, fix } in findings.iter().take(most_findings) {
                let mark = match severity {
                    Severity::Error => style("error").red().bold(),
                    Severity::Warning => style("warning").yellow(),
                    Severity::Note => style("note").dim(),
                };
                line(mark, name, message);
                if !nodes.is_empty() {
                    line(style(""), "", &format!("on {}: {}", count(nodes.len(), "node"), some_of(nodes, most_nodes)));
                }
                line(style(""), "", &format!("fix: {fix}"));
            }
            if findings.len() > most_findings {
                line(style(""), name, &format!("{} more; -o wide shows all", findings.len() - most_findings));
            }
        }
        let counts = [count(self.errors, "error"), count(self.warnings, "warning"), count(self.notes, "note")];
        format!("{text}\n{}\n", counts.join(", "))
    }
}

pub fn count(number: usize, noun: &str) -> String {
    match number {
        0 => format!("no {noun}s"),
        1 => format!("1 {noun}"),
        _ => format!("{number} {noun}s"),
    }
}

pub fn some_of(names: &[String], most: usize) -> String {
    let shown = names.get(..most).unwrap_or(names).join(", ");
    if names.len() > most { format!("{shown} and {} more", names.len() - most) } else { shown }
}

/// A word from the cluster, such that a shell takes it as it is. People paste our fixes.
pub fn quoted(word: &str) -> String {
    let is_plain = !word.is_empty() && word.chars().all(|next| next.is_ascii_alphanumeric() || "-_./".contains(next));
    if is_plain { word.to_owned() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}
