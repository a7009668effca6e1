use k8s_openapi::api::core::v1::ConfigMap;

use super::*;
use crate::doctor::workloads::Member;

const RULES: &str = "nodefeaturerules.nfd.k8s-sigs.io";
const LONG_AGO: &str = "2026-01-01T11:00:00.000000Z";

fn edit_rules_crd(facts: &mut Facts, pointer: &str, value: Value) {
    let definition = facts.definitions.as_mut().unwrap().get_mut(RULES).unwrap();
    let mut json = json!(definition);
    *json.pointer_mut(pointer).unwrap() = value;
    *definition = parse(&json);
}

fn of(facts: &mut Facts, component: Component) -> &mut Workload {
    facts.workloads.as_mut().unwrap().iter_mut().find(|workload| workload.component == component).unwrap()
}

fn remove(facts: &mut Facts, component: Component) {
    facts.workloads.as_mut().unwrap().retain(|workload| workload.component != component);
}

#[test]
fn definitions_must_hold_our_fields() {
    const SPEC: &str = "/spec/versions/0/schema/openAPIV3Schema/properties/spec";
    assert_cases(&[
        (
            |facts| drop(facts.definitions.as_mut().unwrap().remove(RULES)),
            &["Error crds nodefeaturerules.nfd.k8s-sigs.io is missing | kubectl apply"],
        ),
        (|facts| drop(facts.definitions.as_mut().unwrap().pop_last()), &[]),
        (
            |facts| edit_rules_crd(facts, "/status", json!({})),
            &["Error crds nodefeaturerules.nfd.k8s-sigs.io is not established"],
        ),
        (|facts| edit_rules_crd(facts, "/spec/versions/0/served", json!(false)), &["Error crds"]),
        (|facts| edit_rules_crd(facts, "/spec/versions/0/subresources", json!({})), &["Warning crds"]),
        (|facts| edit_rules_crd(facts, SPEC, json!({"x-kubernetes-preserve-unknown-fields": true})), &[]),
        (
            |facts| edit_rules_crd(facts, &format!("{SPEC}/properties/rules/items"), json!({})),
            &[
                "Error crds nodefeaturerules.nfd.k8s-sigs.io is upstream's or an older one, and drops .spec.rules[].annotations, ",
            ],
        ),
    ]);
}

fn pod(facts: &mut Facts, state: &Value) {
    let ended =
        json!({"terminated": {"exitCode": 1, "reason": "Error", "message": "starting\nerror: bad config\nbye\n"}});
    let metadata = json!({"namespace": "own", "name": "p", "labels": {"app.kubernetes.io/component": "master"}});
    let status = json!({"containerStatuses": [{"state": state, "lastState": ended}]});
    let pod = parse(&json!({"metadata": metadata, "spec": {"containers": []}, "status": status}));
    facts.members.as_mut().unwrap().extend(Member::of(&pod));
}

#[test]
fn components_must_run() {
    assert_cases(&[
        (
            |facts| facts.workloads = Ok(Vec::new()),
            &["Error components the Nodewise chart is not installed | helm install", "Warning power no operator"],
        ),
        (|facts| remove(facts, Component::Master), &["Note master it is turned off"]),
        (
            |facts| {
                remove(facts, Component::Master);
                facts.accounts = Ok(vec![Component::Master]);
            },
            &["Error master it is missing"],
        ),
        (|facts| remove(facts, Component::Exporter), &["Error exporter kepler/kepler asks for it"]),
        (|facts| of(facts, Component::Master).wanted = 0, &["Note master deployment/master is scaled to 0"]),
        (|facts| of(facts, Component::Master).wanted = 2, &["Warning master deployment/master has 1 of 2 pods ready"]),
        (|facts| of(facts, Component::Operator).ready = 0, &["Error operator", "Warning power no operator"]),
        (
            |facts| of(facts, Component::Worker).image = "old".to_owned(),
            &["Warning versions the images differ: old (worker)"],
        ),
        (|facts| of(facts, Component::Worker).version = Some("0".to_owned()), &["Warning versions the chart is 0 "]),
        (|facts| pod(facts, &json!({"running": {}})), &[]),
        (
            |facts| pod(facts, &json!({"waiting": {"reason": "CrashLoopBackOff"}})),
            &[
                "Error master the pod p: crashes (Error, status 1): error: bad config | kubectl -n own logs p --previous",
            ],
        ),
        (
            |facts| pod(facts, &json!({"waiting": {"reason": "ErrImagePull", "message": "denied"}})),
            &["Error master the pod p: ErrImagePull: denied | check the chart's image"],
        ),
    ]);
}

