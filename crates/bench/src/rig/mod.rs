//! What every benchmark works with.

mod api;
mod bpf;
mod cgroup;
mod daemon;
mod page;

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use tempfile::TempDir;

pub use self::api::Api;
pub use self::bpf::Statistics;
pub use self::cgroup::{Cgroup, Process};
pub use self::daemon::{Daemon, PORT};
pub use self::page::Page;
use crate::report::Sheet;
use crate::size::Size;

/// Where every daemon runs, and every object that has a namespace is made.
pub const NAMESPACE: &str = "bench";
/// The node that the exporters and the workers take this machine for.
pub const THIS_NODE: &str = "here";

#[derive(clap::Args)]
pub struct Places {
    /// The archive of the image
    #[arg(long)]
    pub image: PathBuf,
    /// The name of the cgroup that is made for all that runs
    #[arg(long)]
    cgroup: String,
    #[arg(long, env = "KUBECONFIG")]
    kubeconfig: PathBuf,
    /// Kepler's program
    #[arg(long, env = "NODEWISE_KEPLER")]
    pub kepler: Option<PathBuf>,
    /// Node Feature Discovery's worker, built with the prefix /host-
    #[arg(long, env = "NODEWISE_NFD_WORKER")]
    pub nfd_worker: Option<PathBuf>,
    /// Its master
    #[arg(long, env = "NODEWISE_NFD_MASTER")]
    pub nfd_master: Option<PathBuf>,
    /// The directory that has the vendors' rules
    #[arg(long, env = "NODEWISE_PUBLIC_DATA")]
    pub public_data: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Ours,
    Peer,
}

pub struct Rig {
    pub places: Places,
    pub size: Size,
    pub api: Api,
    pub cgroup: Cgroup,
    pub scratch: TempDir,
    /// With which a daemon is the user whose requests are counted.
    pub kubeconfig: PathBuf,
    results: PathBuf,
}

impl Rig {
    pub fn new(places: Places, size: Size, results: PathBuf) -> anyhow::Result<Self> {
        // It fills its cluster with made-up objects, and deletes whole collections.
        ensure!(std::env::var_os("NODEWISE_TEST_CLUSTER").is_some(), "this runs only under hack/bench");
        let mut config: serde_json::Value = serde_yaml::from_str(&read(&places.kubeconfig)?)?;
        let (api, scratch) = (Api::new(&config)?, tempfile::tempdir()?);
        let kubeconfig = scratch.path().join("kubeconfig");
        config["users"][0]["user"]["as"] = "measured".into();
        fs::write(&kubeconfig, config.to_string())?;
        Ok(Self { cgroup: Cgroup::top(&places.cgroup)?, places, size, api, scratch, kubeconfig, results })
    }

    /// Who runs next, and its program. The sides alternate, so that a drift of the machine falls on both.
    pub fn turns(&self, ours: &str, peer: Option<&Path>) -> anyhow::Result<Vec<(Side, PathBuf)>> {
        let mut round = vec![(Side::Ours, std::env::current_exe()?.with_file_name(ours))];
        round.extend(peer.map(|program| (Side::Peer, program.to_owned())));
        Ok(std::iter::repeat_n(round, self.size.rounds).flatten().collect())
    }

    pub fn keep(&self, sheet: &Sheet) -> anyhow::Result<()> {
        sheet.save(&self.results)
    }
}

pub fn read(file: impl AsRef<Path>) -> anyhow::Result<String> {
    fs::read_to_string(&file).with_context(|| format!("cannot read {}", file.as_ref().display()))
}

/// Tries until it succeeds, or gives its last complaint.
pub fn eventually<T>(mut attempt: impl FnMut() -> anyhow::Result<T>) -> anyhow::Result<T> {
    let start = Instant::now();
    loop {
        match attempt() {
            Err(_) if start.elapsed() < Duration::from_mins(2) => std::thread::sleep(Duration::from_millis(100)),
            outcome => return outcome,
        }
    }
}

pub fn sleep_until(time: Instant) {
    std::thread::sleep(time.saturating_duration_since(Instant::now()));
}

/// The number after a key in one of procfs's lists, such as `VmRSS:  1024 kB`.
fn field(text: &str, key: &str) -> Option<u64> {
    text.lines().find_map(|line| line.strip_prefix(key)?.split_whitespace().next()?.parse().ok())
}
