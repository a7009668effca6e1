//! Whole hosts. The tests in `peer.rs` hold the same ones against Node Feature Discovery.

use std::fs;

use nodewise_api_nfd::Features;
use nodewise_discovery::Host;

use crate::hosts::{EDGE, Root, SERVER, VM, lines, real_sources};
use crate::{default_labels, rescan};

/// What comes from the processor that runs the test, and what only x86-64 has.
fn depends_on_this_machine(line: &str) -> bool {
    let line = line.trim_start_matches("label ").replacen('-', ".", 1);
    let starts = ["cpuid", "model", "rdt", "security sgx", "security.sgx", "security tdx.prot", "security.tdx.prot"];
    let others = if cfg!(target_arch = "x86_64") { &[][..] } else { &["cstate", "pstate", "security"] };
    starts.iter().chain(others).any(|start| line.starts_with(&format!("cpu.{start}")))
}

#[test]
fn fixture_hosts_have_their_features_and_labels() {
    let mut changed = Vec::new();
    for (name, description, golden) in [
        ("server", SERVER, include_str!("../hosts/server.golden")),
        ("vm", VM, include_str!("../hosts/vm.golden")),
        ("edge", EDGE, include_str!("../hosts/edge.golden")),
    ] {
        let features = Root::new(description).features();
        let labels = real_sources().into_iter().flat_map(|source| default_labels(source, &features));
        let mut found: Vec<_> = lines(&features).into_iter().chain(labels.map(|it| format!("label {it}"))).collect();
        found.retain(|line| !depends_on_this_machine(line));
        if golden.lines().filter(|line| !depends_on_this_machine(line)).ne(&found) {
            let copy = format!("{}/{name}.golden", env!("CARGO_TARGET_TMPDIR"));
            fs::write(&copy, found.join("\n") + "\n").unwrap();
            changed.push(copy);
        }
    }
    assert!(changed.is_empty(), "compare the golden files with {changed:?}");
}

#[test]
fn os_release_may_have_a_byte_order_mark_and_windows_line_ends() {
    let root = Root::new(VM);
    fs::write(root.path("etc/os-release"), "\u{feff}ID=\"arch\" \r\n\r\nVERSION_ID=2026.rolling.1\r").unwrap();
    let wanted = ["ID=arch", "VERSION_ID=2026.rolling.1", "VERSION_ID.major=2026"];
    assert_eq!(default_labels("system", &root.features()), wanted.map(|label| format!("system-os_release.{label}")));
}

#[test]
fn what_is_remembered_of_this_machine_is_what_was_read() {
    let host = Host::new("node-1".to_owned(), None);
    let (mut first, mut second) = (rescan(&host, &Features::default()), rescan(&host, &Features::default()));
    let release = fs::read_to_string("/proc/sys/kernel/osrelease").unwrap();
    assert!(release.starts_with(first.features.attribute("kernel.version", "major").unwrap_or("")));
    assert!(!first.features.flags["cpu.cpuid"].elements.is_empty());
    // Other tests add links and load modules.
    for features in [&mut first.features, &mut second.features] {
        features.instances.retain(|name, _| name == "pci.device");
        features.flags.retain(|name, _| name == "cpu.cpuid");
    }
    assert_eq!(first.features, second.features);
}
