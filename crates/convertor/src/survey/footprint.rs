//! Which paths a conversion takes over.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use rustix::fs::Access;

use crate::disk::Disk;
use crate::hub::{Places, Setup};
use crate::journal::Journal;
use crate::paths::{self, HUB_BOOTSTRAP, HUB_CACHE, HUB_PROGRAM, HUB_PROGRAM_IN_VAR, HUB_ROOT, HUB_UNIT};
use crate::pflag::CommandLine;

const FILES: [&str; 10] = [
    paths::KUBECONFIG,
    paths::DROP_IN,
    HUB_BOOTSTRAP,
    HUB_UNIT,
    paths::HUB_LINK,
    HUB_ROOT,
    HUB_CACHE,
    paths::ROLLBACK_UNIT,
    paths::TIMER_UNIT,
    paths::TIMER_LINK,
];
/// What a hub makes in its root directory and, besides a directory with the node's name in it, in its cache.
const ROOT_ENTRIES: [&str; 2] = ["pki", "yurthub.conf"];
const CACHE_ENTRIES: [&str; 7] =
    ["_internal", "kubelet", "yurthub", "kube-proxy", "flanneld", "coredns", "raven-agent-ds"];

pub fn program_path(disk: Disk, journal: &Journal) -> &'static str {
    let claimed = [HUB_PROGRAM, HUB_PROGRAM_IN_VAR].into_iter().find(|path| journal.claims.covers(path));
    let is_writable = || rustix::fs::access(disk.real("/usr/local/bin"), Access::WRITE_OK).is_ok();
    claimed.unwrap_or_else(|| if is_writable() { HUB_PROGRAM } else { HUB_PROGRAM_IN_VAR })
}

pub fn claim(disk: Disk, journal: &mut Journal, setup: &Setup, places: &Places) -> Result<()> {
    let claims = &mut journal.claims;
    // Drop-ins of an earlier installation would change our unit. Those that are added later are the owner's wish.
    if !claims.covers(HUB_UNIT) && disk.exists(paths::HUB_DROP_INS) {
        claims.add(disk, paths::HUB_DROP_INS)?;
    }
    claims.refresh(disk);
    FILES.into_iter().chain([&*setup.program]).try_for_each(|path| claims.add(disk, path))?;

    let multiplexer = format!("multiplexer-proxy-{}", journal.node);
    let cache_entries = [&CACHE_ENTRIES[..], &[&multiplexer]].concat();
    for (directory, default, entries) in
        [(&places.root, HUB_ROOT, &ROOT_ENTRIES[..]), (&places.cache, HUB_CACHE, &cache_entries)]
    {
        let mut others = FILES.into_iter().chain([&*setup.program, paths::JOURNAL]).filter(|&path| path != default);
        let name = directory.display();
        ensure!(!others.any(|path| Path::new(path).starts_with(directory)), "the hub cannot have {name} to itself");
        if !disk.exists(directory) {
            claims.add(disk, directory)?;
        }
        // A directory that is the owner's stays, with all that is in it.
        for path in entries.iter().map(|entry| directory.join(entry)) {
            ensure!(claims.covers(&path) || !disk.exists(&path), "{} exists, and the hub would use it", path.display());
            claims.add(disk, path)?;
        }
    }

    if let Some(path) =
        disk.list(&places.root).iter().find(|path| !claims.covers(path) && !path.ends_with("lost+found"))
    {
        bail!("the hub empties its root-dir when its server changes, and would delete {}", path.display());
    }

    let bootstrap = CommandLine(&setup.arguments).non_empty("bootstrap-file").filter(|&path| path != HUB_BOOTSTRAP);
    let mut needed = bootstrap.map(PathBuf::from).into_iter().chain([journal.kubelet.kubeconfig.clone()]);
    if let Some(path) = needed.find(|path| claims.covers(path)) {
        bail!("{} is needed, but is in a place that a conversion takes over", path.display());
    }
    Ok(())
}
