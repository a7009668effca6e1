//! Semantic versions, in the loose form that NFD and Sprig accept.

use std::cmp::Ordering;
use std::fmt;

const MAX_BYTES: usize = 256;

/// Why a text is not a version.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum VersionError {
    /// The text is too long.
    #[error("a version may have {MAX_BYTES} bytes")]
    TooLong,
    /// The numbers are missing, too many, too large or not numbers.
    #[error("a version starts with one to three numbers, separated by dots")]
    Numbers,
    /// The part after `-` is malformed.
    #[error("a pre-release has letters, digits and hyphens between its dots, and no number with a leading zero")]
    Prerelease,
    /// The part after `+` is malformed.
    #[error("build metadata has letters, digits and hyphens between its dots")]
    Metadata,
}

/// A version of the form `[v]MAJOR[.MINOR[.PATCH]][-PRERELEASE][+METADATA]`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Version {
    numbers: [u64; 3],
    prerelease: Box<str>,
    metadata: Box<str>,
    original: Box<str>,
}

impl Version {
    /// Reads a version. The numbers may have leading zeros, and those that are missing are zero.
    pub fn parse(text: &str) -> Result<Self, VersionError> {
        if text.len() > MAX_BYTES {
            return Err(VersionError::TooLong);
        }
        let (rest, metadata) = cut(text.strip_prefix('v').unwrap_or(text), '+');
        let (rest, prerelease) = cut(rest, '-');
        let mut numbers = [0; 3];
        for (position, digits) in rest.split('.').enumerate() {
            *numbers.get_mut(position).ok_or(VersionError::Numbers)? =
                digits.parse().map_err(|_| VersionError::Numbers)?;
        }
        let padded = |part: &str| part.len() > 1 && part.starts_with('0') && part.bytes().all(|b| b.is_ascii_digit());
        if prerelease.is_some_and(|text| !is_identifiers(text) || text.split('.').any(padded)) {
            return Err(VersionError::Prerelease);
        }
        if metadata.is_some_and(|text| !is_identifiers(text)) {
            return Err(VersionError::Metadata);
        }
        let (prerelease, metadata) = (prerelease.unwrap_or("").into(), metadata.unwrap_or("").into());
        Ok(Self { numbers, prerelease, metadata, original: text.into() })
    }

    /// Major, minor and patch.
    pub fn numbers(&self) -> [u64; 3] {
        self.numbers
    }

    /// The part after `-`, or nothing.
    pub fn prerelease(&self) -> &str {
        &self.prerelease
    }

    /// The part after `+`, or nothing.
    pub fn metadata(&self) -> &str {
        &self.metadata
    }

    /// The text that was parsed.
    pub fn original(&self) -> &str {
        &self.original
    }

    /// Orders two versions: a pre-release comes before its release, and metadata does not count.
    pub fn precedence(&self, other: &Self) -> Ordering {
        let release = |version: &Self| (version.numbers, version.prerelease.is_empty());
        release(self).cmp(&release(other)).then_with(|| self.identifiers().cmp(other.identifiers()))
    }

    /// `Ok` sorts before `Err`, as numbers do before words.
    fn identifiers(&self) -> impl Iterator<Item = Result<u64, &str>> {
        self.prerelease.split('.').map(|part| part.parse().map_err(|_| part))
    }
}

impl fmt::Display for Version {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [major, minor, patch] = self.numbers;
        write!(formatter, "{major}.{minor}.{patch}")?;
        let suffixes = [('-', &self.prerelease), ('+', &self.metadata)];
        let mut present = suffixes.into_iter().filter(|(_, text)| !text.is_empty());
        present.try_for_each(|(mark, text)| write!(formatter, "{mark}{text}"))
    }
}

pub(crate) fn cut(text: &str, mark: char) -> (&str, Option<&str>) {
    text.split_once(mark).map_or((text, None), |(before, after)| (before, Some(after)))
}

pub(crate) fn is_identifiers(text: &str) -> bool {
    text.split('.').all(|part| !part.is_empty() && part.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'-'))
}
