//! Operators that run as processes.

use std::fs;
use std::path::PathBuf;
use std::process::{Child, Command};

use tempfile::NamedTempFile;

use super::tap::Tap;
use crate::support::run;

pub const IMAGE: &str = "localhost/ours:1";

/// It gets SIGKILL when this is dropped, and its log is shown if the test fails.
pub struct Process {
    child: Child,
    log: NamedTempFile,
}

impl Process {
    pub fn spawn(command: &mut Command) -> Self {
        let log = NamedTempFile::new().unwrap();
        Self { child: command.stderr(log.reopen().unwrap()).spawn().unwrap(), log }
    }

    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap()
    }

    /// As the kubelet does at a rollout.
    pub fn terminate(mut self) {
        run(&format!("kill -TERM {}", self.child.id()));
        assert!(self.child.wait().unwrap().success());
    }

    /// The lines of `/proc/PID/status` that give its resident memory.
    pub fn memory(&self) -> Vec<String> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.child.id())).unwrap();
        let lines = status.lines().filter(|line| line.starts_with("Rss"));
        lines.map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            self.log().lines().rev().take(30).collect::<Vec<_>>().iter().rev().for_each(|line| println!("{line}"));
        }
    }
}

pub fn program() -> PathBuf {
    std::env::current_exe().unwrap().ancestors().nth(2).unwrap().join("nodewise-operator")
}

/// Ours, as the pod of this name in the namespace `ours`.
pub fn operator(tap: &Tap, pod: &str, flags: &[&str]) -> Process {
    Process::spawn(
        Command::new(program())
            .args(["--metrics-bind-address=127.0.0.1:0", "--health-probe-bind-address=127.0.0.1:0"])
            .arg(format!("--kepler.image={IMAGE}"))
            .args(flags)
            .env("KUBECONFIG", tap.kubeconfig())
            .envs([("KUBERNETES_NAMESPACE", "ours"), ("POD_NAME", pod)]),
    )
}
