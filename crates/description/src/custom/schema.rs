//! A custom rule, as the config file and `custom.d` spell it.

use nodewise_api_nfd::{Branch, Rule, StringMap, Term};
use serde::Deserialize;

use super::shorthand::{Expressions, OneExpression};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct CustomRule {
    name: String,
    labels: StringMap,
    labels_template: String,
    vars: StringMap,
    vars_template: String,
    match_features: Vec<CustomTerm>,
    match_any: Vec<CustomBranch>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct CustomBranch {
    match_features: Vec<CustomTerm>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct CustomTerm {
    feature: String,
    match_expressions: Option<Expressions>,
    match_name: Option<OneExpression>,
}

impl From<CustomRule> for Rule {
    fn from(rule: CustomRule) -> Self {
        let branch = |branch: CustomBranch| Branch { match_features: terms(branch.match_features) };
        Self {
            name: rule.name,
            labels: rule.labels,
            labels_template: rule.labels_template,
            vars: rule.vars,
            vars_template: rule.vars_template,
            match_features: terms(rule.match_features),
            match_any: rule.match_any.into_iter().map(branch).collect(),
            ..Self::default()
        }
    }
}

fn terms(terms: Vec<CustomTerm>) -> Vec<Term> {
    let term = |term: CustomTerm| Term {
        feature: term.feature,
        match_expressions: term.match_expressions.map(|expressions| expressions.0),
        match_name: term.match_name.map(|expression| expression.0),
    };
    terms.into_iter().map(term).collect()
}
