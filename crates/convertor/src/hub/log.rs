//! The hub's last words, from systemd's journal.

use std::time::Duration;

use crate::disk::Disk;
use crate::host::Host;
use crate::paths::HUB;

const LINES: usize = 4;
const LONGEST_LINE: usize = 300;

/// What the hub has said since it was started, as far as it may explain a failure.
pub fn last_words(host: &dyn Host, started: Duration) -> String {
    let since = format!("--since=-{}ms", host.now().saturating_sub(started).as_millis() + 100);
    let arguments = ["--unit", HUB, &since, "--lines=500", "--output=cat", "--quiet"];
    let log = Disk(host).find_program("journalctl").and_then(|journalctl| host.run(&journalctl, &arguments));
    excerpt(&log.unwrap_or_default())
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
