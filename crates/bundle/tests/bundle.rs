//! `hack/bundle`, against the chart that it starts from.

#![cfg(test)]

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use nodewise_api_kepler::{GROUP, KEPLER_NAME, Kepler, KeplerInternal, POWER_MONITOR_NAME, PowerMonitor};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tempfile::TempDir;

const PROGRAM: &str = env!("CARGO_BIN_EXE_nodewise-bundle");
const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");
const VERSION: &str = env!("CARGO_PKG_VERSION");
const IMAGE: &str = "example.com:5000/team/nodewise:12";
const CSV: &str = "manifests/nodewise.clusterserviceversion.yaml";

fn output(command: &mut Command) -> String {
    let output = command.current_dir(ROOT).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn bundle(image: &str) -> TempDir {
    let directory = tempfile::tempdir().unwrap();
    output(
        Command::new(format!("{ROOT}/hack/bundle")).env("NODEWISE_BUNDLE", PROGRAM).arg(image).arg(directory.path()),
    );
    directory
}

fn read(directory: impl AsRef<Path>, name: &str) -> Value {
    serde_yaml::from_str(&std::fs::read_to_string(directory.as_ref().join(name)).unwrap()).unwrap()
}

fn chart(flags: &str) -> String {
    let line = format!("template nodewise charts/nodewise --kube-version 1.30.0 --set image.repository=a/b {flags}");
    output(Command::new("helm").args(line.split_whitespace()))
}

fn annotation(csv: &Value, name: &str) -> Value {
    serde_json::from_str(csv["metadata"]["annotations"][name].as_str().unwrap()).unwrap()
}

fn is_part_of(part: &Value, whole: &Value) -> bool {
    part.as_object().map_or(part == whole, |fields| fields.iter().all(|(key, value)| is_part_of(value, &whole[key])))
}

/// A field that the type lacks would be dropped silently, so the example must come back whole.
fn assert_parses_as<K: Serialize + DeserializeOwned>(example: &Value) {
    let parsed = serde_json::to_value(serde_json::from_value::<K>(example.clone()).unwrap()).unwrap();
    assert!(is_part_of(example, &parsed), "{example} became {parsed}");
}

#[test]
#[ignore = "needs Helm; run hack/test"]
fn the_rights_and_crds_are_those_of_a_default_install() {
    let (bundle, chart) = (bundle(IMAGE), chart(""));
    let objects: Vec<_> =
        serde_yaml::Deserializer::from_str(&chart).map(|document| Value::deserialize(document).unwrap()).collect();
    let rules = |kind: &str, name: &str| {
        &objects.iter().find(|object| object["kind"] == kind && object["metadata"]["name"] == name).unwrap()["rules"]
    };
    let install = &read(&bundle, CSV)["spec"]["install"]["spec"];
    let account = &install["deployments"][0]["spec"]["template"]["spec"]["serviceAccountName"];
    for (field, kind) in [("clusterPermissions", "ClusterRole"), ("permissions", "Role")] {
        assert_eq!(install[field], json!([{"serviceAccountName": account, "rules": rules(kind, "nodewise-operator")}]));
    }
    for name in ["nodewise-exporter", "nodewise-exporter-tokens"] {
        let role = read(&bundle, &format!("manifests/{name}.clusterrole.yaml"));
        assert_eq!(&role["rules"], rules("ClusterRole", name));
        assert!(!role.to_string().to_lowercase().contains("helm"), "{role}");
    }
    for name in ["keplers", "powermonitors", "keplerinternals"].map(|plural| format!("{plural}.{GROUP}")) {
        let crd = read(&bundle, &format!("manifests/{name}.customresourcedefinition.yaml"));
        assert_eq!(crd, read(ROOT, &format!("crds/{name}.yaml")));
    }
    assert!(!install.to_string().contains("--edge"));
    assert_eq!(std::fs::read_dir(bundle.path().join("manifests")).unwrap().count(), 6);
}

#[test]
#[ignore = "needs Helm; run hack/test"]
fn it_installs_into_one_namespace_needs_nothing_else_and_has_examples_that_parse() {
    let bundle = bundle(IMAGE);
    let csv = read(&bundle, CSV);
    let spec = &csv["spec"];
    assert_eq!(csv["metadata"]["name"], format!("nodewise.v{VERSION}"));
    let modes = spec["installModes"].as_array().unwrap().iter().filter(|mode| mode["supported"] == true);
    assert_eq!(modes.map(|mode| &mode["type"]).collect::<Vec<_>>(), ["OwnNamespace"]);
    assert!(spec["customresourcedefinitions"]["required"].is_null() && spec["webhookdefinitions"].is_null());
    assert_eq!(spec["customresourcedefinitions"]["owned"].as_array().unwrap().len(), 3);
    let internal = annotation(&csv, "operators.operatorframework.io/internal-objects");
    assert_eq!(internal, json!([format!("keplerinternals.{GROUP}")]));

    let suggested = &annotation(&csv, "operatorframework.io/suggested-namespace-template")["metadata"];
    assert_eq!(suggested["name"], "power-monitor");
    assert_eq!(suggested["labels"]["pod-security.kubernetes.io/enforce"], "privileged");
    // The user may choose another namespace, and OpenShift chooses the UID.
    let pod = &spec["install"]["spec"]["deployments"][0]["spec"]["template"]["spec"];
    assert!(!pod.to_string().contains("namespace"), "{pod}");
    assert_eq!(pod["securityContext"], json!({"seccompProfile": {"type": "RuntimeDefault"}}));

    let [monitor, kepler, internal]: [Value; 3] = serde_json::from_value(annotation(&csv, "alm-examples")).unwrap();
    assert_parses_as::<PowerMonitor>(&monitor);
    assert_parses_as::<Kepler>(&kepler);
    assert_parses_as::<KeplerInternal>(&internal);
    assert_eq!([&monitor["metadata"]["name"], &kepler["metadata"]["name"]], [POWER_MONITOR_NAME, KEPLER_NAME]);

    let dockerfile = std::fs::read_to_string(bundle.path().join("bundle.Dockerfile")).unwrap();
    let labels = dockerfile.lines().filter_map(|line| line.strip_prefix("LABEL ")?.split_once('='));
    assert_eq!(read(&bundle, "metadata/annotations.yaml"), json!({"annotations": labels.collect::<Value>()}));
}

#[test]
#[ignore = "needs Helm; run hack/test"]
fn an_image_may_have_a_port_a_tag_or_a_digest() {
    let digest = format!("@sha256:{}", "0".repeat(64));
    for (given, wanted) in [
        (IMAGE.to_owned(), IMAGE.to_owned()),
        (format!("a.io:5000/b{digest}"), format!("a.io:5000/b:{VERSION}{digest}")),
    ] {
        let spec = &read(bundle(&given), CSV)["spec"];
        let container = &spec["install"]["spec"]["deployments"][0]["spec"]["template"]["spec"]["containers"][0];
        assert_eq!([&container["image"], &spec["relatedImages"][0]["image"]], [&json!(wanted); 2]);
        assert!(
            container["env"].as_array().unwrap().contains(&json!({"name": "RELATED_IMAGE_KEPLER", "value": wanted}))
        );
        assert!(!container["args"].to_string().contains("--kepler.image="), "the flag would override the variable");
    }
}

#[test]
#[ignore = "needs Helm; run hack/test"]
fn a_chart_that_no_bundle_can_express_is_refused_and_nothing_is_written() {
    for (input, wanted) in [
        (String::new(), "must have one Deployment"),
        ("a: [".to_owned(), "is not YAML"),
        (chart(""), "pass --include-crds"),
        (chart("--set operator.namespaces={more}"), "must have one Role, but the rendered chart has 2"),
    ] {
        let directory = tempfile::tempdir().unwrap();
        let mut child =
            Command::new(PROGRAM).arg(directory.path()).stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
        let output = child.wait_with_output().unwrap();
        let complaint = String::from_utf8_lossy(&output.stderr);
        assert!(!output.status.success() && complaint.contains(wanted), "{complaint}");
        assert_eq!(std::fs::read_dir(directory.path()).unwrap().count(), 0);
    }
}
