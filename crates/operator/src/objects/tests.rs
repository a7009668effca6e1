use serde_json::{Value, json};

use super::daemon_set::Secrets;
use super::*;
use crate::args::Settings;

fn exporter(mut spec: Value) -> Exporter {
    spec["deployment"]["image"] = "image".into();
    spec["deployment"]["namespace"] = "n".into();
    let internal = json!({"metadata": {"name": "e", "uid": "1"}, "spec": {"exporter": spec}});
    Exporter::new(&serde_json::from_value(internal).unwrap(), &Platform::default()).unwrap()
}

fn daemon_set(exporter: &Exporter, layer: &str, secrets: &Secrets, live: Option<&DynamicObject>) -> DynamicObject {
    let config = config::build(exporter, &[("layer", layer)]).unwrap();
    let settings = Settings { pull_secrets: vec!["a".to_owned()], ..Settings::default() };
    let mut body = daemon_set::build(exporter, &settings, &config, secrets, live).body;
    body["metadata"] = json!({});
    serde_json::from_value(body).unwrap()
}

fn pod(spec: Value, layer: &str) -> Value {
    daemon_set(&exporter(spec), layer, &Secrets::new(), None).data["spec"]["template"]["spec"].take()
}

fn file(spec: Value, layer: &str) -> Result<Value, String> {
    let config = config::build(&exporter(spec), &[("layer", layer)]).map_err(|error| error.to_string())?;
    Ok(serde_yaml::from_str(config.object.body["data"][config::KEY].as_str().unwrap()).unwrap())
}

#[test]
fn the_spec_reaches_the_pod() {
    let (affinity, resources) = (json!({"nodeAffinity": {}}), json!({"limits": {"memory": "1Gi"}}));
    let deployment = json!({
        "port": 9000, "nodeSelector": {"a": "b"}, "tolerations": [], "affinity": affinity, "resources": resources,
        "priorityClassName": "high", "imagePullSecrets": [{"name": "b"}, {"name": "a"}],
    });
    let pod = pod(json!({"deployment": deployment}), "");
    assert_eq!(pod["nodeSelector"], json!({"a": "b", "kubernetes.io/os": "linux"}));
    assert_eq!(
        [&pod["tolerations"], &pod["affinity"], &pod["priorityClassName"]],
        [&json!([]), &affinity, &json!("high")]
    );
    assert_eq!(pod["imagePullSecrets"], json!([{"name": "a"}, {"name": "b"}]));
    assert_eq!(pod["containers"][0]["resources"], resources);
    assert_eq!(pod["containers"][0]["ports"][0]["containerPort"], 9000);
    assert_eq!(pod["containers"][0]["args"][1], "--web.listen-address=:9000");
}

#[test]
fn only_process_series_bring_the_right_to_inspect_processes() {
    for (levels, wanted) in
        [(json!([]), json!(["BPF", "PERFMON"])), (json!(["process"]), json!(["BPF", "PERFMON", "SYS_PTRACE"]))]
    {
        let spec = json!({"metricLevels": levels});
        assert_eq!(openshift::constraints(&exporter(spec.clone())).body["allowedCapabilities"], wanted);
        let security = pod(spec, "")["containers"][0]["securityContext"].take();
        assert_eq!(security["capabilities"], json!({"add": wanted, "drop": ["ALL"]}));
    }
}

#[test]
fn a_config_map_can_neither_overrule_the_resource_nor_lift_its_protection() {
    let spec = json!({"config": {"logLevel": "warn"}, "deployment": {"security": {"mode": "rbac"}}});
    let layer = "log: {level: debug, format: json}\nweb: {configFile: /mine}\nhost: {sysfs: /mine}\n\
                 nodewise: {auth: {enabled: false, serviceAccounts: ['a:b']}}";
    let file = file(spec, layer).unwrap();
    assert_eq!(file["log"], json!({"level": "warn", "format": "json"}));
    assert_eq!([&file["web"]["configFile"], &file["host"]["sysfs"]], ["/etc/kepler/web.yaml", "/host/sys"]);
    assert_eq!(file["nodewise"]["auth"], json!({"enabled": true, "serviceAccounts": [], "audiences": ["e.n.svc"]}));
}

#[test]
fn a_new_total_is_held_until_a_slow_prometheus_has_seen_it() {
    let hold = |interval: &str, layer| {
        file(json!({"serviceMonitor": {"interval": interval}}), layer).unwrap()["nodewise"]["totals"]["hold"].take()
    };
    assert_eq!([hold("1m", ""), hold("2m", "")], [Value::Null, json!("150s")]);
    assert_eq!(hold("2m", "nodewise: {totals: {hold: 200s}}"), "200s");
}

#[test]
fn a_value_that_would_end_the_exporter_is_refused_by_its_key() {
    for (spec, key) in [
        (json!({"config": {"logLevel": "loud"}}), "log.level"),
        (json!({"redfish": {"secretRef": "s", "probeInterval": "soon"}}), "redfish.interval"),
        (json!({"deployment": {"security": {"mode": "rbac", "allowedSANames": ["no-colon"]}}}), "serviceAccounts"),
    ] {
        let message = file(spec, "").unwrap_err();
        assert!(message.contains(key), "{message}");
    }
}

#[test]
fn probes_speak_what_the_exporter_speaks() {
    let probe = |spec, layer| pod(spec, layer)["containers"][0]["livenessProbe"].take();
    assert_eq!(probe(json!({}), "")["httpGet"]["scheme"], "HTTP");
    assert_eq!(probe(json!({"deployment": {"security": {"mode": "rbac"}}}), "")["httpGet"]["scheme"], "HTTPS");
    assert_eq!(probe(json!({}), "web: {configFile: /mine}")["tcpSocket"], json!({"port": "http"}));
}

#[test]
fn a_changed_secret_or_config_replaces_the_pods_and_a_deleted_secret_does_not() {
    let exporter = exporter(json!({"deployment": {"secrets": [{"name": "s", "mountPath": "/s"}]}}));
    let holding = |password: &str| {
        let secret = json!({"metadata": {"uid": "2"}, "data": {"password": password}});
        Secrets::from([("s".to_owned(), serde_json::from_value(secret).unwrap())])
    };
    let live = daemon_set(&exporter, "", &holding("a"), None);
    let changes = |layer, secrets| daemon_set(&exporter, layer, &secrets, Some(&live)) != live;
    assert!(changes("", holding("b")) && changes("log: {format: json}", holding("a")));
    assert!(!changes("# a comment", holding("a")) && !changes("", Secrets::new()));
}
