//! The upstream projects' own examples, CRDs and dashboards. They are not ours to ship, so `NODEWISE_PUBLIC_DATA` names
//! a copy.

mod dashboards;

use std::fs;
use std::path::PathBuf;

use serde_json::Value;

use crate::support::{Temporary, apply, eventually_equal, exists, name, nodes, release, repository};

pub fn data(path: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("NODEWISE_PUBLIC_DATA").expect("NODEWISE_PUBLIC_DATA is not set")).join(path)
}

pub fn read(path: PathBuf) -> Value {
    serde_yaml::from_str(&fs::read_to_string(path).unwrap()).unwrap()
}

#[test]
#[ignore = "needs a cluster and NODEWISE_PUBLIC_DATA; run hack/test"]
fn upstreams_examples_work_unchanged() {
    release::deploy("--set exporter.enabled=false");
    for version in ["0.10.0", "0.17.0"] {
        eventually_equal(|| exists("kepler kepler"), &false);
        let _kepler = Temporary::new("kepler kepler");
        apply(&fs::read_to_string(data(&format!("operator/examples-kepler/kepler-v{version}.yaml"))).unwrap());
        release::wait_until_working();
    }

    let (node, mut example) = (&nodes::names()[0], read(data("features/nfd-examples/nodefeature.yaml")));
    example["metadata"]["labels"]["nfd.node.kubernetes.io/node-name"] = node.as_str().into();
    let _namespace = Temporary::namespace(example["metadata"]["namespace"].as_str().unwrap());
    apply(&example.to_string());
    let asked = example["spec"]["labels"].as_object().unwrap();
    assert!(!asked.is_empty());
    for (key, value) in asked {
        let key = if key.contains('/') { key.clone() } else { nodes::feature(key) };
        eventually_equal(|| nodes::labels(node).remove(&key), &value.as_str().map(str::to_owned));
    }
}

/// The API server drops a stored field that the schema lacks, so ours must have every one of theirs.
fn assert_covers(ours: &Value, theirs: &Value, path: &str) {
    assert_eq!(ours["type"], theirs["type"], "{path}");
    for (field, schema) in
        theirs["properties"].as_object().into_iter().flatten().filter(|(field, _)| *field != "metadata")
    {
        if !matches!(field.as_str(), "apiVersion" | "kind") {
            assert_covers(&ours["properties"][field], schema, &format!("{path}.{field}"));
        }
    }
    for inner in ["items", "additionalProperties"].into_iter().filter(|inner| theirs[inner].is_object()) {
        assert_covers(&ours[inner], &theirs[inner], &format!("{path}[]"));
    }
}

#[test]
#[ignore = "needs NODEWISE_PUBLIC_DATA; run hack/test"]
fn our_crds_have_every_field_of_upstreams() {
    let files = [
        "operator/crds/keplers-v0.17.0.yaml",
        "operator/crds/keplerinternals-v0.17.0.yaml",
        "features/nfd-crds/nfd-api-crds.yaml",
    ];
    let texts = files.map(|file| fs::read_to_string(data(file)).unwrap());
    let documents = texts.iter().flat_map(|text| serde_yaml::Deserializer::from_str(text));
    let theirs: Vec<Value> = documents.map(|document| serde::Deserialize::deserialize(document).unwrap()).collect();

    for ours in fs::read_dir(repository("crds")).unwrap().map(|entry| read(entry.unwrap().path())) {
        let theirs = theirs.iter().find(|crd| name(crd) == name(&ours)).unwrap();
        let schema = |crd: &Value| crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"].clone();
        assert_covers(&schema(&ours), &schema(theirs), name(&ours));
    }
}
