//! Whole orders, on a fixture root with a fake systemd, kubelet, hub and API server.

mod crashes;
mod fake;
mod layouts;
mod orders;
mod refusals;
mod tree;

use std::io::Write;

use nodewise_api_yurt::{Hub, Left, Order, Outcome, Report, Role};

use self::fake::Fake;
use crate::run::carry_out;

/// The order's hub. Its program is its name, which tells the fake how it behaves.
fn hub(role: Role, program: &str, flags: &[(&str, &str)]) -> Hub {
    let mode = role.to_string();
    let flags = flags.iter().copied().chain([("working-mode", &*mode)]);
    Hub { role, image: program.into(), flags: flags.map(|(name, value)| (name.into(), value.into())).collect() }
}

fn edge() -> Hub {
    hub(Role::Edge, "good", &[])
}

fn cloud() -> Hub {
    hub(Role::Cloud, "good too", &[])
}

impl Fake {
    fn order(&self, hub: Option<&Hub>) -> Report {
        self.order_within(hub, 20)
    }

    fn order_within(&self, hub: Option<&Hub>, timeout_seconds: u32) -> Report {
        let program = hub.map(|hub| {
            let mut file = tempfile::tempfile_in(self.directory.path()).unwrap();
            file.write_all(hub.image.as_bytes()).unwrap();
            file
        });
        let order = Order { node: "node".into(), hub: hub.cloned(), timeout_seconds };
        carry_out(self, &order, program.as_ref(), Some(&"nodewise/convertor".parse().unwrap()))
    }

    #[track_caller]
    fn expect(&self, hub: Option<&Hub>, outcome: Outcome, left: Left, words: &[&str]) -> Report {
        let report = self.order(hub);
        assert_eq!((report.outcome, report.left), (outcome, left), "{}", report.message);
        assert!(words.iter().all(|word| report.message.contains(word)), "{words:?} in {}", report.message);
        report
    }

    #[track_caller]
    fn convert(&self, hub: &Hub) {
        self.expect(Some(hub), Outcome::Done, Left::Hub, &[]);
        self.assert_converted(hub);
    }

    #[track_caller]
    fn assert_converted(&self, hub: &Hub) {
        let state = self.state.borrow();
        let running = state.hub.as_ref().unwrap();
        assert_eq!(running.program, hub.image);
        assert!(running.arguments.contains(&format!("--working-mode={}", hub.role)));
        assert!(state.kubelet_uses_hub() && !state.timer);
    }

    #[track_caller]
    fn revert(&self, original: &tree::Tree) {
        self.expect(None, Outcome::Done, Left::Nothing, &[]);
        self.assert_original(original);
    }

    #[track_caller]
    fn assert_original(&self, original: &tree::Tree) {
        assert_eq!(self.tree().differences(original), [""; 0]);
        let state = self.state.borrow();
        assert!(state.kubelet.is_some() && !state.kubelet_uses_hub() && state.hub.is_none() && !state.timer);
    }
}