fn page(facts: &mut Facts, from: &str, to: &str) {
    facts.answers = Ok(vec![answer("n1", &PAGE.replace(from, to))]);
}

#[test]
fn each_node_must_be_metered_and_described() {
    assert_cases(&[
        (
            |facts| page(facts, "package\"} 1", "dram\"} 0"),
            &["Error meters the meter powercap of the zone dram is down"],
        ),
        (|facts| page(facts, "powercap", "estimate"), &["Note meters the CPU has no meter"]),
        (|facts| page(facts, "ebpf", "procfs"), &["Warning meters the sampler is procfs"]),
        (|facts| page(facts, "events_total 0", "events_total 3"), &["Warning meters the sampler has lost"]),
        (|facts| page(facts, "errors_total 0", "errors_total 3"), &["Warning meters samples have failed"]),
        (|facts| page(facts, "meter_info", "other"), &["Error meters the exporter gives no energy"]),
        (|facts| page(facts, "nodewise", "kepler"), &["Warning meters the exporter is not Nodewise's"]),
        (|facts| facts.answers = Ok(Vec::new()), &["Error meters there is no exporter"]),
        (
            |facts| facts.nodes.as_mut().unwrap().linux.push("n2".to_owned()),
            &["Note meters", "Error features no NodeFeature"],
        ),
        (|facts| facts.power.as_mut().unwrap()[0].generation = Some(2), &["Warning power the operator has not acted"]),
        (
            |facts| facts.power.as_mut().unwrap()[0].conditions.push(parse(&condition("Reconciled", "False", "X"))),
            &["Error power kepler/kepler is Reconciled=False (X): why"],
        ),
    ]);
}

fn rule(facts: &mut Facts, pattern: &str, generation: i64) {
    let term = json!({"feature": "a.b", "matchName": {"op": "InRegexp", "value": [pattern]}});
    let errors = json!([{"rule": "r", "message": "no such feature", "nodes": 2}]);
    facts.rules = Ok(vec![parse(&json!({
        "metadata": {"name": "o", "generation": generation},
        "spec": {"rules": [{"name": "r", "matchFeatures": [term]}]},
        "status": {"conditions": [condition("Ready", "False", "Failed")], "errors": errors},
    }))]);
}

#[test]
fn rule_errors_and_held_labels_are_found() {
    assert_cases(&[
        (|facts| rule(facts, "a", 1), &["Error rules o, rule \"r\": no such feature (on 2 nodes)"]),
        (|facts| rule(facts, "(", 1), &["Error rules o, rule \"r\": "]),
        (
            |facts| {
                let rules = json!([{"name": "r", "labels": {"kubernetes.io/x": "y", "example.com/fine": "y"}}]);
                facts.rules = Ok(vec![parse(&json!({"metadata": {"name": "o"}, "spec": {"rules": rules}}))]);
            },
            &["Warning rules o: the master refuses kubernetes.io/x: ", "Warning rules no status"],
        ),
        (|facts| rule(facts, "a", 2), &["Warning rules o: the master has not reported"]),
        (
            |facts| {
                let labels = json!({"a": {"state": "held", "waiting": 12}, "b": {"state": "counting", "removed": 1}});
                let map: ConfigMap = parse(&json!({"data": {"labels.json": labels.to_string()}}));
                facts.brakes = Ok(vec![(ObjectName::of(&map.metadata), map.into())]);
            },
            &["Warning brake it holds back the removal of a from 12 nodes"],
        ),
    ]);
}

fn suspect(facts: &mut Facts, namespace: &str, line: &str) {
    let spec = json!({"containers": [{"command": line.split(' ').collect::<Vec<_>>()}]});
    let owner = json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "master-5d8f", "uid": "1"});
    let metadata = json!({"namespace": namespace, "name": "master-5d8f-abcde", "ownerReferences": [owner]});
    let pod = json!({"metadata": metadata, "spec": spec});
    facts.suspects = Ok(vec![parse(&pod), parse(&pod)]);
}

