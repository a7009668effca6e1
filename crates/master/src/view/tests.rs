use nodewise_runtime::metrics::Metrics;
use serde_json::{Value, json};

use super::*;

const SECOND: Duration = Duration::from_secs(1);

/// Raw JSON can be read only from text.
fn parse<T: serde::de::DeserializeOwned>(value: &Value) -> T {
    serde_json::from_str(&value.to_string()).unwrap()
}

fn full(names: &[&str]) -> Vec<String> {
    names.iter().map(|name| format!("x.io/{name}")).collect()
}

fn labels(names: &[&str]) -> Value {
    full(names).into_iter().map(|key| (key, "1")).collect()
}

/// A node on which these labels are ours.
fn node(name: &str, names: &[&str]) -> SlimNode {
    let tracking = json!({"nfd.node.kubernetes.io/feature-labels": full(names).join(",")});
    let annotations = if names.is_empty() { Value::Null } else { tracking };
    parse(&json!({"metadata": {"name": name, "labels": labels(names), "annotations": annotations}}))
}

/// In the namespace `own`, this is the worker's object.
fn source(namespace: &str, node: &str, spec: &Value) -> SlimNodeFeature {
    let metadata = json!({
        "namespace": namespace, "name": node, "labels": {"nfd.node.kubernetes.io/node-name": node},
        "annotations": {"nfd.node.kubernetes.io/worker.version": (namespace != "vendor").then_some("1")},
    });
    let mut object = json!({"metadata": metadata, "spec": spec});
    object["metadata"]["annotations"].as_object_mut().unwrap().retain(|_, value| !value.is_null());
    parse(&object)
}

fn asking(namespace: &str, names: &[&str]) -> SlimNodeFeature {
    source(namespace, "n", &json!({"labels": labels(names)}))
}

fn with_speed(node: &str) -> SlimNodeFeature {
    source("own", node, &json!({"features": {"attributes": {"net.link": {"elements": {"speed": "100"}}}}}))
}

/// Gives its own name as a label where the speed is above `than`, and fails if that is no number.
fn rule(name: &str, generation: i64, than: &str) -> RawRule {
    let term = json!({"feature": "net.link", "matchExpressions": {"speed": {"op": "Gt", "value": [than]}}});
    let rules = json!([{"name": name, "labels": labels(&[name]), "matchFeatures": [term]}]);
    parse(&json!({"metadata": {"name": name, "generation": generation}, "spec": {"rules": rules}}))
}

fn listed<T>(objects: Vec<T>) -> impl Iterator<Item = Event<T>> {
    [Event::Init].into_iter().chain(objects.into_iter().map(Event::InitApply)).chain([Event::InitDone])
}

fn settings(config: &str, flags: &[&str]) -> Settings {
    Settings::parse(&nodewise_runtime::flags::try_parse_go_style(["master"].iter().chain(flags)).unwrap(), config)
        .unwrap()
        .value
}

fn unsynced(config: &str) -> View {
    let meters = Meters::new(&Metrics::new("build").unwrap()).unwrap();
    View::new(Rc::new(settings(config, &[])), "own".to_owned(), meters)
}

fn sync(
    mut view: View,
    nodes: Vec<SlimNode>,
    sources: Vec<SlimNodeFeature>,
    rules: Vec<RawRule>,
    now: Instant,
) -> View {
    listed(nodes).for_each(|event| assert!(!view.observe_node(event)));
    listed(rules).for_each(|event| view.observe_rule(event));
    listed(Vec::new()).for_each(|event| view.observe_group(event));
    for event in listed(sources) {
        assert!(!view.is_synced(), "a partial list is no ground for a change");
        view.observe_source(event, now);
    }
    assess_all(&mut view, now);
    view
}

fn synced(node: SlimNode, sources: Vec<SlimNodeFeature>, rules: Vec<RawRule>, now: Instant) -> View {
    sync(unsynced(""), vec![node], sources, rules, now)
}

fn assess_all(view: &mut View, now: Instant) -> Vec<String> {
    let mut keys = Vec::new();
    while !view.is_assessed() {
        keys.extend(view.assess_next(now));
    }
    keys
}

fn update(view: &mut View, key: &str, now: Instant) -> Option<Update> {
    assess_all(view, now);
    view.step(key, now).task.map(|task| if let Task::Update(update) = task { update } else { panic!("{task:?}") })
}

/// The labels that the next write would take from the node `n`. None if there would be no write.
fn removals(view: &mut View, now: Instant) -> Option<Vec<String>> {
    update(view, "n", now).map(|update| update.removals.into_iter().map(|item| item.key).collect())
}

