//! What the master would make of one rule. Each part runs alone through the master's engine, to learn its place.

use std::cell::Cell;
use std::sync::Arc;

use nodewise_api_nfd::{Branch, Expression, Features, FlagSet, Rule, StringMap, Term};
use nodewise_rules::{Evaluation, Inputs, Policy, Refusal, Refused, RuleObject, RuleSet};

use super::names::Names;
use super::report::Severity;
use crate::input::child_pointer;

/// What every `@` value stands for here. It is both a label's value and a quantity.
const ANY_VALUE: &str = "1";

/// A finding, at a JSON pointer.
pub type Remark = (Severity, String, String);

pub struct Checker<'a> {
    pub policy: &'a Policy,
    pub names: &'a Names,
    pub remarks: Vec<Remark>,
}

impl Checker<'_> {
    fn remark(&mut self, severity: Severity, pointer: &str, message: impl Into<Option<String>>) {
        self.remarks.extend(message.into().map(|message| (severity, pointer.to_owned(), message)));
    }

    pub fn rule(&mut self, rule: &Rule, pointer: &str) {
        self.terms(&rule.match_features, pointer);
        for (index, branch) in rule.match_any.iter().enumerate() {
            self.terms(&branch.match_features, &format!("{pointer}/matchAny/{index}"));
        }
        let labels = Rule { labels_template: rule.labels_template.clone(), ..Rule::default() };
        let vars = Rule { vars_template: rule.vars_template.clone(), ..Rule::default() };
        for (field, alone) in [("labelsTemplate", labels), ("varsTemplate", vars)] {
            if alone != Rule::default() {
                self.template(rule, alone, &child_pointer(pointer, field));
            }
        }
        self.outputs(rule, pointer);
    }

    fn terms(&mut self, terms: &[Term], parent: &str) {
        for (index, term) in terms.iter().enumerate() {
            let (pointer, feature) = (format!("{parent}/matchFeatures/{index}"), term.feature.to_lowercase());
            self.remark(Severity::Warning, &format!("{pointer}/feature"), self.names.doubt_feature(&feature));
            for (element, expression) in term.match_expressions.iter().flatten() {
                let pointer = child_pointer(&format!("{pointer}/matchExpressions"), element);
                self.remark(Severity::Warning, &pointer, self.names.doubt_element(&feature, element));
                let op = expression.op.as_str();
                if self.names.lacks_value(&feature, element) && !matches!(op, "" | "Exists" | "DoesNotExist") {
                    let message =
                        format!("{op} never holds, since {feature} has no values; use Exists or DoesNotExist");
                    self.remark(Severity::Warning, &format!("{pointer}/op"), message);
                }
                self.expression(expression, &pointer);
            }
            if let Some(expression) = &term.match_name {
                self.expression(expression, &format!("{pointer}/matchName"));
            }
        }
    }

    fn expression(&mut self, expression: &Expression, pointer: &str) {
        let fault = |expression: Expression| {
            let term = Term { match_name: Some(expression), ..Term::default() };
            compile_fault(Rule { match_features: vec![term], ..Rule::default() })
        };
        let Some(first) = fault(expression.clone()) else { return };
        // The engine stops at the first pattern that is wrong.
        let known = self.remarks.len();
        let patterns = expression.value.iter().enumerate().filter(|_| expression.op == "InRegexp");
        for (index, pattern) in patterns {
            let alone = Expression { op: expression.op.clone(), value: vec![pattern.clone()], type_: String::new() };
            self.remark(Severity::Error, &format!("{pointer}/value/{index}"), fault(alone));
        }
        if self.remarks.len() == known {
            self.remark(Severity::Error, pointer, first);
        }
    }

    /// `alone` has nothing but the template. It is expanded as if every term held, with no element to show for it.
    fn template(&mut self, rule: &Rule, mut alone: Rule, pointer: &str) {
        if let Some(fault) = compile_fault(alone.clone()) {
            return self.remark(Severity::Error, pointer, fault);
        }
        if rule.match_features.is_empty() && rule.match_any.is_empty() {
            let message = "it is never expanded, since the rule has neither matchFeatures nor matchAny";
            return self.remark(Severity::Warning, pointer, message.to_owned());
        }
        let mut features = Features::default();
        let mut holding = |terms: &[Term]| -> Vec<Term> {
            features.flags.extend(terms.iter().map(|term| (term.feature.to_lowercase(), FlagSet::default())));
            terms.iter().map(|term| Term { feature: term.feature.clone(), ..Term::default() }).collect()
        };
        alone.match_features = holding(&rule.match_features);
        alone.match_any =
            rule.match_any.iter().map(|any| Branch { match_features: holding(&any.match_features) }).collect();
        let evaluation = evaluate(&[alone], &features);
        // Other errors may be due to the lack of elements.
        let error = evaluation.outcomes.iter().find_map(|outcome| outcome.error.as_deref());
        if let Some(error) = error.filter(|error| error.contains("map has no entry")) {
            let message = format!("{}; a template sees only the features of the terms that matched", cause(error));
            self.remark(Severity::Warning, pointer, message);
        }
        let is_fixed = !rule.labels_template.contains("{{");
        for Refused { key, reason, .. } in refused(self.policy, &evaluation).into_iter().filter(|_| is_fixed) {
            self.remark(Severity::Error, pointer, format!("{key}: {reason}"));
        }
    }

    fn outputs(&mut self, rule: &Rule, parent: &str) {
        let policy = self.policy;
        for (field, map, is_off) in [
            ("labels", &rule.labels, policy.disable_labels),
            ("annotations", &rule.annotations, policy.disable_annotations),
            ("extendedResources", &rule.extended_resources, policy.disable_extended_resources),
        ] {
            let pointer = child_pointer(parent, field);
            if is_off && !map.is_empty() {
                self.remark(Severity::Warning, &pointer, "the master's restrictions turn these off".to_owned());
            }
            for (key, value) in map {
                let (mut alone, item) = (Rule::default(), StringMap::from([(key.clone(), value.clone())]));
                match field {
                    "labels" => alone.labels = item,
                    "annotations" => alone.annotations = item,
                    _ => alone.extended_resources = item,
                }
                self.item(alone, &child_pointer(&pointer, key));
            }
        }
        if !policy.enable_taints && !rule.taints.is_empty() {
            let message = "the master sets no taints without enableTaints";
            self.remark(Severity::Warning, &format!("{parent}/taints"), message.to_owned());
        }
        for (index, taint) in rule.taints.iter().enumerate() {
            self.item(Rule { taints: vec![taint.clone()], ..Rule::default() }, &format!("{parent}/taints/{index}"));
        }
        self.remark(Severity::Error, parent, lack_of_room(policy, std::slice::from_ref(rule)));
    }

    fn item(&mut self, alone: Rule, pointer: &str) {
        let (policy, names, doubt) =
            (Policy { enable_taints: true, ..self.policy.clone() }, self.names, Cell::new(None));
        let attribute = |feature: &str, element: &str| {
            let no_value = names.lacks_value(feature, element).then(|| format!("{feature} has no values to refer to"));
            doubt.set(names.doubt_feature(feature).or_else(|| names.doubt_element(feature, element)).or(no_value));
            Some(ANY_VALUE.to_owned())
        };
        let wanted =
            policy.wanted(&Inputs { sources: &[], attribute: &attribute }, &evaluate(&[alone], &Features::default()));
        for Refused { reason, .. } in wanted.refused {
            let field = if reason == Refusal::Effect { "/effect" } else { "" };
            self.remark(Severity::Error, &format!("{pointer}{field}"), reason.to_string());
        }
        self.remark(Severity::Warning, pointer, doubt.take());
    }
}

