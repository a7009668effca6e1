//! The bundle's directory, in the format `registry+v1`.

use std::collections::BTreeMap;

use crate::chart::{Chart, text};
use crate::csv::{self, PACKAGE};

/// The image's labels, which `metadata/annotations.yaml` must repeat.
const ANNOTATIONS: [(&str, &str); 7] = [
    ("operators.operatorframework.io.bundle.mediatype.v1", "registry+v1"),
    ("operators.operatorframework.io.bundle.manifests.v1", "manifests/"),
    ("operators.operatorframework.io.bundle.metadata.v1", "metadata/"),
    ("operators.operatorframework.io.bundle.package.v1", PACKAGE),
    ("operators.operatorframework.io.bundle.channels.v1", "alpha"),
    ("operators.operatorframework.io.bundle.channel.default.v1", "alpha"),
    // This and later ones. It is the first with Kubernetes 1.30.
    ("com.redhat.openshift.versions", "v4.17"),
];

/// Each file's content, by its path in the bundle.
pub fn all(chart: &Chart) -> anyhow::Result<BTreeMap<String, String>> {
    let annotations = BTreeMap::from([("annotations", BTreeMap::from(ANNOTATIONS))]);
    let labels = ANNOTATIONS.map(|(key, value)| format!("LABEL {key}={value}\n")).concat();
    let dockerfile = format!("FROM scratch\n\n{labels}\nCOPY manifests /manifests/\nCOPY metadata /metadata/\n");
    let mut files = BTreeMap::from([
        ("bundle.Dockerfile".to_owned(), dockerfile),
        ("metadata/annotations.yaml".to_owned(), serde_yaml::to_string(&annotations)?),
        (format!("manifests/{PACKAGE}.clusterserviceversion.yaml"), serde_yaml::to_string(&csv::build(chart)?)?),
    ]);
    for object in chart.crds.iter().chain(&chart.exporter_roles) {
        let (name, kind) = (text(object, "/metadata/name")?, text(object, "/kind")?.to_lowercase());
        anyhow::ensure!(!name.contains('/'), "{name} cannot be the name of a {kind}");
        files.insert(format!("manifests/{name}.{kind}.yaml"), serde_yaml::to_string(object)?);
    }
    Ok(files)
}
