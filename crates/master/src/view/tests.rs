use nodewise_api_nfd::names::TRACKED_LABELS_ANNOTATION;
use nodewise_rules::Request;

use super::*;

fn labels(names: &[&str]) -> StringMap {
    names.iter().map(|name| (format!("example.com/{name}"), "1".to_owned())).collect()
}

/// The node `n`, on which these labels are ours.
fn node(names: &[&str]) -> ObjectMeta {
    let owned = Owned::of_labels(labels(names));
    let annotations = owned.annotation.map(|list| [(TRACKED_LABELS_ANNOTATION.to_owned(), list)].into());
    ObjectMeta { name: Some("n".to_owned()), labels: Some(owned.labels), annotations, ..ObjectMeta::default() }
}

/// In the namespace `own`, this is the worker's object.
fn source(namespace: &str, names: &[&str]) -> Parsed {
    let name = ObjectName { namespace: namespace.to_owned(), name: "n".to_owned() };
    Parsed { name, node: "n".to_owned(), request: Request { labels: labels(names), refused: Vec::new() } }
}

fn synced(node: ObjectMeta, sources: Vec<Parsed>, now: Instant) -> View {
    let mut view = View::new("own".to_owned());
    for event in [Event::Init, Event::InitApply(node), Event::InitDone] {
        view.observe_node(event, now);
    }
    for event in [Event::Init].into_iter().chain(sources.into_iter().map(Event::InitApply)) {
        view.observe_source(event, now);
        assert_eq!(view.task("n", now), None, "a partial list is no ground for a change");
    }
    assert_eq!(view.observe_source(Event::InitDone, now), ["n"]);
    view
}

#[test]
fn a_restart_and_a_heartbeat_need_no_work_but_drift_does() {
    let now = Instant::now();
    let mut view = synced(node(&["a", "b"]), vec![source("own", &["a"]), source("vendor", &["b"])], now);
    assert_eq!(view.task("n", now), None);
    assert_eq!(view.observe_node(Event::Apply(node(&["a", "b"])), now), [""; 0]);

    assert_eq!(view.observe_node(Event::Apply(node(&["a"])), now), ["n"]);
    assert_eq!(view.task("n", now), Some(Task { node_name: "n".to_owned(), wanted: labels(&["a", "b"]), hold: None }));
}

#[test]
fn a_source_that_a_new_list_lacks_goes_only_when_the_list_is_whole() {
    let now = Instant::now();
    let mut view = synced(node(&["a", "b"]), vec![source("own", &["a"]), source("vendor", &["b"])], now);
    for event in [Event::Init, Event::Init, Event::InitApply(source("own", &["a"]))] {
        view.observe_source(event, now);
        assert_eq!(view.task("n", now), None);
    }
    assert_eq!(view.observe_source(Event::InitDone, now), ["n"]);
    assert_eq!(view.task("n", now).unwrap().wanted, labels(&["a"]));
}

#[test]
fn an_object_that_is_pointed_at_another_node_leaves_the_first() {
    let now = Instant::now();
    let mut view = synced(node(&["b"]), vec![source("vendor", &["b"])], now);
    let moved = Parsed { node: "other".to_owned(), ..source("vendor", &["b"]) };
    assert_eq!(view.observe_source(Event::Apply(moved), now), ["n", "other"]);
    assert_eq!(view.task("n", now).unwrap().wanted, labels(&[]));
}

#[test]
fn labels_wait_for_a_worker_that_has_not_reported_except_those_seen_to_go() {
    let now = Instant::now();
    let mut view = synced(node(&["a", "b"]), vec![source("vendor", &["b"])], now);
    view.observe_source(Event::Delete(source("vendor", &["b"])), now);
    let hold = Hold { until: now + FIRST_REPORT_GRACE, withdrawn: labels(&["b"]).into_keys().collect() };
    assert_eq!(view.task("n", now).unwrap().hold, Some(hold));
    assert_eq!(view.task("n", now + FIRST_REPORT_GRACE).unwrap().hold, None);
}

#[test]
fn a_worker_gets_a_moment_to_replace_its_deleted_object() {
    let now = Instant::now();
    let mut view = synced(node(&["a"]), vec![source("own", &["a"])], now);
    view.observe_source(Event::Delete(source("own", &["a"])), now);
    assert_eq!(view.task("n", now).unwrap().hold, Some(Hold { until: now + REPUBLISH_GRACE, withdrawn: [].into() }));

    view.observe_source(Event::Apply(source("own", &[])), now);
    assert_eq!(view.task("n", now).unwrap().hold, None);
}

#[test]
fn time_in_which_the_api_server_is_away_does_not_count_against_a_worker() {
    let now = Instant::now();
    let mut view = synced(node(&["a"]), vec![source("own", &["a"])], now);
    view.observe_source(Event::Delete(source("own", &["a"])), now);
    let later = now + REPUBLISH_GRACE;
    assert_eq!(view.task("n", later).unwrap().hold, None);

    view.prolong_hold("n", later);
    assert_eq!(view.task("n", later).unwrap().hold.unwrap().until, later + OUTAGE_GRACE);
    assert!(OUTAGE_GRACE > nodewise_runtime::cluster::retry_delay(u32::MAX));
}
