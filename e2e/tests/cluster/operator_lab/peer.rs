//! A takeover from upstream's real operators. `NODEWISE_KEPLER_OPERATOR_OLD` names the binary of v0.17.0, and
//! `NODEWISE_KEPLER_OPERATOR_NEW` that of v0.24.0.

use std::process::Command;
use std::time::Duration;

use super::kinds::{PROMETHEUS, apply_our_crds, replace_crd};
use super::lab::Lab;
use super::process::Process;
use super::resources::{create, equal, soon, wait_for_field};
use super::takeover::installation::{Installation, THEIR_IMAGE};
use super::takeover::{Before, start_ours};
use super::tap::is_about_the_lease;
use crate::public_data::{data, read};
use crate::support::list;

/// It learns its Lease's namespace only from a pod's file, so it gets that in a mount namespace of its own.
const AS_IF_IN_A_POD: &str = r#"place=/var/run/secrets/kubernetes.io/serviceaccount
mount -t tmpfs none /var/run && mkdir -p $place && printf theirs >$place/namespace && exec "$0" "$@""#;

fn start_upstream(variable: &str, image_flag: &str) -> Process {
    Process::spawn(
        Command::new("unshare")
            .args(["--mount", "--propagation=private", "sh", "-c", AS_IF_IN_A_POD])
            .arg(std::env::var_os(variable).unwrap())
            .args(["--leader-elect", "--metrics-bind-address=0", "--health-probe-bind-address=127.0.0.1:0"])
            .args(["--kepler.image", image_flag].map(|flag| format!("{flag}={THEIR_IMAGE}")))
            .env("ENABLE_WEBHOOKS", "false"),
    )
}

fn install_crds(files: &[&str]) {
    for file in files {
        replace_crd(&read(data(&format!("operator/crds/{file}.yaml"))));
    }
}

fn take_over(lab: &Lab, upstream: Process, installations: &[Installation]) {
    for each in installations {
        create(std::slice::from_ref(&each.facade));
        let status = if each.facade["kind"] == "Kepler" { "/status/exporter" } else { "/status" };
        wait_for_field(&each.what(), &format!("{status}/conditions/0/reason"), &"ReconcileSuccess".into());
    }
    let before = Before::note(installations);

    apply_our_crds();
    let _ours = start_ours(lab);
    soon(|| equal(&list("events -A --field-selector reason=RivalOperator").is_empty(), &false));
    // Longer than a Lease lasts, so ours has seen that theirs is renewed.
    std::thread::sleep(Duration::from_secs(20));
    let mut writes = lab.tap.take().writes;
    writes.retain(|write| !is_about_the_lease(write) && !write.ends_with("/events"));
    assert_eq!(writes, [""; 0]);

    upstream.terminate();
    assert!(before.assert_taken_over(lab).into_iter().all(|is_adopted| is_adopted));
    before.delete_facades();
    before.assert_only_the_users_objects_remain(lab);
    lab.assert_nothing_was_forbidden();
}

#[test]
#[ignore = "needs a cluster, NODEWISE_PUBLIC_DATA and NODEWISE_KEPLER_OPERATOR_OLD; run hack/test"]
fn ours_waits_for_v0_17_and_takes_over_both_of_its_kinds() {
    let lab = Lab::new(&[PROMETHEUS]);
    install_crds(&["keplers-v0.17.0", "keplerinternals-v0.17.0"]);
    let upstream = start_upstream("NODEWISE_KEPLER_OPERATOR_OLD", "--kepler-reboot.image");
    take_over(
        &lab,
        upstream,
        &[Installation::kepler("kepler-operator"), Installation::plain_power_monitor("power-monitor")],
    );
}

#[test]
#[ignore = "needs a cluster, NODEWISE_PUBLIC_DATA and NODEWISE_KEPLER_OPERATOR_NEW; run hack/test"]
fn ours_waits_for_v0_24_and_takes_over_from_its_sidecar() {
    let lab = Lab::new(&[PROMETHEUS]);
    install_crds(&["powermonitors-v0.24.0"]);
    let upstream = start_upstream("NODEWISE_KEPLER_OPERATOR_NEW", "--kube-rbac-proxy.image");
    take_over(&lab, upstream, &[Installation::power_monitor("power-monitor")]);
}
