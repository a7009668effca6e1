//! The paths that are ours for the time being, and how to give them back as they were.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use crate::disk::{Disk, sibling};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Claims {
    paths: Vec<Claim>,
    /// Directories above them that were missing.
    made_directories: BTreeSet<PathBuf>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Claim {
    path: PathBuf,
    /// Something was there. It is renamed, which keeps its bytes, mode, owner and labels, and cannot be half done.
    occupied: bool,
}

impl Claims {
    pub fn covers(&self, path: impl AsRef<Path>) -> bool {
        self.paths.iter().any(|claim| path.as_ref().starts_with(&claim.path))
    }

    /// Only notes the claim, so that the journal can be written before [`Self::take`].
    pub fn add(&mut self, disk: Disk, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        if !self.covers(path) {
            ensure!(!disk.exists(aside(path)), "{} is in the way", aside(path).display());
            let missing = path.ancestors().skip(1).take_while(|directory| !disk.exists(directory));
            self.made_directories.extend(missing.map(Path::to_owned));
            self.paths.push(Claim { path: path.to_owned(), occupied: disk.exists(path) });
        }
        Ok(())
    }

    /// Forgets occupants that someone has deleted, lest our own files be taken for them.
    pub fn refresh(&mut self, disk: Disk) {
        for claim in self.paths.iter_mut().filter(|claim| claim.occupied) {
            claim.occupied = disk.exists(aside(&claim.path)) || disk.exists(&claim.path);
        }
    }

    /// The same where every claim is known to be taken, so that whatever is at its path is ours.
    pub fn refresh_taken(&mut self, disk: Disk) {
        for claim in &mut self.paths {
            claim.occupied &= disk.exists(aside(&claim.path));
        }
    }

    pub fn take(&self, disk: Disk) -> Result<()> {
        let in_place = |claim: &&Claim| claim.occupied && !disk.exists(aside(&claim.path));
        self.paths.iter().filter(in_place).try_for_each(|claim| disk.rename(&claim.path, &aside(&claim.path)))
    }

    /// Removes what is ours of a directory. The claims must have been taken.
    pub fn clear(&self, disk: Disk, directory: &Path) -> Result<()> {
        if self.covers(directory) {
            return disk.remove(directory);
        }
        self.paths
            .iter()
            .filter(|claim| claim.path.starts_with(directory))
            .try_for_each(|claim| disk.remove(&claim.path))
    }

    pub fn release(&self, disk: Disk) -> Result<()> {
        for Claim { path, occupied } in self.paths.iter().rev() {
            if !occupied {
                disk.remove(path)?;
            } else if disk.exists(aside(path)) {
                disk.remove(path)?;
                disk.rename(&aside(path), path)?;
            }
        }
        self.made_directories.iter().rev().try_for_each(|directory| disk.remove_if_empty(directory))
    }
}

fn aside(path: &Path) -> PathBuf {
    sibling(path, ".before-nodewise")
}
