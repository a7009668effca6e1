//! A crash at every step, on both layouts. These take long, so they run with `hack/test --full`, or by name.

use std::collections::VecDeque;
use std::time::Instant;

use serde_json::{Value, json};

use super::conversion::assert_converted;
use super::failures::{fail_both, with_faults};
use super::host::{HOSTS, Host, KUBEADM, PLAIN, Route, on_both};
use super::resource::{assert_message, converge, declare, spec, states, wait_for, wait_until_converged};
use super::site::{Site, Workloads};
use super::trap::{REDIRECTED, Trap, steps};

/// With these as edge nodes. The timer waits a quarter of the timeout.
fn impatient(edge: &[Host]) -> Value {
    let mut spec = spec(edge, &[]);
    spec["rollout"]["timeoutSeconds"] = 40.into();
    spec
}

/// Declares the spec, lets `strike` loose on each node's convertor after the step, and waits for the spec to hold.
fn drill<T: Send>(step: &str, spec: &Value, strike: impl Fn(&Trap, Host) -> T + Sync) -> [T; 2] {
    let (trap, start) = (Trap::after(step), Instant::now());
    declare(spec);
    let outcomes = on_both(|host| strike(&trap, host));
    wait_until_converged();
    println!("  struck after {step}, and converged in {:.1?}", start.elapsed());
    outcomes
}

#[test]
#[ignore = "needs a cluster; run hack/test --full"]
fn the_convertor_is_killed_after_each_step_and_again_with_the_kubelet_down() {
    let (site, workloads) = (Site::new(), Workloads::start());
    let specs = [impatient(&HOSTS), impatient(&[])];
    // A step, and whether the kubelet is stopped. Those at which the timer is found armed come round again.
    let mut queues = ["convert", "revert"]
        .map(|direction| steps(direction).into_iter().map(|step| (step, false)).collect::<VecDeque<_>>());
    let (mut kills, mut kubelets_stopped) = (0, [0, 0]);
    while queues.iter().any(|queue| !queue.is_empty()) {
        for (direction, spec) in specs.iter().enumerate() {
            println!("{}", ["convert", "revert"][direction]);
            match queues[direction].pop_front() {
                None => drop(converge(spec)),
                Some((step, false)) => {
                    let armed = drill(&step, spec, Trap::kill);
                    queues[direction].extend(armed.contains(&true).then_some((step, true)));
                    kills += HOSTS.len();
                }
                Some((step, true)) => {
                    drill(&step, spec, Trap::kill_with_the_kubelet_down);
                    kills += HOSTS.len();
                    kubelets_stopped[direction] += HOSTS.len();
                }
            }
            on_both(|host| if direction == 0 { assert_converted(host, "edge") } else { site.assert_original(host) });
            workloads.assert_undisturbed();
        }
    }
    println!("{kills} kills, of which with the kubelet down, in conversions and reverts: {kubelets_stopped:?}");
    assert!(kubelets_stopped.iter().all(|count| *count > 0), "the timer was never found armed");
    site.revert();
}

#[test]
#[ignore = "needs a cluster; run hack/test --full"]
fn a_conversion_that_was_killed_after_any_step_can_be_reverted() {
    let (site, workloads) = (Site::new(), Workloads::start());
    for step in steps("convert") {
        let trap = Trap::after(&step);
        declare(&spec(&HOSTS, &[]));
        on_both(|host| trap.wait(host));
        declare(&spec(&[], &[]));
        on_both(|host| trap.kill(host));
        assert_eq!(states(&wait_until_converged()), ["", ""]);
        println!("killed after {step}, and reverted");
        on_both(|host| site.assert_original(host));
        workloads.assert_undisturbed();
    }
    site.revert();
}

#[test]
#[ignore = "needs a cluster; run hack/test --full"]
fn a_reboot_neither_disarms_the_timer_nor_undoes_a_conversion() {
    let site = Site::new();

    println!("the kubelets boot into hubs that relay nothing, so only the timer can bring them back");
    let mut mute = with_faults(spec(&HOSTS, &[]), "drop-traffic", "drop-traffic");
    mute["rollout"]["timeoutSeconds"] = 120.into();
    let trap = Trap::after(REDIRECTED);
    declare(&mute);
    assert_eq!(on_both(|host| trap.wait(host)), [true, true]);
    declare(&spec(&HOSTS, &[]));
    on_both(|host| {
        host.undergo("reboot");
        let arguments = host.arguments("kubelet");
        assert!(arguments.iter().any(|argument| argument.contains("/var/lib/openyurt/")), "{arguments:?}");
    });
    assert_eq!(states(&wait_until_converged()), ["Edge", "Edge"]);

    println!("a reboot of converted nodes");
    on_both(|host| {
        host.undergo("reboot");
        assert_converted(host, "edge");
    });
    site.revert();
}

#[test]
#[ignore = "needs a cluster; run hack/test --full"]
fn a_bad_hub_is_rolled_back_to_no_hub_or_to_the_one_before() {
    let (site, workloads) = (Site::new(), Workloads::start());
    fail_both(&site, PLAIN, KUBEADM);

    println!("the same faults, in an update");
    converge(&spec(&[KUBEADM], &[PLAIN]));
    let hubs = on_both(|host| host.arguments("yurthub"));
    let mut faulty = with_faults(spec(&[KUBEADM], &[PLAIN]), "never-ready", "drop-traffic");
    faulty["rollout"]["maxFailures"] = json!(2);
    declare(&faulty);
    assert_message(&wait_for("Failed", ["Failed", "Failed"]), KUBEADM, "never to get ready");
    on_both(|host| host.assert_ready(Route::Hub));
    assert_eq!(on_both(|host| host.arguments("yurthub")), hubs);
    site.revert();
    workloads.assert_undisturbed();
}
