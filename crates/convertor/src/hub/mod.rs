//! The hub on the host: installing it, starting it and waiting until it is ready.

pub mod cache;
pub mod log;
mod setup;

use std::fs::File;
use std::io::Seek;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use nodewise_api_yurt::Role;

pub use self::setup::{Places, Setup};
use crate::api::Api;
use crate::disk::{self, Disk, EXECUTABLE, PUBLIC, SECRET};
use crate::host::{Host, Request};
use crate::journal::Journal;
use crate::paths::{HUB, HUB_LINK, HUB_UNIT, PREVIOUS_PROGRAM};
use crate::systemd::Systemd;
use crate::wait::{self, Halt};

/// A hub that has been restarted this often, and has ended again, will not get better.
const MOST_RESTARTS: u32 = 2;
const API_INTERVAL: Duration = Duration::from_secs(2);

pub fn installed_digest(disk: Disk, path: &str) -> Option<String> {
    disk::digest(disk.open(path).ok()?).ok()
}

/// Without a `source`, the program is the one that was kept for a rollback.
pub fn install(disk: Disk, journal: &Journal, setup: &Setup, source: Option<&File>) -> Result<()> {
    let installed = installed_digest(disk, &setup.program);
    if installed.as_ref() != Some(&setup.program_digest) {
        if journal.proved.as_ref().is_some_and(|proved| installed.as_ref() == Some(&proved.program_digest)) {
            disk.fill(PREVIOUS_PROGRAM, disk.open(&setup.program)?, SECRET)?;
        }
        if let Some(mut source) = source {
            source.rewind()?;
            disk.fill(&setup.program, source, EXECUTABLE)?;
        } else {
            let is_kept = installed_digest(disk, PREVIOUS_PROGRAM).as_ref() == Some(&setup.program_digest);
            ensure!(is_kept, "the program of {} is no longer on the host", setup.image);
            disk.fill(&setup.program, disk.open(PREVIOUS_PROGRAM)?, EXECUTABLE)?;
        }
    }
    let has_secret = crate::report::secrets(&setup.arguments).next().is_some();
    disk.write(HUB_UNIT, &setup.unit_text(), if has_secret { SECRET } else { PUBLIC })?;
    disk.link(HUB_LINK, HUB_UNIT)
}

/// Removes certificates of another cluster, and a cache that has missed changes. The hub must be stopped.
pub fn discard_stale_state(
    disk: Disk,
    journal: &Journal,
    setup: &Setup,
    kubelet_uses_hub: bool,
    online: bool,
) -> Result<()> {
    let (claims, places) = (&journal.claims, setup.places()?);
    let same_cluster = |other: &Setup| other.authority_digest == setup.authority_digest;
    // The proved hub's root is left alone while another is tried, so that a rollback needs no new certificate.
    let mut known = journal.started.iter().chain(&journal.proved);
    let last_in_root = known.find(|other| other.places().is_ok_and(|other| other.root == places.root));
    if !last_in_root.is_some_and(same_cluster) {
        claims.clear(disk, &places.root)?;
    }
    // While a cloud hub is on trial, the proved hub's cache stays. With no API server, an old cache is the best there is.
    let proved_cache = journal.proved.as_ref().filter(|proved| proved.role == Role::Edge);
    if setup.role == Role::Cloud && proved_cache.is_some() {
        return Ok(());
    }
    let last = if online { journal.started.as_ref() } else { proved_cache };
    let last_cache = last.map(Setup::places).transpose()?.map(|last| last.cache);
    let stays_edge = |last: &Setup| same_cluster(last) && last.role == Role::Edge && setup.role == Role::Edge;
    if (kubelet_uses_hub || !online) && last.is_some_and(stays_edge) && last_cache.as_ref() == Some(&places.cache) {
        return Ok(());
    }
    last_cache.iter().chain([&places.cache]).try_for_each(|cache| claims.clear(disk, cache))
}

pub fn check_ready(host: &dyn Host, places: &Places) -> Result<()> {
    for path in ["/v1/healthz", "/v1/readyz"] {
        let url = format!("http://{}{path}", places.status);
        let reply = host.get(&Request::plain(url.clone())).with_context(|| format!("{url} does not answer"))?;
        ensure!(reply.status == 200, "{path} answers {}", reply.summary());
    }
    Ok(())
}

pub fn await_ready(host: &dyn Host, api: &Api, places: &Places, patience: Duration) -> Result<()> {
    let (mut ending, mut api_asked) = (None, host.now());
    let ready = wait::until(host, patience, || {
        let unit = Systemd(host).show(HUB)?;
        ending = unit.ending().or(ending.take());
        let last = ending.as_deref().unwrap_or("ended");
        let is_down = unit.pid().is_none();
        if is_down && unit.get("ExecMainStatus") == "203" {
            bail!(Halt::Hopeless(format!("its program {last}")));
        }
        if unit.restarts() + u32::from(is_down) > MOST_RESTARTS {
            bail!(Halt::Hopeless(format!("it keeps crashing, and last {last}")));
        }
        // An outage in the meantime would excuse the hub, so it must not go unnoticed.
        if host.now() >= api_asked + API_INTERVAL && !api.was_lost() {
            api.renewal().ok();
            api_asked = host.now();
        }
        ensure!(!is_down, "it {last}");
        check_ready(host, places)
    });
    ready.context("the hub did not get ready")
}
