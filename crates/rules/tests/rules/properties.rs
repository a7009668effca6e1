//! Seeded properties.

use std::collections::BTreeMap;

use fastrand::Rng;
use nodewise_api_nfd::{Expression, Rule, StringMap, Term};
use nodewise_rules::{Fate, Inputs, NodeFacts, NodeState, Policy};

use crate::support::{Records, Scene, apply, differences, expand, map, set_of, taints, yaml};

const SEEDS: u64 = 120;
/// Here the guess that explains the most items is the wrong one.
const MISLEADING_SEEDS: [u64; 6] = [411, 482, 747, 1163, 1384, 1678];

fn pick<'a>(random: &mut Rng, choices: &[&'a str]) -> &'a str {
    choices[random.usize(..choices.len())]
}

fn some(random: &mut Rng, keys: &[&str], values: &[&str]) -> StringMap {
    (0..random.usize(..3)).map(|_| (expand(pick(random, keys)), pick(random, values).to_owned())).collect()
}

fn output(random: &mut Rng) -> Rule {
    let keys = ["a", "b", "F/a", "x.com/a", "kubernetes.io/os", "theirs"];
    let taint = pick(random, &["", "", "F/t=1:NoSchedule", "F/t=2:NoSchedule F/t:NoExecute", "x.com/t:NoSchedule"]);
    Rule {
        name: pick(random, &["one", "two"]).into(),
        labels: some(random, &keys, &["true", "1", "+", "@a.b.n"]),
        annotations: some(random, &keys, &["1", "2"]),
        extended_resources: some(random, &keys, &["1024", "1Ki", "2"]),
        taints: taints(taint),
        ..Rule::default()
    }
}

fn term(feature: &str, element: &str, op: &str) -> Term {
    let expression = Expression { op: op.into(), ..Expression::default() };
    Term { feature: feature.into(), match_expressions: Some([(element.into(), expression)].into()), match_name: None }
}

fn rule(random: &mut Rng) -> Rule {
    let term = if random.bool() {
        term("rule.matched", pick(random, &["a", "v", "w"]), pick(random, &["Exists", "DoesNotExist", "IsTrue"]))
    } else {
        term("a.b", pick(random, &["n", "n", "absent"]), "Exists")
    };
    Rule {
        vars: some(random, &["v", "w"], &["true", "false"]),
        labels_template: pick(random, &["", "", "", "b=template\nc", "v"]).into(),
        match_features: vec![term],
        ..output(random)
    }
}

#[test]
fn a_change_settles_the_node_and_touches_nothing_foreign() {
    for seed in 0..SEEDS {
        let random = &mut Rng::with_seed(seed);
        let instance = pick(random, &["", "x"]).into();
        let allow_overwrite = random.bool();
        let policy = Policy { instance, auto_prefix: random.bool(), allow_overwrite, ..Scene::new("").policy };
        let scene = Scene { policy, ..Scene::new("") };
        let theirs = map(if allow_overwrite { "F/z=7 kubernetes.io/os=7" } else { "F/theirs=7 theirs=7 b=7" });
        let foreign = NodeFacts {
            labels: theirs.clone(),
            annotations: theirs.clone(),
            capacity: theirs.clone(),
            allocatable: theirs.clone(),
            taints: taints("F/t:PreferNoSchedule node.kubernetes.io/a:NoExecute"),
        };
        let mut node = foreign.clone();
        for _ in 0..5 {
            let rules = set_of(&[vec![output(random), output(random)]]);
            let mut wanted = scene.wanted(&rules.evaluate(&scene.features, None)).state;
            let change = scene.policy.change(&node, &wanted);
            assert!(change.is_empty() || !scene.policy.is_settled(&scene.policy.owned(&node), &wanted), "seed {seed}");
            apply(&mut node, change);
            assert!(scene.policy.change(&node, &wanted).is_empty(), "seed {seed}");

            for map in [&mut wanted.labels, &mut wanted.annotations, &mut wanted.resources] {
                map.retain(|key, _| !theirs.contains_key(key));
            }
            let owned = scene.policy.owned(&node);
            assert!(scene.policy.is_settled(&owned, &wanted), "seed {seed}");
            assert_eq!(differences(&owned.state, &wanted), [""; 0], "seed {seed}");
        }
        for change in [scene.policy.change(&node, &NodeState::default()), scene.policy.prune(&node)] {
            let mut emptied = node.clone();
            apply(&mut emptied, change);
            assert_eq!(emptied, foreign, "seed {seed}");
        }
    }
}

