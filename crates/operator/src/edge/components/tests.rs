use std::collections::BTreeSet;

use serde_json::{Value, from_value, json};

use super::pieces::Care;
use super::*;
use crate::cluster::Key;

fn spec(spec: Value) -> YurtClusterSpec {
    from_value(spec).unwrap()
}

fn object(object: Value) -> DynamicObject {
    from_value(object).unwrap()
}

fn server(settings: &Value, control_plane: usize) -> Vec<Piece> {
    let spec = spec(json!({"yurtTunnel": {"server": settings}}));
    tunnel::server(&spec, &spec.yurt_tunnel.server, control_plane)
}

fn our_manager(extra_args: &Value) -> Vec<Piece> {
    let spec = spec(json!({"yurtManager": {"extraArgs": extra_args}}));
    manager::pieces(&spec, &spec.yurt_manager)
}

/// The body of a piece that is wanted.
fn body<'a>(pieces: &'a [Piece], kind: Kind, name: &str) -> Option<&'a Value> {
    let piece = pieces.iter().find(|piece| piece.key().kind == kind && piece.key().name == name).unwrap();
    (piece.care != Care::Absent).then_some(&piece.wanted.body)
}

fn container<'a>(pieces: &'a [Piece], kind: Kind, name: &str) -> &'a Value {
    &body(pieces, kind, name).unwrap()["spec"]["template"]["spec"]["containers"][0]
}

fn passes(container: &Value, argument: &str) -> bool {
    container["args"].as_array().unwrap().contains(&argument.into())
}

fn foreign_manager(tag: &str, args: &[&str]) -> DynamicObject {
    let container = json!({"image": format!("localhost:5000/yurt-manager:{tag}"), "args": args});
    object(json!({
        "metadata": {"namespace": "theirs", "name": "yurt-manager"},
        "spec": {"template": {"spec": {"containers": [container]}}},
        "status": {"readyReplicas": 1},
    }))
}

#[test]
fn removal_knows_every_object_that_a_spec_can_make() {
    let keys = |pieces: &[Piece]| pieces.iter().map(|piece| piece.key().clone()).collect::<BTreeSet<Key>>();
    let full = json!({"serverCount": 9, "publicIP": "192.0.2.1", "extraArgs": {"enable-iptables": ""}});
    for (made, known) in [
        (server(&full, 3), any_server()),
        (our_manager(&json!({"controllers": "*"})), any_manager()),
        (hub::pieces(true), any_hub()),
    ] {
        assert!(made.iter().all(|piece| piece.care != Care::Absent));
        assert_eq!((keys(&made), made.len()), (keys(&known), keys(&known).len()));
    }
}

#[test]
fn kubelets_get_the_hubs_rights_only_if_a_hub_uses_their_certificate() {
    let hub = |args: Value| from_value::<Component>(json!({"extraArgs": args})).unwrap();
    assert!(hub::uses_kubelet_certificate(&hub(json!({"--bootstrap-mode": "kubeletcertificate"}))));
    assert!(!hub::uses_kubelet_certificate(&hub(json!({"bootstrap-mode": "token"}))));
    for for_kubelets in [false, true] {
        for binding in hub::pieces(for_kubelets).into_iter().filter(|piece| piece.role().is_some()) {
            let live = object(json!({"metadata": {}, "subjects": binding.wanted.body["subjects"]}));
            assert_eq!(hub::includes_kubelets(&live), for_kubelets);
        }
    }
}

#[test]
fn someone_elses_settings_will_do_if_the_hub_can_find_them() {
    let pieces = any_hub();
    let live = |metadata: Value| object(json!({"metadata": metadata}));
    let (ours, skipped) =
        (json!({"app.kubernetes.io/managed-by": "nodewise-edge"}), "operator.openyurt.io/skip-reconcile");

    pieces[0].check(&live(json!({"labels": {"openyurt.io/configmap-name": "yurt-hub-cfg"}}))).unwrap();
    pieces[0].check(&live(json!({"labels": ours}))).unwrap();
    for metadata in [json!({}), json!({"labels": ours, "annotations": {skipped: "true"}})] {
        let complaint = pieces[0].check(&live(metadata)).unwrap_err().to_string();
        assert!(complaint.contains("configmap yurt-hub-cfg openyurt.io/configmap-name=yurt-hub-cfg"), "{complaint}");
    }
    assert!(matches!(pieces[1].check(&live(json!({}))), Err(Error::Foreign(_))));
    pieces[1].check(&live(json!({"annotations": {skipped: "true"}}))).unwrap();
}

