//! The cases of `golden.yaml`, where NFD and we agree.

use std::collections::BTreeMap;

use nodewise_api_nfd::{Expression, Features, Rule, Term};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::support::{set_of, yaml};

#[derive(Deserialize)]
struct Golden {
    expressions: Vec<ExpressionCase>,
    features: Features,
    terms: Vec<(Term, Value)>,
    objects: Vec<ObjectCase>,
}

#[derive(Deserialize)]
struct ExpressionCase {
    is: Expression,
    absent: Option<Value>,
    flag: Option<Value>,
    values: BTreeMap<String, Value>,
}

#[derive(Deserialize)]
struct ObjectCase {
    about: String,
    rules: Vec<Rule>,
    gives: Vec<Value>,
}

fn golden() -> Golden {
    yaml(include_str!("golden.yaml"))
}

/// For each rule: its labels, `false` or `"error"`.
pub fn results(mut rules: Vec<Rule>, features: &Features) -> Vec<Value> {
    let mut results = vec![json!(false); rules.len()];
    for (index, rule) in rules.iter_mut().enumerate() {
        rule.name = index.to_string();
    }
    for outcome in set_of(&[rules]).evaluate(features, None).outcomes {
        let result = if outcome.error.is_some() { json!("error") } else { json!(outcome.output.labels) };
        results[outcome.rule.parse::<usize>().unwrap()] = result;
    }
    results
}

#[test]
fn expressions() {
    for ExpressionCase { is, absent, flag, values } in golden().expressions {
        let holding = |shape: &str, elements| json!({shape: {"t.f": {"elements": elements}}});
        let mut cases = vec![
            (holding("attributes", json!({})), absent.unwrap_or(json!(false))),
            (holding("flags", json!({"e": {}})), flag.unwrap_or(json!(false))),
        ];
        cases.extend(values.into_iter().map(|(value, result)| (holding("attributes", json!({"e": value})), result)));
        let rule = json!({"matchFeatures": [{"feature": "t.f", "matchExpressions": {"e": is}}]});
        for (features, expected) in cases {
            let expected = if expected == true { json!({}) } else { expected };
            let actual = results(vec![Rule::deserialize(&rule).unwrap()], &Features::deserialize(&features).unwrap());
            assert_eq!(actual, [expected], "{is:?} on {features}");
        }
    }
}

#[test]
fn terms() {
    let golden = golden();
    for (term, expected) in golden.terms {
        let labels_template = format!("entries={{{{.{}}}}}", term.feature);
        let rule = Rule { labels_template, match_features: vec![term.clone()], ..Rule::default() };
        let result = results(vec![rule], &golden.features).remove(0);
        assert_eq!(result.get("entries").unwrap_or(&result), &expected, "{term:?}");
    }
}

#[test]
fn objects() {
    let golden = golden();
    for ObjectCase { about, rules, gives } in golden.objects {
        assert_eq!(results(rules, &golden.features), gives, "{about}");
    }
}
