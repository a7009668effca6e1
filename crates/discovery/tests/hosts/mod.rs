//! Fixture hosts, and features as lines that are easy to compare.
//!
//! A host is described by lines: `[directory]`, `file = text`, `link -> target` and `directory/`. Braces in a path
//! stand for each of their words.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use nodewise_api_nfd::Features;
use nodewise_discovery::{Host, SOURCE_NAMES};
use tempfile::TempDir;

pub const SERVER: &str = include_str!("server.txt");
pub const VM: &str = include_str!("vm.txt");
pub const EDGE: &str = include_str!("edge.txt");
pub const NODE_NAME: &str = "node-1";

pub struct Root(TempDir);

impl Root {
    pub fn new(description: &str) -> Self {
        let root = Self(TempDir::new().unwrap());
        root.add(description);
        root
    }

    pub fn add(&self, description: &str) {
        let mut directory = self.path("");
        for line in description.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#')) {
            if let Some(name) = line.strip_prefix('[') {
                directory = self.path(name.trim_end_matches(']'));
                continue;
            }
            let (pattern, rest) = line.split_once(' ').unwrap_or((line, ""));
            for path in expand(pattern) {
                create(&directory.join(path), rest);
            }
        }
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.0.path().join(path)
    }

    pub fn host(&self) -> Host {
        Host::new(NODE_NAME.to_owned(), Some(self.path("")))
    }
}

fn create(path: &Path, rest: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    match (rest.strip_prefix('='), rest.strip_prefix("-> ")) {
        (Some(text), _) => fs::write(path, text.trim().replace("\\n", "\n") + "\n"),
        (_, Some(target)) => symlink(target, path),
        _ => fs::create_dir_all(path),
    }
    .unwrap();
}

fn expand(pattern: &str) -> Vec<String> {
    let Some((before, rest)) = pattern.split_once('{') else { return vec![pattern.to_owned()] };
    let (words, after) = rest.split_once('}').unwrap();
    words.split(',').flat_map(|word| expand(&format!("{before}{word}{after}"))).collect()
}

pub fn real_sources() -> Vec<&'static str> {
    SOURCE_NAMES.iter().copied().filter(|name| *name != "fake").collect()
}

/// A line for each feature, and one for each of its elements.
pub fn lines(features: &Features) -> Vec<String> {
    let mut lines = Vec::new();
    for (name, set) in &features.flags {
        lines.push(format!("{name}: flags"));
        lines.extend(set.elements.keys().map(|flag| format!("{name} {flag}")));
    }
    for (name, set) in &features.attributes {
        lines.push(format!("{name}: attributes"));
        lines.extend(set.elements.iter().map(|(key, value)| format!("{name} {key}={value}")));
    }
    for (name, set) in &features.instances {
        lines.push(format!("{name}: instances"));
        for instance in &set.elements {
            let mut attributes: Vec<_> =
                instance.attributes.iter().map(|(key, value)| format!("{key}={value}")).collect();
            attributes.sort_by_key(|attribute| !attribute.starts_with("name="));
            lines.push(format!("{name} {}", attributes.join(" ")));
        }
    }
    lines
}
