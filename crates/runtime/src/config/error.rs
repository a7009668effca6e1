//! What is wrong with a file, and where, in words that never quote a value.

use std::fmt::{self, Display};
use std::path::{Path, PathBuf};

use serde::de::{Expected, Unexpected};

const MAX_SHOWN_KEY_CHARS: usize = 64;

/// Why a file cannot be used. It names the file, the line, the key and the cause, and is safe to log.
#[derive(Debug, thiserror::Error)]
#[error("{}: {problem}", path.display())]
pub struct ConfigError {
    path: PathBuf,
    problem: Problem,
}

/// A [`ConfigError`] that does not know its file yet.
#[derive(Debug)]
pub(crate) struct Problem {
    pub(super) line: Option<usize>,
    pub(super) key: String,
    pub(super) cause: String,
}

impl Problem {
    pub(crate) fn new(cause: impl Display) -> Self {
        Self { line: None, key: String::new(), cause: cause.to_string() }
    }

    pub(crate) fn at_key(key: &str, cause: impl Display) -> Self {
        Self { key: key.to_owned(), ..Self::new(cause) }
    }

    /// Keeps a place that is already known: the innermost is the most exact.
    pub(super) fn at(self, line: usize, key: &str) -> Self {
        if self.line.is_some() { self } else { Self { line: Some(line), key: key.to_owned(), ..self } }
    }

    pub(super) fn with_hint(self, hint: Option<String>) -> Self {
        let Some(hint) = hint else { return self };
        Self { cause: format!("{} ({hint})", self.cause), ..self }
    }

    pub(crate) fn in_file(self, path: &Path) -> ConfigError {
        ConfigError { path: path.to_owned(), problem: self }
    }
}

impl Display for Problem {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(line) = self.line {
            write!(formatter, "line {line}: ")?;
        }
        if !self.key.is_empty() {
            write!(formatter, "{}: ", self.key)?;
        }
        formatter.write_str(&self.cause)
    }
}

impl std::error::Error for Problem {}

impl serde::de::Error for Problem {
    fn custom<T: Display>(message: T) -> Self {
        Self::new(message)
    }

    fn invalid_type(_: Unexpected<'_>, expected: &dyn Expected) -> Self {
        Self::new(format_args!("expected {expected}"))
    }

    fn invalid_value(_: Unexpected<'_>, expected: &dyn Expected) -> Self {
        Self::new(format_args!("out of range; expected {expected}"))
    }

    fn unknown_variant(_: &str, expected: &'static [&'static str]) -> Self {
        Self::new(format_args!("expected one of {}", expected.join(", ")))
    }

    fn unknown_field(_: &str, expected: &'static [&'static str]) -> Self {
        Self::new(format_args!("unknown key; expected one of {}", expected.join(", ")))
    }
}

/// The dotted path of `name` under `parent`.
///
/// A slip such as `{password:secret}` makes a value part of a key, so a name is cut where a value could start.
pub(crate) fn child_key(parent: &str, name: &str) -> String {
    let is_safe = |c: &char| !(c.is_whitespace() || c.is_control() || matches!(c, ':' | '=' | '$'));
    let shown: String = name.chars().take_while(is_safe).take(MAX_SHOWN_KEY_CHARS).collect();
    let dot = if parent.is_empty() { "" } else { "." };
    let ellipsis = if shown.len() < name.len() { "..." } else { "" };
    format!("{parent}{dot}{shown}{ellipsis}")
}
