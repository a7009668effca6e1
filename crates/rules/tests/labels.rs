//! From requests to a change. `F/` stands for the feature prefix.

use nodewise_api_nfd::StringMap;
use nodewise_api_nfd::names::TRACKED_LABELS_ANNOTATION;
use nodewise_api_nfd::syntax::SyntaxError;
use nodewise_rules::{Change, Owned, Refusal, Request, Source, merge};

/// `key=value`, separated by spaces.
fn map(text: &str) -> StringMap {
    let pairs = text.split_whitespace().filter_map(|pair| pair.split_once('='));
    pairs.map(|(key, value)| (key.replace("F/", "feature.node.kubernetes.io/"), value.to_owned())).collect()
}

fn tracking(list: &str) -> StringMap {
    map(&format!("{TRACKED_LABELS_ANNOTATION}={list}"))
}

#[test]
fn labels_win_over_labels_request_and_a_prefixed_key_over_a_bare_one() {
    let request = Request::new(map("a=bare F/a=prefixed b=labels"), map("F/b=request c=request"));
    assert_eq!(request, Request { labels: map("F/a=prefixed F/b=labels F/c=request"), refused: vec![] });
}

#[test]
fn only_reserved_prefixes_and_bad_syntax_are_refused() {
    let allowed = "nvidia.com/a= notkubernetes.io/a=1 x.F/a=1 profile.node.kubernetes.io/a=1";
    assert_eq!(Request::new(map(allowed), map("")).labels, map(allowed));
    for (label, refusal) in [
        ("kubernetes.io/hostname=a", Refusal::Reserved),
        ("node-role.kubernetes.io/control-plane=", Refusal::Reserved),
        ("xF/a=1", Refusal::Reserved),
        ("a,b=1", SyntaxError::Name.into()),
        ("/a=1", SyntaxError::Prefix.into()),
        ("a=+", SyntaxError::Value.into()),
    ] {
        let request = Request::new(map(&format!("{label} good=1")), map(""));
        assert_eq!((request.labels, request.refused[0].1), (map("F/good=1"), refusal), "{label}");
    }
}

#[test]
fn neither_one_object_nor_many_can_overflow_the_annotation_or_crowd_out_the_worker() {
    let greedy = ["a", "b", "c", "d", "e"].map(|name| {
        let request =
            Request::new((0..10_000).map(|n| (format!("{name}.example.com/{n}"), String::new())).collect(), map(""));
        assert_eq!(request.refused.last().map(|(_, refusal)| *refusal), Some(Refusal::TooMany));
        (name, request.labels)
    });
    let workers = ("own", map("F/workers=1"));
    let sources = greedy.iter().chain([&workers]).map(|(name, labels)| Source { namespace: name, name, labels });

    let (labels, left_out) = merge(sources, "own");
    assert!(left_out > 0 && labels.contains_key("feature.node.kubernetes.io/workers"));
    assert!((191 << 10..=192 << 10).contains(&Owned::of_labels(labels).annotation.unwrap().len()));
}

#[test]
fn the_own_namespace_comes_first_then_names_then_namespaces_and_the_last_wins() {
    let requests = [
        ("b", "y", map("1=b-y")),
        ("a", "y", map("1=a-y 2=a-y")),
        ("c", "x", map("1=c-x 2=c-x 3=c-x")),
        ("own", "z", map("1=own 2=own 3=own 4=own")),
    ];
    let sources = requests.iter().map(|(namespace, name, labels)| Source { namespace, name, labels });
    assert_eq!(merge(sources, "own"), (map("1=b-y 2=a-y 3=c-x 4=own"), 0));
}

#[test]
fn the_annotation_is_in_upstreams_format() {
    let owned = Owned::of_labels(map("nvidia.com/gpu=1 F/z=1 F/cpu-cpuid.AVX=1 feature.node.kubernetes.io.x/a=1"));
    assert_eq!(owned.annotation.unwrap(), "cpu-cpuid.AVX,feature.node.kubernetes.io.x/a,nvidia.com/gpu,z");
    assert_eq!(Owned::of_labels(map("")).annotation, None);
}

#[test]
fn only_tracked_labels_that_we_could_have_set_are_removed() {
    let labels = map("F/ours=1 F/foreign=1 kubernetes.io/hostname=n");
    let actual = Owned::of_node(&labels, &tracking("ours,,gone,kubernetes.io/hostname"));
    let change = Change::between(&actual, &Owned::default()).unwrap();
    assert_eq!(change.removals().collect::<Vec<_>>(), ["feature.node.kubernetes.io/ours"]);
    assert_eq!(change.annotations[TRACKED_LABELS_ANNOTATION], None);
}

#[test]
fn one_change_reaches_the_wanted_state_and_spares_foreign_labels() {
    for seed in 0..200 {
        let mut random = fastrand::Rng::with_seed(seed);
        let foreign = map("F/foreign=1 kubernetes.io/os=linux");
        let (mut labels, mut annotations) = (foreign.clone(), map(""));
        for _ in 0..10 {
            let keys = ["a", "F/b", "example.com/a", "x.F/a", "kubernetes.io/os"];
            let count = random.usize(..keys.len());
            let asked: Vec<_> =
                (0..count).map(|_| format!("{}={}", keys[random.usize(..keys.len())], random.u8(..2))).collect();
            let wanted = Owned::of_labels(Request::new(map(&asked.join(" ")), map("")).labels);

            let change = Change::between(&Owned::of_node(&labels, &annotations), &wanted).unwrap_or_default();
            for (target, edits) in [(&mut labels, change.labels), (&mut annotations, change.annotations)] {
                target.retain(|key, _| !edits.contains_key(key));
                target.extend(edits.into_iter().filter_map(|(key, value)| Some((key, value?))));
            }
            assert_eq!(labels, foreign.clone().into_iter().chain(wanted.labels.clone()).collect(), "seed {seed}");
            assert_eq!(Change::between(&Owned::of_node(&labels, &annotations), &wanted), None, "seed {seed}");
        }
    }
}
