//! Hosts and orders that are refused, with the reason and before any change.

use std::fs::File;
use std::time::{Duration, SystemTime};

use nodewise_api_yurt::{Hub, Outcome, Role};

use super::fake::{Fake, Server};
use super::layouts::{self, KUBEADM_FLAGS, KUBECONFIG, UNIT};
use super::{edge, hub};
use crate::disk::Disk;
use crate::paths::{DROP_IN, HUB_UNIT, JOURNAL, KUBELET};

type Case = (&'static str, fn(&Fake));

#[track_caller]
fn assert_refused(node: &Fake, hub: Option<&Hub>, reason: &str) {
    let before = node.snapshot();
    let report = node.order(hub);
    assert!(report.outcome == Outcome::Refused && report.message.contains(reason), "{reason}: {report:?}");
    assert!(!report.message.contains("a2V5"), "{report:?}");
    assert_eq!(node.snapshot(), before);
}

fn assert_all_refused(layout: fn() -> Fake, cases: &[Case]) {
    for (reason, spoil) in cases {
        let node = layout();
        spoil(&node);
        assert_refused(&node, Some(&edge()), reason);
    }
}

fn show(node: &Fake, unit: &'static str, lines: &'static str) {
    node.properties.borrow_mut().push((unit, lines));
}

#[test]
fn kubelets_that_cannot_be_redirected_or_restarted() {
    let cases: &[Case] = &[
        ("no kubelet.service", |node| show(node, KUBELET, "LoadState=not-found")),
        ("not running", |node| node.state.borrow_mut().kubelet = None),
        ("run by k3s", |node| {
            node.state.borrow_mut().kubelet = None;
            show(node, "k3s-agent.service", "ActiveState=active");
        }),
        ("wrapper", |node| node.put("/bin/kubelet", "#!/bin/sh")),
        ("wrapper", |node| {
            node.put("/bin/sh", "\x7fELF");
            node.put(UNIT, "[Service]\nExecStart=/bin/sh -c 'exec kubelet'");
        }),
        ("several commands", |node| node.edit(UNIT, "--v 2", "--v 2 ; /bin/true")),
        ("the argument --", |node| node.edit(UNIT, "--v 2", "--")),
        ("would override", |node| {
            node.put(DROP_IN.replace("zz-", "zzz-"), "[Service]\nExecStart=\nExecStart=/bin/kubelet");
        }),
        ("changed on the disk", |node| node.edit(UNIT, "--v 2", "--v 3")),
        ("not the /bin/kubelet on the disk", |node| node.put("/bin/kubelet", "\x7fELF, newer")),
        ("would not start again", |node| node.edit(UNIT, "[Service]", "[Service]\nEnvironmentFile=/gone")),
        ("would not start again", |node| node.edit(UNIT, "/bin/", "/gone/")),
        ("syncloop failed", |node| {
            node.edit(UNIT, "--v 2", "--sick");
            node.boot();
        }),
        ("a restart would end them", |node| {
            show(node, KUBELET, "KillMode=control-group\nControlGroup=/k");
            node.put("/sys/fs/cgroup/k/cgroup.procs", "5\n");
            node.put("/proc/5/comm", "containerd-shim\n");
        }),
        ("docker.service too", |node| show(node, KUBELET, "RequiredBy=a.service docker.service")),
    ];
    assert_all_refused(layouts::plain, cases);
    assert_all_refused(layouts::kubeadm, &[("(--new)", |node| node.edit(KUBEADM_FLAGS, "\"\"", "\"--new=a2V5\""))]);
}

#[test]
fn a_configuration_that_the_kubelet_has_never_read() {
    let (now, hour) = (SystemTime::now(), Duration::from_hours(1));
    let files = ["/srv/config.yaml", "/srv/more/a.conf", "/srv/more/b/c.conf"];
    for edited in files {
        let node = layouts::kubeadm();
        let date = |path, time| File::open(Disk(&node).real(path)).unwrap().set_modified(time).unwrap();
        node.kubelet_age.set(2 * hour);
        for path in files {
            date(path, now - if path == edited { hour } else { 3 * hour });
        }
        assert_refused(&node, Some(&edge()), &format!("{edited} was written after the kubelet started"));
        date(edited, now + hour);
        node.convert(&edge());
    }
}

#[test]
fn access_that_cannot_be_handed_over() {
    let cases: &[Case] = &[
        ("a hub that is not ours", |node| node.edit(KUBECONFIG, "https://192.0.2.1:6443", "http://127.0.0.1:10261")),
        ("not https", |node| node.edit(KUBECONFIG, "https://192.0.2.1", "http://192.0.2.1")),
        ("by exec", |node| node.edit(KUBECONFIG, "user: {", "user: {exec: {command: a}, ")),
        ("no client certificate", |node| node.edit(KUBECONFIG, "client-key-data", "other")),
        ("tls-server-name", |node| node.edit(KUBECONFIG, "ca.crt", "ca.crt, tls-server-name: a")),
        ("names no CA", |node| node.edit(KUBECONFIG, "certificate-authority", "other")),
        ("malformed at line", |node| node.edit(KUBECONFIG, "a2V5}", "!!int a2V5}")),
        ("no current context", |node| node.put(KUBECONFIG, "[a2V5]")),
        ("rejects", |node| node.server.set(Server::RejectsKubelet)),
    ];
    assert_all_refused(layouts::plain, cases);
}

#[test]
fn hubs_and_journals_that_are_not_ours() {
    let cases: &[Case] = &[
        ("yurthub.service that is not ours", |node| node.put(HUB_UNIT, "")),
        ("static pod /srv/manifests/a.yaml", |node| node.put("/srv/manifests/a.yaml", "- image: openyurt/yurthub:v1")),
        ("0.0.0.0:10267", |node| node.foreign_listener.set("0.0.0.0:10267".parse().ok())),
        ("format 2", |node| node.put(JOURNAL, r#"{"format": 2}"#)),
        ("is gone", |node| node.put(DROP_IN, "")),
    ];
    assert_all_refused(layouts::kubeadm, cases);
}

#[test]
fn flags_that_cannot_work() {
    let node = layouts::kubeadm();
    node.put("/data/mine", "mine");
    for (flag, value, reason) in [
        ("server-addr", "https://192.0.2.1:6443,127.0.0.1:10268", "the hub itself"),
        ("server-addr", "http://192.0.2.1", "not https"),
        ("proxy-port", "65536", "not a port"),
        ("bind-address", "localhost", "not an IP address"),
        ("root-dir", "/a/../etc", "absolute path"),
        ("root-dir", "/var/lib", "to itself"),
        ("root-dir", "/var/lib/kubelet", "/var/lib/kubelet/pki exists"),
        ("root-dir", "/data", "would delete /data/mine"),
        ("bootstrap-file", "/var/lib/yurthub/bootstrap-hub.conf", "takes over"),
        ("v", "\0", "U+0000"),
        ("v", "\u{fffe}", "U+FFFE"),
    ] {
        assert_refused(&node, Some(&hub(Role::Edge, "good", &[(flag, value)])), reason);
    }
}

#[test]
fn an_order_for_another_node() {
    let node = layouts::plain();
    node.put("/proc/sys/kernel/hostname", "other");
    assert_refused(&node, Some(&edge()), "that of other");
    assert_refused(&node, None, "that of other");

    node.edit(UNIT, "--v 2", "--hostname-override=NODE");
    node.boot();
    node.convert(&edge());
    node.edit(JOURNAL, r#""node": "node""#, r#""node": "other""#);
    assert_refused(&node, None, "this host is other");
}
