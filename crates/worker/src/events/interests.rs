//! Which directories to watch, so that no change to a path is missed: not that of a link on the way to it, as in a
//! mounted `ConfigMap`, nor the coming of a directory that is not there yet.

use std::ffi::OsString;
use std::path::{Component, Path, PathBuf};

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

/// A directory, and the one name in it that matters, or `None` for all.
pub(super) type Interest = (PathBuf, Option<OsString>);

pub(super) fn interests(target: &Target) -> Vec<Interest> {
    let mut found = Vec::new();
    if let Ok(path) = std::path::absolute(&target.path) {
        add_tree(&path, target.depth, &mut found);
    }
    found
}

fn add_tree(path: &Path, depth: u8, found: &mut Vec<Interest>) {
    let Some(real) = add_way(path, found) else { return };
    let Some(entries) = (depth > 0).then(|| real.read_dir().ok()).flatten() else { return };
    found.push((real, None));
    for entry in entries.flatten().take(MAX_ENTRIES) {
        let leads_elsewhere = entry.file_type().is_ok_and(|kind| kind.is_symlink() || (kind.is_dir() && depth > 1));
        if leads_elsewhere && found.len() < MAX_ENTRIES && !entry.file_name().as_encoded_bytes().starts_with(b"..") {
            add_tree(&entry.path(), depth - 1, found);
        }
    }
}

/// Follows `path` as the kernel would, and adds each link on the way and the last name, or the first that is missing.
fn add_way(path: &Path, found: &mut Vec<Interest>) -> Option<PathBuf> {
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
                    found.push((real.clone(), Some(name.to_owned())));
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
            let show =
                |(directory, name): Interest| directory.strip_prefix(&root).unwrap().join(name.unwrap_or("*".into()));
            found.into_iter().map(show).collect::<Vec<_>>()
        };
        assert_eq!(watched("map/file", 0), ["map/file", "map/..data", "map/..1/file"].map(Path::new));
        assert_eq!(watched("map", 2), ["map", "map/*", "map/file", "map/..data", "map/..1/file"].map(Path::new));
        assert_eq!(watched("map/not/yet", 1), [Path::new("map/not")]);
        assert_eq!(watched("loop", 1).len(), MAX_LINKS + 1);
    }
}
