//! Durations as the upstream tools' files spell them.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use serde::de::{Deserialize, Deserializer, Error, Visitor};
use serde::ser::{Serialize, Serializer};

use super::scalar::{self, Number};
use crate::flags::{self, FlagError};

/// A duration as Go spells it: `5s`, `1m30s` or `0`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct GoDuration(pub Duration);

impl<'de> Deserialize<'de> for GoDuration {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        flags::duration(&String::deserialize(deserializer)?).map(Self).map_err(D::Error::custom)
    }
}

impl Serialize for GoDuration {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if self.0.is_zero() {
            serializer.serialize_str("0s")
        } else {
            serializer.collect_str(&format_args!("{:?}", self.0))
        }
    }
}

/// A duration as Go spells it or, in a file, a number of nanoseconds. Zero and less are `None`, which means never.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct NfdDuration(pub Option<Duration>);

impl FromStr for NfdDuration {
    type Err = FlagError;

    fn from_str(text: &str) -> Result<Self, FlagError> {
        let negated = text.strip_prefix('-').filter(|rest| !rest.starts_with(['+', '-']));
        let length = flags::duration(negated.unwrap_or(text))?;
        Ok(Self((negated.is_none() && !length.is_zero()).then_some(length)))
    }
}

impl<'de> Deserialize<'de> for NfdDuration {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(TextOrNanoseconds)
    }
}

struct TextOrNanoseconds;

impl Visitor<'_> for TextOrNanoseconds {
    type Value = NfdDuration;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a duration such as 500ms, 5s or 1m30s")
    }

    fn visit_i64<E: Error>(self, number: i64) -> Result<NfdDuration, E> {
        Ok(NfdDuration((number > 0).then(|| Duration::from_nanos(number.unsigned_abs()))))
    }

    fn visit_u64<E: Error>(self, number: u64) -> Result<NfdDuration, E> {
        self.visit_i64(number.try_into().unwrap_or(i64::MAX))
    }

    #[expect(clippy::cast_possible_truncation, reason = "Go drops the fraction too")]
    fn visit_f64<E: Error>(self, number: f64) -> Result<NfdDuration, E> {
        self.visit_i64(number as i64)
    }

    /// A number in a spelling such as `6e10` comes as text.
    fn visit_str<E: Error>(self, text: &str) -> Result<NfdDuration, E> {
        match scalar::number(text) {
            Some(Number::Signed(number)) => self.visit_i64(number),
            Some(Number::Unsigned(number)) => self.visit_u64(number),
            Some(Number::Float(number)) => self.visit_f64(number),
            None => text.parse().map_err(E::custom),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::parse_go_json_style;

    #[test]
    fn text_or_nanoseconds_and_never() {
        let read = |text| parse_go_json_style::<NfdDuration>("a".as_ref(), text).map(|parsed| parsed.value.0);
        for text in ["1m", "'60s'", "60000000000", "6e10", "60_000_000_000"] {
            assert_eq!(read(text).unwrap(), Some(Duration::from_mins(1)), "{text}");
        }
        for text in ["0", "0s", "-1", "-1h", "0.5"] {
            assert_eq!(read(text).unwrap(), None, "{text}");
        }
        for text in ["1d", "--1s", "yes", "[1s]"] {
            assert!(read(text).unwrap_err().to_string().contains("expected a duration"), "{text}");
        }
        assert_eq!("60".parse::<NfdDuration>(), Err(FlagError::Duration));
    }
}
