//! Where the engine differs from NFD's or goes beyond it.

use std::sync::Arc;

use nodewise_api_nfd::{Features, GroupRule, Rule};
use nodewise_rules::{Group, RuleObject, RuleSet};
use serde_json::json;

use crate::golden::results;
use crate::support::{Scene, set, set_of, yaml};

#[test]
fn an_expression_that_is_false_wins_over_one_that_fails() {
    let features = yaml("{attributes: {a.b: {elements: {}}}, instances: {a.c: {elements: [{attributes: {}}]}}}");
    for feature in ["a.b", "a.c"] {
        for expressions in ["{a: {op: Bad}, b: {op: Exists}}", "{a: {op: Exists}, b: {op: Bad}}"] {
            let rules =
                yaml(&format!("[{{matchFeatures: [{{feature: {feature}, matchExpressions: {expressions}}}]}}]"));
            assert_eq!(results(rules, &features), [false], "{feature} {expressions}");
        }
    }
}

#[test]
fn kernel_versions_are_read_by_their_first_three_numbers() {
    for (text, numbers, expected) in [
        ("4.18.0-553.el8_10.x86_64", "4.18.0", json!({})),
        ("5.15.153.1-microsoft-standard-WSL2", "5.15.153", json!({})),
        ("6.1.21-v8_", "6.1.21", json!({})),
        ("6.1.21_", "6.1.20", json!(false)),
        ("6.1.x_", "6.1", json!("error")),
        ("+6.1.2_", "6.1.2", json!("error")),
    ] {
        let test = format!("{{op: GeLe, value: ['{numbers}', '{numbers}'], type: version}}");
        let rules = yaml(&format!("[{{matchFeatures: [{{feature: k.v, matchExpressions: {{full: {test}}}}}]}}]"));
        let features = yaml(&format!("attributes: {{k.v: {{elements: {{full: '{text}'}}}}}}"));
        assert_eq!(results(rules, &features), [expected], "{text}");
    }
}

#[test]
fn a_template_line_without_a_value_gives_true() {
    let rules = yaml("[{labelsTemplate: ' a ', matchFeatures: [{feature: a.b}]}]");
    assert_eq!(results(rules, &Scene::new("").features), [json!({"a": "true"})]);
}

#[test]
fn faults_name_the_rule_the_place_and_the_cause() {
    for (expression, cause) in [
        ("{op: Is}", r#""Is" is not an operator"#),
        ("{op: Exists, value: [a]}", "Exists takes 0 values, not 1"),
        ("{op: NotIn}", "NotIn takes at least one value"),
        ("{op: InRegexp, value: ['(']}", r#""(" is not a regular expression: "#),
        ("{op: Lt, value: [a]}", r#""a" is not a 64-bit integer"#),
        ("{op: Lt, value: [a], type: version}", r#""a" is not a version"#),
        ("{op: Lt, value: [a], type: text}", r#"the type must be "version" or empty, not "text""#),
        ("{op: GtLt, value: ['2', '1']}", "the first value of GtLt must be less than the second"),
    ] {
        let term = format!("{{feature: a.b, matchExpressions: {{e: {expression}}}}}");
        let rules =
            format!("[{{name: good}}, {{name: bad, varsTemplate: '{{{{', matchAny: [{{matchFeatures: [{term}]}}]}}]");
        let object = RuleObject::compile("o", &yaml::<Vec<Rule>>(&rules));
        let [first, second] = object.faults() else { panic!("{:?}", object.faults()) };
        assert!(first.rule == "bad" && first.message.starts_with(&format!(r#""e" of "a.b": {cause}"#)), "{first:?}");
        assert!(second.message.starts_with("varsTemplate: "), "{second:?}");
    }
}

#[test]
fn objects_run_by_name_share_fixed_output_and_list_their_features() {
    let rules: Vec<Rule> =
        yaml("[{labels: {a: b}, matchAny: [{matchFeatures: [{feature: A.B}]}, {matchFeatures: [{feature: c.d}]}]}]");
    let rules = RuleSet::new(["b", "a"].map(|name| Arc::new(RuleObject::compile(name, &rules))));
    assert_eq!(Vec::from_iter(rules.features()), ["a.b", "c.d"]);
    let [one, other] = [(); 2].map(|()| rules.evaluate(&Scene::new("").features, None).outcomes);
    assert_eq!(one.iter().map(|outcome| &*outcome.object).collect::<Vec<_>>(), ["a", "b"]);
    assert!(Arc::ptr_eq(&one[0].output, &other[0].output));
}

#[test]
fn an_object_that_costs_too_much_fails_alone_and_says_why() {
    let patterns: Vec<_> = (0..257).map(|n| n.to_string()).collect();
    let regexes = format!("[{{matchFeatures: [{{feature: a.b, matchName: {{op: InRegexp, value: {patterns:?}}}}}]}}]");
    let template = |text: String| Rule { labels_template: text, ..yaml("matchFeatures: [{feature: a.b}]") };
    for (rules, cause) in [
        (yaml(&regexes), "at most 256 different regular expressions"),
        (vec![Rule::default(); 4097], "at most 4096 rules"),
        (vec![template("a".into()); 1025], "at most 1024 expansions"),
        (vec![template("a".repeat(60_000)); 5], "at most 262144 bytes of output"),
    ] {
        let evaluation = set_of(&[rules, vec![template("b".into())]]).evaluate(&Scene::new("").features, None);
        let [.., costly, other] = &evaluation.outcomes[..] else { panic!("{cause}") };
        assert!(costly.error.as_ref().unwrap().contains(cause), "{:?}", costly.error);
        assert_eq!(other.error, None);
    }
}

#[test]
fn a_published_rule_matched_is_seen_under_the_rules_own() {
    let features: Features = yaml("attributes: {rule.matched: {elements: {a: 'true', b: 'false'}}}");
    let reader = "[{matchFeatures: [{feature: rule.matched, matchExpressions: {a: {op: IsTrue}, b: {op: IsTrue}}}]}]";
    assert_eq!(set(&[reader, "[{vars: {b: 'true'}}]", reader]).evaluate(&features, None).outcomes.len(), 2);
}

#[test]
fn any_rule_makes_a_member_and_a_failing_one_is_reported() {
    let bad = "{name: bad, matchFeatures: [{feature: a.b, matchExpressions: {word: {op: Gt, value: ['1']}}}]}";
    let miss = "{matchFeatures: [{feature: a.c}]}";
    let opened = "{matchFeatures: [{feature: rule.matched}]}";
    for (rules, matched) in [(format!("[{bad}, {opened}]"), false), (format!("[{bad}, {miss}, {opened}]"), true)] {
        let group = Group::compile(&yaml::<Vec<GroupRule>>(&rules));
        let membership = group.evaluate(&Scene::new("").features);
        assert_eq!((membership.matched, membership.failures.len(), group.faults()), (matched, 1, &[][..]));
        assert_eq!(membership.failures[0].message, r#""word" of "a.b": "abc" is not a 64-bit integer"#);
    }
}
