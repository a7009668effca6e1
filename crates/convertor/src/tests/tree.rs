//! A directory tree as a value.

use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Entry {
    Directory(u32),
    File(u32, String),
    Link(String),
}

/// By absolute path, as the host sees it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Tree(pub BTreeMap<String, Entry>);

impl Tree {
    pub fn read(root: &Path) -> Self {
        let (mut tree, mut pending) = (Self::default(), vec![String::new()]);
        while let Some(directory) = pending.pop() {
            for found in fs::read_dir(format!("{}{directory}", root.display())).unwrap().map(Result::unwrap) {
                let (path, metadata) =
                    (format!("{directory}/{}", found.file_name().display()), found.metadata().unwrap());
                let mode = metadata.permissions().mode() & 0o7777;
                let entry = if metadata.is_dir() {
                    pending.push(path.clone());
                    Entry::Directory(mode)
                } else if metadata.is_symlink() {
                    Entry::Link(fs::read_link(found.path()).unwrap().display().to_string())
                } else {
                    Entry::File(mode, fs::read_to_string(found.path()).unwrap())
                };
                tree.0.insert(path, entry);
            }
        }
        tree
    }

    pub fn write(&self, root: &Path) {
        for (path, entry) in &self.0 {
            let path = format!("{}{path}", root.display());
            match entry {
                Entry::Directory(_) => fs::create_dir(&path).unwrap(),
                Entry::File(_, text) => fs::write(&path, text).unwrap(),
                Entry::Link(target) => symlink(target, &path).unwrap(),
            }
            if let Entry::Directory(mode) | Entry::File(mode, _) = entry {
                fs::set_permissions(&path, Permissions::from_mode(*mode)).unwrap();
            }
        }
    }

    pub fn has(&self, path: &str) -> bool {
        self.0.contains_key(path)
    }

    pub fn differences<'a>(&'a self, other: &'a Self) -> Vec<&'a str> {
        let paths = self.0.keys().chain(other.0.keys());
        paths.filter(|path| self.0.get(*path) != other.0.get(*path)).map(String::as_str).collect()
    }
}