/// What the master would refuse on a node that matches all the rules.
pub fn refusals(policy: &Policy, rules: &[Rule]) -> Vec<Refused> {
    let always = |rule: &Rule| Rule { match_features: Vec::new(), match_any: Vec::new(), ..rule.clone() };
    let evaluation = evaluate(&rules.iter().map(always).collect::<Vec<_>>(), &Features::default());
    refused(policy, &evaluation)
}

/// Why a node that matches all the rules would not get all that they give, if that is a matter of size.
pub fn lack_of_room(policy: &Policy, rules: &[Rule]) -> Option<String> {
    let mut reasons = refusals(policy, rules).into_iter().map(|refused| refused.reason);
    reasons.find(|reason| matches!(reason, Refusal::TooMany | Refusal::NoRoom)).map(|reason| reason.to_string())
}

fn compile_fault(rule: Rule) -> Option<String> {
    RuleObject::compile("", &[rule]).faults().first().map(|fault| cause(&fault.message).to_owned())
}

/// The engine's message without the field, with which it starts.
fn cause(message: &str) -> &str {
    message.split_once(": ").map_or(message, |(_, cause)| cause)
}

fn evaluate(rules: &[Rule], features: &Features) -> Evaluation {
    RuleSet::new([Arc::new(RuleObject::compile("", rules))]).evaluate(features, None)
}

fn refused(policy: &Policy, evaluation: &Evaluation) -> Vec<Refused> {
    policy.wanted(&Inputs { sources: &[], attribute: &|_, _| Some(ANY_VALUE.to_owned()) }, evaluation).refused
}
