//! The report, as a termination message: short enough, and free of credentials.

use std::fs::File;
use std::io::{Seek, Write};
use std::path::Path;

use anyhow::{Context, Result};
use nodewise_api_yurt::{Left, Outcome, Report};

/// The limit is 4,096 bytes for a container, and a third of 12 KiB where a pod has three.
const MOST_BYTES: usize = 4000;
/// No word or path is this long, but a key or a token is.
const SHORTEST_BLOB: usize = 60;
const HIDDEN: &str = "[hidden]";

pub struct ReportFile(File);

impl ReportFile {
    /// Starts with the report that is true if we are killed.
    pub fn create(path: &Path) -> Result<Self> {
        let mut file = Self(File::create(path).with_context(|| format!("cannot create {}", path.display()))?);
        if file.0.metadata()?.is_file() {
            let message = "the convertor was ended before it had finished".into();
            file.replace(&encode(&Report { outcome: Outcome::Interrupted, left: Left::Parts, message }))?;
        }
        Ok(file)
    }

    /// In place, since a termination message is a file that is mounted into the container.
    pub fn replace(&mut self, text: &str) -> Result<()> {
        if self.0.metadata()?.is_file() {
            self.0.set_len(0)?;
            self.0.rewind()?;
        }
        self.0.write_all(text.as_bytes()).context("cannot write the report")
    }
}

/// The values of flags that are credentials.
pub fn secrets(arguments: &[String]) -> impl Iterator<Item = &str> {
    let is_secret = |name: &str| ["token", "password", "secret"].iter().any(|word| name.ends_with(word));
    let flags = arguments.iter().filter_map(|argument| argument.split_once('='));
    flags.filter(move |(name, value)| is_secret(name) && !value.is_empty()).map(|(_, value)| value)
}

/// Hides known secrets, and whatever looks like one: the hub's log and the servers' replies are not ours.
pub fn redact<'a>(message: &str, secrets: impl Iterator<Item = &'a str>) -> String {
    let message = secrets.fold(message.to_owned(), |message, secret| message.replace(secret, HIDDEN));
    let in_blob = |character: char| character.is_ascii_alphanumeric() || "+/_-".contains(character);
    let hide = |piece: &str| {
        let word = piece.trim_end_matches(|character| !in_blob(character));
        let looks_random =
            word.len() >= SHORTEST_BLOB && word.chars().filter(char::is_ascii_uppercase).count() >= word.len() / 8;
        if looks_random { piece.replacen(word, HIDDEN, 1) } else { piece.to_owned() }
    };
    message.split_inclusive(|character| !in_blob(character)).map(hide).collect()
}

pub fn encode(report: &Report) -> String {
    let mut report = report.clone();
    loop {
        let text = serde_json::to_string(&report).unwrap_or_default();
        if text.len() <= MOST_BYTES {
            return text;
        }
        // Escapes make the text longer than the message, so it shrinks by the same share and is measured again.
        let kept = (report.message.len() * MOST_BYTES / text.len()).saturating_sub(100);
        report.message.truncate(report.message.floor_char_boundary(kept));
        report.message.push('…');
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_message_fits_and_keeps_its_start() {
        for filler in ["x", "\u{1}", "ü€", "\""] {
            let message = format!("cause: {}", filler.repeat(9000));
            let text = encode(&Report { outcome: Outcome::Failed, left: Left::Nothing, message });
            assert!((3000..4096).contains(&text.len()), "{}", text.len());
            assert!(serde_json::from_str::<Report>(&text).unwrap().message.starts_with("cause: "));
        }
    }

    #[test]
    fn tokens_and_keys_are_hidden_but_paths_are_not() {
        let arguments = ["--join-token=abc.def".to_owned(), "--v=2".to_owned()];
        let path = "/apis/coordination/v1/namespaces/kube-node-lease/leases/a-node-with-a-long-name";
        let message = format!("bad abc.def, key {}= at {path} 2", "TUlJRX+/".repeat(8));
        assert_eq!(redact(&message, secrets(&arguments)), format!("bad [hidden], key [hidden]= at {path} 2"));
    }
}
