//! The hub's last words. They are in the journal or, on a host without one, in a file on a small tmpfs.
//!
//! Nothing rotates that file, so the size of its file system is its bound. All of it is under `/run`.

use std::fs::File;

use anyhow::Result;

use crate::disk::{Disk, PUBLIC};
use crate::host::Host;
use crate::paths::HUB;
use crate::systemd::Systemd;

const JOURNAL_SOCKET: &str = "/run/systemd/journal/stdout";
const MOUNT: &str = "run-nodewise-log.mount";
const MOUNT_UNIT: &str = "/run/systemd/system/run-nodewise-log.mount";
const DROP_INS: &str = "/run/systemd/system/yurthub.service.d";
const DROP_IN: &str = "/run/systemd/system/yurthub.service.d/nodewise-log.conf";
const DIRECTORY: &str = "/run/nodewise/log";
const FILE: &str = "/run/nodewise/log/yurthub.log";

const LINES: usize = 4;
const LONGEST_LINE: usize = 300;

/// Call it while the hub is stopped, and reload systemd afterwards.
pub fn prepare(host: &dyn Host) -> Result<()> {
    let (disk, systemd) = (Disk(host), Systemd(host));
    if disk.exists(JOURNAL_SOCKET) {
        return Ok(());
    }
    if !systemd.show(MOUNT)?.is_active() {
        let mount = format!("What=tmpfs\nWhere={DIRECTORY}\nType=tmpfs\nOptions=size=1m,mode=700");
        disk.write(MOUNT_UNIT, &format!("[Unit]\nDefaultDependencies=no\n\n[Mount]\n{mount}\n"), PUBLIC)?;
        systemd.reload()?;
        systemd.call(&["start", MOUNT])?;
    }
    File::create(disk.real(FILE))?;
    disk.write(DROP_IN, &format!("[Service]\nStandardOutput=append:{FILE}\n"), PUBLIC)
}

/// Call it while the hub is stopped, and reload systemd afterwards.
pub fn remove(host: &dyn Host) -> Result<()> {
    let disk = Disk(host);
    disk.remove(DROP_IN)?;
    disk.remove_if_empty(DROP_INS)?;
    if disk.exists(MOUNT_UNIT) {
        Systemd(host).stop(MOUNT)?;
    }
    disk.remove(DIRECTORY)?;
    disk.remove(MOUNT_UNIT)
}

/// What the hub has said in the last `seconds`, as far as it may explain a failure.
pub fn last_words(host: &dyn Host, seconds: u64) -> String {
    let disk = Disk(host);
    let since = format!("--since=-{seconds}s");
    let from_journal = |_| {
        host.run(&disk.find_program("journalctl")?, &["--unit", HUB, &since, "--lines=500", "--output=cat", "--quiet"])
    };
    excerpt(&disk.read(FILE).or_else(from_journal).unwrap_or_default())
}

/// The last complaints and the last line, each once.
fn excerpt(log: &str) -> String {
    let mut chosen = Vec::new();
    // Indented lines are a usage text or a stack, and the list of flags may hold a token.
    let telling =
        |line: &&str| !line.is_empty() && !line.starts_with(char::is_whitespace) && !line.contains("FLAG: --");
    for (index, line) in log.lines().rev().filter(telling).enumerate() {
        let (is_routine, text) = match line.split_once("] ").filter(|(header, _)| is_klog_header(header)) {
            Some((header, text)) => (header.starts_with('I'), text),
            None => (false, line),
        };
        let text: String = text.chars().take(LONGEST_LINE).collect();
        if (index == 0 || !is_routine) && !chosen.contains(&text) {
            chosen.push(text);
        }
        if chosen.len() == LINES {
            break;
        }
    }
    chosen.reverse();
    chosen.join(" | ")
}

fn is_klog_header(header: &str) -> bool {
    matches!(header.as_bytes(), [b'I' | b'W' | b'E' | b'F', b'0' | b'1', b'0'..=b'9', ..])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_excerpt_has_the_complaints_and_the_last_line() {
        let log = "Error: unknown flag\n      --usage text\nE0101 1 a.go:1] no route\nI0101 2 a.go:2] busy\n\
                   E0101 3 a.go:1] no route\nI0101 4 a.go:3] waiting\nI0101 5 a.go:4] FLAG: --join-token=\"x\"\n";
        assert_eq!(excerpt(log), "Error: unknown flag | no route | waiting");
    }
}
