//! What was found, for people and for programs.

use std::fmt::Write;

use console::style;
use serde::Serialize;

use crate::input::Fault;
use crate::output::printable;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Severity {
    /// The API server refuses the object, or the master cannot do what it says.
    Error,
    /// It is accepted, and most likely does not do what was meant.
    Warning,
    Note,
}

/// What does not apply is left out.
#[derive(Debug, Serialize)]
pub struct Finding {
    pub severity: Severity,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub file: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<usize>,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub kind: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub object: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub rule: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub field: String,
    pub message: String,
}

impl Finding {
    /// An error that has no line.
    pub fn general(message: String) -> Self {
        let (file, kind, object, rule, field) = Default::default();
        Self { severity: Severity::Error, file, line: None, kind, object, rule, field, message }
    }

    pub fn new(severity: Severity, Fault { file, line, field, cause, .. }: Fault) -> Self {
        Self { severity, file, line: Some(line), field, ..Self::general(cause) }
    }

    fn render(&self) -> String {
        let Self { file, kind, object, rule, field, message, .. } = self;
        let place = self.line.map(|line| format!("{file}:{line}: ")).unwrap_or_default();
        let severity = match self.severity {
            Severity::Error => style("error:").red().bold(),
            Severity::Warning => style("warning:").yellow(),
            Severity::Note => style("note:").dim(),
        };
        let owner = format!("{kind} {object}").trim().to_owned();
        // A rule's name stands for the way to it.
        let in_rule = field.split_once("].").map(|(_, rest)| rest).filter(|_| !rule.is_empty());
        let owner = if rule.is_empty() { owner } else { format!("{owner}, rule {rule:?}") };
        let parts = [&owner, in_rule.unwrap_or(field), message].into_iter().filter(|part| !part.is_empty());
        format!("{}{severity} {}\n", printable(&place), printable(&parts.collect::<Vec<_>>().join(": ")))
    }
}

#[derive(Debug, Default, Serialize)]
pub struct Report {
    /// Whether the status is 0.
    pub valid: bool,
    pub objects: usize,
    pub rules: usize,
    pub errors: usize,
    pub warnings: usize,
    /// In the order of the files and their lines.
    pub findings: Vec<Finding>,
}

impl Report {
    pub fn add(&mut self, finding: Finding) {
        self.errors += usize::from(finding.severity == Severity::Error);
        self.warnings += usize::from(finding.severity == Severity::Warning);
        self.findings.push(finding);
    }

    pub fn render(&self) -> String {
        let count = |count: usize, noun: &str| match count {
            0 => format!("no {noun}s"),
            1 => format!("1 {noun}"),
            _ => format!("{count} {noun}s"),
        };
        let mut text: String = self.findings.iter().map(Finding::render).collect();
        let (rules, objects) = (count(self.rules, "rule"), count(self.objects, "object"));
        let checked = if self.objects == 0 { String::new() } else { format!("{rules} in {objects}: ") };
        writeln!(text, "{checked}{}, {}", count(self.errors, "error"), count(self.warnings, "warning")).ok();
        text
    }
}
