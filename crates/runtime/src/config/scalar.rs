//! What Go's yaml makes of a word.

pub(super) fn is_null(text: &str) -> bool {
    matches!(text, "" | "~" | "null" | "Null" | "NULL")
}

/// The words that are booleans even where any type would do.
pub(super) fn strict_boolean(text: &str) -> Option<bool> {
    match text {
        "true" | "True" | "TRUE" => Some(true),
        "false" | "False" | "FALSE" => Some(false),
        _ => None,
    }
}

/// The words that a boolean field takes.
pub(super) fn boolean(text: &str) -> Option<bool> {
    match text {
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" => Some(true),
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" => Some(false),
        _ => strict_boolean(text),
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Number {
    Signed(i64),
    /// Too large to be signed.
    Unsigned(u64),
    Float(f64),
}

impl Number {
    /// Whether `text` is the number as it would be printed, so that nothing of the text is lost in it.
    pub(super) fn prints_as(self, text: &str) -> bool {
        match self {
            Self::Signed(number) => number.to_string() == text,
            Self::Unsigned(number) => number.to_string() == text,
            Self::Float(number) => number.to_string() == text,
        }
    }
}

pub(super) fn number(text: &str) -> Option<Number> {
    let (sign, magnitude) =
        text.strip_prefix('-').map_or((1, text.strip_prefix('+').unwrap_or(text)), |rest| (-1, rest));
    match magnitude {
        ".inf" | ".Inf" | ".INF" => return Some(Number::Float(f64::INFINITY.copysign(sign.into()))),
        ".nan" | ".NaN" | ".NAN" => return Some(Number::Float(f64::NAN)),
        _ if !magnitude.starts_with(|c: char| c.is_ascii_digit() || c == '.') => return None,
        _ => {}
    }
    let digits = magnitude.replace('_', "");
    let integer = whole_number(&digits).map(|whole| i128::from(whole) * i128::from(sign));
    let signed = integer.and_then(|integer| integer.try_into().ok()).map(Number::Signed);
    let unsigned = integer.and_then(|integer| integer.try_into().ok()).map(Number::Unsigned);
    let float = digits.parse::<f64>().ok().filter(|float| float.is_finite());
    signed.or(unsigned).or(float.map(|float| Number::Float(float.copysign(sign.into()))))
}

fn whole_number(text: &str) -> Option<u64> {
    let (radix, digits) = match text.split_at_checked(2) {
        Some(("0x" | "0X", digits)) => (16, digits),
        Some(("0o" | "0O", digits)) => (8, digits),
        Some(("0b" | "0B", digits)) => (2, digits),
        _ if text.starts_with('0') => (8, text),
        _ => (10, text),
    };
    u64::from_str_radix(digits, radix).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers() {
        for (text, value) in [("0", 0), ("+5", 5), ("-1_000", -1000), ("0644", 420), ("0x1F", 31), ("-0b11", -3)] {
            assert_eq!(number(text), Some(Number::Signed(value)), "{text}");
        }
        assert_eq!(number("18446744073709551615"), Some(Number::Unsigned(u64::MAX)));
        for (text, value) in [("1e3", 1000.0), ("-.5", -0.5), ("08", 8.0), ("-.inf", f64::NEG_INFINITY)] {
            assert_eq!(number(text), Some(Number::Float(value)), "{text}");
        }
        for text in ["", "-", ".", "inf", "nan", "_1", "5s", "0x", "1e999", "--1", "1é"] {
            assert_eq!(number(text), None, "{text}");
        }
    }
}
