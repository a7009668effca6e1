//! Takeovers after which upstream's exporter must not run on, and an uninstall that comes before one.

use std::fs;

use serde_json::{Value, json};
use tempfile::NamedTempFile;

use super::installation::Installation;
use super::{both_generations, start_ours};
use crate::operator_lab::kinds::PROMETHEUS;
use crate::operator_lab::lab::{Lab, assert_is_safe, documents, inventory};
use crate::operator_lab::process::program;
use crate::operator_lab::reader::{get, list};
use crate::operator_lab::resources::{POWER_MONITOR, assert_says, equal, soon, wait_for};
use crate::support::{attempt, run, run_with};

#[test]
#[ignore = "needs a cluster; run hack/test"]
fn of_two_exporters_on_the_same_nodes_only_the_older_is_left() {
    let lab = Lab::new(&[PROMETHEUS]);
    let mut installations = both_generations();
    installations[0].facade["spec"] = json!({"exporter": {}});
    installations.iter().for_each(Installation::leave_behind);
    let _operator = start_ours(&lab);
    wait_for(POWER_MONITOR, "Reconciled=False NodesAlreadyMetered");
    let [older, newer] = &installations;
    lab.wait_for_exactly(&(&(&older.objects_afterwards() | &newer.users_objects) | &inventory([POWER_MONITOR])));
    assert_is_safe(newer.namespace);
}

#[test]
#[ignore = "needs a cluster; run hack/test"]
fn a_takeover_into_another_namespace_ends_upstreams_exporter_though_a_secret_stayed_behind() {
    let lab = Lab::new(&[PROMETHEUS]);
    let mut installation = Installation::plain_power_monitor("power-monitor");
    installation.facade["spec"]["kepler"]["deployment"]["secrets"] = json!([{"name": "mine", "mountPath": "/mine"}]);
    installation.leave_behind();
    let _operator = lab.start(&["--deployment-namespace=ours", "--watch-namespaces=power-monitor"]);
    assert_says(&wait_for(POWER_MONITOR, "Available=Degraded SecretNotFound"), "ours/mine");
    let places =
        || list("daemonsets", "").map(|all| all.iter().map(|each| each["metadata"]["namespace"].clone()).collect());
    soon(|| equal(&places()?, &vec![json!("ours")]));
    assert!(installation.users_objects.is_subset(&lab.objects()));
    assert_is_safe("power-monitor");
}

#[test]
#[ignore = "needs a cluster; run hack/test"]
fn the_uninstall_job_frees_any_namespace_before_it_releases_its_owner() {
    let _lab = Lab::new(&[PROMETHEUS]);
    let installations = [Installation::kepler("elsewhere"), Installation::power_monitor("theirs")];
    installations.iter().for_each(Installation::leave_behind);

    let mut rights = documents(&run("helm template lab charts/nodewise -n ours --kube-version 1.34.0 \
         --set image.repository=none --show-only templates/hooks/retire.yaml"));
    rights.retain(|object| object["kind"] != "Job");
    run_with("kubectl apply -f -", &json!({"apiVersion": "v1", "kind": "List", "items": rights}).to_string());
    let mut config: Value = serde_json::from_str(&run("kubectl config view --raw --minify -o json")).unwrap();
    config["users"][0]["user"] = json!({"token": run("kubectl -n ours create token lab-nodewise-retire")});
    config["contexts"][0]["context"]["namespace"] = "ours".into();
    let kubeconfig = NamedTempFile::new().unwrap();
    fs::write(&kubeconfig, config.to_string()).unwrap();
    let (program, kubeconfig) = (program(), kubeconfig.path().display());
    let line = format!(
        "{} retire --kubeconfig {kubeconfig} --release lab --deployment lab-nodewise-operator",
        program.display()
    );
    // New rights take a moment.
    soon(|| attempt(&line, ""));

    for each in &installations {
        assert_is_safe(each.namespace);
        assert_eq!(get(&each.what())["metadata"]["finalizers"], Value::Null);
    }
}
