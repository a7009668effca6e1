//! How the console is to show each kind. It ignores a descriptor that leads nowhere, so such a one is refused here.

use std::collections::BTreeMap;

use anyhow::{Context, ensure};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::chart::text;

const CONDITIONS: &str = "io.kubernetes.conditions";

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Kind {
    display_name: String,
    #[serde(default)]
    internal: bool,
    spec: Vec<Field>,
    status: Vec<Field>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Field {
    path: String,
    name: String,
    #[serde(default)]
    hints: Vec<String>,
}

/// A CRD that the operator owns.
#[derive(Debug)]
pub struct Owned {
    /// Its entry in the `ClusterServiceVersion`.
    pub entry: Value,
    /// Whether the console is to hide it.
    pub is_internal: bool,
}

pub fn describe(crd: &Value) -> anyhow::Result<Owned> {
    let kinds: BTreeMap<String, Kind> = serde_yaml::from_str(include_str!("descriptors.yaml"))?;
    let name = text(crd, "/spec/names/kind")?;
    let kind = kinds.get(name).with_context(|| format!("descriptors.yaml does not describe {name}"))?;
    let schema = &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
    let descriptors = |part: &str, fields: &[Field]| {
        let descriptors = fields.iter().map(|field| descriptor(&schema["properties"][part], field));
        descriptors.collect::<anyhow::Result<Vec<_>>>().with_context(|| format!("cannot describe the {part} of {name}"))
    };
    let entry = json!({
        "name": text(crd, "/metadata/name")?,
        "version": text(crd, "/spec/versions/0/name")?,
        "kind": name,
        "displayName": kind.display_name,
        "description": schema["description"],
        "specDescriptors": descriptors("spec", &kind.spec)?,
        "statusDescriptors": descriptors("status", &kind.status)?,
    });
    Ok(Owned { entry, is_internal: kind.internal })
}

fn descriptor(schema: &Value, field: &Field) -> anyhow::Result<Value> {
    let Field { path, name, hints } = field;
    let found = path.split('.').try_fold(schema, |parent, key| parent["properties"].get(key));
    let found = found.with_context(|| format!("the CRD has no {path}"))?;
    if hints.iter().any(|hint| hint == CONDITIONS) {
        let has = |key: &&str| found["items"]["properties"].get(key).is_some();
        ensure!(["type", "status"].iter().all(has), "{path} is not a list of conditions");
    }
    let description = found["description"].as_str().unwrap_or(name).replace('\n', " ");
    let hints: Vec<_> = hints.iter().map(|hint| format!("urn:alm:descriptor:{hint}")).collect();
    Ok(json!({"path": path, "displayName": name, "description": description, "x-descriptors": hints}))
}

#[cfg(test)]
mod tests {
    use super::*;

    const PROPERTIES: &str = "/spec/versions/0/schema/openAPIV3Schema/properties";

    fn crds() -> [Value; 3] {
        nodewise_api_kepler::definitions().map(|crd| serde_json::to_value(crd).unwrap())
    }

    fn complaint(crd: &Value) -> String {
        format!("{:#}", describe(crd).unwrap_err())
    }

    #[test]
    fn every_path_is_in_its_crd_and_is_refused_once_it_is_not() {
        for crd in crds() {
            let entry = describe(&crd).unwrap().entry;
            for part in ["spec", "status"] {
                let descriptors = entry[format!("{part}Descriptors")].as_array().unwrap();
                assert!(descriptors.len() >= 3, "{entry}");
                for path in descriptors.iter().map(|descriptor| descriptor["path"].as_str().unwrap()) {
                    let pointer = format!("{PROPERTIES}/{part}.{path}").replace('.', "/properties/");
                    let (parent, key) = pointer.rsplit_once('/').unwrap();
                    let mut crd = crd.clone();
                    crd.pointer_mut(parent).and_then(|fields| fields.as_object_mut()?.remove(key)).expect(path);
                    assert!(complaint(&crd).ends_with(&format!("the CRD has no {path}")), "{}", complaint(&crd));
                }
            }
        }
    }

    #[test]
    fn every_kind_shows_its_conditions_which_must_be_a_list_of_them() {
        for mut crd in crds() {
            let first = describe(&crd).unwrap().entry["statusDescriptors"][0].take();
            assert_eq!(first["path"], "conditions");
            assert_eq!(first["x-descriptors"], json!(["urn:alm:descriptor:io.kubernetes.conditions"]));

            *crd.pointer_mut(&format!("{PROPERTIES}/status/properties/conditions")).unwrap() =
                json!({"type": "string"});
            assert!(complaint(&crd).ends_with("conditions is not a list of conditions"));
        }
    }
}