#[test]
fn a_restart_and_a_heartbeat_need_no_work_but_drift_does() {
    let now = Instant::now();
    let mut view = synced(node("n", &["a", "b"]), vec![asking("own", &["a"]), asking("vendor", &["b"])], vec![], now);
    assert_eq!(removals(&mut view, now), None);
    view.observe_node(Event::Apply(node("n", &["a", "b"])));
    assert!(view.is_assessed());

    view.observe_node(Event::Apply(node("n", &["a"])));
    assert_eq!(assess_all(&mut view, now), ["n"]);
    assert_eq!(json!(update(&mut view, "n", now).unwrap().wanted.labels), labels(&["a", "b"]));
}

#[test]
fn a_source_that_a_new_list_lacks_goes_only_when_the_list_is_whole() {
    let now = Instant::now();
    let mut view = synced(node("n", &["a", "b"]), vec![asking("own", &["a"]), asking("vendor", &["b"])], vec![], now);
    for event in [Event::Init, Event::Init, Event::InitApply(asking("own", &["a"]))] {
        view.observe_source(event, now);
        assert_eq!(removals(&mut view, now), None);
    }
    view.observe_source(Event::InitDone, now);
    assert_eq!(removals(&mut view, now), Some(full(&["b"])));
}

#[test]
fn an_object_that_is_pointed_at_another_node_leaves_the_first() {
    let now = Instant::now();
    let mut view = synced(node("n", &["b"]), vec![asking("vendor", &["b"])], vec![], now);
    let mut moved = asking("vendor", &["b"]);
    moved.metadata.labels = source("vendor", "other", &json!({})).metadata.labels;
    view.observe_source(Event::Apply(moved), now);
    assert_eq!(removals(&mut view, now), Some(full(&["b"])));
}

#[test]
fn labels_wait_for_a_worker_that_has_not_reported_except_those_seen_to_go() {
    let now = Instant::now();
    let mut view = synced(node("n", &["a", "b"]), vec![asking("vendor", &["b"])], vec![], now);
    view.observe_source(Event::Delete(asking("vendor", &["b"])), now);
    assert_eq!(removals(&mut view, now), Some(full(&["b"])));
    assert_eq!(view.step("n", now).again_at, Some(now + FIRST_REPORT_GRACE));
    assert_eq!(removals(&mut view, now + FIRST_REPORT_GRACE), Some(full(&["a", "b"])));
}

#[test]
fn a_worker_gets_a_moment_to_replace_its_deleted_object_and_longer_in_an_outage() {
    let now = Instant::now();
    let mut view = synced(node("n", &["a"]), vec![asking("own", &["a"])], vec![], now);
    view.observe_source(Event::Delete(asking("own", &["a"])), now);
    assert_eq!((removals(&mut view, now), view.step("n", now).again_at), (None, Some(now + REPUBLISH_GRACE)));

    let later = now + REPUBLISH_GRACE;
    assert_eq!(removals(&mut view, later), Some(full(&["a"])));
    view.allow_for_outage("n", later);
    assert_eq!((removals(&mut view, later), view.step("n", later).again_at), (None, Some(later + OUTAGE_GRACE)));
    assert!(OUTAGE_GRACE > nodewise_runtime::cluster::retry_delay(u32::MAX));

    view.observe_source(Event::Apply(asking("own", &[])), later);
    assert_eq!(removals(&mut view, later), Some(full(&["a"])));
}

#[test]
fn a_label_that_comes_back_within_the_removal_delay_never_goes() {
    let now = Instant::now();
    let mut view =
        sync(unsynced("removalDelay: 10s"), vec![node("n", &["a"])], vec![asking("own", &["a"])], vec![], now);
    for (seconds, names) in [(0, &[][..]), (9, &["a"]), (15, &[])] {
        view.observe_source(Event::Apply(asking("own", names)), now);
        assert_eq!(removals(&mut view, now + seconds * SECOND), None);
    }
    assert_eq!(removals(&mut view, now + 25 * SECOND), Some(full(&["a"])));
}

