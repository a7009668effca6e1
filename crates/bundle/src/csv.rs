//! The `ClusterServiceVersion`, from which OLM makes the operator's Deployment, account and rights.

use anyhow::Context;
use serde_json::{Value, json};

use crate::chart::{Chart, GROUP, text};
use crate::descriptors;

pub const PACKAGE: &str = "nodewise";

const DESCRIPTION: &str = "\
Runs an exporter on each node, which tells Prometheus how much energy the node and its workloads use.

Create a **PowerMonitor** named `power-monitor`, or a **Kepler** named `kepler` to keep the dashboards of Kepler 0.7 \
working. The exporter runs in the operator's namespace, whose Pod Security level must be `privileged`.

Delete that resource before you uninstall the operator.
";

pub fn build(chart: &Chart) -> anyhow::Result<Value> {
    let deployment = &chart.deployment;
    let version = text(deployment, "/metadata/labels/app.kubernetes.io~1version")?;
    let image = text(deployment, "/spec/template/spec/containers/0/image")?;
    let account = text(deployment, "/spec/template/spec/serviceAccountName")?;
    let namespace = text(deployment, "/metadata/namespace")?;
    let owned = chart.crds.iter().map(descriptors::describe).collect::<anyhow::Result<Vec<_>>>()?;
    let internal: Value = owned.iter().filter(|crd| crd.is_internal).map(|crd| crd.entry["name"].clone()).collect();

    // In any other mode OLM would turn the Role, and so the right to read Secrets, into a right in more namespaces.
    let modes = ["OwnNamespace", "SingleNamespace", "MultiNamespace", "AllNamespaces"]
        .map(|mode| json!({"type": mode, "supported": mode == "OwnNamespace"}));
    let install = json!({
        "clusterPermissions": [{"serviceAccountName": account, "rules": chart.cluster_role["rules"]}],
        "permissions": [{"serviceAccountName": account, "rules": chart.role["rules"]}],
        "deployments": [{
            "name": text(deployment, "/metadata/name")?,
            "label": deployment["metadata"]["labels"],
            "spec": with_related_image(deployment["spec"].clone())?,
        }],
    });
    Ok(json!({
        "apiVersion": "operators.coreos.com/v1alpha1",
        "kind": "ClusterServiceVersion",
        "metadata": {
            "name": format!("{PACKAGE}.v{version}"),
            "annotations": {
                "alm-examples": format!("{:#}", examples(image, namespace)),
                "capabilities": "Basic Install",
                "categories": "Monitoring",
                "containerImage": image,
                "description": "Exports the energy use of nodes and workloads",
                "operatorframework.io/suggested-namespace": namespace,
                "operatorframework.io/suggested-namespace-template": privileged(namespace).to_string(),
                "operators.operatorframework.io/internal-objects": internal.to_string(),
            },
        },
        "spec": {
            "displayName": "Nodewise",
            "description": DESCRIPTION,
            "keywords": ["energy", "kepler", "power", "prometheus"],
            "provider": {"name": "Nodewise"},
            "maturity": "alpha",
            "version": version,
            "minKubeVersion": "1.30.0",
            "installModes": modes,
            "install": {"strategy": "deployment", "spec": install},
            // None is required. For the ServiceMonitor's, OLM would install a second Prometheus Operator.
            "customresourcedefinitions": {"owned": owned.into_iter().map(|crd| crd.entry).collect::<Value>()},
            "relatedImages": [{"name": "kepler", "image": image}],
        },
    }))
}

/// Moves the exporter's image from its flag to its variable, which tools that pin images and a Subscription can change.
fn with_related_image(mut spec: Value) -> anyhow::Result<Value> {
    let image_of = |arg: &Value| Some(arg.as_str()?.strip_prefix("--kepler.image=")?.to_owned());
    let args = container_list(&mut spec, "args")?;
    let image = args.iter().find_map(image_of).context("the operator has no --kepler.image")?;
    args.retain(|arg| image_of(arg).is_none());
    container_list(&mut spec, "env")?.push(json!({"name": "RELATED_IMAGE_KEPLER", "value": image}));
    Ok(spec)
}

fn container_list<'a>(spec: &'a mut Value, field: &str) -> anyhow::Result<&'a mut Vec<Value>> {
    let list = spec.pointer_mut(&format!("/template/spec/containers/0/{field}")).and_then(Value::as_array_mut);
    list.with_context(|| format!("the operator's container has no {field}"))
}

fn privileged(namespace: &str) -> Value {
    // Without the second label, OpenShift would set the first by itself.
    let labels = json!({"pod-security.kubernetes.io/enforce": "privileged", "security.openshift.io/scc.podSecurityLabelSync": "false"});
    json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace, "labels": labels}})
}

/// What the console's forms start from.
fn examples(image: &str, namespace: &str) -> Value {
    let levels = ["node", "container", "pod"];
    [
        ("PowerMonitor", "power-monitor", json!({"kepler": {"config": {"metricLevels": levels, "sampleRate": "5s"}}})),
        ("Kepler", "kepler", json!({"exporter": {"metricLevels": levels, "deployment": {"port": 9103}}})),
        ("KeplerInternal", "experiment", json!({"exporter": {"deployment": {"image": image, "namespace": namespace}}})),
    ]
    .into_iter()
    .map(|(kind, name, spec)| {
        json!({"apiVersion": format!("{GROUP}/v1alpha1"), "kind": kind, "metadata": {"name": name}, "spec": spec})
    })
    .collect()
}
