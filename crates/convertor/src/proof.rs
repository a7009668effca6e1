//! The proof that the kubelet works, and takes the way that it should.

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use crate::api::{self, Api};
use crate::host::{Host, Process, Request};
use crate::hub::{self, Places};
use crate::kubelet::{Kubelet, redirect};
use crate::paths::KUBELET;
use crate::systemd::Systemd;
use crate::wait::Halt;

/// A kubelet answers its health check before it has started all its parts, any of which may end it.
const STEADY: Duration = Duration::from_secs(2);
const MOST_PROCESSES: u32 = 4;

/// What is asked of the node's Lease.
pub enum Lease {
    /// Nothing, and the API server need not be there.
    Ignored,
    /// Nothing was restarted, so it only has to be within reach.
    Readable,
    /// It must be renewed after this time or, if that is unknown, after the first that is seen.
    RenewedAfter(Option<String>),
}

/// Each call of [`Self::check`] is one look; it fails until everything holds at once.
pub struct Proof<'a> {
    host: &'a dyn Host,
    api: &'a Api<'a>,
    kubelet: &'a Kubelet,
    /// The hub through which the kubelet is to go, if any.
    hub: Option<&'a Places>,
    lease: Lease,
    servers: Vec<SocketAddr>,
    /// The kubelet's PID, and since when it has been healthy.
    seen: Option<(u32, Option<Duration>)>,
    processes: u32,
}

impl<'a> Proof<'a> {
    pub fn new(host: &'a dyn Host, api: &'a Api, kubelet: &'a Kubelet, hub: Option<&'a Places>, lease: Lease) -> Self {
        let servers = api::addresses(host, &kubelet.server).unwrap_or_default();
        Self { host, api, kubelet, hub, lease, servers, seen: None, processes: 0 }
    }

    pub fn check(&mut self) -> Result<()> {
        let process = self.process()?;
        let health = self.kubelet.check_health(self.host);
        let since = self.seen.and_then(|(_, since)| since).or(Some(self.host.now())).filter(|_| health.is_ok());
        self.seen = Some((process.pid, since));
        health?;
        self.check_route(&process)?;
        self.check_lease()?;
        let is_steady = since.is_some_and(|since| self.host.now() >= since + STEADY);
        ensure!(is_steady || matches!(self.lease, Lease::Readable), "the kubelet does not stay healthy");
        Ok(())
    }

    fn process(&mut self) -> Result<Process> {
        let unit = Systemd(self.host).show(KUBELET)?;
        let ending = unit.ending().map_or_else(String::new, |ending| format!(": it {ending}"));
        let process = unit.pid().and_then(|pid| self.host.process(pid));
        if let Some(process) = process.as_ref().filter(|process| self.seen.is_none_or(|(pid, _)| pid != process.pid)) {
            self.seen = Some((process.pid, None));
            self.processes += 1;
        }
        if process.is_none() && self.processes.max(unit.restarts()) >= MOST_PROCESSES {
            bail!(Halt::Hopeless(format!("the kubelet keeps crashing{ending}")));
        }
        process.with_context(|| format!("the kubelet is not running{ending}"))
    }

    fn check_route(&self, process: &Process) -> Result<()> {
        let peers = self.host.peers(process.pid)?;
        let is_direct = peers.iter().any(|peer| self.servers.contains(peer));
        let Some(hub) = self.hub else {
            ensure!(!redirect::applies_to(process), "the kubelet still uses the hub's kubeconfig");
            // By the port alone, since a name may give the kubelet another address than it gives us.
            let is_connected = self.servers.iter().all(|server| peers.iter().any(|peer| peer.port() == server.port()));
            ensure!(
                is_connected || matches!(self.lease, Lease::Ignored),
                "the kubelet has no connection to the API server"
            );
            return Ok(());
        };
        ensure!(redirect::applies_to(process), "the kubelet does not use the hub's kubeconfig");
        hub::check_ready(self.host, hub).context("the hub is no longer ready")?;
        ensure!(peers.contains(&hub.proxy), "the kubelet has no connection to the hub at {}", hub.proxy);
        ensure!(!is_direct, "the kubelet still has a connection to the API server itself");
        Ok(())
    }

    fn check_lease(&mut self) -> Result<()> {
        if matches!(self.lease, Lease::Ignored) {
            return Ok(());
        }
        // A hub renews the Lease for a while even if the kubelet is turned away, so the kubelet's credentials are tried.
        let renewal = if self.hub.is_some() { self.api.renewal()? } else { self.api.renewal_as_kubelet()? };
        let is_renewed = match &mut self.lease {
            Lease::RenewedAfter(before) => *before.get_or_insert_with(|| renewal.clone()) != renewal,
            _ => true,
        };
        if let Some(hub) = self.hub {
            // The hub answers only the kubelet by itself, and no cache can know a time that has just been written.
            let request = Request::plain(format!("http://{}{}", hub.proxy, self.api.lease_path()));
            let relayed = self.host.get(&request).and_then(|reply| api::renewal(&reply));
            let relayed = relayed.context("the hub does not reach the API server")?;
            ensure!(relayed == renewal, "the hub does not reach the API server: it shows another Lease");
        }
        ensure!(is_renewed && !renewal.is_empty(), "the node's Lease has not been renewed on the API server");
        Ok(())
    }
}