#[test]
fn a_broken_rule_keeps_its_label_and_costs_no_other_rule_anything() {
    let now = Instant::now();
    for restarts in [false, true] {
        let rules = vec![rule("a", 1, if restarts { "fast" } else { "10" }), rule("b", 1, "10")];
        let mut view = synced(node("n", &["a", "b"]), vec![with_speed("n")], rules, now);
        view.observe_rule(Event::Apply(rule("a", 2, "fast")));
        assert_eq!(removals(&mut view, now), None);
        view.observe_rule(Event::Delete(rule("b", 1, "10")));
        assert_eq!(removals(&mut view, now), Some(full(&["b"])));

        let [Report { status: Status::Rule(status), news, .. }] = &view.survey(now, Timestamp::UNIX_EPOCH).reports[..]
        else {
            panic!("one rule has one status")
        };
        assert_eq!((&*status.conditions[0].status, status.errors[0].nodes), ("False", 1));
        assert!(news.as_ref().unwrap().contains("fast"));

        view.observe_rule(Event::Apply(rule("a", 3, "1000")));
        assert_eq!(removals(&mut view, now), Some(full(&["a", "b"])));
    }
}

#[test]
fn a_broken_rule_keeps_its_label_when_the_worker_reports_late() {
    let now = Instant::now();
    let mut view = synced(node("n", &["a"]), vec![], vec![rule("a", 1, "fast")], now);
    view.observe_source(Event::Apply(with_speed("n")), now);
    assert_eq!(removals(&mut view, now + 2 * FIRST_REPORT_GRACE), None);
}

#[test]
fn malformed_objects_cost_only_themselves() {
    let now = Instant::now();
    let mut view =
        synced(node("n", &["a", "b"]), vec![with_speed("n"), asking("vendor", &["b"])], vec![rule("a", 1, "10")], now);
    view.observe_rule(Event::Apply(parse(&json!({"metadata": {"name": "a", "generation": 2}, "spec": {"rules": 5}}))));
    view.observe_source(Event::Apply(source("vendor", "n", &json!({"features": 5}))), now);
    assert_eq!(removals(&mut view, now), None);
    view.observe_source(Event::Apply(asking("third", &["c"])), now);
    assert_eq!(json!(update(&mut view, "n", now).unwrap().wanted.labels), labels(&["a", "b", "c"]));
}

#[test]
fn a_feature_that_was_not_kept_is_listed_again_and_never_taken_for_absent() {
    let (mut view, now) = (unsynced(""), Instant::now());
    view.sources.limit_spares(0);
    let mut view = sync(view, vec![node("n", &["a"])], vec![with_speed("n")], vec![], now);
    view.observe_rule(Event::Apply(rule("a", 1, "10")));
    assert_eq!((removals(&mut view, now), view.needs_new_list(), view.can_survey()), (None, true, false));

    listed(vec![with_speed("n")]).for_each(|event| view.observe_source(event, now));
    assert_eq!((removals(&mut view, now), view.needs_new_list(), view.can_survey()), (None, false, true));
}

#[test]
fn two_workers_do_not_double_a_count_but_a_third_party_adds_to_it() {
    let devices = json!({"features": {"instances": {"pci.device": {"elements": [{"attributes": {}}]}}}});
    let count = json!({"labelsTemplate": "x.io/count={{ len .pci.device }}", "matchFeatures": [{"feature": "pci.device", "matchExpressions": {}}]});
    let rule = parse(&json!({"metadata": {"name": "count"}, "spec": {"rules": [count]}}));
    let (sources, now) =
        (["own", "gpu-operator", "vendor"].map(|namespace| source(namespace, "n", &devices)), Instant::now());
    let mut view = synced(node("n", &[]), sources.into(), vec![rule], now);
    assert_eq!(update(&mut view, "n", now).unwrap().wanted.labels["x.io/count"], "2");
}

#[test]
fn the_brake_counts_every_node_before_the_first_loses_a_label() {
    let (names, now): (Vec<_>, _) = ((0..20).map(|number| format!("n{number}")).collect(), Instant::now());
    let nodes = names.iter().map(|name| node(name, &["a"])).collect();
    let mut view =
        sync(unsynced(""), nodes, names.iter().map(|name| with_speed(name)).collect(), vec![rule("a", 1, "10")], now);
    view.observe_rule(Event::Delete(rule("a", 1, "10")));
    let later = now + Duration::from_hours(24);
    assert!(names.iter().all(|name| update(&mut view, name, later).is_none()));

    view.release("all", later);
    assert_eq!(assess_all(&mut view, later).len(), 20);
    assert!(names.iter().all(|name| update(&mut view, name, later).is_some()));
}

