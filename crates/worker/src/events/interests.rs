//! Which directories to watch, so that no change to a path is missed: not that of a link on the way to it, as in a
//! mounted `ConfigMap`, nor the coming of a directory that is not there yet.

use std::ffi::OsString;
use std::path::{Component, Path, PathBuf};
use std::time::Duration;

/// The kernel's limit.
const MAX_LINKS: usize = 40;
const MAX_ENTRIES: usize = 1024;

/// A file or a directory of files.
pub struct Target {
    pub topic: &'static str,
    pub path: PathBuf,
    /// How many levels of entries below `path` are read.
    pub depth: u8,
}

/// A directory to watch.
pub(super) struct Interest {
    pub(super) directory: PathBuf,
    /// The one name in it that matters, or `None` for all.
    pub(super) name: Option<OsString>,
    /// What that name, or else the directory, stands for, under the path by which it is read.
    pub(super) subject: PathBuf,
}

pub(super) fn interests(target: &Target) -> Vec<Interest> {
    let mut found = Vec::new();
    if let Ok(path) = std::path::absolute(&target.path) {
        add_tree(&path, &target.path, target.depth, &mut found);
    }
    found
}

fn add_tree(path: &Path, subject: &Path, depth: u8, found: &mut Vec<Interest>) {
    let Some(real) = add_way(path, subject, found) else { return };
    let Some(entries) = (depth > 0).then(|| real.read_dir().ok()).flatten() else { return };
    found.push(Interest { directory: real, name: None, subject: subject.to_owned() });
    for entry in entries.flatten().take(MAX_ENTRIES) {
        let leads_elsewhere = entry.file_type().is_ok_and(|kind| kind.is_symlink() || (kind.is_dir() && depth > 1));
        if leads_elsewhere && found.len() < MAX_ENTRIES && !entry.file_name().as_encoded_bytes().starts_with(b"..") {
            add_tree(&entry.path(), &subject.join(entry.file_name()), depth - 1, found);
        }
    }
}

/// The empty files in a target's directories, each with the time since it was written.
pub(super) fn empty_files(target: &Target) -> Vec<(PathBuf, Duration)> {
    let directories = interests(target).into_iter().filter(|interest| interest.name.is_none());
    let entries = directories.filter_map(|it| it.subject.read_dir().ok()).flat_map(|it| it.flatten().take(MAX_ENTRIES));
    let age = |path: &Path| {
        let found = path.metadata().ok().filter(|found| found.is_file() && found.len() == 0)?;
        Some(found.modified().ok()?.elapsed().unwrap_or_default())
    };
    let visible = entries.filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
    visible.filter_map(|entry| Some((entry.path(), age(&entry.path())?))).take(MAX_ENTRIES).collect()
}

/// Follows `path` as the kernel would, and adds each link on the way and the last name, or the first that is missing.
fn add_way(path: &Path, subject: &Path, found: &mut Vec<Interest>) -> Option<PathBuf> {
    let (mut real, mut rest, mut links) = (PathBuf::new(), path.to_owned(), 0);
    loop {
        let mut components = rest.components();
        let Some(component) = components.next() else { return Some(real) };
        let mut after = components.as_path().to_owned();
        match component {
            Component::Normal(name) => {
                let next = real.join(name);
                let kind = next.symlink_metadata().map(|found| found.file_type()).ok();
                if after.as_os_str().is_empty() || !kind.is_some_and(|kind| kind.is_dir()) {
                    found.push(Interest {
                        directory: real.clone(),
                        name: Some(name.to_owned()),
                        subject: subject.to_owned(),
                    });
                }
                if !kind?.is_symlink() {
                    real = next;
                } else if links < MAX_LINKS {
                    (after, links) = (next.read_link().ok()?.join(after), links + 1);
                } else {
                    return None;
                }
            }
            Component::RootDir => real = "/".into(),
            Component::ParentDir => drop(real.pop()),
            Component::CurDir | Component::Prefix(_) => {}
        }
        rest = after;
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn links_and_missing_directories_are_watched_for() {
        let temporary = tempfile::tempdir().unwrap();
        let root = temporary.path().canonicalize().unwrap();
        std::fs::create_dir_all(root.join("map/..1")).unwrap();
        for (link, to) in [("map/..data", "..1"), ("map/file", "../map/..data/file"), ("loop", "loop")] {
            symlink(to, root.join(link)).unwrap();
        }
        let watched = |path: &str, depth| {
            let found = interests(&Target { topic: "", path: root.join(path), depth });
            let show = |Interest { directory, name, .. }| {
                directory.strip_prefix(&root).unwrap().join(name.unwrap_or("*".into()))
            };
            found.into_iter().map(show).collect::<Vec<_>>()
        };
        assert_eq!(watched("map/file", 0), ["map/file", "map/..data", "map/..1/file"].map(Path::new));
        assert_eq!(watched("map", 2), ["map", "map/*", "map/file", "map/..data", "map/..1/file"].map(Path::new));
        assert_eq!(watched("map/not/yet", 1), [Path::new("map/not")]);
        assert_eq!(watched("loop", 1).len(), MAX_LINKS + 1);
    }
}
