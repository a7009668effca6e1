//! The host's `systemctl`.

use anyhow::Result;

use crate::disk::Disk;
use crate::host::{Host, Process};

const PROPERTIES: &str = "--property=Id,LoadState,ActiveState,MainPID,NRestarts,ExecMainCode,ExecMainStatus,Job,\
                          FragmentPath,DropInPaths,KillMode,ControlGroup,RequiredBy,BoundBy,ConsistsOf";

#[derive(Clone, Copy)]
pub struct Systemd<'a>(pub &'a dyn Host);

/// Lines of `Name=value`.
pub struct Properties(String);

impl Systemd<'_> {
    pub fn call(self, arguments: &[&str]) -> Result<String> {
        self.0.run(&Disk(self.0).find_program("systemctl")?, arguments)
    }

    pub fn show(self, unit: &str) -> Result<Properties> {
        self.call(&["show", PROPERTIES, unit]).map(Properties)
    }

    /// The directories that hold units, the strongest first.
    pub fn unit_path(self) -> Result<Vec<String>> {
        let manager = Properties(self.call(&["show", "--property=UnitPath"])?);
        Ok(manager.get("UnitPath").split_whitespace().map(str::to_owned).collect())
    }

    pub fn main_process(self, unit: &str) -> Result<Option<Process>> {
        Ok(self.show(unit)?.pid().and_then(|pid| self.0.process(pid)))
    }

    pub fn reload(self) -> Result<()> {
        self.call(&["daemon-reload"]).map(drop)
    }

    /// Also a unit that has hit its start limit.
    pub fn restart(self, unit: &str) -> Result<()> {
        self.forget_failure(unit);
        self.call(&["restart", unit]).map(drop)
    }

    /// Also a unit that does not exist. Leaves no failed state behind.
    pub fn stop(self, unit: &str) -> Result<()> {
        if !self.show(unit).is_ok_and(|unit| unit.is_idle()) {
            self.call(&["stop", unit])?;
        }
        self.forget_failure(unit);
        Ok(())
    }

    pub fn forget_failure(self, unit: &str) {
        // It fails for a unit that is not loaded, which has nothing to forget.
        self.call(&["reset-failed", unit]).ok();
    }
}

impl Properties {
    pub fn get(&self, name: &str) -> &str {
        self.0.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix('=')).unwrap_or_default()
    }

    pub fn exists(&self) -> bool {
        self.get("LoadState") != "not-found"
    }

    pub fn is_active(&self) -> bool {
        self.get("ActiveState") == "active"
    }

    /// Neither running nor about to.
    pub fn is_idle(&self) -> bool {
        matches!(self.get("ActiveState"), "inactive" | "failed") && matches!(self.get("Job"), "" | "0")
    }

    pub fn pid(&self) -> Option<u32> {
        self.get("MainPID").parse().ok().filter(|&pid| pid != 0)
    }

    pub fn restarts(&self) -> u32 {
        self.get("NRestarts").parse().unwrap_or(0)
    }

    /// How its process ended, unless a new one runs.
    pub fn ending(&self) -> Option<String> {
        match (self.get("ExecMainCode"), self.get("ExecMainStatus")) {
            ("1", "203") => Some("cannot be executed (exit status 203)".into()),
            ("1", status) => Some(format!("ended with exit status {status}")),
            ("2" | "3", signal) => Some(format!("was killed by signal {signal}")),
            _ => None,
        }
    }
}
