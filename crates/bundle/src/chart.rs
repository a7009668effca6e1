//! The parts of the rendered chart that belong in a bundle.

use anyhow::{Context, bail, ensure};
use serde::Deserialize;
use serde_json::Value;

pub const GROUP: &str = "kepler.system.sustainable.computing.io";

#[derive(Debug)]
pub struct Chart {
    /// Those of the Kepler group. Edge support stays off, since nothing in OLM could refuse to uninstall it.
    pub crds: Vec<Value>,
    pub exporter_roles: Vec<Value>,
    /// The operator's, like the two below.
    pub deployment: Value,
    pub cluster_role: Value,
    pub role: Value,
}

impl Chart {
    pub fn parse(text: &str) -> anyhow::Result<Self> {
        let mut objects = Vec::new();
        for document in serde_yaml::Deserializer::from_str(text) {
            let mut object = Value::deserialize(document).context("the rendered chart is not YAML")?;
            forget_helm(&mut object);
            objects.push(object);
        }
        let of = |component: &str, kind: &str| -> Vec<Value> {
            let is_wanted = |object: &&Value| {
                object["kind"] == kind && object["metadata"]["labels"]["app.kubernetes.io/component"] == component
            };
            objects.iter().filter(is_wanted).cloned().collect()
        };
        // A second Role would be for a second namespace, which a bundle cannot express.
        let operators = |kind: &str| match <[Value; 1]>::try_from(of("operator", kind)) {
            Ok([object]) => Ok(object),
            Err(found) => bail!("the operator must have one {kind}, but the rendered chart has {}", found.len()),
        };
        let chart = Self {
            crds: objects.iter().filter(|object| object["spec"]["group"] == GROUP).cloned().collect(),
            exporter_roles: of("exporter", "ClusterRole"),
            deployment: operators("Deployment")?,
            cluster_role: operators("ClusterRole")?,
            role: operators("Role")?,
        };
        ensure!(!chart.crds.is_empty(), "the rendered chart has no CRD of {GROUP}; pass --include-crds to Helm");
        ensure!(!chart.exporter_roles.is_empty(), "the rendered chart has no ClusterRole for the exporter");
        Ok(chart)
    }
}

/// The string at a JSON pointer.
pub fn text<'a>(object: &'a Value, pointer: &str) -> anyhow::Result<&'a str> {
    object.pointer(pointer).and_then(Value::as_str).with_context(|| format!("a {} has no {pointer}", object["kind"]))
}

fn forget_helm(object: &mut Value) {
    for (parent, key) in [
        ("/metadata/labels", "app.kubernetes.io/managed-by"),
        ("/spec/template/metadata/labels", "app.kubernetes.io/managed-by"),
        ("/metadata/annotations", "helm.sh/resource-policy"),
    ] {
        if let Some(Value::Object(map)) = object.pointer_mut(parent) {
            map.remove(key);
        }
    }
}
