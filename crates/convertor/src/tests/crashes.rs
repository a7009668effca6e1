//! The convertor dies after every write and every call that changes systemd, and any order follows.

use std::collections::HashSet;

use nodewise_api_yurt::{Hub, Outcome, Role};

use super::fake::{Fake, State};
use super::tree::Tree;
use super::{cloud, edge, hub, layouts};
use crate::paths::{DROP_IN, TIMER_LINK};

/// From the hub `before`, `order` is cut short at every point. Returns the number of points.
fn crash_everywhere(node: &Fake, before: Option<&Hub>, order: Option<&Hub>) -> usize {
    node.put("/var/lib/yurthub/pki/ca.crt", "of an earlier installation");
    let original = node.tree();
    before.inspect(|hub| node.convert(hub));
    node.history.replace(Some(Vec::new()));
    let is_rolled_back = node.order(order).outcome != Outcome::Done;
    let history = node.history.take().unwrap();

    // Many ways lead to the same state, and what follows depends on nothing else.
    let mut seen = HashSet::new();
    for crashed in &history {
        assert_guarded(crashed);
        // Half-written files are met in the orders that succeed, and the longer ones leave them out to save time.
        let is_half_written = crashed.0.0.keys().any(|path| path.ends_with(".nodewise-new"));
        if is_rolled_back && is_half_written || !seen.insert(crashed.clone()) {
            continue;
        }
        for next in [edge(), cloud()] {
            let node = Fake::restore(crashed);
            node.convert(&next);
            if seen.insert(node.snapshot()) {
                node.revert(&original);
            }
        }
        Fake::restore(crashed).revert(&original);

        let node = Fake::restore(crashed);
        if crashed.1.timer {
            node.fire_timer();
            assert!(node.state.borrow().kubelet_works() && !node.state.borrow().kubelet_uses_hub());
        }
        let node = if crashed.1.timer { Fake::restore(crashed) } else { node };
        node.boot();
        node.fire_timer();
        assert!(node.state.borrow().kubelet_works() && !node.state.borrow().timer);
        let booted = node.snapshot();
        if seen.insert(booted.clone()) {
            node.convert(&edge());
            Fake::restore(&booted).revert(&original);
        }
    }
    history.len()
}

/// A kubelet that does not work, or would not after a restart, has a timer that survives a reboot.
fn assert_guarded((tree, state): &(Tree, State)) {
    let is_safe = state.kubelet_works() && (state.hub_works() || !tree.has(DROP_IN));
    assert!(is_safe || state.timer && tree.has(TIMER_LINK), "{state:?}");
}

#[test]
fn during_a_conversion() {
    assert!(crash_everywhere(&layouts::kubeadm(), None, Some(&edge())) > 30);
}

#[test]
fn during_a_revert() {
    assert!(crash_everywhere(&layouts::plain(), Some(&edge()), None) > 30);
}

#[test]
fn during_a_conversion_that_is_rolled_back() {
    assert!(crash_everywhere(&layouts::plain(), None, Some(&hub(Role::Edge, "mute", &[]))) > 50);
}

#[test]
fn during_a_switch_that_is_rolled_back_to_the_hub_before() {
    let mute = hub(Role::Cloud, "mute", &[("proxy-port", "1")]);
    assert!(crash_everywhere(&layouts::plain(), Some(&edge()), Some(&mute)) > 40);
}
