//! The mount of the cgroup tree that counts CPU time. Paths in it are relative, and `.` is its root.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::os::unix::fs::FileExt;
use std::path::Path;

use rustix::fs::{AtFlags, Dir, FileType, Mode, OFlags, fstatfs, openat, statat};
use rustix::process::{Resource, getrlimit};

use crate::procfs::accounting_path;

/// No more cgroups than this are followed, and none that is deeper.
pub(super) const MAX_CGROUPS: usize = 16_384;
pub(super) const MAX_DEPTH: usize = 24;
/// Each takes about 5 kB of the kernel's memory.
const MAX_OPEN_COUNTERS: usize = 1024;

/// The cgroup tree in which containers are placed: cpuacct's where that is mounted as v1, else the unified one.
#[derive(Debug)]
pub struct CgroupMount {
    root: OwnedFd,
    is_unified: bool,
    /// This process's cgroup, from the root of the mount on. It is empty for the root itself.
    pub(super) own_path: Option<String>,
}

impl CgroupMount {
    /// Finds the tree under a sysfs.
    pub fn find(sysfs: &Path) -> Option<Self> {
        let places =
            [("cpuacct", false), ("cpu,cpuacct", false), ("cpuacct,cpu", false), (".", true), ("unified", true)];
        places.into_iter().find_map(|(name, is_unified)| {
            let directory = sysfs.join("fs/cgroup").join(name);
            directory.join(if is_unified { "cgroup.controllers" } else { "cpuacct.usage" }).exists().then_some(())?;
            let mount = Self { root: File::open(directory).ok()?.into(), is_unified, own_path: None };
            Some(Self { own_path: mount.search_for_us(), ..mount })
        })
    }

    /// `v1` or `v2`.
    pub fn version(&self) -> &'static str {
        if self.is_unified { "v2" } else { "v1" }
    }

    /// Where this process's cgroup namespace begins, if not at the root of the mount.
    pub fn namespace_root(&self, procfs: &Path) -> Option<NamespaceRoot> {
        let lines = fs::read_to_string(procfs.join("self/cgroup")).ok()?;
        let seen_from_inside = accounting_path(&lines)?.trim_end_matches('/');
        let root = self.own_path.as_ref()?.strip_suffix(seen_from_inside)?.to_owned();
        (!root.is_empty()).then_some(NamespaceRoot(root))
    }

    fn search_for_us(&self) -> Option<String> {
        let mut unsearched = vec![".".to_owned()];
        for _ in 0..MAX_CGROUPS {
            let path = unsearched.pop()?;
            if self.holds_us(&path) {
                return path.strip_prefix('.').map(str::to_owned);
            }
            unsearched.extend(self.children(&path).unwrap_or_default().iter().map(|name| format!("{path}/{name}")));
        }
        None
    }

    fn holds_us(&self, path: &str) -> bool {
        const MAX_BYTES: u64 = 1 << 20;
        let (mut pids, ours) = (String::new(), std::process::id().to_string());
        let read = self.open(path, "cgroup.procs").and_then(|file| file.take(MAX_BYTES).read_to_string(&mut pids));
        read.is_ok() && pids.lines().any(|pid| pid == ours)
    }

    /// How many counters may stay open. Only in the kernel's own tree does an open file tell that it has been removed.
    pub(super) fn max_open_counters(&self) -> usize {
        const CGROUP_FILESYSTEMS: [i128; 2] = [0x0027_e0eb, 0x6367_7270];
        let is_kernels = fstatfs(&self.root).is_ok_and(|found| CGROUP_FILESYSTEMS.contains(&found.f_type.into()));
        let descriptors = getrlimit(Resource::Nofile).current.and_then(|limit| usize::try_from(limit).ok());
        if is_kernels { (descriptors.unwrap_or(usize::MAX) / 2).min(MAX_OPEN_COUNTERS) } else { 0 }
    }

    pub(super) fn open_counter(&self, path: &str) -> io::Result<File> {
        self.open(path, if self.is_unified { "cpu.stat" } else { "cpuacct.usage" })
    }

    /// The CPU time of a cgroup and of all that are or were below it.
    pub(super) fn cpu_ns(&self, counter: &File) -> io::Result<u64> {
        // The figure is on the first line.
        let mut buffer = [0; 64];
        let length = counter.read_at(&mut buffer, 0)?;
        let line = str::from_utf8(&buffer[..length]).ok().and_then(|text| text.lines().next());
        let (prefix, unit_ns) = if self.is_unified { ("usage_usec ", 1000) } else { ("", 1) };
        let number = line.and_then(|line| line.strip_prefix(prefix)?.parse::<u64>().ok()?.checked_mul(unit_ns));
        number.ok_or_else(|| io::ErrorKind::InvalidData.into())
    }

    /// Whether a cgroup has this many children, which its count of links tells without a listing.
    pub(super) fn has_children(&self, path: &str, count: usize) -> io::Result<bool> {
        let links = statat(&self.root, path, AtFlags::SYMLINK_NOFOLLOW)?.st_nlink;
        Ok(usize::try_from(links) == Ok(count + 2))
    }

    pub(super) fn children(&self, path: &str) -> io::Result<Vec<String>> {
        let directory = openat(&self.root, path, OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?;
        let mut names = Vec::new();
        for entry in Dir::new(directory)? {
            let entry = entry?;
            if entry.file_type() == FileType::Directory
                && let Ok(name) = entry.file_name().to_str()
                && !matches!(name, "." | "..")
                && names.len() < MAX_CGROUPS
            {
                names.push(name.to_owned());
            }
        }
        Ok(names)
    }

    fn open(&self, path: &str, file: &str) -> io::Result<File> {
        Ok(openat(&self.root, format!("{path}/{file}"), OFlags::CLOEXEC | OFlags::NONBLOCK, Mode::empty())?.into())
    }
}

/// The path of the root of a cgroup namespace. Seen from inside, procfs leaves out the names that lead to it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NamespaceRoot(String);

impl NamespaceRoot {
    /// The whole path of one such as `/../sibling`.
    pub(crate) fn resolve(&self, path: &str) -> String {
        let mut names = Vec::new();
        for name in self.0.split('/').chain(path.split('/')).filter(|name| !name.is_empty()) {
            if name == ".." {
                names.pop();
            } else {
                names.push(name);
            }
        }
        format!("/{}", names.join("/"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_from_inside_a_namespace_get_their_names_back() {
        let root = NamespaceRoot("/pods/pod/us".to_owned());
        let resolved = ["/", "/../pause", "/../../../../../other"].map(|path| root.resolve(path));
        assert_eq!(resolved, ["/pods/pod/us", "/pods/pod/pause", "/other"]);
    }
}
