//! Whatever is wrong with a hub or a host, the node keeps a working kubelet, and the status tells why.

use serde_json::{Value, json};

use super::host::{HOSTS, Host, KUBEADM, PLAIN, Route, on_both};
use super::resource::{assert_message, declare, spec, wait_for};
use super::site::{Site, Workloads};

/// Short, since the tests wait for it to run out, but enough for what must succeed on a busy machine.
const TIMEOUT_SECONDS: u32 = 20;

#[test]
#[ignore = "needs a cluster; run hack/test"]
fn a_hub_that_does_not_work_is_rolled_back_and_stops_the_rollout() {
    let (site, workloads) = (Site::new(), Workloads::start());

    println!("the hub exits, so the second node is never tried");
    let kubelets = on_both(|host| host.pid("kubelet"));
    let mut one_by_one = with_faults(spec(&HOSTS, &[]), "exit", "exit");
    one_by_one["rollout"]["maxUnavailable"] = 1.into();
    declare(&one_by_one);
    let status = wait_for("Failed", ["Failed", "Pending"]);
    assert_eq!(status["failureReason"], "RolloutStopped");
    assert_message(&status, KUBEADM, "the test double was told to exit");
    on_both(|host| site.assert_original(host));
    assert_eq!(on_both(|host| host.pid("kubelet")), kubelets);

    fail_both(&site, KUBEADM, PLAIN);
    site.revert();
    workloads.assert_undisturbed();
}

/// One node's hub never gets ready, and the other's is ready but relays nothing.
pub fn fail_both(site: &Site, unready: Host, mute: Host) {
    println!("the hub of {unready} never gets ready, and that of {mute} drops the kubelet's traffic");
    let kubelets = [unready, mute].map(|host| host.pid("kubelet"));
    declare(&with_faults(spec(&[unready], &[mute]), "never-ready", "drop-traffic"));
    let status = wait_for("Failed", ["Failed", "Failed"]);
    assert_message(&status, unready, "the test double was told never to get ready");
    assert_message(&status, mute, "the kubelet does not work through the hub");
    on_both(|host| site.assert_original(host));
    assert_eq!(unready.pid("kubelet"), kubelets[0], "a kubelet was restarted for a hub that was not ready");
    assert_ne!(mute.pid("kubelet"), kubelets[1], "the kubelet was never redirected, so nothing was rolled back");
}

pub fn with_faults(mut spec: Value, edge: &str, cloud: &str) -> Value {
    let hub = |fault| json!({"extraArgs": {"double-fault": fault}});
    spec["yurtHub"] = json!({"edge": hub(edge), "cloud": hub(cloud)});
    spec["rollout"]["timeoutSeconds"] = TIMEOUT_SECONDS.into();
    spec
}

#[test]
#[ignore = "needs a cluster; run hack/test"]
fn a_kubelet_behind_a_wrapper_script_is_refused_and_left_as_it_is() {
    let _wrapped = Wrapped::start();
    let (site, kubelet) = (Site::new(), PLAIN.pid("kubelet"));
    declare(&spec(&[PLAIN], &[]));
    assert_message(&wait_for("Failed", ["", "Refused"]), PLAIN, Wrapped::SCRIPT);
    site.assert_original(PLAIN);
    site.revert();
    assert_eq!(PLAIN.pid("kubelet"), kubelet);
}

/// The plain node's kubelet is started by a script that passes no argument on, until this is dropped.
struct Wrapped;

impl Wrapped {
    const SCRIPT: &str = "/usr/local/bin/start-kubelet";
    const DROP_INS: &str = "/etc/systemd/system/kubelet.service.d";
    const RESTART: &str = "systemctl daemon-reload; systemctl restart kubelet";

    fn start() -> Self {
        let (script, drop_ins, restart) = (Self::SCRIPT, Self::DROP_INS, Self::RESTART);
        let (command, wrapped) = (PLAIN.arguments("kubelet").join(" "), Self);
        PLAIN.run(&format!(
            r"printf '#!/bin/sh\nexec {command}\n' | install /dev/stdin {script}
            printf '[Service]\nExecStart=\nExecStart={script}\n' | install -D -m 644 /dev/stdin {drop_ins}/wrapper.conf
            {restart}"
        ));
        PLAIN.assert_ready(Route::Direct);
        wrapped
    }
}

impl Drop for Wrapped {
    fn drop(&mut self) {
        let undone = PLAIN.attempt(&format!("rm -r {} {}; {}", Self::SCRIPT, Self::DROP_INS, Self::RESTART));
        if !std::thread::panicking() {
            undone.unwrap();
            PLAIN.assert_ready(Route::Direct);
        }
    }
}