#[test]
fn breaking_any_rule_changes_nothing_in_memory_or_after_a_restart() {
    let scene = Scene::new("a=worker b=worker own=1");
    let bad_term: Term = yaml("{feature: a.b, matchName: {op: Bad}}");
    for seed in (0..SEEDS).chain(MISLEADING_SEEDS) {
        let random = &mut Rng::with_seed(seed);
        let mut objects: Vec<Vec<Rule>> =
            (0..3).map(|_| (0..=random.u8(..2)).map(|_| rule(random)).collect()).collect();
        let earlier = set_of(&objects).evaluate(&scene.features, None);
        let before = scene.wanted(&earlier);

        let object = &mut objects[random.usize(..3)];
        let index = random.usize(..object.len());
        object[index].name = pick(random, &["one", "two", "new"]).into();
        match random.u8(..4) {
            0 => object.clear(),
            1 => object[index].vars_template = "{{".into(),
            _ => object[index].match_features.insert(0, bad_term.clone()),
        }
        let rules = set_of(&objects);

        let held = rules.evaluate(&scene.features, Some(&earlier));
        assert_eq!(scene.wanted(&held).state, before.state, "seed {seed}");
        assert_eq!(rules.evaluate(&scene.features, Some(&held)), held, "seed {seed}");
        for records in [&before.by_rule_object, &Records::new()] {
            let recovered = scene.recover(&rules, &before.state, records);
            let after = scene.wanted(&recovered);
            assert_eq!(differences(&after.state, &before.state), [""; 0], "seed {seed}");
            assert_eq!(rules.evaluate(&scene.features, Some(&recovered)), recovered, "seed {seed}");
            let again = scene.recover(&rules, &before.state, &after.by_rule_object);
            assert_eq!(differences(&scene.wanted(&again).state, &before.state), [""; 0], "seed {seed}");
        }
    }
}

#[test]
fn a_trace_and_the_claims_tell_what_happened() {
    let (scene, mut misses) = (Scene::new(""), 0);
    for seed in 0..SEEDS {
        let random = &mut Rng::with_seed(seed);
        let rules = set_of(&[vec![rule(random), rule(random)], vec![rule(random), rule(random)]]);
        let (evaluation, traces) = (rules.evaluate(&scene.features, None), rules.trace(&scene.features, None));
        let given = traces.iter().filter_map(|trace| trace.result.as_ref().unwrap().as_ref());
        assert!(given.eq(evaluation.outcomes.iter().map(|outcome| &outcome.output)), "seed {seed}");
        assert!(traces.iter().all(|trace| trace.misses.is_empty() != (trace.result == Ok(None))), "seed {seed}");
        misses += traces.iter().filter(|trace| !trace.misses.is_empty()).count();

        let attribute = |feature: &str, element: &str| scene.features.attribute(feature, element).map(str::to_owned);
        let inputs = Inputs { sources: &[], attribute: &attribute };
        let claims = scene.policy.claims(&inputs, &evaluation).into_iter();
        let granted = claims.filter_map(|claim| match claim.fate {
            Fate::Granted(value) => Some((claim.item, value)),
            Fate::Refused(_) | Fate::TurnedOff => None,
        });
        let (last, wanted) = (granted.collect::<BTreeMap<_, _>>(), scene.policy.wanted(&inputs, &evaluation).state);
        assert_eq!(last.len(), wanted.missing_from(&NodeState::default()).len(), "seed {seed}");
        assert!(last.iter().all(|(item, value)| wanted.get(item.kind, &item.key) == Some(value)), "seed {seed}");
    }
    assert!(misses > 100);
}
