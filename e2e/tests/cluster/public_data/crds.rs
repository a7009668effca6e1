//! Our CRDs, beside every version of upstream's.

use std::fs;

use serde_json::Value;

use super::{data, files, read};
use crate::support::{attempt, name, release, repository};

/// The API server drops a stored field that the schema lacks, so ours must have every one of theirs, with its default.
fn assert_covers(ours: &Value, theirs: &Value, path: &str) {
    assert_eq!(ours["type"], theirs["type"], "the type of {path}");
    if let Some(default) = theirs.get("default") {
        assert_eq!(&ours["default"], default, "the default of {path}");
    }
    let covers = |ours_inside: &Value, theirs_inside, path: String| {
        if !ours_inside.is_null() || ours["x-kubernetes-preserve-unknown-fields"] != true {
            assert_covers(ours_inside, theirs_inside, &path);
        }
    };
    for (field, schema) in theirs["properties"].as_object().into_iter().flatten() {
        if !matches!(field.as_str(), "apiVersion" | "kind" | "metadata") {
            covers(&ours["properties"][field], schema, format!("{path}.{field}"));
        }
    }
    for inner in ["items", "additionalProperties"].into_iter().filter(|inner| theirs[inner].is_object()) {
        covers(&ours[inner], &theirs[inner], format!("{path}[]"));
    }
}

/// The columns that `kubectl get` prints, but for those of the model server, which upstream itself has dropped.
fn columns(version: &Value) -> Vec<[Value; 4]> {
    let columns = version["additionalPrinterColumns"].as_array().into_iter().flatten();
    let columns = columns.filter(|column| column["name"] != "Estimator" && column["name"] != "Model-Server");
    let printed = |column: &Value| {
        let heading = column["name"].as_str().unwrap().to_uppercase();
        [heading.into(), column["jsonPath"].clone(), column["type"].clone(), column["priority"].clone()]
    };
    columns.map(printed).collect()
}

#[test]
#[ignore = "needs NODEWISE_PUBLIC_DATA; run hack/test"]
fn our_crds_have_every_field_of_upstreams() {
    let mut theirs = Vec::new();
    for file in ["operator/crds", "features/nfd-crds"].iter().flat_map(|folder| files(&data(folder), "")) {
        if file.extension().is_some_and(|extension| extension == "yaml") {
            for document in serde_yaml::Deserializer::from_str(&fs::read_to_string(&file).unwrap()) {
                theirs.push((file.clone(), <Value as serde::Deserialize>::deserialize(document).unwrap()));
            }
        }
    }

    for ours in files(&repository("crds"), "").into_iter().map(read) {
        let namesakes: Vec<_> = theirs.iter().filter(|(_, crd)| name(crd) == name(&ours)).collect();
        assert!(!namesakes.is_empty(), "upstream has no {}", name(&ours));
        for (file, theirs) in namesakes {
            let place = format!("{} in {}", name(&ours), file.display());
            let adds_columns = ours["spec"]["names"]["kind"] == "YurtCluster";
            let [ours, theirs] = [&ours, theirs].map(|crd| &crd["spec"]["versions"][0]);
            assert_covers(
                &ours["schema"]["openAPIV3Schema"],
                &theirs["schema"]["openAPIV3Schema"],
                &format!("{place}: "),
            );
            let (mut ours, theirs) = (columns(ours), columns(theirs));
            if adds_columns || theirs.is_empty() {
                ours.truncate(theirs.len());
            }
            assert_eq!(ours, theirs, "the columns of {place}");
        }
    }
}

#[test]
#[ignore = "needs a cluster and NODEWISE_PUBLIC_DATA; run hack/test"]
fn upstreams_yurt_clusters_are_accepted_unchanged_and_no_other_name_is() {
    release::deploy_defaults();
    // kubectl refuses a field that the schema lacks.
    let create = |text: &str| attempt("kubectl create --dry-run=server -o json -f -", text);
    let examples = files(&data("operator/examples-yurtcluster"), "yurtcluster");
    assert_eq!(examples.len(), 2);
    for file in examples {
        let stored: Value = serde_json::from_str(&create(&fs::read_to_string(&file).unwrap()).unwrap()).unwrap();
        let mut example = read(file);
        assert!(is_part_of(&example, &stored), "{example} became {stored}");

        example["metadata"]["name"] = "another".into();
        let complaint = create(&example.to_string()).unwrap_err();
        assert!(complaint.contains("must be named cluster"), "{complaint}");
    }
}

fn is_part_of(part: &Value, whole: &Value) -> bool {
    part.as_object().map_or(part == whole, |fields| fields.iter().all(|(key, value)| is_part_of(value, &whole[key])))
}
