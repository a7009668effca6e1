//! Kubernetes' syntax for label keys and values, and for quantities.
//!
//! The API server refuses a whole patch for one bad label, so every label is checked before it is sent.

mod quantity;

use k8s_openapi::jiff::Timestamp;

pub use quantity::{Quantity, QuantityError, is_same_quantity};

/// The longest label value, and the longest part of a key after its `/`.
pub const MAX_NAME_LENGTH: usize = 63;

const MAX_PREFIX_LENGTH: usize = 253;

/// Why a label is not valid.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SyntaxError {
    /// The part of the key before the `/` is not a DNS subdomain.
    #[error("the key's prefix must be a lower-case DNS name of at most 253 characters")]
    Prefix,
    /// The part of the key after the `/` is not a name.
    #[error("the key's name must be 1 to 63 letters, digits, '-', '_' or '.', with a letter or digit at each end")]
    Name,
    /// The value is neither empty nor a name.
    #[error("the value must be at most 63 letters, digits, '-', '_' or '.', with a letter or digit at each end")]
    Value,
}

/// Checks a label key, with or without a prefix.
pub fn check_key(key: &str) -> Result<(), SyntaxError> {
    let name = match key.split_once('/') {
        Some((prefix, _)) if !is_dns_subdomain(prefix) => return Err(SyntaxError::Prefix),
        Some((_, name)) => name,
        None => key,
    };
    if is_name(name) { Ok(()) } else { Err(SyntaxError::Name) }
}

/// Checks a label value.
pub fn check_value(value: &str) -> Result<(), SyntaxError> {
    if value.is_empty() || is_name(value) { Ok(()) } else { Err(SyntaxError::Value) }
}

/// A time in the one form that the API server is sure to read, or nothing if the text is no time.
pub fn canonical_time(text: &str) -> Option<String> {
    let time = text.parse::<Timestamp>().ok()?.strftime("%Y-%m-%dT%H:%M:%SZ").to_string();
    (!time.starts_with('-')).then_some(time)
}

/// Whether a character may stand inside a name or a value.
pub fn is_name_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '-' | '_' | '.')
}

fn is_name(text: &str) -> bool {
    text.len() <= MAX_NAME_LENGTH && has_alphanumeric_ends(text) && text.chars().all(is_name_character)
}

fn is_dns_subdomain(text: &str) -> bool {
    let is_dns_character = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    text.len() <= MAX_PREFIX_LENGTH
        && text.split('.').all(|part| has_alphanumeric_ends(part) && part.chars().all(is_dns_character))
}

fn has_alphanumeric_ends(text: &str) -> bool {
    let is_alphanumeric = |c: char| c.is_ascii_alphanumeric();
    text.starts_with(is_alphanumeric) && text.ends_with(is_alphanumeric)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys() {
        let longest_prefix = format!("{}/a", "p".repeat(253));
        for key in ["a", "cpu-cpuid.AVX_2", "nvidia.com/gpu.count", &"n".repeat(63), &longest_prefix] {
            assert_eq!(check_key(key), Ok(()), "{key}");
        }
        for key in ["", "-a", "a.", "a b", "é", "a,b", "example.com/", "example.com/a/b", &"n".repeat(64)] {
            assert_eq!(check_key(key), Err(SyntaxError::Name), "{key}");
        }
        for key in ["/a", "Example.com/a", "a..b/a", "a-.b/a", "a_b/a", &format!("p{longest_prefix}")] {
            assert_eq!(check_key(key), Err(SyntaxError::Prefix), "{key}");
        }
    }

    #[test]
    fn times() {
        assert_eq!(canonical_time("2020-01-01t02:00:00.5+02:00").as_deref(), Some("2020-01-01T00:00:00Z"));
        for text in ["", "yesterday", "2020-01-01", "-000001-01-01T00:00:00Z"] {
            assert_eq!(canonical_time(text), None, "{text}");
        }
    }

    #[test]
    fn values() {
        for value in ["", "true", "6.1.0-18_amd64", &"v".repeat(63)] {
            assert_eq!(check_value(value), Ok(()), "{value}");
        }
        for value in [" ", "a+b", "_a", "a/b", "a\n", &"v".repeat(64)] {
            assert_eq!(check_value(value), Err(SyntaxError::Value), "{value}");
        }
    }
}
