//! `dryrun`, `plan` and `explain` must say what the real master does.

mod explain;
mod plan;
mod public_data;

use std::collections::BTreeMap;
use std::fs;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::NamedTempFile;

use super::lab::{self, API, State};
use crate::support::eventually_equal;

type States = BTreeMap<String, State>;

/// Its output and its status. The words are separated by spaces.
fn nodewise(line: &str) -> (String, i32) {
    let program = std::env::current_exe().unwrap().ancestors().nth(2).unwrap().join("kubectl-nodewise");
    let ended = Command::new(program).args(line.split_whitespace()).output().unwrap();
    let [output, complaints] = [ended.stdout, ended.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(!output.is_empty(), "{line}: {complaints}");
    (output, ended.status.code().unwrap())
}

fn ask(line: &str) -> Value {
    serde_json::from_str(&nodewise(&format!("{line} -o json")).0).unwrap()
}

/// It is shown as its path.
struct File(NamedTempFile);

impl File {
    fn new(text: &str) -> Self {
        let file = NamedTempFile::new().unwrap();
        fs::write(&file, text).unwrap();
        Self(file)
    }

    fn of(objects: &[String]) -> Self {
        Self::new(&format!(r#"{{"apiVersion":"v1","kind":"List","items":[{}]}}"#, objects.join(",")))
    }
}

impl std::fmt::Display for File {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.path().display().fmt(formatter)
    }
}

/// The rules are a list in YAML.
fn rule_object(name: &str, rules: &str) -> String {
    let spec = json!({"rules": serde_yaml::from_str::<Value>(rules).unwrap()});
    json!({"apiVersion": API, "kind": "NodeFeatureRule", "metadata": {"name": name}, "spec": spec}).to_string()
}

/// Without the annotations that track the rest.
fn states() -> States {
    let mut all = lab::states();
    for state in all.values_mut() {
        state.retain(|line| !line.starts_with("annotation N/"));
    }
    all
}

/// An item as [`lab::states`] spells it.
fn line(kind: &str, key: &str, value: &str) -> String {
    let key = key.replace("feature.node.kubernetes.io/", "F/");
    match (kind, key.split_once(':')) {
        ("taint", Some((key, effect))) => format!("taint {key}={value}:{effect}"),
        ("extendedResource", _) => format!("resource {key}={value}"),
        _ => format!("{kind} {key}={value}"),
    }
}

fn items(list: &Value) -> &[Value] {
    list.as_array().unwrap()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// What the nodes are to have once a plan has come true.
fn after(plan: &Value, mut states: States) -> States {
    for change in items(&plan["changes"]).iter().filter(|change| change["heldByBrake"] == false) {
        let spell =
            |side: &str| change[side].as_str().map(|value| line(text(&change["kind"]), text(&change["key"]), value));
        for node in items(&change["nodes"]) {
            let state = states.get_mut(text(node)).unwrap();
            if let Some(before) = spell("from") {
                state.remove(state.iter().position(|line| *line == before).unwrap());
            }
            state.extend(spell("to"));
            state.sort_unstable();
        }
    }
    states
}

/// What a node is to have by `dryrun`.
fn dry_state(arguments: &str) -> State {
    let answer = ask(&format!("dryrun {arguments}"));
    let mut state = State::new();
    for kind in ["label", "annotation", "extendedResource"] {
        let map = answer[format!("{kind}s")].as_object().unwrap();
        state.extend(map.iter().map(|(key, value)| line(kind, key, text(value))));
    }
    for taint in items(&answer["taints"]) {
        state.push(line(
            "taint",
            &format!("{}:{}", text(&taint["key"]), text(&taint["effect"])),
            text(&taint["value"]),
        ));
    }
    state.sort_unstable();
    state
}

/// Makes a plan and then the change, and waits until the nodes are as it said.
#[track_caller]
fn comes_true<T>(arguments: &str, change: impl FnOnce() -> T) -> (Value, T) {
    let plan = ask(&format!("plan {arguments}"));
    assert!(!items(&plan["changes"]).is_empty(), "{plan}");
    let (foreseen, result) = (after(&plan, states()), change());
    eventually_equal(states, &foreseen);
    (plan, result)
}