fn lease<T: DeserializeOwned>(namespace: &str, renewed: &str) -> T {
    let spec = json!({"holderIdentity": "a", "leaseDurationSeconds": 15, "renewTime": renewed});
    parse(&json!([{"metadata": {"namespace": namespace, "name": "l"}, "spec": spec}]))
}

#[test]
fn rivals_are_told_from_our_own() {
    assert_cases(&[
        (|facts| suspect(facts, "own", "nodewise-master"), &[]),
        (|facts| suspect(facts, "gpu", "redis-server"), &[]),
        (
            |facts| suspect(facts, "gpu", "nfd-master"),
            &["Error rivals the pod gpu/master-5d8f-abcde is another master"],
        ),
        (|facts| suspect(facts, "gpu", "nfd-master -instance=a"), &["Note rivals"]),
        (|facts| suspect(facts, "gpu", "nfd-worker"), &["Warning rivals NFD's worker runs in gpu (1 pod)"]),
        (|facts| facts.master_leases = Ok(lease("gpu", NOW)), &["Error rivals another master renews"]),
        (|facts| facts.master_leases = Ok(lease("gpu", LONG_AGO)), &[]),
        (|facts| facts.nodes.as_mut().unwrap().last_written_by_upstream = Some(facts.now), &["Warning rivals"]),
        (|facts| facts.operator_leases = Ok(lease("other", NOW)), &["Error rivals another Kepler operator"]),
        (|facts| facts.operator_leases = Ok(lease("other", LONG_AGO)), &[]),
        (|facts| facts.operator_leases = Ok(lease("own", NOW)), &[]),
    ]);
}

#[test]
fn upstreams_programs_are_named_before_ours_are_installed() {
    assert_cases(&[(
        |facts| {
            (facts.workloads, facts.power) = (Ok(Vec::new()), Ok(Vec::new()));
            facts.operator_leases = Ok(lease("other", NOW));
            suspect(facts, "gpu", "nfd-master");
        },
        &["Error components", "Note rivals NFD's master runs in gpu", "Note rivals another Kepler operator"],
    )]);
}

fn edge(facts: &mut Facts, is_paused: bool, mut status: Value) {
    of(facts, Component::Operator).command_line.push("--edge".to_owned());
    status.as_object_mut().unwrap().entry("observedGeneration").or_insert(json!(1));
    let metadata = json!({"name": "cluster", "generation": 1});
    facts.yurt_clusters =
        Ok(vec![parse(&json!({"metadata": metadata, "spec": {"paused": is_paused}, "status": status}))]);
}

fn edge_node(facts: &mut Facts, state: &str, since: &str) {
    edge(
        facts,
        false,
        json!({"nodeConditions": {"n1": {"state": state, "message": "why", "lastTransitionTime": since}}}),
    );
}

#[test]
fn stuck_conversions_are_found() {
    assert_cases(&[
        (|facts| edge_node(facts, "Edge", LONG_AGO), &[]),
        (|facts| edge_node(facts, "Converting", NOW), &[]),
        (|facts| edge_node(facts, "Reverting", LONG_AGO), &["Error edge Reverting for more than 1800s"]),
        (|facts| edge_node(facts, "Failed", NOW), &["Error edge Failed: why"]),
        (|facts| edge_node(facts, "Refused", NOW), &["Error edge Refused: why"]),
        (|facts| edge_node(facts, "Unreachable", NOW), &["Warning edge Unreachable: why"]),
        (|facts| edge(facts, true, json!({})), &["Warning edge the YurtCluster is paused"]),
        (|facts| edge(facts, false, json!({"observedGeneration": 0})), &["Warning edge the operator has not acted"]),
        (
            |facts| edge(facts, false, json!({"conditions": [condition("Valid", "False", "X")]})),
            &["Error edge the YurtCluster is Invalid: why"],
        ),
        (
            |facts| edge(facts, false, json!({"conditions": [condition("PrerequisitesMet", "False", "X")]})),
            &["Error edge conversions are Blocked"],
        ),
        (|facts| facts.converted = Ok(vec!["n1".to_owned()]), &["Error edge nodes are converted, but no operator"]),
        (
            |facts| {
                edge(facts, false, json!({}));
                of(facts, Component::Operator).command_line.push("--edge=false".to_owned());
            },
            &["Error edge there is a YurtCluster, but no operator runs with --edge | helm upgrade"],
        ),
    ]);
}
