//! Orders that run to their end.

use std::cell::RefCell;
use std::fs;
use std::rc::Rc;
use std::time::Duration;

use nodewise_api_yurt::Left::{Hub, Nothing};
use nodewise_api_yurt::Outcome::{Done, Failed, Interrupted, Refused};
use nodewise_api_yurt::Role;

use super::fake::{Fake, Server};
use super::layouts::{self, UNIT};
use super::tree::Entry;
use super::{cloud, edge, hub};
use crate::disk::Disk;
use crate::host::Host;
use crate::kubelet::kubeconfig::document;
use crate::paths::{DROP_IN, HUB_BOOTSTRAP, HUB_PROGRAM, HUB_PROGRAM_IN_VAR, JOURNAL};
use crate::step::Step;

fn after(node: &Fake, step: Step, event: fn(&Fake)) {
    node.after_step.replace(Some(Box::new(move |node, passed| {
        if passed == step {
            event(node);
        }
    })));
}

#[test]
fn both_layouts_convert_switch_and_revert_with_no_needless_restart() {
    let layouts = [
        (layouts::kubeadm(), HUB_PROGRAM, "kubelet-client-current.pem"),
        (layouts::plain(), HUB_PROGRAM_IN_VAR, "a2V5"),
    ];
    for (node, program, key) in layouts {
        let original = node.tree();
        node.convert(&edge());
        let converted = node.tree();
        assert!(original.0.iter().all(|(path, entry)| converted.0[path] == *entry));
        assert_eq!(converted.0[program], Entry::File(0o755, "good".into()));
        let Entry::File(0o600, bootstrap) = &converted.0[HUB_BOOTSTRAP] else { panic!("it is not secret") };
        assert!(
            bootstrap.contains(key) && bootstrap.contains(r#""certificate-authority-data": "Y2E=""#),
            "{bootstrap}"
        );
        assert_eq!(node.starts.get(), (2, 1));

        node.convert(&edge());
        assert_eq!((node.starts.get(), node.tree()), ((2, 1), converted));
        node.convert(&cloud());
        assert_eq!(node.starts.get(), (2, 2));
        node.revert(&original);
        node.revert(&original);
        assert_eq!(node.starts.get(), (3, 2));
    }
}

#[test]
fn no_step_is_taken_until_the_kubelet_has_reported_the_pod_as_running() {
    let node = layouts::kubeadm();
    node.after_step.replace(Some(Box::new(|node, step| {
        assert!(node.now() >= node.pod_reported.get(), "{} came first", step.name());
    })));
    for (hub, left) in [(Some(edge()), Hub), (Some(cloud()), Hub), (None, Nothing)] {
        node.pod_reported.set(node.now() + Duration::from_secs(20));
        node.expect(hub.as_ref(), Done, left, &[]);
    }
}

#[test]
fn a_pod_that_is_never_reported_bars_no_way() {
    let node = layouts::plain();
    let original = node.tree();
    node.pod_reported.set(Duration::MAX);
    node.convert(&edge());
    node.revert(&original);
}

#[test]
fn the_listed_steps_are_those_that_are_taken() {
    let (node, steps) = (layouts::plain(), Rc::new(RefCell::new(Vec::new())));
    let taken = Rc::clone(&steps);
    node.after_step.replace(Some(Box::new(move |_, step| taken.borrow_mut().push(step))));
    for (order, expected) in [(Some(edge()), Step::CONVERT), (Some(cloud()), Step::CONVERT), (None, Step::REVERT)] {
        node.order(order.as_ref());
        assert_eq!(steps.take(), expected);
    }
}

#[test]
fn a_bad_hub_is_rolled_back_with_its_cause_and_without_its_token() {
    let causes = [
        ("crashing", "exit status 3"),
        ("unready", "no certificate yet"),
        ("mute", "502 no backend"),
        ("forgetful", "cache"),
    ];
    for (program, cause) in causes {
        let (node, bad) = (layouts::plain(), hub(Role::Edge, program, &[("join-token", "abc.def")]));

        let original = node.tree();
        node.expect(Some(&bad), Failed, Nothing, &[cause, "the hub's log: bad", "--join-token=[hidden]"]);
        node.assert_original(&original);

        node.convert(&cloud());
        let starts = node.starts.get().0;
        node.expect(Some(&bad), Failed, Hub, &[cause, "previous hub"]);
        node.assert_converted(&cloud());
        assert_eq!(node.starts.get().0, starts);
    }
}

#[test]
fn the_loss_of_the_api_server_is_an_interruption() {
    let node = layouts::plain();
    let original = node.tree();
    after(&node, Step::RestartKubelet, |node| node.server.set(Server::Down));
    for _ in ["midway", "from the start"] {
        node.expect(Some(&edge()), Interrupted, Nothing, &["is unreachable"]);
        node.assert_original(&original);
    }
    let hook = node.after_step.take();
    node.server.set(Server::Up);
    node.convert(&edge());
    node.after_step.replace(hook);
    for order in [Some(cloud()), None] {
        node.expect(order.as_ref(), Interrupted, Hub, &["is unreachable"]);
        node.assert_converted(&edge());
    }
}

#[test]
fn a_timer_that_fires_under_a_stalled_convertor_is_noticed() {
    for step in [Step::ArmTimer, Step::RedirectKubelet, Step::RestartKubelet, Step::Prove] {
        let node = layouts::plain();
        let original = node.tree();
        after(&node, step, Fake::fire_timer);
        node.expect(Some(&edge()), Interrupted, Nothing, &["stalled"]);
        node.assert_original(&original);
    }
}

#[test]
fn a_disk_that_fills_up_at_any_write_is_left_as_it_was() {
    let succeeds = |room| {
        let node = layouts::plain();
        let original = node.tree();
        node.full_after.set(Some(room));
        let report = node.order(Some(&edge()));
        if report.outcome != Done {
            assert_eq!((report.outcome, report.left), (Failed, Nothing), "{}", report.message);
            node.assert_original(&original);
        }
        report.outcome == Done
    };
    assert!((0..50).position(succeeds).unwrap() > 10);
}

#[test]
fn the_hub_stays_while_the_kubelets_own_certificate_is_rejected() {
    let node = layouts::plain();
    node.convert(&edge());
    let access = serde_json::json!({"server": "", "certificate-authority-data": "Y2E="});
    node.put("/var/lib/yurthub/yurthub.conf", &document(&access, &serde_json::json!({"token": "hub"})));
    node.server.set(Server::RejectsKubelet);
    node.expect(None, Failed, Hub, &["expired", "kept"]);
    node.expect(Some(&cloud()), Refused, Hub, &["expired", "kept"]);
    node.convert(&edge());
    assert_eq!(node.starts.get(), (2, 1));
}

#[test]
fn the_hub_asks_for_its_certificate_at_a_server_of_its_own_list() {
    let node = layouts::plain();
    node.convert(&hub(Role::Edge, "good", &[("server-addr", "192.0.2.7:443,https://192.0.2.8")]));
    assert!(node.text(HUB_BOOTSTRAP).contains("https://192.0.2.7:443\""));
    node.expect(Some(&hub(Role::Edge, "crashing", &[])), Failed, Hub, &["previous hub again"]);
    assert!(node.text(HUB_BOOTSTRAP).contains("https://192.0.2.7:443\""));
}

#[test]
fn an_edge_node_that_is_cut_off_while_it_switches_or_reverts_keeps_its_cache() {
    for (order, step) in [(Some(cloud()), Step::StartHub), (None, Step::RestartKubelet)] {
        let node = layouts::plain();
        node.convert(&edge());
        node.put("/etc/kubernetes/cache/mark", "");
        after(&node, step, |node| node.server.set(Server::Down));
        node.expect(order.as_ref(), Interrupted, Hub, &["previous hub again"]);
        assert!(node.tree().has("/etc/kubernetes/cache/mark"), "{order:?}");
    }
}

#[test]
fn a_bad_update_is_rolled_back_before_kubernetes_would_evict_however_long_the_timeout() {
    for program in ["unready", "mute"] {
        let node = layouts::plain();
        node.convert(&cloud());
        let start = node.now();
        assert_eq!(node.order_within(Some(&hub(Role::Cloud, program, &[])), 3600).outcome, Failed);
        assert!(node.now() < start + Duration::from_secs(150), "{program}");
        node.assert_converted(&cloud());
    }
}

#[test]
fn the_owners_edits_are_picked_up_unless_they_break_the_kubelet() {
    let node = layouts::plain();
    node.convert(&edge());
    node.edit(UNIT, "--v 2", "--v 4");
    node.convert(&edge());
    assert!(node.text(DROP_IN).contains("--v 4") && node.starts.get().0 == 3);

    node.edit(UNIT, "--v 4", "--sick");
    for order in [Some(edge()), None] {
        node.expect(order.as_ref(), Failed, Hub, &["syncloop failed"]);
        assert!(node.text(DROP_IN).contains("--v 4") && node.state.borrow().kubelet_works());
    }
}

#[test]
fn what_was_at_our_paths_is_not_used_and_comes_back() {
    let node = layouts::kubeadm();
    let stale = ["/var/lib/yurthub/old", "/etc/kubernetes/cache/old", "/etc/systemd/system/yurthub.service.d/old.conf"];
    stale.iter().chain(&[HUB_PROGRAM, "/var/lib/openyurt/kubelet.conf"]).for_each(|path| node.put(path, "old"));
    let original = node.tree();
    node.convert(&edge());
    assert!(!stale.iter().any(|path| node.tree().has(path)));
    node.revert(&original);
}

#[test]
fn our_files_are_not_taken_for_those_that_the_owner_has_deleted_meanwhile() {
    for updates in [vec![], vec![cloud(), edge()]] {
        let node = layouts::kubeadm();
        node.put("/etc/kubernetes/other", "");
        let original = node.tree();
        for path in ["/var/lib/yurthub/old", "/etc/kubernetes/cache/old"] {
            node.put(path, "old");
        }
        node.convert(&edge());
        for aside in ["/var/lib/.yurthub.before-nodewise", "/etc/kubernetes/.cache.before-nodewise"] {
            fs::remove_dir_all(Disk(&node).real(aside)).unwrap();
        }
        for update in &updates {
            node.convert(update);
        }
        node.revert(&original);
    }
}

#[test]
fn a_hub_keeps_only_state_that_is_still_true() {
    let node = layouts::plain();
    let survives = |order| {
        let marks = ["/var/lib/yurthub/mark", "/etc/kubernetes/cache/mark"];
        for path in marks {
            node.put(path, "");
        }
        node.convert(&order);
        marks.map(|path| node.tree().has(path))
    };
    node.convert(&edge());
    assert_eq!(survives(hub(Role::Edge, "good, and newer", &[])), [true, true]);
    assert_eq!(survives(cloud()), [true, false]);
    assert_eq!(survives(edge()), [true, false]);
    node.put("/srv/ca.crt", "of another cluster");
    assert_eq!(survives(edge()), [false, false]);
}

#[test]
fn flags_move_ports_and_directories_but_the_owners_directory_stays() {
    let node = layouts::plain();
    node.put("/data/mine", "mine");
    let original = node.tree();
    let flags = [("root-dir", "/new/root/"), ("disk-cache-path", "/data"), ("serve-port", "1"), ("proxy-port", "2")];
    node.convert(&hub(Role::Edge, "good", &flags));
    assert!(node.tree().has("/data/yurthub/a") && node.tree().has("/new/root/pki"));
    node.convert(&edge());
    node.put("/var/lib/yurthub/certificate", "");
    node.expect(Some(&hub(Role::Edge, "crashing", &flags)), Failed, Hub, &[]);
    assert!(node.tree().has("/var/lib/yurthub/certificate"));
    node.revert(&original);
}

#[test]
fn a_cache_in_either_layout_is_complete_only_with_every_entry() {
    let entries =
        ["nodes.v1.core/node", "csinodes/node", "csidrivers", "runtimeclasses.v1.node.k8s.io", "pods", "services"];
    for absent in entries.into_iter().chain(["nothing"]) {
        let node = layouts::plain();
        node.after_step.replace(Some(Box::new(move |node, step| {
            for entry in entries.iter().filter(|&&entry| step == Step::StartHub && entry != absent) {
                node.put(format!("/etc/kubernetes/cache/kubelet/{entry}"), "");
            }
        })));
        let report = node.order(Some(&hub(Role::Edge, "forgetful", &[])));
        assert_eq!(report.outcome == Done, absent == "nothing", "{absent}: {}", report.message);
    }
}

#[test]
fn a_journal_of_format_1_can_be_reverted() {
    let node = layouts::plain();
    node.put("/var/lib/yurthub/old", "old");
    let original = node.tree();
    fs::rename(Disk(&node).real("/var/lib/yurthub"), Disk(&node).real("/var/lib/.yurthub.before-nodewise")).unwrap();
    node.put("/var/lib/openyurt/bin/yurthub", "good");
    let setup = r#"{"role": "edge", "image": "good", "program": "/var/lib/openyurt/bin/yurthub", "programDigest": "0",
        "arguments": ["--v=2"], "authorityDigest": "0", "kubeletCommand": "/bin/kubelet"}"#;
    let journal = r#"{"format": 1, "node": "node", "proved": SETUP, "started": SETUP, "changing": true, "restartDue": false,
        "kubelet": {"command": "/bin/kubelet", "server": "https://192.0.2.1:6443", "kubeconfig": "/srv/node.conf",
            "rotatedCertificate": null, "healthz": "127.0.0.1:10248", "staticPods": null},
        "claims": {"madeDirectories": ["/var/lib/openyurt", "/var/lib/openyurt/bin"], "paths": [
            {"path": "/var/lib/yurthub", "occupied": true}, {"path": "/var/lib/openyurt/bin/yurthub", "occupied": false}]}}"#;
    node.put(JOURNAL, &journal.replace("SETUP", setup));
    node.revert(&original);
}
