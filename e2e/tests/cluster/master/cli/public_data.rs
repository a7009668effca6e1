//! Every rule that vendors and upstream publish.

use serde_json::Value;

use super::super::lab::{self, Master};
use super::super::peer::published;
use super::{File, ask, comes_true, dry_state, items, states};
use crate::support::features::node_feature;
use crate::support::run;

const NODES: usize = 12;

#[test]
#[ignore = "needs a cluster and NODEWISE_PUBLIC_DATA; run hack/test"]
fn dryrun_and_plan_say_what_the_master_does_with_every_published_rule() {
    let (mut objects, mut specs, mut rules) = (published::rule_objects(), Vec::new(), 0);
    for object in &mut objects {
        for rule in object["spec"]["rules"].as_array_mut().unwrap() {
            // A label of its own shows that the rule was put to the test.
            rule["labels"][format!("example.com/rule-{rules}")] = "true".into();
            rules += 1;
        }
        specs.extend(published::specs_that_match(items(&object["spec"]["rules"])));
    }
    // Neighbouring rules often ask for different values of one attribute, so their features go to different nodes.
    let sources = specs.iter().enumerate().map(|(number, spec)| {
        node_feature("vendor", &format!("v{number:03}"), &format!("n{}", number % NODES), &spec.to_string())
    });
    let (mut sources, example): (Vec<_>, _) = (sources.collect(), published::example_spec().to_string());
    lab::reset(NODES, |_| example.clone());
    lab::create(sources.clone());
    sources
        .extend((0..NODES).map(|number| format!("n{number}")).map(|name| node_feature("lab", &name, &name, &example)));

    let objects: Vec<_> = objects.iter().map(Value::to_string).collect();
    let (file, features) = (File::of(&objects), File::of(&sources));
    let config = File::new("{enableTaints: true, brake: {percent: 100}}");
    let with = format!("-n lab --config {config}");
    let (plan, _master) = comes_true(&format!("{with} -f {file}"), || {
        lab::create(objects.clone());
        Master::start(&[&format!("-config={config}")])
    });
    let found = states();
    for (node, state) in &found {
        assert_eq!(dry_state(&format!("{with} -f {file} --features {features} --node {node}")), *state, "{node}");
    }
    let nodes_with = |rule: usize| {
        found.values().filter(|state| state.contains(&format!("label example.com/rule-{rule}=true"))).count()
    };
    let matched = (0..rules).filter(|rule| nodes_with(*rule) > 0).count();
    let selective = (0..rules).filter(|rule| (1..NODES).contains(&nodes_with(*rule))).count();
    println!("{matched} of {rules} rules in {} objects matched, {selective} of them on only some nodes", objects.len());
    assert!(matched * 10 >= rules * 9 && selective * 2 >= rules);
    // The templates of two of upstream's own samples name a feature that their terms do not.
    assert_eq!(items(&plan["failures"]).len(), 2, "{}", plan["failures"]);

    assert!(items(&ask(&format!("plan {with}"))["changes"]).is_empty());
    comes_true(&format!("{with} --delete -f {file}"), || {
        run(&format!("kubectl delete --raw /apis/{}/nodefeaturerules", lab::API))
    });
}
