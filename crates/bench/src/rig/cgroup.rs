//! Cgroups in the tree that counts CPU time, and processes in them.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use anyhow::{Context, ensure};

use super::{eventually, field, read};

const V1_TREE: &str = "/sys/fs/cgroup/cpuacct";

/// It is removed when this is dropped, so what is in it must be dropped first.
pub struct Cgroup {
    pub directory: PathBuf,
}

impl Cgroup {
    pub fn top(name: &str) -> anyhow::Result<Self> {
        Self::make(Path::new(if Path::new(V1_TREE).exists() { V1_TREE } else { "/sys/fs/cgroup" }).join(name))
    }

    pub fn child(&self, name: &str) -> anyhow::Result<Self> {
        Self::make(self.directory.join(name))
    }

    fn make(directory: PathBuf) -> anyhow::Result<Self> {
        fs::create_dir(&directory).with_context(|| format!("cannot make the cgroup {}", directory.display()))?;
        Ok(Self { directory })
    }

    pub fn is_v1(&self) -> bool {
        self.directory.starts_with(V1_TREE)
    }

    /// The program is in the cgroup from its first instruction.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new("sh");
        command.args(["-c", r#"echo $$ >"$0" && exec "$@""#]).arg(self.directory.join("cgroup.procs")).arg(program);
        command.stdin(Stdio::null());
        command
    }

    pub fn wait_for_processes(&self, wanted: usize) -> anyhow::Result<()> {
        eventually(|| {
            let count = read(self.directory.join("cgroup.procs"))?.lines().count();
            ensure!(count == wanted, "a container has {count} processes, and not {wanted}");
            Ok(())
        })
    }

    pub fn cpu(&self) -> anyhow::Result<Duration> {
        let time = if self.is_v1() {
            field(&read(self.directory.join("cpuacct.usage"))?, "").map(Duration::from_nanos)
        } else {
            field(&read(self.directory.join("cpu.stat"))?, "usage_usec").map(Duration::from_micros)
        };
        time.context("a cgroup has no count of CPU time")
    }
}

impl Drop for Cgroup {
    fn drop(&mut self) {
        // A killed process's children may take a moment. What stays is removed with the cluster.
        let _ = eventually(|| Ok(fs::remove_dir(&self.directory)?));
    }
}

/// It is killed when this is dropped.
pub struct Process(pub Child);

impl Process {
    pub fn spawn(command: &mut Command) -> anyhow::Result<Self> {
        command.spawn().map(Self).with_context(|| format!("cannot start {command:?}"))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // It may have ended already.
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
