//! The rules that could give an item, and why each does not.

use std::collections::BTreeSet;

use nodewise_api_nfd::Rule;
use nodewise_api_nfd::names::{MATCHED_FEATURE, strip_feature_prefix};
use nodewise_rules::{Cause, Item, Kind, Met, Miss, Trace};
use serde::Serialize;

use super::misses::{describe, listed, term_of};
use super::situation::Situation;
use crate::master::rule_title;

/// Of rules that are followed back through `rule.matched`, for one candidate.
const MAX_FOLLOWED: usize = 32;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Candidate {
    pub object: String,
    pub rule: String,
    /// It does not spell the key out, but has a template whose text fits it.
    pub by_template: bool,
    #[serde(flatten)]
    pub why: Reason,
}

#[derive(Serialize)]
pub struct Reason {
    pub reason: String,
    pub causes: Vec<Reason>,
}

impl From<String> for Reason {
    fn from(reason: String) -> Self {
        Self { reason, causes: Vec::new() }
    }
}

pub fn candidates(situation: &Situation, item: &Item) -> Vec<Candidate> {
    let mut all = Vec::new();
    for (place, trace) in situation.account.traces.iter().enumerate() {
        let object = trace.object.to_string();
        let Some(rule) = situation.stored.rules.rule(&object, trace.index) else {
            let cause = trace.result.as_ref().err().map(ToString::to_string).unwrap_or_default();
            let why = format!("cannot be read, so what it gives is unknown: {cause}").into();
            all.push(Candidate { object, rule: String::new(), by_template: true, why });
            continue;
        };
        let by_template = !situation.items_of(rule).contains(item);
        let names = [&*item.key].into_iter().chain(strip_feature_prefix(&item.key));
        let fits = || item.kind == Kind::Label && names.clone().any(|name| may_print(&rule.labels_template, name));
        // One that gave it has a request to show for that.
        let gave = trace.result.as_ref().ok().and_then(Option::as_ref).is_some_and(|output| {
            !by_template || output.labels.keys().any(|key| situation.policy().full_key(key) == item.key)
        });
        if !gave && (!by_template || fits()) {
            let why = why_not(situation, place, trace, rule, &mut BTreeSet::new());
            all.push(Candidate { object, rule: rule.name.clone(), by_template, why });
        }
    }
    all
}

fn why_not(situation: &Situation, place: usize, trace: &Trace, rule: &Rule, seen: &mut BTreeSet<usize>) -> Reason {
    match &trace.result {
        Err(error) => format!("fails: {error}").into(),
        Ok(Some(output)) => {
            match listed(output.labels.iter().chain(&output.vars).map(|(key, value)| format!("{key}={value}"))) {
                given if given.is_empty() => "matches, but gives no label or var".to_owned().into(),
                given => format!("matches, and gives {given}").into(),
            }
        }
        Ok(None) => {
            let mut causes = Vec::new();
            for miss in &trace.misses {
                causes.extend(describe(rule, miss).into_iter().map(|(text, element)| Reason {
                    reason: text,
                    causes: follow(situation, place, rule, miss, element, seen),
                }));
            }
            Reason { reason: "does not match".to_owned(), causes }
        }
    }
}

/// For a false test of an element of `rule.matched`, the rules that set it or could.
fn follow(
    situation: &Situation,
    place: usize,
    rule: &Rule,
    miss: &Miss,
    element: Option<&str>,
    seen: &mut BTreeSet<usize>,
) -> Vec<Reason> {
    let is_back_reference = term_of(rule, miss).is_some_and(|term| term.feature.eq_ignore_ascii_case(MATCHED_FEATURE));
    let Some(element) = element.filter(|_| is_back_reference) else { return Vec::new() };
    let sets_it = |other: &Rule| {
        [&other.labels, &other.vars].iter().any(|map| map.contains_key(element))
            || [&other.labels_template, &other.vars_template].iter().any(|text| may_print(text, element))
    };
    let mut reasons = Vec::new();
    for (other_place, trace, other) in situation.rules().filter(|(_, _, other)| sets_it(other)).take(MAX_FOLLOWED) {
        let title = rule_title(&trace.object, &other.name);
        reasons.push(if other_place >= place {
            format!("{title} could set it, but runs too late: objects run in the order of their names").into()
        } else if seen.len() < MAX_FOLLOWED && seen.insert(other_place) {
            let Reason { reason, causes } = why_not(situation, other_place, trace, other, seen);
            Reason { reason: format!("{title} could set it, and {reason}"), causes }
        } else {
            format!("{title} could set it").into()
        });
    }
    let is_absent = |met: &[(String, Met)]| met.iter().any(|(name, met)| name == element && *met == Met::Nothing);
    if reasons.is_empty() && !matches!(&miss.cause, Cause::Elements(met) if !is_absent(met)) {
        reasons.push(format!("no rule has a label or var that is spelled {element}").into());
    }
    reasons
}

/// Whether some line of a template's text could have this key, if each action may print anything.
fn may_print(template: &str, key: &str) -> bool {
    const ANYTHING: char = '\0';
    let mut pieces = template.split("{{");
    let mut text = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (action, rest) = piece.split_once("}}").unwrap_or((piece, ""));
        let mut words = action.trim_start_matches('-').split_whitespace();
        match (words.next().unwrap_or_default(), words.next()) {
            ("else", _) => text.push('\n'),
            ("range" | "if" | "with" | "end" | "end-" | "/*", _) | (_, Some(":=" | "=")) => {}
            _ => text.push(ANYTHING),
        }
        text += rest;
    }
    let patterns = text.lines().map(|line| line.split('=').next().unwrap_or_default().trim());
    patterns.filter(|pattern| !pattern.is_empty()).any(|pattern| {
        let Some((start, rest)) = pattern.split_once(ANYTHING) else { return pattern == key };
        let (middle, end) = rest.rsplit_once(ANYTHING).unwrap_or(("", rest));
        let between = key.strip_prefix(start).and_then(|rest| rest.strip_suffix(end));
        between
            .and_then(|text| middle.split(ANYTHING).try_fold(text, |text, part| Some(text.split_once(part)?.1)))
            .is_some()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_template_fits_the_keys_that_its_text_leaves_room_for() {
        let template = "{{ range .pci.device }}\n{{- $a := .class }}pci-{{ .class }}_{{ .vendor }}.present=true\n{{ end }}\n\
                        {{ if .x }}one{{ else }}other{{ end }}";
        for (key, fits) in [("pci-03_10de.present", true), ("other", true), ("pci-03.present", false), ("usb", false)] {
            assert_eq!(may_print(template, key), fits, "{key}");
        }
        assert!(may_print("{{ .Name }}=1", "anything") && !may_print("", "a") && !may_print("a{{", "b"));
    }
}