#[test]
fn a_deployment_makes_up_the_servers_that_the_control_plane_lacks() {
    for (asked, control_plane, further, total) in
        [(0, 3, None, 3), (5, 3, Some(2), 5), (2, 0, Some(2), 2), (-4, 1, None, 1)]
    {
        let pieces = server(&json!({"serverCount": asked}), control_plane);
        let deployment = body(&pieces, Kind::Deployment, "yurt-tunnel-server");
        assert_eq!(deployment.and_then(|deployment| deployment["spec"]["replicas"].as_u64()), further);
        assert!(passes(container(&pieces, Kind::DaemonSet, "yurt-tunnel-server"), &format!("--server-count={total}")));
    }
}

#[test]
fn a_public_address_reaches_the_services_the_certificate_and_the_agents() {
    let settings = json!({"publicIP": "2001:db8::1", "publicPort": 31000});
    let pieces = server(&settings, 1);
    assert_eq!(body(&pieces, Kind::Service, "x-tunnel-server-svc").unwrap()["spec"]["type"], "ClusterIP");
    let fixed = body(&pieces, Kind::Service, "x-tunnel-server-svc-nodeport").unwrap();
    assert_eq!(fixed["spec"]["ports"], json!([{"name": "tcp", "port": 10262, "targetPort": 10262, "nodePort": 31000}]));
    assert!(passes(container(&pieces, Kind::DaemonSet, "yurt-tunnel-server"), "--cert-ips=2001:db8::1"));
    let agent = tunnel::agent(&spec(json!({"yurtTunnel": {"server": settings}})), &Component::default());
    assert!(passes(container(&agent, Kind::DaemonSet, "yurt-tunnel-agent"), "--tunnelserver-addr=[2001:db8::1]:31000"));

    let pieces = server(&json!({"publicIP": ""}), 1);
    assert_eq!(body(&pieces, Kind::Service, "x-tunnel-server-svc").unwrap()["spec"]["type"], "NodePort");
    assert_eq!(body(&pieces, Kind::Service, "x-tunnel-server-svc-nodeport"), None);
}

#[test]
fn the_tunnel_reaches_kubelets_only_once_the_spec_opens_it() {
    for (args, is_open, changes_iptables) in [
        (json!({}), false, false),
        (json!({"enable-iptables": "false"}), false, false),
        (json!({"secure-port": "10263"}), true, false),
        (json!({"--enable-iptables": "true"}), true, true),
    ] {
        let pieces = server(&json!({"extraArgs": args}), 1);
        let container = container(&pieces, Kind::DaemonSet, "yurt-tunnel-server");
        assert_eq!(body(&pieces, Kind::ClusterRoleBinding, "nodewise-yurt-tunnel-kubelets").is_some(), is_open);
        assert_eq!(passes(container, "--secure-port=-1"), !is_open, "{args}");
        assert_eq!(container["securityContext"]["capabilities"]["add"].is_array(), changes_iptables, "{args}");
    }
}

#[test]
fn a_tunnel_that_cannot_work_says_why() {
    let open: TunnelServer = from_value(json!({"extraArgs": {"enable-iptables": "true"}})).unwrap();
    assert_eq!(tunnel::server_complaints(&open, 1, true), [""; 0]);
    assert!(tunnel::server_complaints(&open, 0, true).concat().contains("serverCount"));
    assert!(tunnel::server_complaints(&open, 1, false).concat().contains("cloudNodes"));
    assert!(tunnel::server_complaints(&TunnelServer::default(), 1, true).concat().contains("enable-iptables"));

    let lonely = spec(json!({"yurtTunnel": {"server": {"enabled": false}}}));
    assert!(tunnel::agent_complaint(&lonely, &Component::default()).is_some());
    assert_eq!(tunnel::agent_complaint(&YurtClusterSpec::default(), &Component::default()), None);
}

