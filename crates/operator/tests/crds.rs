//! The committed CRDs are those that the API crates give.

#![cfg(test)]

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::path::Path;
use std::process::Command;

fn files(directory: &Path) -> BTreeMap<OsString, String> {
    let entries = fs::read_dir(directory).unwrap().map(Result::unwrap);
    entries.map(|entry| (entry.file_name(), fs::read_to_string(entry.path()).unwrap())).collect()
}

#[test]
fn the_committed_crds_are_not_stale() {
    let fresh = tempfile::tempdir().unwrap();
    let status = Command::new(env!("CARGO_BIN_EXE_nodewise-operator")).arg("write-crds").arg(fresh.path()).status();
    assert!(status.unwrap().success());
    for directory in ["crds", "charts/nodewise/crds"] {
        assert!(
            files(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(directory)) == files(fresh.path()),
            "{directory} is stale; run: cargo run -p nodewise-operator -- write-crds crds charts/nodewise/crds"
        );
    }
}
