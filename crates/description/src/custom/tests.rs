use std::fs;
use std::os::unix::fs::symlink;

use serde_json::json;

use super::*;

fn keys(rules: &mut CustomRules, features: &Features) -> Vec<String> {
    rules.evaluate(features).into_keys().collect()
}

fn file(path: &str, text: &str) -> Texts {
    vec![(path.into(), Ok(text.to_owned()))]
}

#[test]
fn the_built_in_rules_find_rdma() {
    let features = json!({
        "flags": {"kernel.loadedmodule": {"elements": {"ib_uverbs": {}, "rdma_ucm": {}}}},
        "instances": {"pci.device": {"elements": [{"attributes": {"vendor": "15b3"}}]}},
    });
    let mut rules = CustomRules::new(&[]);
    assert_eq!(keys(&mut rules, &serde_json::from_value(features).unwrap()), ["rdma.available", "rdma.capable"]);
    assert!(keys(&mut rules, &Features::default()).is_empty());
}

#[test]
fn files_run_in_name_order_with_one_level_of_directories() {
    let root = tempfile::tempdir().unwrap();
    for name in ["a/z", "a.yaml", ".hidden", "a/deep/x", "..2026/linked"] {
        let path = root.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, format!("- labels: {{last: '{name}', '{name}': x}}")).unwrap();
    }
    symlink("..2026/linked", root.path().join("0")).unwrap();
    let texts = read_directory(root.path());
    assert_eq!(texts.len(), 3);
    let mut rules = CustomRules::new(&[]);
    rules.update_files(texts, &BTreeSet::new());
    assert_eq!(keys(&mut rules, &Features::default()), ["..2026/linked", "a.yaml", "a/z", "last"]);
    assert_eq!(rules.evaluate(&Features::default())["last"], "a.yaml");
}

#[test]
fn only_a_good_file_or_its_removal_changes_its_labels() {
    let (mut rules, features) = (CustomRules::new(&[]), Features::default());
    for (texts, labels, problem) in [
        (file("d/f", "- labels: {a: x}"), &["a"][..], None),
        (file("d/f", "- labels: ["), &["a"], Some("d/f: line ")),
        (file("d/f", "- {labels: {b: x}, matchFeature: []}"), &["a"], Some("d/f: [0].matchFeature: unknown key")),
        (file("d/f", "- labels: {b: x}"), &["b"], None),
        (vec![("d".into(), Err("no listing".to_owned()))], &["b"], Some("no listing")),
        (vec![("d/f".into(), Err("no reading".to_owned()))], &["b"], Some("no reading")),
        (file("d/f", "- labels: {b: x}"), &["b"], None),
        (Vec::new(), &[], None),
    ] {
        rules.update_files(texts, &BTreeSet::new());
        assert_eq!(keys(&mut rules, &features), labels);
        let problems = rules.problems();
        assert_eq!(problems.len(), usize::from(problem.is_some()), "{problems:?}");
        assert!(problems.concat().contains(problem.unwrap_or_default()), "{problems:?}");
    }
}