#[test]
fn objects_go_with_their_node_unless_it_comes_back() {
    let now = Instant::now();
    let mut view = synced(node("n", &[]), vec![asking("vendor", &[]), with_speed("never")], vec![], now);
    view.observe_node(Event::Delete(node("n", &[])));
    view.look_for_orphans();
    assert_eq!(assess_all(&mut view, now), ["n", "never"]);
    assert!(matches!(view.step("never", now).task, Some(Task::Collect(_))));
    view.observe_node(Event::Apply(node("n", &[])));
    assert_eq!(view.step("n", now).task, None);
}

fn templated(generation: i64, template: &str, status: &Value) -> RawRule {
    let rules = json!([{"name": "t", "labelsTemplate": template, "matchFeatures": [{"feature": "net.link"}]}]);
    parse(&json!({"metadata": {"name": "t", "generation": generation}, "spec": {"rules": rules}, "status": status}))
}

fn report(view: &mut View, now: Instant) -> Report {
    assess_all(view, now);
    view.survey(now, Timestamp::UNIX_EPOCH).reports.pop().unwrap()
}

#[test]
fn the_record_of_a_rules_outputs_outlasts_a_wait_for_the_worker() {
    let (status, now) = (json!({"outputs": {"labels": full(&["a"])}}), Instant::now());
    let mut view = synced(node("n", &["a"]), vec![], vec![templated(1, "{{", &status)], now);
    assert_eq!(json!(report(&mut view, now).status)["outputs"], status["outputs"]);
}

#[test]
fn a_broken_rule_keeps_its_label_when_the_workers_object_was_gone_for_a_while() {
    let (rules, now) = (vec![templated(1, "x.io/a=1", &Value::Null)], Instant::now());
    let mut view = sync(unsynced("removalDelay: 1m"), vec![node("n", &["a"])], vec![with_speed("n")], rules, now);
    view.observe_rule(Event::Apply(templated(2, "{{", &Value::Null)));
    view.observe_source(Event::Delete(with_speed("n")), now);
    assert_eq!(removals(&mut view, now + 2 * REPUBLISH_GRACE), None);
    view.observe_source(Event::Apply(with_speed("n")), now);
    assert_eq!(removals(&mut view, now + Duration::from_hours(1)), None);
}

#[test]
fn another_instances_status_is_neither_overwritten_nor_believed() {
    let ready = json!({"type": "Ready", "observedGeneration": 1, "lastTransitionTime": "2020-01-01T00:00:00Z"});
    let (status, now) = (json!({"conditions": [ready], "outputs": {}}), Instant::now());
    let meters = Meters::new(&Metrics::new("build").unwrap()).unwrap();
    let view = View::new(Rc::new(settings("", &["--instance=b"])), "own".to_owned(), meters);
    let mut tracked = node("n", &["a"]);
    tracked.metadata.annotations =
        Some([("b.nfd.node.kubernetes.io/feature-labels".to_owned(), "x.io/a".to_owned())].into());
    let mut view = sync(view, vec![tracked], vec![with_speed("n")], vec![templated(1, "{{", &status)], now);
    assert_eq!((removals(&mut view, now), report(&mut view, now).is_withheld), (None, true));
}

#[test]
fn no_list_is_asked_for_what_only_a_deleted_object_had() {
    let (mut view, now) = (unsynced(""), Instant::now());
    view.sources.limit_spares(0);
    let mut view = sync(view, vec![node("n", &[])], vec![with_speed("n")], vec![], now);
    view.observe_source(Event::Delete(with_speed("n")), now);
    view.observe_rule(Event::Apply(rule("a", 1, "10")));
    assert_eq!(assess_all(&mut view, now), ["n"]);
    assert_eq!((view.step("n", now).again_at, view.needs_new_list()), (Some(now + REPUBLISH_GRACE), false));
    assert_eq!((removals(&mut view, now + REPUBLISH_GRACE), view.can_survey()), (None, true));
}

#[test]
fn the_worker_of_a_node_with_a_long_name_speaks_for_no_other() {
    let ([one, other], now) = (["1", "2"].map(|end| format!("{}{end}", "n".repeat(70))), Instant::now());
    let key = node_label_value(&other);
    for (name, labels_wanted) in [(&other, 1), (&one, 0)] {
        let mut object = source("own", &key, &json!({"labels": labels(&["a"])}));
        object.metadata.name = Some(name.clone());
        let mut view = sync(unsynced(""), vec![node(&one, &[]), node(&other, &[])], vec![object], vec![], now);
        assert_eq!(update(&mut view, &key, now).map_or(0, |update| update.wanted.labels.len()), labels_wanted);
    }
}
