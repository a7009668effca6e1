//! The exporters' pods and their metrics, reached through the API server.

mod credentials;
mod pods;
mod samples;
mod scrape;
mod trust;

use std::path::PathBuf;
use std::time::Duration;

pub use self::pods::{Exporter, find};
pub use self::samples::Sample;
#[cfg(test)]
pub use self::samples::parse;
pub use self::scrape::Scraper;

/// The flags that say how to reach the exporters.
#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Exporters")]
pub struct Access {
    /// How long each node has to answer
    #[arg(long, value_name = "DURATION", default_value = "10s", value_parser = duration)]
    pub timeout: Duration,
    /// Look for exporters only in this namespace [default: in all]
    #[arg(long, value_name = "NAMESPACE", value_parser = object_name)]
    pub exporter_namespace: Option<String>,
    /// For the mode rbac: an account in allowedSANames, for which a short-lived token is made
    #[arg(long, value_name = "NAMESPACE/NAME", value_parser = account)]
    service_account: Option<(String, String)>,
    /// For the mode rbac: a file with such an account's token. It needs --exporter-namespace
    // Anyone who may make a pod can give it an exporter's labels, and this token may be good for anything.
    #[arg(long, value_name = "FILE", conflicts_with = "service_account", requires = "exporter_namespace")]
    token_file: Option<PathBuf>,
    /// For the mode rbac: the exporters' certificate authority [default: from their Secret]
    #[arg(long, value_name = "FILE")]
    exporter_ca: Option<PathBuf>,
}

pub fn duration(text: &str) -> Result<Duration, String> {
    let is_sensible = |length: &Duration| (Duration::from_millis(100)..=Duration::from_hours(1)).contains(length);
    let length = nodewise_runtime::flags::duration(text).ok().filter(is_sensible);
    length.ok_or_else(|| "it must be from 100ms to 1h, such as 5s".to_owned())
}

/// It becomes part of a URL.
fn object_name(text: &str) -> Result<String, String> {
    let is_allowed = |next: char| matches!(next, 'a'..='z' | '0'..='9' | '-' | '.');
    if text.starts_with(|first: char| first.is_ascii_alphanumeric()) && text.chars().all(is_allowed) {
        Ok(text.to_owned())
    } else {
        Err("a name has only small letters, digits, dashes and dots".to_owned())
    }
}

/// `allowedSANames` has a colon where kubectl has a slash.
fn account(text: &str) -> Result<(String, String), String> {
    let (namespace, name) = text.split_once(['/', ':']).ok_or("it must be like monitoring/prometheus")?;
    Ok((object_name(namespace)?, object_name(name)?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_account_is_a_namespace_and_a_name() {
        assert_eq!(["a/b", "a:b"].map(|text| account(text).unwrap()), [0; 2].map(|_| ("a".to_owned(), "b".to_owned())));
        for text in ["a", "a/", "/b", "a/b/c", "a/..", "a/b?c"] {
            account(text).unwrap_err();
        }
    }
}
