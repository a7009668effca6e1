//! The rules that vendors and upstream publish, and features that they match.

use std::fs;

use serde::Deserialize;
use serde_json::{Value, json};

use super::rule_object;
use crate::public_data::{data, read};

pub fn example_spec() -> Value {
    read(data("features/nfd-examples/nodefeature.yaml"))["spec"].take()
}

/// OpenShift's rules and the worker's custom rules too, as NodeFeatureRules.
pub fn rule_objects() -> Vec<Value> {
    let entries = |path| fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path());
    let mut files: Vec<_> = entries(data("features")).flat_map(entries).collect();
    files.retain(|file| file.extension().is_some_and(|extension| extension == "yaml"));
    files.sort_unstable();
    let documents = files.iter().flat_map(|file| {
        let text = fs::read_to_string(file).unwrap();
        serde_yaml::Deserializer::from_str(&text).map(|each| Value::deserialize(each).unwrap()).collect::<Vec<_>>()
    });
    let lists = documents.filter_map(|document| {
        let rules = document.as_array().or_else(|| document["spec"]["rules"].as_array());
        rules.or_else(|| document["compatibilities"][0]["rules"].as_array()).cloned()
    });
    lists.enumerate().map(|(number, rules)| rule_object(&format!("o{number:02}"), &rules)).collect()
}

/// For each rule, and for the first and last of its branches, features that satisfy it.
pub fn specs_that_match(rules: &[Value]) -> impl Iterator<Item = Value> {
    rules.iter().flat_map(|rule| {
        let branches = list(&rule["matchAny"]);
        let mut ends = vec![branches.first(), branches.last()];
        ends.dedup();
        ends.into_iter().map(|branch| {
            let mut features = json!({});
            satisfy(&mut features, rules, rule, branch);
            json!({"features": features})
        })
    })
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn satisfy(features: &mut Value, rules: &[Value], rule: &Value, branch: Option<&Value>) {
    for term in list(&rule["matchFeatures"]).iter().chain(branch.map_or(&[][..], |each| list(&each["matchFeatures"]))) {
        let feature = term["feature"].as_str().unwrap().to_lowercase();
        let expressions = term["matchExpressions"].as_object().into_iter().flatten();
        let mut elements: Vec<_> = expressions.map(|(name, expression)| (name.clone(), example(expression))).collect();
        elements.extend(term.get("matchName").map(|expression| (example(expression), "1".to_owned())));
        if feature == "rule.matched" {
            let gives = |other: &&Value| {
                elements.iter().any(|(name, _)| ["labels", "vars"].iter().any(|map| other[map].get(name).is_some()))
            };
            for other in rules.iter().filter(gives) {
                satisfy(features, rules, other, list(&other["matchAny"]).first());
            }
        } else {
            add(features, &feature, elements);
        }
    }
    let values = ["labels", "extendedResources"]
        .into_iter()
        .filter_map(|map| rule[map].as_object())
        .flat_map(|map| map.values());
    for reference in values.filter_map(|value| value.as_str()?.strip_prefix('@')) {
        let [domain, name, element] = reference.splitn(3, '.').collect::<Vec<_>>()[..] else { unreachable!() };
        let slot = &mut features["attributes"][format!("{domain}.{name}")]["elements"][element];
        *slot = slot.as_str().unwrap_or("4096").into();
    }
}

fn add(features: &mut Value, feature: &str, elements: Vec<(String, String)>) {
    let is_flags = feature.ends_with("module")
        || (feature == "cpu.cpuid" && elements.iter().all(|(name, _)| name != "AVX10_VERSION"));
    if ["pci.device", "usb.device", "network.device", "storage.block", "memory.nv"].contains(&feature) {
        // Templates read these of every device.
        let usual = ["class", "vendor", "device"].map(|name| (name.to_owned(), "abcd".to_owned()));
        let device = json!({"attributes": usual.into_iter().chain(elements).collect::<Value>()});
        let devices = &mut features["instances"][feature]["elements"];
        *devices = list(devices).iter().cloned().chain([device.clone(), device]).collect();
    } else {
        let set = &mut features[if is_flags { "flags" } else { "attributes" }][feature]["elements"];
        *set = set.as_object().cloned().unwrap_or_default().into();
        for (name, value) in elements {
            set[name] = if is_flags { json!({}) } else { value.into() };
        }
    }
}

/// A value that satisfies an expression.
fn example(expression: &Value) -> String {
    let first = expression["value"][0].as_str().unwrap_or("1");
    match expression["op"].as_str().unwrap() {
        "IsTrue" => "true".to_owned(),
        "IsFalse" => "false".to_owned(),
        "NotIn" => "other".to_owned(),
        "Gt" => (first.parse::<i64>().unwrap() + 1).to_string(),
        "InRegexp" => first.replace(['^', '$'], "").replace(".*", "x"),
        _ => first.to_owned(),
    }
}
