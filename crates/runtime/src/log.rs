//! Logs, as text or JSON, on standard error.

use std::io::stderr;

use clap::ValueEnum;
use serde::de::{Deserialize, Deserializer, Error};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

/// The logging flags.
#[derive(Clone, Debug, PartialEq, Eq, clap::Args)]
pub struct LogArgs {
    /// The least severe messages to log
    #[arg(long = "log.level", value_name = "LEVEL", default_value = "info", ignore_case = true, global = true)]
    level: Level,
    /// How to write each message
    #[arg(long = "log.format", value_name = "FORMAT", default_value = "text", ignore_case = true, global = true)]
    format: Format,
}

/// The least severe messages to log.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
#[expect(missing_docs, reason = "clap would print them, and turn --help into its long form")]
pub enum Level {
    Debug,
    #[default]
    Info,
    Warn,
    Error,
}

/// How to write each message.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
#[expect(missing_docs, reason = "clap would print them, and turn --help into its long form")]
pub enum Format {
    #[default]
    Text,
    Json,
}

impl<'de> Deserialize<'de> for Level {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        trimmed(deserializer)
    }
}

impl<'de> Deserialize<'de> for Format {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        trimmed(deserializer)
    }
}

/// Kepler ignores spaces around these names.
fn trimmed<'de, T: ValueEnum, D: Deserializer<'de>>(deserializer: D) -> Result<T, D::Error> {
    T::from_str(String::deserialize(deserializer)?.trim(), false).map_err(|_| {
        let values = T::value_variants().iter().filter_map(T::to_possible_value);
        let names: Vec<_> = values.map(|value| value.get_name().to_owned()).collect();
        D::Error::custom(format_args!("expected one of {}", names.join(", ")))
    })
}

impl LogArgs {
    /// For a daemon whose config file has a say too.
    pub fn new(level: Level, format: Format) -> Self {
        Self { level, format }
    }

    pub(crate) fn install(&self) {
        let level = match self.level {
            Level::Debug => LevelFilter::DEBUG,
            Level::Info => LevelFilter::INFO,
            Level::Warn => LevelFilter::WARN,
            Level::Error => LevelFilter::ERROR,
        };
        // Libraries stay silent: we report their errors with context, and their debug output may hold credentials.
        let registry = tracing_subscriber::registry().with(Targets::new().with_target("nodewise", level));
        let layer = tracing_subscriber::fmt::layer().with_writer(stderr).with_target(false);
        match self.format {
            Format::Text => registry.with(layer.with_ansi(false)).init(),
            Format::Json => registry.with(layer.json().flatten_event(true)).init(),
        }
    }
}

/// An error and its causes on one line, leaving out a cause that the text already has.
pub fn chain(error: &dyn std::error::Error) -> String {
    let mut text = error.to_string();
    for cause in std::iter::successors(error.source(), |cause| cause.source()).map(ToString::to_string) {
        if !text.contains(&cause) {
            text = format!("{text}: {cause}");
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::parse_yaml;

    #[test]
    fn spaces_around_a_name_are_ignored() {
        let file = "a.yaml".as_ref();
        assert_eq!(parse_yaml::<Level>(file, "' warn '").unwrap().value, Level::Warn);
        assert_eq!(parse_yaml::<Format>(file, "|\n  json\n").unwrap().value, Format::Json);
        let error = parse_yaml::<Level>(file, "loud").unwrap_err();
        assert_eq!(error.to_string(), "a.yaml: line 1: expected one of debug, info, warn, error");
    }
}
