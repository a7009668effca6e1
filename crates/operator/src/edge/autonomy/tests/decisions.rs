use nodewise_edge::Autonomy;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{NOT_READY, TAINTS, UNREACHABLE, both, merge, pod, toleration};
use crate::edge::autonomy::pod::SlimPod;
use crate::edge::autonomy::tolerations::{Policy, patch};

const FOR_EVER: Policy = Policy::Keep(Autonomy::Unlimited);
const AN_HOUR: Policy = Policy::Keep(Autonomy::Seconds(3600));

fn after(pod: &Value, policy: Policy) -> Value {
    let decide = |pod: &Value| patch(&SlimPod::deserialize(pod).unwrap(), policy, "nodewise");
    let mut pod = pod.clone();
    if let Some(patch) = decide(&pod) {
        assert_eq!(patch["metadata"]["resourceVersion"], "1");
        merge(&mut pod, &patch);
    }
    assert_eq!(decide(&pod), None, "one patch must be enough");
    pod
}

#[test]
fn the_pods_own_seconds_outlast_each_change_of_duration() {
    let own = pod("a", "n", &json!([toleration(NOT_READY, Some(300)), toleration(UNREACHABLE, Some(20))]));
    let notes = json!({
        "other": "kept",
        "apps.openyurt.io/original-not-ready-toleration-duration": "300",
        "apps.openyurt.io/original-unreachable-toleration-duration": "20",
    });
    let mut kept = own.clone();
    for (policy, seconds) in [(AN_HOUR, Some(3600)), (FOR_EVER, None), (Policy::Keep(Autonomy::Seconds(5)), Some(5))] {
        kept = after(&kept, policy);
        assert_eq!((&kept["spec"]["tolerations"], &kept["metadata"]["annotations"]), (&both(seconds), &notes));
        assert_eq!(after(&kept, Policy::Restore), own);
    }
}

#[test]
fn some_pods_are_left_out() {
    let ours = |name| json!({"metadata": {"namespace": "nodewise", "labels": {"app.kubernetes.io/component": name}}});
    let cases = [
        (json!({"status": {"phase": "Succeeded"}}), false),
        (json!({"status": {"phase": "Failed"}}), false),
        (json!({"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}}), false),
        (json!({"metadata": {"annotations": {"kubernetes.io/config.mirror": "0a"}}}), false),
        (json!({"spec": {"tolerations": both(None)}}), false),
        (json!({"spec": {"tolerations": [{"operator": "Exists"}]}}), false),
        (ours("operator"), false),
        (ours("convertor"), false),
        (ours("master"), true),
        (json!({"metadata": {"labels": {"app.kubernetes.io/component": "operator"}}}), true),
        (json!({"status": {"phase": "Pending"}}), true),
    ];
    for (difference, is_changed) in cases {
        let mut pod = pod("a", "n", &both(Some(300)));
        merge(&mut pod, &difference);
        assert_eq!([FOR_EVER, AN_HOUR].map(|policy| after(&pod, policy) != pod), [is_changed; 2], "{difference}");
    }
}

#[test]
fn an_annotation_that_is_no_number_counts_as_none() {
    let mut garbled = pod("a", "n", &both(Some(300)));
    garbled["metadata"]["annotations"][TAINTS[0].1] = json!("soon");
    assert_eq!(after(&garbled, Policy::Restore), garbled);
    assert_eq!(after(&garbled, FOR_EVER)["metadata"]["annotations"][TAINTS[0].1], "300");
}

/// For how many seconds the eviction controller lets the pod stay. `None` is for ever.
fn stay(pod: &Value, taint: &str) -> Option<i64> {
    let matches = |each: &&Value| {
        (each["key"].is_null() || each["key"] == taint) && each["effect"] != "NoSchedule" && each["value"].is_null()
    };
    let heeded = pod["spec"]["tolerations"].as_array().unwrap().iter().find(matches);
    heeded.map_or(Some(0), |heeded| heeded["tolerationSeconds"].as_i64())
}

fn random_toleration(random: &mut fastrand::Rng) -> Value {
    let key = random.choice([NOT_READY, UNREACHABLE, "other", ""]).unwrap();
    let mut toleration = toleration(key, random.choice([None, Some(0), Some(60), Some(3600)]).unwrap());
    let difference = match random.u8(..8) {
        0 => json!({"effect": null, "tolerationSeconds": null}),
        1 => json!({"effect": "NoSchedule", "tolerationSeconds": null}),
        2 if !key.is_empty() => json!({"operator": "Equal", "value": "x"}),
        3 if !key.is_empty() => json!({"operator": null}),
        _ => json!({}),
    };
    merge(&mut toleration, &difference);
    toleration
}

#[test]
fn any_pod_stays_as_long_as_its_node_says_and_afterwards_as_long_as_before() {
    let mut random = fastrand::Rng::with_seed(3);
    let without_seconds = |pod: &Value| {
        let mut tolerations = pod["spec"]["tolerations"].as_array().unwrap().clone();
        for each in &mut tolerations {
            each["tolerationSeconds"] = Value::Null;
        }
        tolerations
    };
    for _ in 0..300 {
        let own = pod("a", "n", &(0..random.usize(..5)).map(|_| random_toleration(&mut random)).collect());
        let mut now = own.clone();
        for _ in 0..4 {
            let (policy, before) = (random.choice([FOR_EVER, AN_HOUR, Policy::Restore]).unwrap(), now.clone());
            now = after(&before, policy);
            for taint in [NOT_READY, UNREACHABLE] {
                let expected = match policy {
                    FOR_EVER => None,
                    AN_HOUR => stay(&own, taint).and(Some(3600)),
                    _ => stay(&own, taint),
                };
                assert_eq!(stay(&now, taint), expected, "{policy:?} {own} {now}");
            }
            assert_eq!(stay(&now, "other"), stay(&own, "other"), "{own} {now}");
            let left = without_seconds(&now);
            assert!(without_seconds(&before).iter().all(|each| left.contains(each)), "{before} {now}");
        }
    }
}