#[test]
fn only_built_in_flags_refer_to_variables() {
    let pieces = server(&json!({"publicIP": "$(NODE_IP)", "extraArgs": {"$(A)": "$(NODE_IP) $$ x"}}), 1);
    let container = container(&pieces, Kind::DaemonSet, "yurt-tunnel-server");
    for argument in ["--bind-address=$(NODE_IP)", "--$$(A)=$$(NODE_IP) $$$$ x", "--cert-dns-names=$$(NODE_IP)"] {
        assert!(passes(container, argument), "{argument} in {container}");
    }
}

#[test]
fn no_flag_turns_our_manager_against_the_conversions() {
    let eager = json!({"controllers": "yurtnodeconversion,*", "disable-independent-webhooks": ""});
    for (args, keeps_pods) in [(json!({}), true), (eager, true), (json!({"controllers": "nodepool"}), false)] {
        let mut deployment = body(&our_manager(&args), Kind::Deployment, "yurt-manager").unwrap().clone();
        deployment["metadata"] = json!({});
        assert!(!manager::keeps_pods(&object(deployment.clone())));
        deployment["status"] = json!({"readyReplicas": 1});
        let rivals = Rivals { managers: vec![object(deployment)], ..Rivals::default() };
        assert_eq!(rivals.obstacles(), [""; 0]);
        assert_eq!(manager::keeps_pods(&rivals.managers[0]), keeps_pods, "{args}");
    }
}

#[test]
fn a_foreign_manager_is_in_the_way_while_it_converts_or_guards_the_label() {
    let harmless = ["--controllers", "*,-yurtnodeconversion", "--disable-independent-webhooks=pod,node"];
    for (tag, args, remedies) in [
        ("v1.7.0", &["--controllers=-nodelifecycle,*"][..], &["--controllers", "--disable-independent-webhooks"][..]),
        ("latest", &["--controllers=*", "--disable-independent-webhooks=*"], &["--controllers"]),
        ("v1.10.0", &["--controllers=podbinding"], &["--disable-independent-webhooks"]),
        ("v1.7.0", &harmless, &[]),
        ("v1.6.1@sha256:0", &["--controllers=*"], &[]),
    ] {
        let rivals = Rivals { managers: vec![foreign_manager(tag, args)], ..Rivals::default() };
        let obstacles = rivals.obstacles();
        assert_eq!(obstacles.len(), remedies.len(), "{obstacles:?}");
        assert!(obstacles.iter().zip(remedies).all(|(obstacle, remedy)| obstacle.contains(remedy)), "{obstacles:?}");
        assert!(manager::keeps_pods(&rivals.managers[0]) && rivals.check_no_manager().is_err());
    }
}

#[test]
fn a_workload_is_ready_once_all_its_pods_are_current_and_ready() {
    let deployment = any_manager().pop().unwrap();
    let complaint = |status: Value| {
        let live = object(json!({"metadata": {"generation": 2}, "spec": {"replicas": 2}, "status": status}));
        readiness::complaint(&deployment, Some(&live)).unwrap_or_default()
    };
    let counts = |seen: u8, new: u8, ready: u8| {
        json!({
            "observedGeneration": seen, "updatedReplicas": new, "readyReplicas": ready,
        })
    };
    assert_eq!(complaint(counts(2, 2, 2)), "");
    assert!(complaint(counts(1, 2, 2)).contains("just changed"));
    assert!(complaint(counts(2, 2, 1)).contains("1 of 2 pods ready"));
    assert!(complaint(counts(2, 0, 2)).contains("0 of 2 pods up to date"));
    let refused = json!({"conditions": [{"type": "ReplicaFailure", "status": "True", "message": "over quota"}]});
    assert!(complaint(refused).contains("over quota"));
    assert!(readiness::complaint(&deployment, None).is_some());
    assert_eq!(readiness::complaint(&deployment.clone().only_if(false), None), None);
}
