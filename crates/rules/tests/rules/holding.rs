//! A rule that fails keeps its output.

use nodewise_rules::{Evaluation, NodeState};

use crate::support::{Records, Scene, differences, map, set};

const OK: &str = "matchFeatures: [{feature: a.b}]";
const MISS: &str = "matchFeatures: [{feature: a.c}]";
const BAD: &str = "matchFeatures: [{feature: a.b, matchName: {op: Bad}}]";
const TAINT_UNLESS_V: &str = "[{taints: [{key: F/t, effect: NoExecute}], \
     matchFeatures: [{feature: rule.matched, matchExpressions: {v: {op: DoesNotExist}}}]}]";

/// Each rule is `name:label:matcher`.
fn object(rules: &str) -> String {
    let rule = |text: &str| {
        let [name, label, matcher] = text.split(':').collect::<Vec<_>>()[..] else { panic!("{text}") };
        let matcher = [("ok", OK), ("miss", MISS), ("bad", BAD)].into_iter().find(|(name, _)| *name == matcher);
        format!("{{name: {name}, labels: {{{label}: '1'}}, {}}}", matcher.unwrap().1)
    };
    format!("[{}]", rules.split_whitespace().map(rule).collect::<Vec<_>>().join(","))
}

/// Runs each version of the objects in turn.
fn edit(scene: &Scene, versions: &[&[&str]], mut evaluation: Option<Evaluation>) -> NodeState {
    for objects in versions {
        let rules = set(objects);
        let next = rules.evaluate(&scene.features, evaluation.as_ref());
        assert_eq!(rules.evaluate(&scene.features, Some(&next)), next);
        evaluation = Some(next);
    }
    scene.wanted(&evaluation.unwrap()).state
}

#[test]
fn a_broken_rule_is_recognised_through_edits() {
    for (versions, labels) in [
        ("a:x:bad", ""),
        ("a:x:miss | a:x:bad", ""),
        ("a:x:ok | a:y:bad", "x"),
        ("a:x:ok | a:x:bad | a:x:miss", ""),
        ("a:x:ok b:y:ok | a:x:bad b:y:miss", "x"),
        ("a:x:ok b:y:ok | b:y:ok c:z:bad", "x y"),
        ("a:x:ok b:y:ok | a:y:miss b:x:bad", "x"),
        ("a:x:ok a:y:ok | a:y:miss a:x:bad", "x"),
        ("a:x:ok a:y:ok | a:z:bad", "x y"),
        ("a:x:ok b:y:ok | a:x:bad b:y:ok | a:x:bad", "x"),
        ("a:x:ok b:y:ok | | | b:y:bad", "x y"),
        ("a:x:ok b:y:ok | | b:y:bad a:x:miss", "y"),
    ] {
        let objects: Vec<_> = versions.split('|').map(object).collect();
        let objects: Vec<_> = objects.iter().map(|object| [object.as_str()]).collect();
        let state = edit(&Scene::new(""), &objects.iter().map(|one| &one[..]).collect::<Vec<_>>(), None);
        let names: Vec<_> = state.labels.keys().filter_map(|key| key.rsplit('/').next()).collect();
        assert_eq!(names.join(" "), labels, "{versions}");
    }
}

#[test]
fn a_malformed_object_fails_once() {
    let features = Scene::new("").features;
    let earlier = set(&[&object("a:x:ok b:y:ok")]).evaluate(&features, None);
    let outcomes = set(&["[]"]).evaluate(&features, Some(&earlier)).outcomes;
    assert_eq!(outcomes.iter().map(|outcome| outcome.error.as_deref()).collect::<Vec<_>>(), [Some("bad"), None]);
}

#[test]
fn later_rules_do_not_move_in_memory_or_after_a_restart() {
    let scene = Scene::new("w=1");
    for (good, broken, is_tainted) in [
        (format!("[{{vars: {{v: '1'}}, {OK}}}]"), format!("[{{vars: {{v: '1'}}, {BAD}}}]"), false),
        (format!("[{{vars: {{v: '1'}}, {MISS}}}]"), format!("[{{vars: {{v: '1'}}, {BAD}}}]"), true),
        (format!("[{{}}, {{vars: {{v: '1'}}, {OK}}}]"), format!("[{{}}, {{vars: {{v: '1'}}, {BAD}}}]"), false),
        (format!("[{{labels: {{a: '1'}}, {OK}}}]"), format!("[{{labels: {{a: '1'}}, {BAD}}}]"), true),
        (format!("[{{}}, {{varsTemplate: v=1, {OK}}}]"), format!("[{{}}, {{varsTemplate: '{{{{', {OK}}}]"), false),
        ("[{vars: {v: '1'}, labels: {a: '1'}}]".into(), "[]".into(), false),
    ] {
        let before = scene.run(&[&good, TAINT_UNLESS_V]);
        assert_eq!(!before.state.taints.is_empty(), is_tainted, "{good}");
        assert_eq!(edit(&scene, &[&[&good, TAINT_UNLESS_V], &[&broken, TAINT_UNLESS_V]], None), before.state, "{good}");
        for records in [&before.by_rule_object, &Records::new()] {
            let recovered = scene.recover(&set(&[&broken, TAINT_UNLESS_V]), &before.state, records);
            let state = edit(&scene, &[&[&broken, TAINT_UNLESS_V]], Some(recovered));
            assert_eq!(differences(&state, &before.state), [""; 0], "{good}");
        }
    }
}

#[test]
fn a_new_broken_object_does_not_create_rule_matched() {
    let features = Scene::new("").features;
    let earlier = set(&["[]", TAINT_UNLESS_V]).evaluate(&features, None);
    assert_eq!(edit(&Scene::new(""), &[&[&object("a:x:bad"), TAINT_UNLESS_V]], Some(earlier)), NodeState::default());
}

#[test]
fn a_restart_holds_what_may_be_the_rules_and_a_fix_lets_go() {
    let [good, broken] =
        ["'w=rule'", "'{{'"].map(|text| format!("[{{labels: {{a: '1'}}, labelsTemplate: {text}, {OK}}}]"));
    let before = Scene::new("w=worker gone=1").run(&[&good]);
    let scene = Scene::new("w=worker new=1");
    for (records, held) in
        [(before.by_rule_object, "F/a=1 F/w=rule F/new=1"), (Records::new(), "F/a=1 F/w=rule F/new=1 F/gone=1")]
    {
        let recovered = scene.recover(&set(&[&broken]), &before.state, &records);
        assert_eq!(scene.wanted(&recovered).state.labels, map(held));
        assert_eq!(edit(&scene, &[&[&object("a:b:ok")]], Some(recovered)).labels, map("F/b=1 F/w=worker F/new=1"));
    }
}

#[test]
fn a_restart_leaves_the_workers_labels_free_and_a_bare_node_bare() {
    let rules = set(&[&object("a:x:bad")]);
    let on_node = NodeState { labels: map("F/x=1 F/same=1 F/changed=old"), ..NodeState::default() };
    let recovered = Scene::new("same=1 changed=new").recover(&rules, &on_node, &Records::new());
    assert_eq!(Scene::new("changed=new").wanted(&recovered).state.labels, map("F/x=1 F/changed=new"));

    let scene = Scene::new("");
    assert_eq!(scene.recover(&rules, &NodeState::default(), &Records::new()), rules.evaluate(&scene.features, None));
}
