//! The sources, on fixture hosts and on this machine.

#![cfg(test)]

mod catalogue;
mod churn;
mod failures;
mod feature_files;
mod golden;
#[path = "../hosts/mod.rs"]
mod hosts;
mod power;
mod settings;

use std::fs;
use std::time::SystemTime;

use hosts::{Root, real_sources};
use nodewise_api_nfd::Features;
use nodewise_discovery::{Host, Scan, SourceConfig, labels, scan};

fn rescan(host: &Host, previous: &Features) -> Scan {
    scan(host, &SourceConfig::default(), &real_sources(), previous, SystemTime::now())
}

/// As `key=value`, without the usual prefix.
fn short_labels(source: &str, config: &SourceConfig, features: &Features) -> Vec<String> {
    let short = |(key, value): (String, _)| format!("{}={value}", key.replace("feature.node.kubernetes.io/", ""));
    labels(source, config, features).into_iter().map(short).collect()
}

fn default_labels(source: &str, features: &Features) -> Vec<String> {
    short_labels(source, &SourceConfig::default(), features)
}

impl Root {
    /// As a worker that has just started does.
    fn scan(&self, previous: &Features) -> Scan {
        rescan(&self.host(), previous)
    }

    fn features(&self) -> Features {
        self.scan(&Features::default()).features
    }

    fn remove(&self, path: &str) {
        fs::remove_file(self.path(path)).or_else(|_| fs::remove_dir_all(self.path(path))).unwrap();
    }

    /// Makes a file or a directory unreadable even for root, as a link to itself.
    fn spoil(&self, path: &str) {
        self.remove(path);
        std::os::unix::fs::symlink(self.path(path), self.path(path)).unwrap();
    }

    fn make_pipe(&self, path: &str) {
        rustix::fs::mkfifoat(rustix::fs::CWD, self.path(path), rustix::fs::Mode::RWXU).unwrap();
    }
}
