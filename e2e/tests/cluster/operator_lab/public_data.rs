//! Objects that were stored under upstream's CRDs.

use std::fs;

use serde_json::{Value, json};

use super::kinds::{apply_our_crds, replace_crd};
use super::lab::Lab;
use super::reader::{fetch, get, send};
use super::resources::{GROUP, equal, items, resource, soon};
use crate::public_data::{data, read};
use crate::support::{name, run_with};

/// A value with every field that the schema has, and none at its default.
fn fill(schema: &Value) -> Value {
    match schema["type"].as_str() {
        Some("object") if schema["additionalProperties"].is_object() => {
            json!({"key": fill(&schema["additionalProperties"])})
        }
        Some("object") => {
            let fields = schema["properties"].as_object().into_iter().flatten();
            fields.map(|(field, schema)| (field.clone(), fill(schema))).collect()
        }
        Some("array") => json!([fill(&schema["items"])]),
        Some("boolean") => json!(schema["default"] != true),
        Some("integer") => json!(7),
        Some("string") if schema["enum"].is_array() => items(&schema["enum"]).last().unwrap().clone(),
        Some("string") if schema["format"] == "date-time" => json!("2025-05-22T12:00:00Z"),
        // It passes for a name and for a duration.
        Some("string") => json!("77s"),
        _ => json!("7Gi"),
    }
}

/// Our defaults may add to an object.
#[track_caller]
fn assert_has_all(found: &Value, stored: &Value, path: &str) {
    match stored {
        Value::Object(fields) => {
            fields.iter().for_each(|(field, value)| assert_has_all(&found[field], value, &format!("{path}.{field}")));
        }
        Value::Array(list) => {
            assert_eq!(items(found).len(), list.len(), "{path}");
            list.iter().zip(items(found)).for_each(|(stored, found)| assert_has_all(found, stored, path));
        }
        _ => assert_eq!(found, stored, "{path}"),
    }
}

/// The API server takes a moment to turn to a new schema. Only ours have `status.namespace`.
fn wait_for_schema(plural: &str, object: &Value, is_ours: bool) {
    let mut probe = object.clone();
    probe["status"] = json!({"namespace": "ours"});
    let path = format!("/apis/{GROUP}/v1alpha1/{plural}?dryRun=All&fieldValidation=Strict");
    soon(|| {
        let is_unknown = send("POST", &path, &probe).is_err_and(|complaint| complaint.contains("unknown field"));
        equal(&!is_unknown, &is_ours)
    });
}

/// Gives the kind's plural, and the object.
fn store_under(definition: &Value) -> (&str, Value) {
    let [kind, plural] = ["kind", "plural"].map(|field| definition["spec"]["names"][field].as_str().unwrap());
    let name = match kind {
        "Kepler" => "kepler",
        "PowerMonitor" => "power-monitor",
        _ => "experiment",
    };
    let fields = &definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"];
    let mut object = resource(kind, name, &fill(&fields["spec"]));
    replace_crd(definition);
    wait_for_schema(plural, &object, false);
    run_with("kubectl create -f -", &object.to_string());
    object["status"] = fill(&fields["status"]);
    let line = format!("kubectl patch {plural} {name} --subresource status --type merge --patch-file /dev/stdin");
    run_with(&line, &json!({"status": object["status"]}).to_string());
    (plural, object)
}

#[test]
#[ignore = "needs a cluster and NODEWISE_PUBLIC_DATA; run hack/test"]
fn objects_with_every_field_open_whole_under_our_crds() {
    let files: Vec<_> = fs::read_dir(data("operator/crds")).unwrap().map(|entry| entry.unwrap().path()).collect();
    let mut count = 0;
    for version in ["v0.15.0", "v0.17.0", "v0.20.0", "v0.24.0"] {
        let lab = Lab::new(&[]);
        let of_version = files.iter().filter(|file| file.to_string_lossy().ends_with(&format!("-{version}.yaml")));
        let mut definitions: Vec<_> = of_version.cloned().map(read).collect();
        definitions.retain(|definition| !name(definition).starts_with("powermonitorinternals."));
        let stored: Vec<_> = definitions.iter().map(store_under).collect();
        count += stored.len();

        apply_our_crds();
        for (plural, object) in &stored {
            wait_for_schema(plural, object, true);
            assert_has_all(&get(&format!("{plural} {}", name(object))), object, &format!("{version} {plural}"));
        }

        // The operator can read them too, and its writes leave the spec whole.
        let _operator = lab.start(&[]);
        for (plural, object) in &stored {
            let found = soon(|| {
                let found = fetch(&format!("{plural} {}", name(object)))?;
                equal(&found["status"]["conditions"][0]["type"], &json!("Reconciled")).map(|()| found)
            });
            assert_has_all(&found["spec"], &object["spec"], &format!("{version} {plural}.spec"));
        }
    }
    assert_eq!(count, 7);
}
