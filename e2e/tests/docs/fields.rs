//! `docs/reference/fields.md`, from `crds/`.

use serde_json::Value;

use crate::support::{check_generated, files, read};

const INTRODUCTION: &str = "# Fields

Every field of the custom resources, as `kubectl explain` describes it. `[]` stands for each item of a list, and `*` for each key
of a map. Kubernetes' own types are not opened.
";

/// Fields that hold Kubernetes' own types.
const EMBEDDED: [(&str, &str); 6] = [
    ("affinity", "Affinity"),
    ("conditions", "list of Condition"),
    ("resources", "ResourceRequirements"),
    ("selector", "NodeSelector"),
    ("taints", "list of Taint"),
    ("tolerations", "list of Toleration"),
];

/// What a list or a map holds, and how a path goes on to it.
fn element(schema: &Value) -> Option<(&Value, &'static str, &'static str)> {
    [("items", "[]", "list"), ("additionalProperties", ".*", "map")]
        .into_iter()
        .find_map(|(key, step, kind)| Some((schema.get(key).filter(|inner| inner.is_object())?, step, kind)))
}

fn type_of(schema: &Value) -> String {
    if let Some((inner, _, kind)) = element(schema) {
        return format!("{kind} of {}", type_of(inner));
    }
    if let Some(values) = schema["enum"].as_array() {
        let values = values.iter().filter(|value| !value.is_null());
        return values.map(|value| format!("`{value}`")).collect::<Vec<_>>().join(", ");
    }
    let int_or_string = schema["x-kubernetes-int-or-string"] == true;
    schema["type"].as_str().unwrap_or(if int_or_string { "integer or string" } else { "any" }).to_owned()
}

fn description(schema: &Value) -> String {
    let text = schema["description"].as_str().unwrap_or_default();
    text.split_whitespace().collect::<Vec<_>>().join(" ").replace('|', r"\|")
}

fn add_rows(rows: &mut Vec<String>, path: &str, schema: &Value) {
    if let Some((inner, step, _)) = element(schema) {
        return add_rows(rows, &format!("{path}{step}"), inner);
    }
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        let path = if path.is_empty() { name.clone() } else { format!("{path}.{name}") };
        let has_fields = element(field).map_or(field, |(inner, ..)| inner).get("properties").is_some();
        let embedded = EMBEDDED.iter().find(|(known, _)| known == name && has_fields);
        let mut notes = vec![embedded.map_or_else(|| type_of(field), |(_, kind)| (*kind).to_owned())];
        if schema["required"].as_array().is_some_and(|required| required.iter().any(|each| each == name)) {
            notes.push("required".to_owned());
        }
        let default = field.get("default").filter(|default| default.as_object().is_none_or(|map| !map.is_empty()));
        notes.extend(default.map(|default| format!("default `{default}`")));
        rows.push(format!("| `{path}` | {} | {} |\n", notes.join("; "), description(field)));
        if embedded.is_none() {
            add_rows(rows, &path, field);
        }
    }
}

#[test]
fn the_reference_has_every_field() {
    let mut parts = vec![INTRODUCTION.to_owned()];
    for file in files("crds", "yaml") {
        let spec = &serde_yaml::from_str::<Value>(&read(&file)).unwrap()["spec"];
        let [kind, group, scope] =
            [&spec["names"]["kind"], &spec["group"], &spec["scope"]].map(|text| text.as_str().unwrap());
        for version in spec["versions"].as_array().unwrap() {
            let (name, schema) = (version["name"].as_str().unwrap(), &version["schema"]["openAPIV3Schema"]);
            parts.push(format!("\n## {kind}\n\n`{group}/{name}`, scope `{scope}`. {}\n\n", description(schema)));
            parts.push("| Field | Type | Meaning |\n|---|---|---|\n".to_owned());
            add_rows(&mut parts, "", schema);
        }
    }
    check_generated("docs/reference/fields.md", &parts.concat());
}
