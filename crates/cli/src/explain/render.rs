//! Findings for people.

use console::{Style, style};

use super::candidates::Reason;
use super::finding::{Finding, Outcome, Request, State};
use crate::master::{kind_word, rule_title};
use crate::output::{Table, printable};

pub fn table(node: &str, findings: &[Finding], wide: bool) -> String {
    if findings.is_empty() {
        return format!("The master sets nothing on {}, and nothing is asked for.\n", printable(node));
    }
    let headings = ["KIND", "KEY", "VALUE", "STATE", "SOURCE"].into_iter().chain(wide.then_some("OVERRIDES"));
    let mut table = Table::of(&headings.collect::<Vec<_>>());
    for Finding { item, value, state, requests, .. } in findings {
        let with =
            |outcome| requests.iter().filter(move |request| request.outcome == outcome).map(|each| &*each.source);
        let source = with(Outcome::Wins).chain(with(Outcome::Refused)).next().unwrap_or("<none>");
        let overridden = with(Outcome::Overridden).collect::<Vec<_>>().join("; ");
        let cells = [kind_word(item.kind), &item.key, value.as_deref().unwrap_or("<none>"), word(*state), source];
        let style = if *state == State::Set { Style::new() } else { Style::new().yellow() };
        table.add_styled(cells.into_iter().chain(wide.then_some(&*overridden)), style);
    }
    table.render()
}

fn word(state: State) -> &'static str {
    match state {
        State::Set => "set",
        State::Pending => "pending",
        State::HeldByFailingRule => "held: rule fails",
        State::HeldByBrake => "held: brake",
        State::Leaving => "leaving",
        State::Foreign => "not ours",
        State::Refused => "refused",
        State::Missing => "missing",
    }
}

pub fn details(findings: &[Finding]) -> String {
    findings.iter().map(detail).collect::<Vec<_>>().join("\n")
}

fn detail(finding: &Finding) -> String {
    let (kind, key) = (finding.item.kind, &finding.item.key);
    let heading = match &finding.value {
        Some(value) => format!("The node has the {kind} {key}={value}"),
        None => format!("The node lacks the {kind} {key}"),
    };
    let mut lines = vec![finding.summary.clone()];
    for Request { source, value, outcome, detail } in &finding.requests {
        let verb = match outcome {
            Outcome::Wins => "From:     ",
            Outcome::Overridden => "Overrides:",
            Outcome::Refused => "Refused:  ",
        };
        let value = value.as_ref().map(|value| format!(", which asks for {value:?}")).unwrap_or_default();
        lines.push(format!("  {verb} {source}{value}"));
        lines.extend(detail.iter().map(|detail| format!("             {detail}")));
    }
    for candidate in &finding.candidates {
        let has_template = candidate.by_template && !candidate.rule.is_empty();
        let how = if has_template { ", whose labelsTemplate might give it," } else { "" };
        let title = rule_title(&candidate.object, &candidate.rule);
        lines.push(format!("  {title}{how} {}", candidate.why.reason));
        add_causes(&candidate.why, 2, &mut lines);
    }
    lines.extend(finding.suggestion.iter().map(|near| format!("Did you mean {near}?")));
    let body: Vec<_> = lines.iter().map(|line| printable(line)).collect();
    format!("{}\n{}\n", style(printable(&heading)).bold(), body.join("\n"))
}

fn add_causes(reason: &Reason, depth: usize, lines: &mut Vec<String>) {
    for cause in &reason.causes {
        lines.push("  ".repeat(depth) + &cause.reason);
        add_causes(cause, depth + 1, lines);
    }
}
