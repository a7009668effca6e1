//! The names of everything that we put on a host.

pub const KUBELET: &str = "kubelet.service";
/// Drop-ins apply in the order of their names, and ours must be the last to set `ExecStart`.
pub const DROP_IN: &str = "/etc/systemd/system/kubelet.service.d/zz-nodewise.conf";
pub const KUBECONFIG: &str = "/var/lib/openyurt/kubelet.conf";

pub const HUB: &str = "yurthub.service";
pub const HUB_UNIT: &str = "/etc/systemd/system/yurthub.service";
pub const HUB_DROP_INS: &str = "/etc/systemd/system/yurthub.service.d";
pub const HUB_LINK: &str = "/etc/systemd/system/multi-user.target.wants/yurthub.service";
pub const HUB_BOOTSTRAP: &str = "/var/lib/openyurt/bootstrap-hub.conf";
pub const HUB_PROGRAM: &str = "/usr/local/bin/yurthub";
/// For hosts whose `/usr` is read-only.
pub const HUB_PROGRAM_IN_VAR: &str = "/var/lib/openyurt/bin/yurthub";
pub const HUB_ROOT: &str = "/var/lib/yurthub";
pub const HUB_CACHE: &str = "/etc/kubernetes/cache";

pub const TIMER: &str = "nodewise-rollback.timer";
pub const TIMER_UNIT: &str = "/etc/systemd/system/nodewise-rollback.timer";
pub const TIMER_LINK: &str = "/etc/systemd/system/multi-user.target.wants/nodewise-rollback.timer";
pub const ROLLBACK: &str = "nodewise-rollback.service";
pub const ROLLBACK_UNIT: &str = "/etc/systemd/system/nodewise-rollback.service";

pub const STATE: &str = "/var/lib/nodewise";
pub const JOURNAL: &str = "/var/lib/nodewise/journal.json";
/// The last proved hub's program, while another is on trial.
pub const PREVIOUS_PROGRAM: &str = "/var/lib/nodewise/previous-yurthub";

pub const RUNTIME: &str = "/run/nodewise";
pub const LOCK: &str = "/run/nodewise/lock";
pub const PAUSE_AFTER: &str = "/run/nodewise/pause-after";
pub const PAUSED: &str = "/run/nodewise/paused";
