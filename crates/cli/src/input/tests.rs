use std::fmt::Write;

use k8s_openapi::api::core::v1::ConfigMap;
use nodewise_api_nfd::{NodeFeature, NodeFeatureRule};
use nodewise_api_yurt::YurtCluster;
use serde_json::{Value, json};

use super::*;

const RULE: &str = r#"apiVersion: nfd.k8s-sigs.io/v1alpha1
kind: NodeFeatureRule
metadata:
  name: gpu
spec:
  rules:
    - name: é
      labelsTemplate: |
        a=b
      matchFeatures:
        - feature: pci.device
          matchExpressions:
            class: {op: In, value: ["0300"]}
"#;

fn manifests(bytes: impl AsRef<[u8]>) -> Vec<Manifest> {
    from_bytes("f", bytes.as_ref()).unwrap()
}

fn values(bytes: impl AsRef<[u8]>) -> Vec<Value> {
    manifests(bytes).into_iter().map(|manifest| manifest.value).collect()
}

/// Whichever step finds it.
fn error(bytes: impl AsRef<[u8]>) -> String {
    match from_bytes("f", bytes.as_ref()) {
        Ok(read) => read[0].parse::<NodeFeatureRule>().unwrap_err().to_string(),
        Err(fault) => fault.to_string(),
    }
}

#[test]
fn every_way_to_save_two_objects_gives_the_same() {
    let (one, two) = (values(RULE).remove(0), format!("{RULE}---\n{RULE}"));
    let utf16 = |text: &str, to_bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(to_bytes).collect::<Vec<_>>();
    let list = |kind: &str| json!({"apiVersion": "v1", "kind": kind, "items": [one, one], "metadata": {}});
    let texts = [
        two.clone(),
        two.replace('\n', "\r\n"),
        format!("\u{feff}{RULE}\u{feff}---\n{RULE}"),
        format!("\u{feff}{RULE}---\n\u{feff}{RULE}"),
        format!("# “a”\u{a0}b\n---\n---\n{RULE}...\n--- # c\n{RULE}---\nnull\n---\n"),
        format!("{one}{one}"),
        format!("\u{feff}{one}\u{feff}{one}"),
        format!("{one:#}\n{one:#}\n").replace("  ", "\t").replace('é', r"\u00e9"),
        format!("{one}\n---\n{RULE}"),
        format!("[{one},{one}]"),
        list("List").to_string(),
        serde_yaml::to_string(&list("NodeFeatureRuleList")).unwrap(),
    ];
    for text in texts {
        let marked = format!("\u{feff}{text}");
        let wide = [&text, &marked].map(|text| [utf16(text, u16::to_le_bytes), utf16(text, u16::to_be_bytes)]);
        for bytes in wide.into_iter().flatten().chain([text.clone().into()]) {
            assert_eq!(values(bytes), [one.clone(), one.clone()], "{text}");
        }
    }
    for nothing in ["", "# a\n", "---\n", "kind: List\nitems: []", "kind: List\nitems:"] {
        assert!(values(nothing).is_empty());
    }
}

#[test]
fn words_mean_what_they_mean_to_kubectl() {
    let text = "apiVersion: v1\nkind: A\nm: &m {a: 1, b: 1}\nmerged: {a: 2, <<: *m, b: 2}\nkeys: {on: 1, 0300: 2, 1.10: 3}\n\
                words: [yes, Off, n, 0300, 0308, 1e3, 1.5, 0x1f, 1_0, 0b40, 10de, 1:30, 2020-01-01, ~, 'on', !!str 1]";
    let read = values(text).remove(0);
    let words =
        json!([true, false, false, 192, 308, 1000, 1.5, 31, 10, "0b40", "10de", "1:30", "2020-01-01", null, "on", "1"]);
    assert_eq!(read["words"], words);
    assert_eq!(read["keys"], json!({"true": 1, "192": 2, "1.1": 3}));
    assert_eq!(read["merged"], json!({"a": 1, "b": 2}));
}

#[test]
fn a_slip_is_named_with_its_line() {
    for (from, to, line, cause) in [
        ("\"0300\"", "0300", 13, "class.value[0]: must be a string, not the number 192; quote it: \"0300\""),
        ("name: é", "name: on", 7, "not the boolean true; quote it: \"on\""),
        ("\"0300\"", "“0300”", 13, "curly quotes"),
        ("\"0300\"", "“a, b”", 13, "curly quotes"),
        ("[\"0300\"]", "\"0300\"", 13, "must be a list, not a string"),
        ("op: In", "op: in", 13, "did you mean In?"),
        ("op: In, ", "", 13, "class.op: is required"),
        ("matchFeatures", "matchFeature", 10, "unknown field; did you mean matchFeatures?"),
        ("  name: gpu", "\tname: gpu", 4, "tab"),
        ("  name: gpu", "\u{a0}\u{a0}name: gpu", 4, "no-break"),
        ("name: gpu", "name:\u{a0}gpu", 4, "no-break"),
        ("name: gpu", "name: gpu\u{200b}", 4, "invisible"),
        ("name: gpu", "name: gpu\n\tuid: a", 4, "line 5 is indented with a tab"),
        ("name: gpu", "name: GPU", 4, "lower-case"),
        ("name: gpu", "name: {{ .Release.Name }}", 4, "helm template"),
        ("name: gpu", "name: gpu\n  name: b", 5, "given twice"),
        ("spec:", "kind: A\nspec:", 5, "put a line of ---"),
        ("name: gpu", "name: .inf", 4, "quote it"),
        ("name: gpu", "name: g\0", 4, "not text"),
        ("v1alpha1", "v1", 1, "served only as nfd.k8s-sigs.io/v1alpha1"),
        ("NodeFeatureRule", "nodefeaturerules", 2, "did you mean NodeFeatureRule?"),
        ("NodeFeatureRule", "Ｒｕｌｅ", 2, "expected one of NodeFeature, "),
        ("kind:", "Kind:", 1, "must be spelt kind"),
        ("apiVersion", "```yaml\napiVersion", 1, "Markdown fence"),
    ] {
        let message = error(RULE.replace(from, to));
        assert!(message.starts_with(&format!("f:{line}: ")) && message.contains(cause), "{to}: {message}");
    }
    assert_eq!(error(b"a: b\n# caf\xe9\n"), "f:2: this is not text in UTF-8; save the file as UTF-8");
}

