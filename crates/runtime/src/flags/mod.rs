//! Flags as Go programs spell them, so that manifests written for the upstream tools keep working.

mod go_style;

use std::convert::Infallible;
use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use serde::de::{Deserialize, Deserializer, Error};

pub use self::go_style::{parse_go_style, try_parse_go_style};

/// Why a flag's value was refused.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum FlagError {
    /// The text is not a duration.
    #[error("expected a duration such as 500ms, 5s or 1m30s")]
    Duration,
    /// The text is not an address.
    #[error("expected an address such as :8080, 127.0.0.1:8080 or [::1]:8080")]
    Address,
    /// The text is not a boolean.
    #[error("expected true or false")]
    Boolean,
}

/// Parses a boolean as Go's flags do.
pub fn boolean(text: &str) -> Result<bool, FlagError> {
    match text {
        "1" | "t" | "T" | "true" | "True" | "TRUE" => Ok(true),
        "0" | "f" | "F" | "false" | "False" | "FALSE" => Ok(false),
        _ => Err(FlagError::Boolean),
    }
}

/// Accepts any path. Unlike clap's own parser it takes an empty one, which to a Go program means none.
pub fn path(text: &str) -> Result<PathBuf, Infallible> {
    Ok(text.into())
}

/// Names between commas, trimmed and without empty ones. Being one value, it is replaced when its flag is repeated.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CommaList(pub Vec<String>);

impl FromStr for CommaList {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<Self, Infallible> {
        Ok(Self(text.split(',').map(str::trim).filter(|name| !name.is_empty()).map(str::to_owned).collect()))
    }
}

/// Parses a Go duration that is not negative, such as `500ms`, `1.5h` or `1m30s`.
///
/// Go's limit of 292 years holds too, so the result can be added to an instant.
pub fn duration(text: &str) -> Result<Duration, FlagError> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let total = if unsigned == "0" { Some(0) } else { sum_of_nanoseconds(unsigned) };
    let is_allowed = |total: &u64| i64::try_from(*total).is_ok() && (*total == 0 || !text.starts_with('-'));
    total.filter(is_allowed).map(Duration::from_nanos).ok_or(FlagError::Duration)
}

fn sum_of_nanoseconds(mut rest: &str) -> Option<u64> {
    let is_numeric = |c: char| c.is_ascii_digit() || c == '.';
    let mut total = 0_u64;
    loop {
        let (number, tail) = rest.split_at(rest.find(|c| !is_numeric(c))?);
        let (unit, tail) = tail.split_at(tail.find(is_numeric).unwrap_or(tail.len()));
        let nanoseconds_per_unit = match unit {
            "ns" => 1,
            "us" | "µs" | "μs" => 1_000,
            "ms" => 1_000_000,
            "s" => 1_000_000_000,
            "m" => 60_000_000_000,
            "h" => 3_600_000_000_000,
            _ => return None,
        };
        total = total.checked_add(multiply(number, nanoseconds_per_unit)?)?;
        if tail.is_empty() {
            return Some(total);
        }
        rest = tail;
    }
}

/// A decimal times `factor`, rounded down. Floats would lose nanoseconds.
fn multiply(decimal: &str, factor: u64) -> Option<u64> {
    if !decimal.contains(|c: char| c.is_ascii_digit()) {
        return None;
    }
    let (whole, fraction) = decimal.split_once('.').unwrap_or((decimal, ""));
    let whole: u64 = if whole.is_empty() { 0 } else { whole.parse().ok()? };
    let carry = |sum: u64, digit: char| Some((sum + u64::from(digit.to_digit(10)?) * factor) / 10);
    whole.checked_mul(factor)?.checked_add(fraction.chars().try_rfold(0, carry)?)
}

/// Accepts a directory that can be read.
pub fn directory(text: &str) -> std::io::Result<PathBuf> {
    std::fs::read_dir(text).map(|_| text.into())
}

/// An address to listen on: `host:port`, or `:port` for every interface.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ListenAddress {
    pub(crate) host: Option<String>,
    pub(crate) port: u16,
}

impl ListenAddress {
    /// A port on every interface.
    pub fn any(port: u16) -> Self {
        Self { host: None, port }
    }
}

impl FromStr for ListenAddress {
    type Err = FlagError;

    fn from_str(text: &str) -> Result<Self, FlagError> {
        let (host, port) = text.rsplit_once(':').ok_or(FlagError::Address)?;
        let host = match host.strip_prefix('[') {
            Some(rest) => rest.strip_suffix(']').ok_or(FlagError::Address)?,
            None if host.contains(':') => return Err(FlagError::Address),
            None => host,
        };
        let port = port.parse().map_err(|_| FlagError::Address)?;
        Ok(Self { host: (!host.is_empty()).then(|| host.to_owned()), port })
    }
}

impl<'de> Deserialize<'de> for ListenAddress {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(D::Error::custom)
    }
}

impl fmt::Display for ListenAddress {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.host.as_deref().unwrap_or_default() {
            host if host.contains(':') => write!(formatter, "[{host}]:{}", self.port),
            host => write!(formatter, "{host}:{}", self.port),
        }
    }
}

/// Where a daemon with Node Feature Discovery's flags serves its metrics and probes.
#[derive(Clone, Debug, clap::Args)]
pub struct PortArgs {
    /// The port of /metrics, /healthz and /readyz, on every interface
    #[arg(long, default_value_t = 8080)]
    port: u16,
    /// The address to listen on, in place of --port
    #[arg(long = "web.listen-address", value_name = "ADDRESS", conflicts_with = "port")]
    address: Option<ListenAddress>,
}

impl PortArgs {
    /// The address that the flags name.
    pub fn address(&self) -> ListenAddress {
        self.address.clone().unwrap_or_else(|| ListenAddress::any(self.port))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations() {
        for (text, milliseconds) in [("0", 0), ("500ms", 500), ("1m30s", 90_000), ("1.5h", 5_400_000), ("2000µs", 2)] {
            assert_eq!(duration(text), Ok(Duration::from_millis(milliseconds)), "{text}");
        }
        for (text, nanoseconds) in [("+1ns", 1), ("-0", 0), ("-0s", 0), (".5us", 500), ("1.us", 1000), ("1.9ns", 1)] {
            assert_eq!(duration(text), Ok(Duration::from_nanos(nanoseconds)), "{text}");
        }
        assert_eq!(duration("2562047h47m16.854775807s"), Ok(Duration::from_nanos(i64::MAX.unsigned_abs())));
        for text in ["", "+", "5", "s", ".s", "-1s", "1d", "1 s", "1s5", "1.2.3s", "2562048h", "99999999999999999999h"]
        {
            assert_eq!(duration(text), Err(FlagError::Duration), "{text}");
        }
    }

    #[test]
    fn addresses() {
        for text in [":28282", "127.0.0.1:0", "[::1]:80", "localhost:80"] {
            assert_eq!(text.parse::<ListenAddress>().unwrap().to_string(), text);
        }
        for text in ["", "8080", ":", ":65536", "::1:80", "[::1:80"] {
            assert_eq!(text.parse::<ListenAddress>(), Err(FlagError::Address), "{text}");
        }
    }
}
