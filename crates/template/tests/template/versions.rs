//! Versions whose reading was confirmed with `Masterminds/semver` 3.5.0.

use nodewise_template::{Version, VersionError};

#[test]
fn loose_versions_are_read() {
    for (text, numbers) in [
        ("6", [6, 0, 0]),
        ("v1.2", [1, 2, 0]),
        ("22.04.007", [22, 4, 7]),
        ("5.15.0-91-generic", [5, 15, 0]),
        ("1-0a.0+01.-", [1, 0, 0]),
        ("18446744073709551615", [u64::MAX, 0, 0]),
    ] {
        assert_eq!(Version::parse(text).map(|version| version.numbers()), Ok(numbers), "{text}");
    }
}

#[test]
fn anything_else_is_refused_with_its_cause() {
    let refusal = |text: &str| Version::parse(text).err();
    for text in ["", "v", "V1", "1.", "1..2", "1.2.3.4", " 1", "1\n", "+1", "1.x", "18446744073709551616"] {
        assert_eq!(refusal(text), Some(VersionError::Numbers), "{text}");
    }
    for text in ["1-", "1-01", "1-a..b", "5.14.0-1.el9.x86_64"] {
        assert_eq!(refusal(text), Some(VersionError::Prerelease), "{text}");
    }
    for text in ["6.1.0+", "1+a+b"] {
        assert_eq!(refusal(text), Some(VersionError::Metadata), "{text}");
    }
    assert_eq!(refusal(&"0".repeat(257)), Some(VersionError::TooLong));
}
