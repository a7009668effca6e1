//! A false term, in words.

use nodewise_api_nfd::{Expression, Rule, Term};
use nodewise_rules::{Cause, Met, Miss};

use crate::master::counted;

const MAX_LISTED: usize = 8;

pub fn term_of<'a>(rule: &'a Rule, miss: &Miss) -> Option<&'a Term> {
    match miss.branch {
        Some(branch) => rule.match_any.get(branch)?.match_features.get(miss.term),
        None => rule.match_features.get(miss.term),
    }
}

/// A sentence for each false expression, with the element that it tests.
pub fn describe<'a>(rule: &'a Rule, miss: &'a Miss) -> Vec<(String, Option<&'a str>)> {
    let Some(term) = term_of(rule, miss) else { return Vec::new() };
    let branch = miss.branch.map(|branch| format!("matchAny[{branch}].")).unwrap_or_default();
    let (place, feature) = (format!("{branch}matchFeatures[{}]", miss.term), &term.feature);
    let test = |name: &str, met: &Met| {
        let expression = term.match_expressions.as_ref().and_then(|all| all.get(name));
        let met = match met {
            Met::Nothing => "is not there".to_owned(),
            Met::Flag => "is there, as a flag with no value".to_owned(),
            Met::Value(value) => format!("is {value:?}"),
        };
        format!("{name} {} is false: it {met}", expression.map(spell).unwrap_or_default())
    };
    match &miss.cause {
        Cause::NoFeature if feature.eq_ignore_ascii_case(nodewise_api_nfd::names::MATCHED_FEATURE) => {
            let names = term.match_expressions.iter().flat_map(|all| all.keys()).map(|name| Some(name.as_str()));
            let names: Vec<_> = names.chain(term.match_name.as_ref().map(|_| None)).collect();
            names
                .into_iter()
                .map(|name| (format!("{place}: {feature} does not exist before a rule has run"), name))
                .collect()
        }
        Cause::NoFeature => vec![(format!("{place}: the node has no feature {feature}"), None)],
        Cause::Elements(failed) => failed
            .iter()
            .map(|(name, met)| (format!("{place}: in {feature}, {}", test(name, met)), Some(&**name)))
            .collect(),
        Cause::Instances { count: 0, .. } => vec![(format!("{place}: {feature} has no instances"), None)],
        Cause::Instances { count, nearest, failed } => {
            let nearest = listed(nearest.iter().map(|(name, value)| format!("{name}={value}")));
            let failed = failed.iter().map(|(name, met)| test(name, met)).collect::<Vec<_>>().join("; ");
            let instances = counted(*count, "instance");
            vec![(
                format!("{place}: {feature} has {instances}, and none fits. For the nearest ({nearest}), {failed}"),
                None,
            )]
        }
        Cause::Names { count, first } => {
            let (test, names) = (term.match_name.as_ref().map(spell).unwrap_or_default(), counted(*count, "name"));
            let more = if *count > first.len() { ", ..." } else { "" };
            vec![(
                format!("{place}: matchName {test} is false: {feature} has {names} ({}{more})", first.join(", ")),
                None,
            )]
        }
    }
}

/// Such as `In ["10de"]`.
fn spell(Expression { op, value, type_ }: &Expression) -> String {
    let values = (!value.is_empty()).then(|| format!("[{}]", listed(value.iter().map(|each| format!("{each:?}")))));
    let kind = (!type_.is_empty()).then(|| format!("as a {type_}"));
    [op.clone()].into_iter().chain(values).chain(kind).collect::<Vec<_>>().join(" ")
}

/// The first few, with commas.
pub fn listed(mut texts: impl Iterator<Item = String>) -> String {
    let mut first: Vec<_> = texts.by_ref().take(MAX_LISTED).collect();
    first.extend(texts.next().map(|_| "...".to_owned()));
    first.join(", ")
}
