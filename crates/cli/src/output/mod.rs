//! What the user sees. Answers go to standard output and all else to standard error, in colour only on a terminal.

mod progress;
mod table;
mod yaml;

use std::borrow::Cow;
use std::io::{self, Write};

use anyhow::Context;
use console::style;
use serde::Serialize;

pub use self::progress::Progress;
pub use self::table::{Align, Table};

/// The formats that every command has. Without one, the answer is for people.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// For people, with more detail
    Wide,
    Json,
    Yaml,
}

/// Nobody reads standard output any more.
#[derive(Debug)]
pub struct Closed;

impl std::fmt::Display for Closed {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("standard output is closed")
    }
}

impl std::error::Error for Closed {}

/// Writes the text as it is. Unlike `print!`, it does not panic.
pub fn print(text: &str) -> anyhow::Result<()> {
    let mut out = io::stdout().lock();
    match out.write_all(text.as_bytes()).and_then(|()| out.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Err(Closed.into()),
        result => result.context("cannot write the answer"),
    }
}

/// Prints `data` in a format for programs, or else what `for_people` gives, which is told whether to be wide.
pub fn answer(
    format: Option<Format>,
    data: &impl Serialize,
    for_people: impl FnOnce(bool) -> String,
) -> anyhow::Result<()> {
    print(&match format {
        Some(Format::Json) => serde_json::to_string_pretty(data)? + "\n",
        Some(Format::Yaml) => yaml(data)?,
        Some(Format::Wide) | None => for_people(format.is_some()),
    })
}

/// As kubectl prints it: sorted, and with quotes wherever a Go tool would see other than a string.
pub fn yaml(data: &impl Serialize) -> anyhow::Result<String> {
    Ok(yaml::render(&serde_json::to_value(data)?))
}

/// For a command whose status is still to come. A reader that has seen enough must not turn a failure into a success.
pub fn even_if_closed(printed: anyhow::Result<()>) -> anyhow::Result<()> {
    printed.or_else(|error| if error.is::<Closed>() { Ok(()) } else { Err(error) })
}

pub fn warn(message: &str) {
    writeln!(io::stderr(), "{} {}", style("Warning:").for_stderr().yellow(), printable(message)).ok();
}

pub fn error(message: &str) {
    let lines: Vec<_> = message.lines().map(printable).collect();
    writeln!(io::stderr(), "{} {}", style("error:").for_stderr().red().bold(), lines.join("\n")).ok();
}

/// Text from a file or the cluster, with whatever could steer a terminal or forge a line spelled out.
pub fn printable(text: &str) -> Cow<'_, str> {
    let steers = |next: char| next.is_control() || matches!(next, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(steers) {
        return text.into();
    }
    text.chars().map(|next| if steers(next) { next.escape_default().to_string() } else { next.to_string() }).collect()
}

/// The known name that `typed` most likely stands for, if any is near.
pub fn nearest<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = typed.to_lowercase();
    let near = known.into_iter().filter(|name| name.len().abs_diff(typed.len()) <= 4);
    let distances = near.map(|name| (strsim::osa_distance(&typed, &name.to_lowercase()), name));
    distances.filter(|(distance, _)| *distance <= (typed.len() / 4).clamp(1, 4)).min().map(|(_, name)| name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_cannot_steer_the_terminal() {
        assert_eq!(printable("é\u{1b}[2J\nx\u{202e}"), r"é\u{1b}[2J\nx\u{202e}");
    }

    #[test]
    fn only_a_near_name_is_suggested() {
        let known = ["pci.device", "usb.device", "cpu.cpuid"];
        assert_eq!(
            ["pci.devices", "CPU.cpiud", "gpu.model"].map(|typed| nearest(typed, known)),
            [Some(known[0]), Some(known[2]), None]
        );
    }
}
