//! Merging and checking.

use nodewise_api_nfd::StringMap;
use nodewise_api_nfd::syntax::{QuantityError, SyntaxError};
use nodewise_rules::{
    Evaluation, Inputs, Kind, NodeFacts, NodeState, Policy, Refusal, Regex, Source, Wanted, merge_order,
};

use crate::support::{Scene, apply, expand, map, set, taints, yaml};

fn reasons(wanted: &Wanted) -> Vec<Refusal> {
    wanted.refused.iter().map(|refused| refused.reason).collect()
}

fn of_sources(sources: &[Source<'_>], evaluation: &Evaluation) -> Wanted {
    Scene::new("").policy.wanted(&Inputs { sources, attribute: &|_, _| None }, evaluation)
}

#[test]
fn labels_win_over_labels_request_and_a_prefixed_key_over_a_bare_one() {
    let (labels, labels_request) = (&map("z=bare F/z=prefixed b=labels"), &map("F/b=request c=request"));
    let wanted = of_sources(&[Source { namespace: "", name: "", labels, labels_request }], &Evaluation::default());
    assert_eq!(wanted.state.labels, map("F/z=prefixed F/b=labels F/c=request"));
}

#[test]
fn the_own_namespace_comes_first_then_names_then_namespaces() {
    let mut objects = [("b", "y"), ("a", "y"), ("c", "x"), ("own", "z")];
    objects.sort_by_key(|(namespace, name)| merge_order(namespace, name, "own"));
    assert_eq!(objects, [("own", "z"), ("c", "x"), ("a", "y"), ("b", "y")]);
}

#[test]
fn the_last_valid_value_wins_and_each_object_keeps_its_keys() {
    let first = "[{labels: {F/a: first, b: first}, annotations: {n: '@a b'}, extendedResources: {r: 1Ki}}]";
    let wanted = Scene::new("a=worker b=worker c=worker").run(&[first, "[{labels: {a: second, b: +, c: '@a.b.no'}}]"]);
    assert_eq!(wanted.state.labels, map("F/a=second F/b=first F/c=worker"));
    assert_eq!(wanted.state.annotations[&expand("F/n")], "@a b");
    assert_eq!(wanted.by_rule_object["0"], yaml("{labels: [F/a, F/b], annotations: [F/n], extendedResources: [F/r]}"));
    assert_eq!(wanted.by_rule_object["1"], yaml("labels: [F/a]"));
    assert_eq!(reasons(&wanted), [SyntaxError::Value.into(), Refusal::DanglingReference]);
    assert_eq!((wanted.refused[0].kind, &*wanted.refused[0].origin), (Kind::Label, "NodeFeatureRule 1"));
}

#[test]
fn references_are_resolved_once_after_all_rules() {
    let wanted = Scene::new("w=@rule.matched.v bad=@a.b").run(&[
        "[{labels: {a: '@a.b.x.y', b: '@A.b.n', c: '@rule.matched.a'}, extendedResources: {r: '@a.b.n'}, vars: {v: x}}]",
        "[{labels: {v: label}, vars: {v: var}}]",
    ]);
    assert_eq!(wanted.state.labels, map("F/a=dotted F/v=label F/w=var"));
    assert_eq!(wanted.state.resources, map("F/r=4"));
    assert_eq!(reasons(&wanted), [Refusal::MalformedReference, Refusal::DanglingReference, SyntaxError::Value.into()]);
    assert_eq!(wanted.refused[0].origin, "NodeFeature own/node");
}

#[test]
fn what_may_go_on_a_node() {
    let long = format!("annotations: {{a: {}}}", "x".repeat(1025));
    for (output, refusal) in [
        ("labels: {notkubernetes.io/a: ''}", None),
        ("labels: {x.F/a: b}", None),
        ("labels: {x.profile.node.kubernetes.io/a: b}", None),
        ("labels: {kubernetes.io/hostname: a}", Some(Refusal::Reserved)),
        ("labels: {xF/a: b}", Some(Refusal::Reserved)),
        ("labels: {'a,b': c}", Some(SyntaxError::Name.into())),
        ("labels: {/a: b}", Some(SyntaxError::Prefix.into())),
        ("annotations: {profile.node.kubernetes.io/a: b}", Some(Refusal::Reserved)),
        ("annotations: {N/feature-labels: b}", Some(Refusal::Reserved)),
        (&long, Some(Refusal::TooLong)),
        ("extendedResources: {a: 500m}", None),
        ("extendedResources: {a.com/b: 1.5Ki}", None),
        ("extendedResources: {a.com/b: 500m}", Some(Refusal::NotWhole)),
        ("extendedResources: {a.com/b: 1Ei}", Some(Refusal::NotWhole)),
        ("extendedResources: {a: '-1'}", Some(Refusal::Negative)),
        ("extendedResources: {a: many}", Some(QuantityError::Syntax.into())),
        ("taints: [{key: F/a, effect: NoExecute}]", None),
        ("taints: [{key: a, effect: NoExecute}]", Some(Refusal::Unprefixed)),
        ("taints: [{key: node.kubernetes.io/a, effect: NoExecute}]", Some(Refusal::Reserved)),
        ("taints: [{key: F/a b, effect: NoExecute}]", Some(SyntaxError::Name.into())),
        ("taints: [{key: F/a, value: '@a.b.n', effect: NoExecute}]", Some(SyntaxError::Value.into())),
        ("taints: [{key: F/a, effect: Never}]", Some(Refusal::Effect)),
    ] {
        let wanted = Scene::new("").run(&[&format!("[{{{output}}}]")]);
        assert_eq!(
            (reasons(&wanted), wanted.state.is_empty()),
            (Vec::from_iter(refusal), refusal.is_some()),
            "{output}"
        );
    }
}

#[test]
fn the_label_settings() {
    let names = |text: &str| text.split(' ').map(str::to_owned).collect();
    let plain = Policy::default;
    let extra_label_ns = || names("x.a.com kubernetes.io");
    for (policy, expected) in [
        (Policy { deny_label_ns: names("a.com"), ..plain() }, "F/one=1 x.a.com/two=1"),
        (Policy { deny_label_ns: names("*.a.com"), ..plain() }, "F/one=1 a.com/one=1"),
        (
            Policy { deny_label_ns: names("*"), extra_label_ns: extra_label_ns(), ..plain() },
            "x.a.com/two=1 kubernetes.io/one=1",
        ),
        (Policy { label_whitelist: Some(Regex::new("^tw|com").unwrap()), ..plain() }, "x.a.com/two=1"),
        (Policy { auto_prefix: false, ..plain() }, "one=1 a.com/one=1 x.a.com/two=1"),
        (Policy { disable_labels: true, ..plain() }, ""),
    ] {
        let labels = "one=1 bad=+ a.com/one=1 x.a.com/two=1 kubernetes.io/one=1 kubernetes.io/bad=+";
        assert_eq!(Scene { policy, ..Scene::new(labels) }.run(&[]).state.labels, map(expected));
    }
}

#[test]
fn kinds_can_be_turned_off_and_the_kubelets_resources_are_safe() {
    let rule = "[{annotations: {a: b}, extendedResources: {cpu: '9'}, taints: [{key: F/a, effect: NoExecute}]}]";
    let policy = Policy { disable_annotations: true, disable_extended_resources: true, ..Policy::default() };
    assert_eq!(Scene { policy, ..Scene::new("") }.run(&[rule]).state, NodeState::default());
    let policy = Policy { auto_prefix: false, ..Policy::default() };
    assert_eq!(reasons(&Scene { policy, ..Scene::new("") }.run(&[rule])), [Refusal::KubeletResource]);
}

#[test]
fn a_repeated_taint_keeps_its_first_place_and_its_last_value() {
    let wanted = Scene::new("").run(&[
        "[{taints: [{key: F/b, value: old, effect: NoSchedule}, {key: F/b, effect: NoExecute, timeAdded: never}]}]",
        "[{taints: [{key: F/a, effect: NoSchedule}, {key: F/b, value: new, effect: NoSchedule}]}]",
    ]);
    assert_eq!(wanted.state.taints, taints("F/b=new:NoSchedule F/b:NoExecute F/a:NoSchedule"));
}

#[test]
fn no_objects_can_overflow_the_annotations_or_crowd_out_the_worker_or_the_rules() {
    let many = |name: &str, count, value: &str| -> StringMap {
        (0..count).map(|n| (format!("{name}.{}.com/{n}", "x".repeat(60)), value.to_owned())).collect()
    };
    let maps = [map("worker=1"), many("a", 1000, ""), many("b", 1000, ""), many("c", 1000, "")];
    let labels_request = &map("");
    let sources = maps.each_ref().map(|labels| Source { namespace: "", name: "", labels, labels_request });
    let annotations = serde_json::to_string(&many("d", 70, &"v".repeat(1024))).unwrap();
    let rules = set(&[&format!("[{{labels: {{rule: '1'}}, annotations: {annotations}}}]")]);
    let wanted = of_sources(&sources, &rules.evaluate(&Scene::new("").features, None));

    assert!(reasons(&wanted).contains(&Refusal::TooMany) && reasons(&wanted).contains(&Refusal::NoRoom));
    assert!(map("F/worker= F/rule=").keys().all(|key| wanted.state.labels.contains_key(key)));
    let mut node = NodeFacts::default();
    let change = Policy::default().change(&node, &wanted.state);
    apply(&mut node, change);
    let bytes: usize = node.annotations.iter().map(|(key, value)| key.len() + value.len()).sum();
    assert!((190 << 10..=193 << 10).contains(&bytes), "{bytes}");
}

#[test]
fn taints_and_resources_are_bounded() {
    let rules: Vec<_> = (0..257)
        .map(|n| format!("{{extendedResources: {{r{n}: '1'}}, taints: [{{key: F/t{n}, effect: NoSchedule}}]}}"))
        .collect();
    let wanted = Scene::new("").run(&[&format!("[{}]", rules.join(","))]);
    assert_eq!((wanted.state.resources.len(), wanted.state.taints.len()), (256, 256));
    assert_eq!(reasons(&wanted), [Refusal::NoRoom; 2]);
}
