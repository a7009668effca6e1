//! The `PowerMonitor` facade, in the security mode `rbac`.

use serde_json::{Value, json};

use super::exporter::{self, roll_out};
use super::status::{self, wait_for};
use super::{apply_file, apply_resource, delete_without_a_trace, deploy_without_a_facade};
use crate::cli::top::top;
use crate::support::{Temporary, attempt, eventually, eventually_equal, exists, get, nodes, release, run, run_with};

const MONITOR: &str = "powermonitor power-monitor";
const USERS_OBJECTS: &str = "-n power-monitor secret/users configmap/users serviceaccount/allowed serviceaccount/other";
const SERVICE_NAME: &str = "power-monitor.power-monitor.svc";

/// The status and the body of a pod's answer to a client that trusts only the operator's CA, and asks for the
/// Service's name. It runs on the pod's node: with kind, pods cannot be reached from outside.
fn scrape(pod: &Value, scheme: &str, token: Option<&str>) -> Result<(u16, String), String> {
    let encoded = get("-n power-monitor secret power-monitor-tls")["data"]["ca.crt"].take();
    let authority = run_with("base64 --decode", encoded.as_str().unwrap());
    let [node, address] = [&pod["spec"]["nodeName"], &pod["status"]["podIP"]].map(|field| field.as_str().unwrap());
    let bearer = token.map(|token| format!("--oauth2-bearer {token}")).unwrap_or_default();
    let line = format!(
        "hack/cluster node {node} curl --silent --show-error --max-time 60 --noproxy * --cacert /dev/stdin {bearer} \
         --connect-to ::{address}: --write-out %{{http_code}} {scheme}://{SERVICE_NAME}:8443/metrics"
    );
    let mut body = attempt(&line, &authority)?;
    Ok((body.split_off(body.len() - 3).parse().unwrap(), body))
}

fn token(account_and_flags: &str) -> String {
    run(&format!("kubectl -n power-monitor create token {account_and_flags}"))
}

fn assert_only_the_allowed_account_gets_metrics(pod: &Value) {
    assert_eq!(pod["spec"]["containers"].as_array().unwrap().len(), 1);
    let audience = format!("--audience {SERVICE_NAME}");
    for (who, token, wanted) in [
        ("the allowed account", Some(token("allowed")), 200),
        ("the same, for the Service", Some(token(&format!("allowed {audience}"))), 200),
        ("the same, for someone else", Some(token("allowed --audience elsewhere")), 401),
        ("another account", Some(token("other")), 403),
        ("the same, for the Service", Some(token(&format!("other {audience}"))), 403),
        ("a bad token", Some("bad".to_owned()), 401),
        ("no token", None, 401),
    ] {
        let (status, body) = scrape(pod, "https", token.as_deref()).unwrap();
        assert_eq!((status, body.contains("kepler_build_info")), (wanted, wanted == 200), "{who}");
    }
    let (status, body) = scrape(pod, "http", Some(&token("allowed"))).unwrap();
    assert_eq!((status, body.contains("kepler_")), (400, false), "without TLS");
    exporter::metrics(pod, 28282).unwrap_err();
}

fn assert_top_gets_in_only_with_the_allowed_account() {
    eventually(|| match top("nodes --service-account power-monitor/allowed --no-headers") {
        (true, rows, _) if rows.lines().count() == nodes::names().len() => Ok(()),
        (_, _, complaint) => Err(complaint),
    });
    for (flags, wanted) in
        [("", "pass --service-account"), ("--service-account power-monitor/other", "refuses the token")]
    {
        eventually(|| match top(&format!("nodes {flags}")) {
            (false, _, complaint) if complaint.contains(wanted) => Ok(()),
            found => Err(format!("{found:?}")),
        });
    }
}

fn apply_config(zone: &str) {
    let config = format!("dev: {{fake-cpu-meter: {{enabled: true, zones: [{zone}]}}}}");
    apply_file("ConfigMap", "power-monitor", "users", ("config.yaml", &config));
}

fn wait_for_zone(pod: &Value, zone: &str) {
    let (token, label) = (token("allowed"), format!(r#"zone="{zone}""#));
    let is_up = || exporter::value(&scrape(pod, "https", Some(&token)).unwrap().1, "nodewise_meter_up", &label);
    eventually_equal(is_up, &Some(1.0));
}

#[test]
#[ignore = "needs a cluster; run hack/test"]
fn a_power_monitor_admits_one_account_follows_its_config_and_leaves_what_is_the_users() {
    deploy_without_a_facade();
    let users = (Temporary::new(MONITOR), Temporary::new(USERS_OBJECTS));
    for account in ["allowed", "other"] {
        run(&format!("kubectl -n power-monitor create serviceaccount {account}"));
    }

    println!("the ConfigMap is missing, and then the Secret");
    let deployment = json!({
        "security": {"mode": "rbac", "allowedSANames": ["power-monitor:allowed"]},
        "secrets": [{"name": "users", "mountPath": "/etc/kepler/secrets/users"}],
    });
    let spec = json!({"kepler": {"deployment": deployment, "config": {"additionalConfigMaps": [{"name": "users"}]}}});
    apply_resource("PowerMonitor", "power-monitor", Some(spec));
    wait_for(MONITOR, "Reconciled", "False ReconcileError", &["ConfigMap", "power-monitor/users"]);
    apply_config("package");
    wait_for(MONITOR, "Available", "Degraded SecretNotFound", &["Secret", "power-monitor/users"]);
    apply_file("Secret", "power-monitor", "users", ("note", "the user's own"));
    status::wait_until_available(MONITOR);
    assert_eq!(get(MONITOR)["status"]["kepler"]["numberAvailable"], nodes::names().len());
    status::wait_for_events(MONITOR, &["Warning SecretNotFound", "Normal DaemonSetReady"]);

    let pod = &exporter::pods(MONITOR)[0];
    assert_only_the_allowed_account_gets_metrics(pod);
    wait_for_zone(pod, "package");
    assert_top_gets_in_only_with_the_allowed_account();

    println!("the ConfigMap changes");
    for pod in roll_out(MONITOR, || apply_config("dram")) {
        wait_for_zone(&pod, "dram");
    }

    println!("the PowerMonitor is deleted");
    delete_without_a_trace(MONITOR);
    assert!(!exists("-n power-monitor secret power-monitor-tls"));
    assert_eq!(run(&format!("kubectl get {USERS_OBJECTS} -o name")).lines().count(), 4);
    let namespace = get("namespace power-monitor");
    assert_eq!(
        (&namespace["status"]["phase"], &namespace["metadata"]["ownerReferences"]),
        (&json!("Active"), &Value::Null)
    );
    drop(users);
    release::deploy_defaults();
}
