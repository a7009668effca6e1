use serde_json::json;

use super::*;

fn rivals(instance: &str, shares_lease: bool) -> Rivals {
    let own_pod = ObjectName { namespace: "own".to_owned(), name: "nodewise-master-5d8f-abcde".to_owned() };
    Rivals::new(own_pod, instance.to_owned(), shares_lease)
}

fn pod(namespace: &str, name: &str, line: &str, phase: &str) -> Event<SlimPod> {
    let words: Vec<_> = line.split(' ').collect();
    let container = json!({"command": words[..1], "args": words[1..]});
    let metadata = json!({"namespace": namespace, "name": name});
    let pod = json!({"metadata": metadata, "spec": {"containers": [container]}, "status": {"phase": phase}});
    Event::Apply(serde_json::from_value(pod).unwrap())
}

fn lease(namespace: &str, renewed: i64) -> Event<Lease> {
    let time = format!("{:.6}", Timestamp::from_second(renewed).unwrap());
    let spec = json!({"holderIdentity": "a", "leaseDurationSeconds": 15, "renewTime": time});
    let lease = json!({"metadata": {"namespace": namespace, "name": LEASE_NAME}, "spec": spec});
    Event::Apply(serde_json::from_value(lease).unwrap())
}

#[test]
fn a_pod_is_a_rival_if_it_runs_a_master_that_writes_what_we_write() {
    for (instance, line, phase, is_rival) in [
        ("", "nfd-master -port=8080", "Running", true),
        ("", "/usr/bin/nodewise-master", "Pending", true),
        ("", "nfd-master -no-publish=false", "Running", true),
        ("a", "nfd-master --instance a", "Running", true),
        ("", "nfd-master -instance=a", "Running", false),
        ("a", "nfd-master", "Running", false),
        ("", "nfd-master -no-publish", "Running", false),
        ("", "nfd-master", "Failed", false),
        ("", "redis-server", "Running", false),
    ] {
        let (mut rivals, now) = (rivals(instance, false), Instant::now());
        rivals.observe_pod(0, pod("gpu", "nfd", line, phase), now);
        assert_eq!(rivals.signs(now), ["the pod gpu/nfd"][..usize::from(is_rival)], "{line}");
    }
}

#[test]
fn our_own_replicas_and_our_own_lease_are_no_rivals() {
    let (mut rivals, now) = (rivals("", true), Instant::now());
    rivals.observe_pod(2, pod("own", "nodewise-master-77c9-fghij", "nodewise-master", "Running"), now);
    rivals.observe_lease(lease("own", 0), now, Timestamp::UNIX_EPOCH);
    assert_eq!(rivals.signs(now), [""; 0]);
}

#[test]
fn a_rival_counts_while_its_pod_is_replaced() {
    let (mut rivals, now) = (rivals("", false), Instant::now());
    rivals.observe_pod(0, pod("gpu", "nfd", "nfd-master", "Running"), now);
    rivals.observe_pod(0, pod("gpu", "nfd", "nfd-master", "Failed"), now);
    assert_eq!((rivals.signs(now).len(), rivals.next_change()), (1, Some(now + LINGER)));
    assert_eq!((rivals.signs(now + LINGER).len(), rivals.next_change()), (0, None));
}

#[test]
fn a_lease_counts_only_while_it_is_renewed_and_no_pod_explains_it() {
    let (mut rivals, now, clock) = (rivals("", true), Instant::now(), Timestamp::from_second(1000).unwrap());
    rivals.observe_lease(lease("gpu", 0), now, clock);
    assert_eq!(rivals.signs(now).len(), 0, "one that was left behind");
    rivals.observe_lease(lease("gpu", 2), now, clock);
    assert_eq!(rivals.signs(now).len(), 1, "one whose holder's clock is far off");
    rivals.observe_pod(0, pod("gpu", "nfd", "nfd-master -instance=other", "Running"), now);
    assert_eq!(rivals.signs(now).len(), 0);
}
