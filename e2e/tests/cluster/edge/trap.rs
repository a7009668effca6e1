//! Catches the convertor after a step of its work, by its own hook for drills.

use super::host::{HOSTS, Host};
use crate::support::run;

/// The step after which the kubelet has been restarted to go through the hub, and is not yet proved.
pub const REDIRECTED: &str = "restart-kubelet";
/// The step of a revert after which the kubelet goes direct again, while the hub is still there.
pub const RESTORED: &str = "prove";

/// Leaves the convertor's PID in `pid`, once it has stopped. What follows runs at once, before the timer is due.
const CATCH: &str = r#"
until pid=$(cat /run/nodewise/paused 2>/dev/null) && grep -qs '^State:.T' "/proc/$pid/status"; do
  ((SECONDS < 180)) || { echo "the convertor never paused" >&2; exit 1; }
  sleep 0.1
done
grep -q ^nodewise-conver "/proc/$pid/comm"
"#;

const KILL: &str = r#"
kill -KILL "$pid"
rm /run/nodewise/paused
while grep -qs '^State:.[^Z]' "/proc/$pid/status"; do sleep 0.1; done
"#;

const IS_ARMED: &str = "systemctl is-enabled --quiet nodewise-rollback.timer 2>/dev/null";

/// The names of the steps of `convert` or `revert`.
pub fn steps(direction: &str) -> Vec<String> {
    let steps =
        run(&format!("kubectl -n nodewise exec deployment/nodewise-operator -- nodewise-convertor steps {direction}"));
    assert!(steps.lines().count() > 2, "{steps}");
    steps.lines().map(str::to_owned).collect()
}

/// It is set on both nodes, and catches one run on each.
pub struct Trap(());

impl Trap {
    pub fn after(step: &str) -> Self {
        for host in HOSTS {
            host.run(&format!("mkdir -p /run/nodewise; echo {step} >/run/nodewise/pause-after"));
        }
        Self(())
    }

    /// Tells whether the timer is armed.
    pub fn wait(&self, host: Host) -> bool {
        self.catch(host, &format!("if {IS_ARMED}; then echo armed; fi")) == "armed"
    }

    pub fn resume(&self, host: Host) {
        self.catch(host, r#"rm /run/nodewise/paused; kill -CONT "$pid""#);
    }

    /// Tells whether the timer was armed.
    pub fn kill(&self, host: Host) -> bool {
        self.catch(host, &format!("if {IS_ARMED}; then echo armed; fi {KILL}")) == "armed"
    }

    /// systemd does not restart a unit that it was told to stop, and no Job runs without it. Only the timer can help.
    pub fn kill_with_the_kubelet_down(&self, host: Host) {
        let stop = "systemctl stop kubelet; systemctl show kubelet --property MainPID --value";
        assert_eq!(self.catch(host, &format!("{IS_ARMED}; {stop} {KILL}")), "0");
    }

    #[track_caller]
    #[expect(clippy::unused_self, reason = "only a trap that is set can catch")]
    fn catch(&self, host: Host, then: &str) -> String {
        host.run(&format!("{CATCH}{then}"))
    }
}

impl Drop for Trap {
    /// After a failure, a convertor may still be caught.
    fn drop(&mut self) {
        let free = r#"
            rm -f /run/nodewise/pause-after
            if pid=$(cat /run/nodewise/paused) && grep -q ^nodewise-conver "/proc/$pid/comm"; then kill -CONT "$pid"; fi
            rm -f /run/nodewise/paused"#;
        if std::thread::panicking() {
            HOSTS.map(|host| host.attempt(free)).into_iter().for_each(drop);
        }
    }
}
