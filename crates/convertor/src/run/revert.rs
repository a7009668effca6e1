//! The way back: first the kubelet, and only then the hub.

use anyhow::{Context, Result};
use nodewise_api_yurt::Outcome;

use super::{Run, Verdict};
use crate::journal::Journal;
use crate::kubelet::redirect;
use crate::paths::{DROP_IN, HUB, KUBELET};
use crate::proof::{Lease, Proof};
use crate::step::Step;
use crate::{api, wait};

impl Run<'_> {
    pub(super) fn revert(mut self) -> Verdict {
        if self.journal.is_settled(self.disk)
            && let Err(error) = self.api.renewal_as_kubelet()
        {
            let outcome = if api::is_unreachable(&error) { Outcome::Interrupted } else { Outcome::Failed };
            return (outcome, format!("the kubelet would not work without the hub, which is kept: {error:#}"));
        }
        if let Err(error) = self.go_direct() {
            return self.roll_back(&error, "");
        }
        match self.remove_everything() {
            Ok(()) => (Outcome::Done, "the node is as it was before its conversion".into()),
            Err(error) => {
                let outcome = if wait::is_passing(&error) { Outcome::Interrupted } else { Outcome::Failed };
                (outcome, format!("the kubelet has its original setup, but parts of the hub are left: {error:#}"))
            }
        }
    }

    fn go_direct(&mut self) -> Result<()> {
        self.record(|journal| journal.changing = true)?;
        if self.kubelet_needs_hub()? {
            self.timer.arm()?;
        }
        self.passed(Step::ArmTimer);

        // The timer does the same as we do, so here it does not matter whether it fires.
        let restarted = self.restore_kubelet()?;
        if restarted || self.journal.proved.is_some() {
            self.prove_direct(Lease::RenewedAfter(self.api.renewal().ok()))?;
        }
        self.passed(Step::Prove);
        Ok(())
    }

    /// The last resort, which needs neither the API server nor room on the disk.
    pub(super) fn abandon_hub(&mut self) -> Result<()> {
        if self.kubelet_needs_hub().unwrap_or(true)
            && let Err(error) = self.timer.arm()
        {
            self.host.log(&format!("going on without the timer: {error:#}"));
        }
        self.restore_kubelet()?;
        self.prove_direct(Lease::Ignored)?;
        self.remove_everything()
    }

    /// Returns whether that took a restart.
    fn restore_kubelet(&self) -> Result<bool> {
        self.disk.remove(DROP_IN)?;
        self.systemd.reload()?;
        self.passed(Step::RestoreKubelet);

        let restart = self.systemd.main_process(KUBELET)?.is_none_or(|process| redirect::applies_to(&process));
        if restart {
            self.systemd.restart(KUBELET)?;
        }
        self.passed(Step::RestartKubelet);
        Ok(restart)
    }

    fn prove_direct(&self, lease: Lease) -> Result<()> {
        let mut proof = Proof::new(self.host, &self.api, &self.journal.kubelet, None, lease);
        wait::until(self.host, self.patience_while_cut_off(), || proof.check())
            .context("the kubelet did not work without the hub")
    }

    fn remove_everything(&mut self) -> Result<()> {
        self.timer.disarm()?;
        self.passed(Step::DisarmTimer);

        // A full disk must not keep us from making room.
        self.record(|journal| (journal.proved, journal.changing) = (None, true)).ok();
        self.systemd.stop(HUB)?;
        self.record(|journal| journal.started = None).ok();
        self.passed(Step::StopHub);

        self.journal.claims.release(self.disk)?;
        self.systemd.reload()?;
        self.passed(Step::RemoveFiles);
        Journal::remove(self.disk)
    }
}