#[test]
fn places_count_from_the_start_of_the_file() {
    let one = values(RULE).remove(0);
    let read = manifests(format!("{one}\n\n{one:#}"));
    assert_eq!([read[0].place("/spec"), read[1].place("/metadata/name")], ["f:1", "f:7"]);
    let read = manifests(format!("{RULE}---\n{RULE}"));
    assert_eq!(read[1].place("/spec/rules/0/matchFeatures/0/matchName/op"), "f:25");
}

#[test]
fn what_the_api_server_adds_is_accepted() {
    let added = "  name: gpu\n  uid: a\n  creationTimestamp: null\n  managedFields: [{fieldsV1: {'f:spec': {.: {}}}}]\n\
                 status: {matchedNodes: 1, later: 2}";
    let [plain, stored] = [RULE, &RULE.replace("  name: gpu", added)].map(|text| manifests(text)[0].parse());
    let [plain, stored]: [NodeFeatureRule; 2] = [plain.unwrap(), stored.unwrap()];
    assert_eq!(plain.spec, stored.spec);
}

#[test]
fn a_bare_export_is_a_node_feature() {
    let export = r#"{"flags": null,
        "attributes": {"a.b": {"elements": {"c": "d"}}}}"#;
    let read: NodeFeature = manifests(export)[0].parse().unwrap();
    assert_eq!(read.spec.features.attribute("a.b", "c"), Some("d"));
    assert!(error(export.replace("\"d\"", "1")).starts_with("f:2: spec.features.attributes.a.b.elements.c: must be"));
}

#[test]
fn other_kinds_are_as_strict() {
    let list = "apiVersion: v1\nkind: ConfigMapList\nitems:\n- data: {a: 1}\n- dat: {}\n- data: {a: b}";
    let [number, unknown, good] = [0, 1, 2].map(|index| manifests(list)[index].parse::<ConfigMap>());
    assert!(number.unwrap_err().to_string().starts_with("f:4: data.a: invalid type"));
    assert_eq!(unknown.unwrap_err().to_string(), "f:5: dat: unknown field");
    assert_eq!(good.unwrap().data.unwrap()["a"], "b");
    let cluster = "apiVersion: operator.openyurt.io/v1alpha1\nkind: YurtCluster\nmetadata: {name: cluster}\nspec:\n  yurtHubs: {}";
    let message = manifests(cluster)[0].parse::<YurtCluster>().unwrap_err().to_string();
    assert_eq!(message, "f:5: spec.yurtHubs: unknown field; did you mean yurtHub?");
}

#[test]
fn size_and_depth_are_bounded() {
    let laughs = (1..12).fold("a0: &a0 x\n".to_owned(), |mut text, level| {
        writeln!(text, "a{level}: &a{level} [{}]", format!("*a{},", level - 1).repeat(9)).unwrap();
        text
    });
    assert!(error(laughs).contains("too large once its aliases are expanded"));
    assert!(error("- ".repeat(70)).contains("nested more than 64 deep"));
    assert!(error("[".repeat(100_000)).starts_with("f:1: "));
    assert!(text::read_bounded(std::io::repeat(0)).unwrap_err().to_string().contains("128 MiB"));
    let large = format!("apiVersion: v1\nkind: A\na: {}", "x".repeat(1 << 21));
    assert_eq!(values(large).len(), 1);
}

#[test]
fn a_directory_gives_its_manifests_in_order() {
    let folder = tempfile::tempdir().unwrap();
    let paths = [folder.path().to_owned()];
    assert!(read(&paths).unwrap_err().to_string().contains("no .yaml"));
    for (file, name) in [("b.YML", "b"), ("a.yaml", "a"), ("c.txt", "c"), ("._a.yaml", "d")] {
        std::fs::write(folder.path().join(file), RULE.replace("gpu", name)).unwrap();
    }
    assert_eq!(read(&paths).unwrap().iter().map(Manifest::name).collect::<Vec<_>>(), ["a", "b"]);
}

#[test]
fn damage_never_ends_in_a_panic() {
    let mut random = fastrand::Rng::with_seed(7);
    let marks = b" \t\n:-{}[]\"'&*!|>#~,0\xff\xc2";
    for _ in 0..200 {
        let mut bytes = RULE.as_bytes().to_vec();
        for _ in 0..3 {
            bytes[random.usize(..RULE.len())] = marks[random.usize(..marks.len())];
        }
        let parsed = from_bytes("f", &bytes)
            .map_err(anyhow::Error::from)
            .and_then(|read| read.iter().try_for_each(|manifest| manifest.parse::<NodeFeatureRule>().map(drop)));
        assert!(parsed.err().is_none_or(|error| error.to_string().starts_with("f:")));
    }
}
