//! What the numbers alone do not say.

use std::collections::BTreeMap;

use super::args::Query;
use super::columns::{Column, age};
use super::report::{Extra, Problem, Report};

const MAX_NAMED: usize = 10;

pub fn footnotes(report: &Report, shown: &[Column]) -> Vec<String> {
    let ages = report.latest_start.zip(report.total.counted_since).map(|(latest, earliest)| {
        let (least, most) = (age(latest, report.time), age(earliest, report.time));
        if least == most { format!(", {most} ago") } else { format!(", {least} to {most} ago") }
    });
    let counted = [Column::Energy, Column::Number(Extra::Cost), Column::Number(Extra::Co2eGrams)];
    let counted: Vec<_> = counted.into_iter().filter(|column| shown.contains(column)).map(Column::heading).collect();
    let period = format!("{}: since each node's exporter started{}.", counted.join(", "), ages.unwrap_or_default());
    let estimate = "~ is an estimate, in whole or in part: a node has no power meter.";
    report
        .total
        .estimated
        .then(|| estimate.to_owned())
        .into_iter()
        .chain((!counted.is_empty()).then_some(period))
        .collect()
}

/// A line for each cause, so that 5,000 nodes with one fault do not bury the answer.
pub fn problems(report: &Report) -> Vec<String> {
    let mut lines = by_cause(&report.unanswered, "left out ");
    lines.extend(by_cause(&report.warnings, "on "));
    if lines.len() > MAX_NAMED {
        let more = lines.split_off(MAX_NAMED).len();
        lines.push(format!("{more} more causes; -o json lists all"));
    }
    lines
}

fn by_cause(problems: &[Problem], start: &str) -> Vec<String> {
    let mut causes = BTreeMap::<&str, Vec<&str>>::new();
    for Problem { node, cause } in problems {
        causes.entry(cause).or_default().push(node);
    }
    let line = |(cause, mut nodes): (&str, Vec<&str>)| {
        let more = nodes.split_off(MAX_NAMED.min(nodes.len())).len();
        let more = if more == 0 { String::new() } else { format!(" and {more} more") };
        format!("{start}{}{more}: {cause}", nodes.join(", "))
    };
    causes.into_iter().map(line).collect()
}

pub fn nothing_found(query: &Query) -> String {
    match &query.namespace {
        Some(namespace) => format!("No resources found in {namespace} namespace."),
        None => "No resources found.".to_owned(),
    }
}
