//! The dead man's switch: a systemd timer that restores the kubelet unless we keep postponing it.
//!
//! No Job can start on a node without a working kubelet, so the way back must need neither the cluster nor this program.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use crate::disk::{Disk, PUBLIC};
use crate::host::{Chore, Host};
use crate::paths::{DROP_IN, KUBELET, ROLLBACK, ROLLBACK_UNIT, TIMER, TIMER_LINK, TIMER_UNIT};
use crate::systemd::Systemd;
use crate::wait::{self, Halt};

const ROLLBACK_PATIENCE: Duration = Duration::from_mins(3);

#[derive(Clone, Copy)]
pub struct Timer<'a> {
    host: &'a dyn Host,
    delay: Duration,
}

impl<'a> Timer<'a> {
    pub fn new(host: &'a dyn Host, timeout: Duration) -> Self {
        Self { host, delay: Duration::from_secs((timeout.as_secs() / 4).clamp(5, 60)) }
    }

    /// Keeps the timer of a convertor that has died from firing while we look around.
    pub fn adopt(self) -> Result<()> {
        let systemd = Systemd(self.host);
        if systemd.show(TIMER)?.is_active() {
            return self.arm();
        }
        self.await_rollback()
    }

    pub fn arm(self) -> Result<()> {
        let (disk, systemd) = (Disk(self.host), Systemd(self.host));
        let (service, timer) = (service_text(disk)?, self.timer_text());
        if disk.holds(TIMER_UNIT, &timer) && disk.exists(TIMER_LINK) && self.check().is_ok() {
            systemd.call(&["try-restart", TIMER])?;
        }
        if !(disk.holds(TIMER_UNIT, &timer) && disk.exists(TIMER_LINK) && self.check().is_ok()) {
            disk.write(ROLLBACK_UNIT, &service, PUBLIC)?;
            disk.write(TIMER_UNIT, &timer, PUBLIC)?;
            systemd.reload()?;
            // A rollback that is under way ends by disabling the timer.
            self.await_rollback()?;
            systemd.forget_failure(ROLLBACK);
            disk.link(TIMER_LINK, TIMER_UNIT)?;
            systemd.restart(TIMER)?;
        }
        let program = disk.find_program("systemctl")?;
        // Unlike `restart`, this cannot revive a timer that has done its work.
        self.host.repeat(Some(Chore { program, arguments: &["try-restart", TIMER], interval: self.delay / 5 }));
        self.check()
    }

    /// Fails if the timer has fired since it was armed.
    pub fn check(self) -> Result<()> {
        let systemd = Systemd(self.host);
        let rollback = systemd.show(ROLLBACK)?;
        if !rollback.is_idle() || rollback.get("ActiveState") == "failed" || systemd.show(TIMER)?.is_idle() {
            bail!(fired());
        }
        Ok(())
    }

    /// Once this returns, no rollback is running or will run.
    pub fn disarm(self) -> Result<()> {
        let (disk, systemd) = (Disk(self.host), Systemd(self.host));
        self.host.repeat(None);
        systemd.stop(TIMER)?;
        disk.remove(TIMER_LINK)?;
        self.await_rollback()?;
        systemd.forget_failure(ROLLBACK);
        disk.remove(ROLLBACK_UNIT)?;
        disk.remove(TIMER_UNIT)?;
        systemd.reload()
    }

    fn await_rollback(self) -> Result<()> {
        let ended = || {
            ensure!(Systemd(self.host).show(ROLLBACK)?.is_idle(), "it is still running");
            Ok(())
        };
        wait::until(self.host, ROLLBACK_PATIENCE, ended)
            .with_context(|| Halt::Passing(format!("{ROLLBACK} does not end")))
    }

    fn timer_text(self) -> String {
        let seconds = self.delay.as_secs();
        format!(
            "[Unit]\nDescription=Restore the kubelet unless nodewise-convertor is alive\nStartLimitIntervalSec=0\n\n\
             [Timer]\nOnActiveSec={seconds}\nAccuracySec=100ms\n\n[Install]\nWantedBy=multi-user.target\n"
        )
    }
}

pub fn fired() -> Halt {
    Halt::Passing("the convertor stalled, and the rollback timer restored the kubelet".into())
}

/// Fails on a host that lacks a program which the rollback needs.
pub fn service_text(disk: Disk) -> Result<String> {
    let (rm, systemctl) = (disk.find_program("rm")?, disk.find_program("systemctl")?);
    let (rm, systemctl) = (rm.display(), systemctl.display());
    // The drop-in must not come back after a power cut, once the timer is gone.
    let directory = DROP_IN.rsplit_once('/').map_or("/", |(directory, _)| directory);
    let sync = disk.find_program("sync").map(|sync| format!("ExecStart=-{} {directory}\n", sync.display()));
    let sync = sync.unwrap_or_default();
    // Only success stops the timer; after a failure, `ExecStopPost` winds it up again.
    Ok(format!(
        "[Unit]\nDescription=Restore the kubelet's own setup\nStartLimitIntervalSec=0\n\n\
         [Service]\nType=oneshot\nTimeoutStartSec=150\n\
         ExecStart={rm} -f {DROP_IN}\n{sync}\
         ExecStart={systemctl} daemon-reload\n\
         ExecStart=-{systemctl} reset-failed {KUBELET}\n\
         ExecStart={systemctl} restart {KUBELET}\n\
         ExecStart={rm} -f {TIMER_LINK}\n\
         ExecStart={systemctl} stop {TIMER}\n\
         ExecStopPost=-{systemctl} --no-block try-restart {TIMER}\n"
    ))
}
