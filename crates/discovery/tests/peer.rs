//! Features and labels, side by side with those of Node Feature Discovery v0.19.
//!
//! `NODEWISE_NFD_CLI` names its `nfd` program, built to read the host at `/host-*`. It runs as root, on a private
//! root file system and with no network.

#![cfg(test)]

mod hosts;

use std::path::Path;
use std::process::Command;
use std::time::SystemTime;

use hosts::{EDGE, NODE_NAME, Root, SERVER, VM, lines, real_sources};
use nodewise_api_nfd::syntax::{check_key, check_value};
use nodewise_api_nfd::{Features, StringMap};
use nodewise_discovery::{Host, SourceConfig, labels, scan};

const SANDBOX: &str = r#"
    set -eu
    new=$1 host=$2 program=$3 subject=$4
    show() { if [ -d "$1" ]; then mkdir -p "$new/$2" && mount --rbind "$1" "$new/$2"; fi; }
    mount -t tmpfs tmpfs "$new"
    for top in lib lib64 usr; do show "/$top" "$top"; done
    for top in boot etc lib proc sys usr; do show "$host/$top" "host-$top"; done
    show "$host/proc" proc
    files=etc/kubernetes/node-feature-discovery/features.d
    show "$host/$files" "$files"
    touch "$new/nfd" && mount --bind "$program" "$new/nfd"
    exec chroot "$new" /nfd export "$subject"
"#;

/// A difference is the start of a line that only we (`+`) or only upstream (`-`) have.
const POWER: [&str; 2] = ["+power.meter", "+label power-meter="];
/// Where the kernel has no modules or no swap, upstream has no feature, and we say that there is none.
const KNOWN_TO_BE_NONE: [&str; 2] = ["+kernel.loadedmodule: ", "+memory.swap"];

fn export(host: &Path, subject: &str) -> Vec<u8> {
    let program = std::env::var_os("NODEWISE_NFD_CLI").expect("NODEWISE_NFD_CLI must name upstream's nfd");
    let new_root = tempfile::tempdir().unwrap();
    let mut command = Command::new("unshare");
    command.args(["--mount", "--net", "--propagation=private", "sh", "-c", SANDBOX, "sh"]);
    let output = command.args([new_root.path(), host]).arg(program).arg(subject).env("NODE_NAME", NODE_NAME).output();
    let output = output.unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

fn with_labels(features: &Features, labels: &StringMap) -> Vec<String> {
    let line = |(key, value): (&String, _)| format!("label {}={value}", key.replace("feature.node.kubernetes.io/", ""));
    lines(features).into_iter().chain(labels.iter().map(line)).collect()
}

/// Each of `expected` must occur, those of `possible` may, and all else must be the same and in the same order.
fn compare(root: &Path, expected: &[&str], possible: &[&str]) {
    let mut config = SourceConfig::default();
    // `nfd export` never applies the filter.
    config.cpu.cpuid.attribute_blacklist.clear();
    let host = Host::new(NODE_NAME.to_owned(), Some(root.to_owned()));
    let features = scan(&host, &config, &real_sources(), &Features::default(), SystemTime::now()).features;
    let all_labels = real_sources().into_iter().flat_map(|source| labels(source, &config, &features));
    let valid = all_labels.filter(|(key, value)| check_key(key).and(check_value(value)).is_ok()).collect();
    let mut ours = with_labels(&features, &valid);

    let their_features: Features = serde_json::from_slice(&export(root, "features")).unwrap();
    let their_labels: StringMap = serde_json::from_slice(&export(root, "labels")).unwrap();
    let mut theirs = with_labels(&their_features, &their_labels);
    let count = their_features.flags.len() + their_features.attributes.len() + their_features.instances.len();
    let elements = theirs.len() - count - their_labels.len();
    println!("upstream has {count} features, {elements} elements and {} labels", their_labels.len());

    let only = |sign, one: &[String], other: &[String]| -> Vec<String> {
        one.iter().filter(|line| !other.contains(line)).map(|line| format!("{sign}{line}")).collect()
    };
    let differences = [only('+', &ours, &theirs), only('-', &theirs, &ours)].concat();
    println!("{}", differences.join("\n"));
    for difference in &differences {
        let is_listed = [expected, possible, &POWER].concat().iter().any(|start| difference.starts_with(start));
        assert!(is_listed, "{difference}");
    }
    for start in expected {
        assert!(differences.iter().any(|difference| difference.starts_with(start)), "no longer differs: {start}");
    }
    for side in [&mut ours, &mut theirs] {
        side.retain(|line| differences.iter().all(|difference| difference[1..] != *line));
    }
    assert_eq!(ours, theirs);
}

#[test]
#[ignore = "needs root and upstream's program"]
fn the_peer_agrees_on_this_machine() {
    let volumes = ["-storage.block name=dm-", "-storage.block name=loop", "-storage.block name=nbd"];
    let other = ["-network.virtual name=veth", "-label rdma."];
    compare(Path::new("/"), &[], &[&KNOWN_TO_BE_NONE[..], &volumes, &other].concat());
}

#[test]
#[ignore = "needs root and upstream's program"]
fn the_peer_agrees_on_a_server_but_for_what_pods_bring() {
    let for_pods = [
        "-network.device name=ens1f0v0 ",
        "-network.virtual name=veth1a2b3c4d ",
        "-network.virtual name=web-5d8-f00baa ",
        "-storage.block name=dm-0 ",
        "-storage.block name=loop8 ",
        "-storage.block name=rbd0 ",
    ];
    compare(&Root::new(SERVER).path(""), &for_pods, &[]);
}

#[test]
#[ignore = "needs root and upstream's program"]
fn the_peer_agrees_on_a_virtual_machine() {
    let root = Root::new(VM);
    assert!(!root.host().feature_files_directory().exists());
    compare(&root.path(""), &[], &[]);
}

#[test]
#[ignore = "needs root and upstream's program"]
fn the_peer_agrees_on_an_edge_box_but_for_its_faults() {
    // One offline CPU empties upstream's topology.
    let offline = [
        "+cpu.topology hardware_multithreading=",
        "+cpu.topology socket_count=",
        "+label cpu-hardware_multithreading=",
    ];
    // It looks for these in `/sys/sys`.
    let hybrid = ["+cpu.topology cpu_atom=", "+cpu.topology cpu_core=", "+label cpu-cpu_atom=", "+label cpu-cpu_core="];
    compare(&Root::new(EDGE).path(""), &[&KNOWN_TO_BE_NONE[..], &offline, &hybrid].concat(), &[]);
}
