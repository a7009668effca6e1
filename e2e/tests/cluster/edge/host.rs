//! A node from the inside. Nothing here takes the convertor's word for anything.

use std::collections::BTreeSet;
use std::fmt;

use crate::support::objects::{fetch, items};
use crate::support::{attempt, eventually, run};

pub const KUBEADM: Host = Host("node-1");
pub const PLAIN: Host = Host("node-2");
pub const HOSTS: [Host; 2] = [KUBEADM, PLAIN];

/// Every file that outlasts a boot, but for logs and what the kubelet and the runtime keep of pods. Also the units.
/// The rest of `/usr`, and `/boot` and `/opt`, are read-only.
const FILES: &str = r#"
# The kubelet writes its state by way of a dot and a number.
kubelets='pods|[a-z_]*plugins.*|pod-resources|.*_state|\.[0-9]+'
files() {
  find / /usr/lib/systemd/system /usr/local /run/systemd/system -xdev -ignore_readdir_race -regextype posix-extended \
    -regex "/(\.?usr|boot|opt|tmp|var/log|var/lib/(cni|containerd|kubelet/($kubelets)))" -prune -o "$@"
}
files -printf '%p %y %m %U:%G %l\n'
files -type f -exec sha256sum {} +
systemctl list-units --all --plain --no-legend 'yurthub*' 'nodewise*'
systemctl show kubelet --property DropInPaths,FragmentPath,NeedDaemonReload
"#;

/// The ports to which the kubelet and the hub are connected, and when the kubelet started.
const CONNECTIONS: &str = r#"
ports() {
  echo $(ss --no-header --tcp --numeric --processes state established "( $2 )" |
    grep "pid=$(systemctl show $1 --property MainPID --value)," | awk '{ sub(/.*:/, "", $4); print $4 }' | sort -u) .
}
ports kubelet 'dport = 6443 or dport = 10261'
# The real hub is also a client of its own.
ports yurthub 'dport = 6443'
date --utc --date "$(systemctl show kubelet --property ExecMainStartTimestamp --value --timestamp us+utc)" +%FT%T.%6NZ
"#;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Host(pub &'static str);

/// How a kubelet reaches the API server.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Route {
    Direct,
    Hub,
}

impl fmt::Display for Host {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.0)
    }
}

impl Host {
    pub fn attempt(self, script: &str) -> Result<String, String> {
        attempt(&format!("hack/cluster node {self} bash -eu"), script)
    }

    #[track_caller]
    pub fn run(self, script: &str) -> String {
        match self.attempt(script) {
            Ok(output) => output,
            Err(complaint) => panic!("on {self}: {script}: {complaint}"),
        }
    }

    /// `cut`, `reconnect` or `reboot`.
    pub fn undergo(self, outage: &str) {
        run(&format!("hack/cluster {outage} {self}"));
    }

    /// Zero if the unit does not run.
    pub fn pid(self, unit: &str) -> u32 {
        self.run(&format!("systemctl show {unit} --property MainPID --value")).parse().unwrap()
    }

    /// It waits for a process: at boot, a kubelet exits until the runtime is up, and a new one is at first a copy of systemd.
    #[track_caller]
    pub fn arguments(self, unit: &str) -> Vec<String> {
        let read =
            format!("cd /proc/$(systemctl show {unit} --property MainPID --value); grep -qx {unit} comm; cat cmdline");
        let line = eventually(|| {
            Some(self.attempt(&read)?).filter(|line| !line.is_empty()).ok_or(format!("on {self}, {unit} has ended"))
        });
        line.split_terminator('\0').map(str::to_owned).collect()
    }

    pub fn files(self) -> BTreeSet<String> {
        self.run(FILES).lines().map(str::to_owned).collect()
    }

    /// The lines of `ctr tasks list` for what runs: an ID and a PID.
    pub fn tasks(self) -> Vec<String> {
        let tasks = self.run("ctr -n k8s.io tasks list");
        let running = tasks.lines().filter_map(|line| line.trim().strip_suffix("RUNNING"));
        running.map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect()
    }

    /// A Node reads as Ready for a while after its kubelet is lost, so its Lease must be newer than this kubelet.
    #[track_caller]
    pub fn assert_ready(self, route: Route) {
        let wanted = match route {
            Route::Direct => ["6443 .", "."],
            Route::Hub => ["10261 .", "6443 ."],
        };
        eventually(|| {
            let seen = self.attempt(CONNECTIONS)?;
            let seen: Vec<_> = seen.lines().collect();
            if seen[..2] != wanted {
                return Err(format!(
                    "on {self}, the kubelet and the hub are connected to {seen:?}, which is not {route:?}"
                ));
            }
            let (node, lease) = (fetch(&format!("node {self}"))?, fetch(&format!("-n kube-node-lease lease {self}"))?);
            let ready = items(&node["status"]["conditions"]).iter().find(|condition| condition["type"] == "Ready");
            let told =
                [&ready.unwrap()["status"], &lease["spec"]["renewTime"]].map(|text| text.as_str().unwrap()).join(",");
            let is_alive = told.strip_prefix("True,").is_some_and(|renewed| renewed > seen[2]);
            is_alive.then_some(()).ok_or(format!("{self} is Ready,renewed {told}; its kubelet started {}", seen[2]))
        });
    }
}

/// Does this for both nodes at once.
pub fn on_both<T: Send>(work: impl Fn(Host) -> T + Sync) -> [T; 2] {
    std::thread::scope(|scope| {
        let work = &work;
        HOSTS.map(|host| scope.spawn(move || work(host))).map(|thread| thread.join().unwrap())
    })
}
