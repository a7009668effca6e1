//! The way to a proved hub: from a plain node, from another hub, or from any point between.

use std::fs::File;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use nodewise_api_yurt::{Outcome, Role};

use super::{Run, Verdict};
use crate::disk::{PUBLIC, SECRET};
use crate::hub::{self, Places, Setup};
use crate::kubelet::redirect;
use crate::paths::{DROP_IN, HUB, HUB_BOOTSTRAP, HUB_LINK, HUB_UNIT, KUBECONFIG, KUBELET, PREVIOUS_PROGRAM};
use crate::proof::{Lease, Proof};
use crate::step::Step;
use crate::{api, timer, wait};

/// How long a node that should be fine already has to show it, before its hub is restarted.
const RECHECK_PATIENCE: Duration = Duration::from_secs(15);

impl Run<'_> {
    pub(super) fn convert(mut self, setup: &Setup, program: Option<&File>) -> Verdict {
        let done = format!("the kubelet goes through the {} hub", setup.role);
        if self.is_in_place(setup) && self.recheck(setup).is_ok() {
            return (Outcome::Done, format!("{done} already"));
        }
        // Every way back ends at the kubelet's own setup.
        if self.journal.is_settled(self.disk)
            && let Err(error) = self.api.renewal_as_kubelet()
        {
            let outcome = if api::is_unreachable(&error) { Outcome::Interrupted } else { Outcome::Refused };
            return (outcome, format!("the hub is kept as it is, since nothing could be rolled back: {error:#}"));
        }

        let Err(error) = self.begin(setup).and_then(|()| self.establish(setup, program, true)) else {
            return (Outcome::Done, done);
        };
        let log = self
            .hub_started
            .filter(|_| !wait::is_passing(&error))
            .map(|since| hub::log::last_words(self.host, since))
            .unwrap_or_default();
        self.roll_back(&error, &if log.is_empty() { log } else { format!("the hub's log: {log}") })
    }

    fn is_in_place(&self, setup: &Setup) -> bool {
        self.journal.is_settled(self.disk)
            && self.journal.proved.as_ref() == Some(setup)
            && self.disk.holds(HUB_UNIT, &setup.unit_text())
            && self.disk.exists(HUB_LINK)
            && setup.places().is_ok_and(|places| self.redirection_is_written(setup, &places))
            && hub::installed_digest(self.disk, &setup.program).as_ref() == Some(&setup.program_digest)
    }

    fn redirection_is_written(&self, setup: &Setup, places: &Places) -> bool {
        self.disk.holds(KUBECONFIG, &redirect::kubeconfig(places.proxy))
            && self.disk.holds(DROP_IN, &redirect::drop_in(&setup.kubelet_command))
    }

    fn recheck(&self, setup: &Setup) -> Result<()> {
        let (places, patience) = (setup.places()?, self.patience.min(RECHECK_PATIENCE));
        let mut proof = Proof::new(self.host, &self.api, &self.journal.kubelet, Some(&places), Lease::Readable);
        wait::until(self.host, patience, || proof.check().and_then(|()| self.fill_cache(setup, &places)))?;
        self.write_bootstrap(setup)?;
        self.disk.remove(PREVIOUS_PROGRAM)
    }

    fn begin(&mut self, setup: &Setup) -> Result<()> {
        self.record(|journal| journal.changing = true)?;
        self.passed(Step::Journal);
        self.journal.claims.take(self.disk)?;
        self.write_bootstrap(setup)
    }

    /// The kubeconfig with which the hub asks for its certificate.
    fn write_bootstrap(&self, setup: &Setup) -> Result<()> {
        let text = self.journal.kubelet.access(self.disk)?.for_hub(self.disk, &setup.server())?;
        self.disk.write(HUB_BOOTSTRAP, &text, SECRET)
    }

    /// Unless `online`, the proof leaves out whatever needs the API server.
    pub(super) fn establish(&mut self, setup: &Setup, program: Option<&File>, online: bool) -> Result<()> {
        let places = setup.places()?;
        self.journal.claims.take(self.disk)?;
        let is_needed = self.kubelet_needs_hub()?;
        if is_needed {
            self.timer.arm()?;
        }
        if self.rolling_back
            && let Err(error) = self.write_bootstrap(setup)
        {
            self.host.log(&format!("going on with the bootstrap file as it is: {error:#}"));
        }
        hub::install(self.disk, &self.journal, setup, program)?;
        self.passed(Step::InstallHub);

        let mut renewal = self.restart_hub(setup, is_needed, online)?;
        let patience = if is_needed { self.patience_while_cut_off() } else { self.patience };
        hub::await_ready(self.host, &self.api, &places, patience)?;
        self.passed(Step::StartHub);

        self.timer.arm()?;
        self.passed(Step::ArmTimer);

        self.redirect(setup, &places)?;
        self.passed(Step::RedirectKubelet);

        self.timer.check()?;
        if self.journal.restart_due {
            self.systemd.restart(KUBELET)?;
            renewal = online.then(|| self.api.renewal().ok()).flatten();
            self.record(|journal| journal.restart_due = false)?;
        }
        self.passed(Step::RestartKubelet);

        let lease = if online { Lease::RenewedAfter(renewal) } else { Lease::Ignored };
        let mut proof = Proof::new(self.host, &self.api, &self.journal.kubelet, Some(&places), lease);
        wait::until(self.host, self.patience_while_cut_off(), || {
            self.timer.check()?;
            proof.check().context("the kubelet does not work through the hub")?;
            if online { self.fill_cache(setup, &places) } else { Ok(()) }
        })?;
        self.passed(Step::Prove);

        self.timer.check()?;
        self.timer.disarm()?;
        if !self.disk.exists(DROP_IN) {
            bail!(timer::fired());
        }
        self.passed(Step::DisarmTimer);

        self.commit(setup)?;
        self.passed(Step::Commit);
        Ok(())
    }

    /// Returns the Lease's last renewal before the new hub could have a part in it.
    fn restart_hub(&mut self, setup: &Setup, is_needed: bool, online: bool) -> Result<Option<String>> {
        if is_needed {
            self.timer.check()?;
        }
        let kubelet_uses_hub = self.kubelet_uses_hub()?;
        self.systemd.stop(HUB)?;
        hub::discard_stale_state(self.disk, &self.journal, setup, kubelet_uses_hub, online)?;
        self.record(|journal| journal.started = Some(setup.clone()))?;

        self.systemd.reload()?;
        let renewal = online.then(|| self.api.renewal().ok()).flatten();
        self.hub_started = Some(self.host.now());
        self.systemd.restart(HUB)?;
        Ok(renewal)
    }

    fn redirect(&mut self, setup: &Setup, places: &Places) -> Result<()> {
        self.timer.check()?;
        let is_sound = self.kubelet_uses_hub()? && self.journal.kubelet.check_health(self.host).is_ok();
        if is_sound && self.redirection_is_written(setup, places) {
            return Ok(());
        }
        self.record(|journal| journal.restart_due = true)?;
        self.disk.write(KUBECONFIG, &redirect::kubeconfig(places.proxy), SECRET)?;
        self.disk.write(DROP_IN, &redirect::drop_in(&setup.kubelet_command), PUBLIC)?;
        self.systemd.reload()
    }

    fn fill_cache(&self, setup: &Setup, places: &Places) -> Result<()> {
        match setup.role {
            Role::Edge => hub::cache::fill(self.host, &self.api, &self.journal.node, places),
            Role::Cloud => Ok(()),
        }
    }

    fn commit(&mut self, setup: &Setup) -> Result<()> {
        if setup.role == Role::Cloud {
            for last in self.journal.proved.iter().filter(|last| last.role == Role::Edge) {
                self.journal.claims.clear(self.disk, &last.places()?.cache)?;
            }
        }
        // If this cannot be saved, the rollback must still find the previous hub.
        let mut journal = self.journal.clone();
        (journal.proved, journal.changing) = (Some(setup.clone()), false);
        journal.save(self.disk)?;
        self.journal = journal;
        self.disk.remove(PREVIOUS_PROGRAM)
    }
}
