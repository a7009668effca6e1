use nodewise_api_yurt::names::POOL_LABEL;
use nodewise_api_yurt::{Role, command_line};
use serde_json::{Value, json};

use super::{checked, ready_node};
use crate::{Host, Record};

fn role(spec: &Value, name: &str, labels: &[(&str, &str)]) -> Option<Role> {
    checked(spec).unwrap().goal(name, &ready_node(labels)).role
}

fn term(key: &str, operator: &str, values: &[&str]) -> Value {
    let expression = json!({"key": key, "operator": operator, "values": values});
    json!({"selector": {"nodeSelectorTerms": [{"matchExpressions": [expression]}]}})
}

#[test]
fn a_set_is_its_names_patterns_and_selector_less_its_exclusions() {
    let by_name = json!({"nodeSelectorTerms": [{}, {"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["b"]}]}]});
    for (set, members) in [
        (json!({}), ""),
        (json!({"namePattern": "", "selector": {"nodeSelectorTerms": []}}), ""),
        (json!({"names": ["a1", "c"]}), "a1"),
        (json!({"namePattern": r"\d"}), "a1 a2"),
        (json!({"namePattern": "1$", "pattern": "^b"}), "a1 b"),
        (json!({"pattern": ".", "excludedNames": ["b"], "excludedPattern": "2"}), "a1"),
        (json!({"names": ["a1", "b"], "excludedNamePattern": "a", "excludedPattern": ""}), "b"),
        (json!({"selector": by_name}), "b"),
        (term("rack", "In", &["1", "3"]), "a1"),
        (term("rack", "NotIn", &["1"]), "a2 b"),
        (term("rack", "Exists", &[]), "a1 a2"),
        (term("rack", "DoesNotExist", &[]), "b"),
        (term("rack", "Gt", &["2"]), "a2"),
        (term("rack", "Lt", &["2"]), "a1"),
    ] {
        let nodes: [(_, &[_]); 3] = [("a1", &[("rack", "1")]), ("a2", &[("rack", "10")]), ("b", &[])];
        let found = nodes.iter().filter(|(name, labels)| role(&json!({"edgeNodes": set}), name, labels).is_some());
        assert_eq!(found.map(|(name, _)| *name).collect::<Vec<_>>().join(" "), members, "{set}");
    }
}

#[test]
fn cloud_wins_and_a_control_plane_node_is_an_edge_node_only_by_name() {
    let everything = json!({"pattern": "."});
    assert_eq!(role(&json!({"edgeNodes": {"names": ["a"]}, "cloudNodes": everything}), "a", &[]), Some(Role::Cloud));
    for label in ["node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master"] {
        let labels = [(label, "")];
        assert_eq!(role(&json!({"edgeNodes": everything}), "a", &labels), None);
        assert_eq!(role(&json!({"edgeNodes": term(label, "Exists", &[])}), "a", &labels), None);
        assert_eq!(role(&json!({"edgeNodes": {"names": ["a"]}}), "a", &labels), Some(Role::Edge));
        assert_eq!(role(&json!({"cloudNodes": everything}), "a", &labels), Some(Role::Cloud));
    }
}

#[test]
fn a_fault_in_the_spec_is_named() {
    let hub = |hub: Value| json!({"yurtHub": {"edge": hub}});
    for (spec, start) in [
        (json!({"edgeNodes": {"pattern": "("}}), "spec.edgeNodes.pattern: invalid regular expression"),
        (json!({"cloudNodes": {"excludedNamePattern": "*-db"}}), "spec.cloudNodes.excludedNamePattern: invalid"),
        (json!({"edgeNodes": {"excludedPattern": "db\n"}}), "spec.edgeNodes.excludedPattern: it ends in a line break"),
        (json!({"edgeNodes": term("a", "in", &["b"])}), "spec.edgeNodes.selector.nodeSelectorTerms[0]: \"in\" is none"),
        (json!({"edgeNodes": term("a", "NotIn", &[])}), "spec.edgeNodes.selector"),
        (json!({"edgeNodes": term("a", "NotIn", &["b, c"])}), "spec.edgeNodes.selector"),
        (json!({"edgeNodes": term("a=b", "DoesNotExist", &[])}), "spec.edgeNodes.selector"),
        (json!({"edgeNodes": term("a", "Gt", &["x"])}), "spec.edgeNodes.selector"),
        (json!({"rollout": {"maxUnavailable": 0}}), "spec.rollout.maxUnavailable"),
        (json!({"rollout": {"maxUnavailable": "101%"}}), "spec.rollout.maxUnavailable"),
        (json!({"yurtVersion": "v0.6.1"}), "spec.yurtHub.cloud: docker.io/openyurt/yurthub:v0.6.1 is older than v1.7"),
        (hub(json!({"tag": "a b"})), "spec.yurtHub.edge: \"docker.io/openyurt/NAME:a b\" is no image"),
        (hub(json!({"extraArgs": {"v=2": ""}})), "spec.yurtHub.edge: extraArgs has the key"),
        (hub(json!({"extraArgs": {"v": "1", "--v": "2"}})), "spec.yurtHub.edge: extraArgs has a flag twice"),
        (hub(json!({"extraArgs": {"v": "\0"}})), "spec.yurtHub.edge: extraArgs.v has a NUL"),
        (hub(json!({"extraArgs": {"v": "x".repeat(20_000)}})), "spec.yurtHub.edge: extraArgs may have"),
        (
            hub(json!({"extraArgs": {"--working-mode": "cloud"}})),
            "spec.yurtHub.edge: extraArgs cannot set working-mode",
        ),
    ] {
        let error = checked(&spec).err().unwrap_or_default();
        assert!(error.starts_with(start), "{error:?} does not start with {start:?}");
    }
    assert!(checked(&json!({"yurtVersion": "v1.10.0-rc1", "imageRepository": "host:5000/x"})).is_ok());
}

#[test]
fn a_hub_listens_on_loopback_alone_unless_it_is_to_serve_pods() {
    let flags = |hubs: Value, labels: &[_]| {
        let spec = json!({"edgeNodes": {"names": ["a"]}, "yurtHub": hubs, "yurtManager": {"enabled": true}});
        let (policy, node) = (checked(&spec).unwrap(), ready_node(labels));
        command_line(&policy.order("a", &node, &policy.goal("a", &node)).hub.unwrap().flags).join(" ")
    };
    assert_eq!(
        flags(json!({"edge": {"extraArgs": {"disabled-resource-filters": "x"}}}), &[]),
        "--bind-address=127.0.0.1 \
         --disabled-resource-filters=masterservice,serviceenvupdater,forwardkubesvctraffic,inclusterconfig,x \
         --enable-dummy-if=false --enable-node-pool=false --namespace=kube-system --node-ip=127.0.0.1 --node-name=a \
         --nodepool-name=default --profiling=false --v=2 --working-mode=edge"
    );
    assert_eq!(
        flags(json!({"servePods": true}), &[(POOL_LABEL, "shop")]),
        "--bind-address=127.0.0.1 --enable-node-pool=true --namespace=kube-system --node-ip=127.0.0.1 --node-name=a \
         --nodepool-name=shop --profiling=false --v=2 --working-mode=edge"
    );
}

/// If this digest changes, an upgrade of the operator restarts every hub.
#[test]
fn a_record_of_the_first_format_opens_whole_and_is_still_as_declared() {
    let stored = r#"{"format":1,"uid":"u","host":{"hub":"f4e67d82d7f502da"},"role":"edge","marks":{"role":"edge","autonomy":true},"attempt":{"goal":{"role":null,"hub":null},"job":"j","number":2,"retry":"r","timeoutSeconds":20},"setback":{"attempt":{"goal":{"role":"cloud","hub":"h"},"job":"i","number":1,"retry":"r"},"outcome":"Failed","message":"m"},"since":"2026-01-02T03:04:05Z"}"#;
    let record = Record::decode(stored).unwrap();
    assert_eq!(record.encode(), stored);
    let goal =
        checked(&json!({"edgeNodes": {"names": ["a"]}, "yurtVersion": "v1.7.0"})).unwrap().goal("a", &ready_node(&[]));
    assert_eq!(record.host, Host::Hub(goal.hub.unwrap()));
    assert_eq!(Record::decode(r#"{"format":2,"host":[]}"#), Err("it has format 2, and this release reads 1".into()));
}
