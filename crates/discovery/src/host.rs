//! Where the host's files are, and what is remembered about them. Paths are written without the leading `/`.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::files::{Directory, Result, read_text};
use crate::pass::Cache;

const SETTINGS: &str = "etc/kubernetes/node-feature-discovery";
pub(crate) const RELEASE: &str = "proc/sys/kernel/osrelease";

/// The machine whose features are read. Its clones share what it remembers.
#[derive(Clone, Debug)]
pub struct Host {
    root: PathBuf,
    /// The starts of the paths that are read with `/host-` in front.
    mounts: Vec<&'static str>,
    pub(crate) node_name: String,
    cache: Arc<Mutex<Cache>>,
}

impl Host {
    /// With a `root`, every file is read below it. Without one, the host's `/sys` is at `/host-sys` if that exists,
    /// and likewise `/boot`, `/etc`, `/lib`, `/usr` and `/proc/swaps`, as in Node Feature Discovery's pods.
    pub fn new(node_name: String, root: Option<PathBuf>) -> Self {
        let mounts = if root.is_none() { mounts(|path| Path::new(path).exists()) } else { Vec::new() };
        Self { root: root.unwrap_or_else(|| "/".into()), mounts, node_name, cache: Arc::default() }
    }

    /// Where other programs leave feature files.
    pub fn feature_files_directory(&self) -> PathBuf {
        self.own_path(SETTINGS).join("features.d")
    }

    /// Where the files of custom rules are.
    pub fn custom_rules_directory(&self) -> PathBuf {
        self.own_path(SETTINGS).join("custom.d")
    }

    /// A file of the host.
    pub(crate) fn path(&self, path: &str) -> PathBuf {
        let is_mounted = self.mounts.iter().any(|start| Path::new(path).starts_with(start));
        if is_mounted { format!("/host-{path}").into() } else { self.own_path(path) }
    }

    /// A file that a pod has under its usual name.
    pub(crate) fn own_path(&self, path: &str) -> PathBuf {
        self.root.join(path.trim_start_matches('/'))
    }

    /// An empty mount point would say that the machine has nothing at all, so it is an error.
    pub(crate) fn open_sysfs(&self) -> Result<Directory> {
        let sysfs = Directory::open(self.path("sys"))?;
        if sysfs.has("devices")? { Ok(sysfs) } else { Err(sysfs.invalid("", "sysfs is not mounted there")) }
    }

    /// A list in procfs. A kernel that lacks the thing lacks the list too, which is the same as an empty one.
    pub(crate) fn read_list(&self, path: &str) -> Result<String> {
        match read_text(&self.path(path)) {
            Err(error) if error.kind == ErrorKind::NotFound && self.path(RELEASE).exists() => Ok(String::new()),
            result => result,
        }
    }

    pub(crate) fn cache(&self) -> MutexGuard<'_, Cache> {
        self.cache.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// In a pod, the image's own files must never pass for the host's, even where a mount was left out. But the list of
/// swap areas is the same in every container.
fn mounts(exists: impl Fn(&str) -> bool) -> Vec<&'static str> {
    let is_pod = exists("/host-sys");
    let is_mounted = |start: &&str| is_pod && *start != "proc/swaps" || exists(&format!("/host-{start}"));
    ["boot", "etc", "lib", "proc/swaps", "sys", "usr"].into_iter().filter(is_mounted).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn host_with(existing: &[&str]) -> Host {
        Host { mounts: mounts(|path| existing.contains(&path)), ..Host::new(String::new(), Some("/".into())) }
    }

    #[test]
    fn a_pod_reads_the_hosts_files_and_its_own_settings() {
        let pod = host_with(&["/host-sys", "/host-proc/swaps"]);
        let paths = ["etc/os-release", "proc/swaps", "proc/modules"].map(|path| pod.path(path));
        assert_eq!(paths, ["/host-etc/os-release", "/host-proc/swaps", "/proc/modules"].map(PathBuf::from));
        assert_eq!(pod.custom_rules_directory(), Path::new("/etc/kubernetes/node-feature-discovery/custom.d"));
        assert_eq!(host_with(&["/host-sys"]).path("proc/swaps"), Path::new("/proc/swaps"));
        assert_eq!(host_with(&[]).path("sys/block"), Path::new("/sys/block"));
    }
}
