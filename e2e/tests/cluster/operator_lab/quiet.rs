//! What a settled operator asks of the API server.

use std::thread::sleep;
use std::time::Duration;

use super::kinds::{OPENSHIFT, PROMETHEUS};
use super::lab::Lab;
use super::others::{create_prometheus_account, issue_certificate, make_available};
use super::resources::{KEPLER, POWER_MONITOR, create, equal, kepler, power_monitor, soon, wait_for};
use super::tap::is_about_the_lease;
use crate::support::run;

#[test]
#[ignore = "needs a cluster; run hack/test"]
fn a_settled_operator_writes_nothing_but_its_lease_for_a_minute() {
    let lab = Lab::new(&[PROMETHEUS, OPENSHIFT]);
    let operator = lab.start(&["--leader-elect"]);
    create_prometheus_account();
    create(&[kepler(), power_monitor()]);
    issue_certificate("ours", "power-monitor");
    for facade in [KEPLER, POWER_MONITOR] {
        make_available(facade);
        wait_for(facade, "Monitored=True ServiceMonitorReady");
    }
    lab.tap.wait_for_silence(Duration::from_secs(2));
    lab.assert_nothing_was_forbidden();

    sleep(Duration::from_mins(1));
    let traffic = lab.tap.take();
    let (renewals, others): (Vec<_>, Vec<_>) = traffic.writes.iter().partition(|write| is_about_the_lease(write));
    println!("{} renewals, reads: {:?}, memory: {:?}", renewals.len(), traffic.reads, operator.memory());
    assert_eq!(others, [""; 0]);
    assert!(renewals.len() >= 4, "the Lease lasts 15 s");

    // The operator was awake, and the tap does see its writes.
    run("kubectl -n ours delete service kepler --wait=false");
    soon(|| equal(&lab.tap.take().writes.iter().any(|write| write.contains("/ours/services")), &true));
}
