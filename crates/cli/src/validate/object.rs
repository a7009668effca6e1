//! All that is wrong with one NodeFeatureRule or NodeFeatureGroup.

use std::collections::BTreeSet;

use nodewise_api_nfd::{Branch, Expression, Rule, StringMap, Taint, Term};
use nodewise_rules::{Policy, RuleObject};
use serde_json::Value;

use super::names::Names;
use super::report::{Finding, Severity};
use super::rule::{Checker, Remark, lack_of_room};
use crate::input::{Fault, Manifest, child_pointer};

/// Each kind, and the pointer of its rules.
pub const KINDS: [(&str, &str); 2] =
    [("NodeFeatureRule", "/spec/rules"), ("NodeFeatureGroup", "/spec/featureGroupRules")];
/// What etcd takes unless it is told otherwise.
const MAX_OBJECT_BYTES: usize = 3 << 19;

/// The number of rules, and the findings in the order of their lines.
pub fn check(manifest: &Manifest, list: &str, policy: &Policy, names: &Names) -> (usize, Vec<Finding>) {
    let written = manifest.value.pointer(list).unwrap_or(&Value::Null);
    let rules = items(written, salvage);
    let mut checker = Checker { policy, names, remarks: Vec::new() };
    for (index, rule) in rules.iter().enumerate() {
        checker.rule(rule, &format!("{list}/{index}"));
    }
    let mut remarks = checker.remarks;
    remarks.extend(as_a_whole(&rules, list, policy, &remarks));
    valueless_keys(written, list, &mut remarks);
    if manifest.value.to_string().len() > MAX_OBJECT_BYTES {
        remarks.push((Severity::Error, String::new(), "a cluster stores at most 1.5 MiB in one object".to_owned()));
    }

    let refused = manifest.schema_faults();
    let spoilt: BTreeSet<_> = refused.iter().flat_map(spoilt_parts).collect();
    remarks.retain(|(_, pointer, _)| !ancestry(pointer).any(|part| spoilt.contains(part)));
    let remarks = remarks.into_iter().map(|(severity, pointer, message)| (severity, manifest.fault(&pointer, message)));
    let all = refused.iter().map(|fault| (Severity::Error, fault.clone())).chain(remarks);
    let mut findings: Vec<_> = all
        .map(|(severity, fault)| {
            let index = fault.pointer.strip_prefix(list).and_then(|rest| rest.split('/').nth(1)?.parse().ok());
            let rule = index.and_then(|index: usize| rules.get(index)).map(|rule| rule.name.clone());
            Finding { rule: rule.unwrap_or_default(), ..about(manifest, severity, fault) }
        })
        .collect();
    findings.sort_by_key(|finding| finding.line);
    (rules.len(), findings)
}

pub fn about(manifest: &Manifest, severity: Severity, fault: Fault) -> Finding {
    Finding { kind: manifest.kind().to_owned(), object: manifest.name().to_owned(), ..Finding::new(severity, fault) }
}

/// The limits that the rules of an object share.
fn as_a_whole(rules: &[Rule], list: &str, policy: &Policy, known: &[Remark]) -> Vec<Remark> {
    let is_known = |message: &str| known.iter().any(|(_, _, cause)| message.ends_with(cause));
    let (object, mut seen) = (RuleObject::compile("", rules), BTreeSet::new());
    let faults = object.faults().iter().filter(|fault| !is_known(&fault.message));
    let mut remarks: Vec<_> = faults
        .filter(|fault| seen.insert(fault.message.rsplit(": ").next()))
        .map(|fault| {
            let index = rules.iter().position(|rule| rule.name == fault.rule);
            (Severity::Error, index.map_or(list.to_owned(), |index| format!("{list}/{index}")), fault.message.clone())
        })
        .collect();
    if let Some(cause) = lack_of_room(policy, rules).filter(|cause| !is_known(cause)) {
        remarks.push((Severity::Warning, list.to_owned(), format!("no node can get what all rules give: {cause}")));
    }
    remarks
}

/// The field and, if it is a part of an expression or a taint, that too: what the engine says of them is only an echo.
fn spoilt_parts(fault: &Fault) -> impl Iterator<Item = &str> {
    let is_whole = |part: &&str| {
        let mut keys = part.rsplit('/');
        keys.next() == Some("matchName") || matches!(keys.next(), Some("matchExpressions" | "taints"))
    };
    ancestry(&fault.pointer).filter(is_whole).chain([fault.pointer.as_str()])
}

fn ancestry(pointer: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(pointer), |pointer| Some(pointer.rsplit_once('/')?.0))
}

/// The rule with whatever has the wrong type left empty, so that one such slip does not hide the rest.
fn salvage(rule: &Value) -> Rule {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let texts =
        |value: &Value| -> StringMap { entries(value).map(|(key, value)| (key.clone(), text(value))).collect() };
    let expression = |value: &Value| Expression {
        op: text(&value["op"]),
        value: items(&value["value"], text),
        type_: text(&value["type"]),
    };
    let term = |value: &Value| Term {
        feature: text(&value["feature"]),
        match_expressions: Some(
            entries(&value["matchExpressions"]).map(|(key, value)| (key.clone(), expression(value))).collect(),
        ),
        match_name: value.get("matchName").filter(|name| name.is_object()).map(expression),
    };
    let taint = |value: &Value| Taint {
        key: text(&value["key"]),
        value: text(&value["value"]),
        effect: text(&value["effect"]),
        time_added: None,
    };
    Rule {
        name: text(&rule["name"]),
        labels: texts(&rule["labels"]),
        labels_template: text(&rule["labelsTemplate"]),
        annotations: texts(&rule["annotations"]),
        vars: texts(&rule["vars"]),
        vars_template: text(&rule["varsTemplate"]),
        extended_resources: texts(&rule["extendedResources"]),
        taints: items(&rule["taints"], taint),
        match_features: items(&rule["matchFeatures"], term),
        match_any: items(&rule["matchAny"], |branch| Branch { match_features: items(&branch["matchFeatures"], term) }),
    }
}

fn items<T>(list: &Value, read: impl Fn(&Value) -> T) -> Vec<T> {
    list.as_array().into_iter().flatten().map(read).collect()
}

fn entries(map: &Value) -> impl Iterator<Item = (&String, &Value)> {
    map.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null())
}

/// The API server drops a key without a value in silence. Where that was a test, the rule then matches more nodes.
fn valueless_keys(value: &Value, pointer: &str, remarks: &mut Vec<Remark>) {
    const MAPS: [&str; 5] = ["/labels", "/annotations", "/vars", "/extendedResources", "/matchExpressions"];
    for (index, item) in value.as_array().into_iter().flatten().enumerate() {
        valueless_keys(item, &child_pointer(pointer, index), remarks);
    }
    for (key, value) in value.as_object().into_iter().flatten() {
        if value.is_null() && MAPS.iter().any(|map| pointer.ends_with(map)) {
            let message = "the API server drops a key that has no value".to_owned();
            remarks.push((Severity::Warning, child_pointer(pointer, key), message));
        }
        valueless_keys(value, &child_pointer(pointer, key), remarks);
    }
}
