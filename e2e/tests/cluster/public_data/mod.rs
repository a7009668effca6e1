//! The upstream projects' own examples, CRDs and dashboards. They are not ours to ship, so `NODEWISE_PUBLIC_DATA` names
//! a copy.

mod crds;
pub mod dashboards;
mod examples;

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

pub fn data(path: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("NODEWISE_PUBLIC_DATA").expect("NODEWISE_PUBLIC_DATA is not set")).join(path)
}

pub fn read(path: PathBuf) -> Value {
    serde_yaml::from_str(&fs::read_to_string(path).unwrap()).unwrap()
}

/// The entries of a folder whose names begin like this, in order.
fn files(folder: &Path, prefix: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap().map(Result::unwrap);
    let mut paths: Vec<_> =
        entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(prefix)).map(|it| it.path()).collect();
    paths.sort();
    paths
}
