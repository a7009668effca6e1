//! The worst moment for each part to be lost. `drills` tries every moment.

use super::conversion::assert_converted;
use super::host::{HOSTS, Host, KUBEADM, PLAIN, on_both};
use super::resource::{declare, spec, states, wait_until_converged};
use super::site::{Site, Workloads};
use super::trap::{REDIRECTED, RESTORED, Trap};
use crate::support::{attempt, release, run};

#[test]
#[ignore = "needs a cluster; run hack/test"]
fn a_conversion_outlives_the_convertor_the_operator_and_the_api_server() {
    let (site, workloads) = (Site::new(), Workloads::start());
    let assert_both_are = |role| {
        on_both(|host| assert_converted(host, role));
        workloads.assert_undisturbed();
    };

    println!("the convertor is killed while the kubelet is down");
    let mut impatient = spec(&HOSTS, &[]);
    // The timer waits a quarter of this.
    impatient["rollout"]["timeoutSeconds"] = 40.into();
    let trap = Trap::after(REDIRECTED);
    declare(&impatient);
    on_both(|host| trap.kill_with_the_kubelet_down(host));
    assert_eq!(states(&wait_until_converged()), ["Edge", "Edge"]);
    assert_both_are("edge");

    println!("the operator is killed in the middle of a revert, and the spec changes again and again");
    let trap = Trap::after(RESTORED);
    declare(&spec(&[], &[]));
    on_both(|host| {
        trap.wait(host);
        let log = host.run("cat $(ls -t /var/log/pods/*/convertor/0.log | head -1)");
        assert!(log.contains("the kubelet has reported this pod as running"), "{log}");
    });
    release::kill(&release::pods("operator"));
    let switches: [(&[Host], &[Host]); 4] = [(&[], &HOSTS), (&[KUBEADM], &[]), (&HOSTS, &[]), (&[PLAIN], &[KUBEADM])];
    for (edge, cloud) in switches {
        declare(&spec(edge, cloud));
    }
    let next = Trap::after(REDIRECTED);
    on_both(|host| trap.resume(host));

    println!("the API server is lost while the kubelets are to be proved, and the spec has changed once more");
    on_both(|host| next.wait(host));
    declare(&spec(&[], &HOSTS));
    std::thread::scope(|scope| {
        let crash = scope.spawn(|| run("hack/cluster crash-api"));
        while attempt("kubectl get --raw /readyz", "").is_ok() {
            assert!(!crash.is_finished(), "the API server was never seen to be down");
        }
        on_both(|host| next.resume(host));
    });
    assert_eq!(states(&wait_until_converged()), ["Cloud", "Cloud"]);
    assert_both_are("cloud");

    site.revert();
    workloads.assert_undisturbed();
}
