//! Numbers as Go reads them from text.

/// A leading sign, as whether it is a minus, and the rest.
fn sign(text: &str) -> (bool, &str) {
    (text.starts_with('-'), text.strip_prefix(['+', '-']).unwrap_or(text))
}

/// The base that a prefix such as `0x` names, and the rest.
pub(crate) fn base_prefix(text: &str) -> Option<(u32, &str)> {
    match text.split_at_checked(2)? {
        ("0x" | "0X", rest) => Some((16, rest)),
        ("0o" | "0O", rest) => Some((8, rest)),
        ("0b" | "0B", rest) => Some((2, rest)),
        _ => None,
    }
}

/// Removes underscores, which may stand only between two digits or between a base prefix and a digit.
fn without_underscores(text: &str, radix: u32, prefixed: bool) -> Option<String> {
    let is_digit = |c: char| c.is_digit(radix);
    let valid = text.match_indices('_').all(|(at, _)| {
        (text[..at].ends_with(is_digit) || (prefixed && at == 0)) && text[at + 1..].starts_with(is_digit)
    });
    valid.then(|| text.replace('_', ""))
}

/// An integer in Go's syntax, where a leading zero means octal.
pub(crate) fn parse_integer(text: &str) -> Option<i64> {
    let (negative, text) = sign(text);
    let prefix = base_prefix(text);
    let (radix, digits) = prefix.unwrap_or((if text.starts_with('0') { 8 } else { 10 }, text));
    let digits = without_underscores(digits, radix, prefix.is_some()).filter(|digits| !digits.starts_with('+'))?;
    let magnitude = i128::from(u64::from_str_radix(&digits, radix).ok()?);
    (if negative { -magnitude } else { magnitude }).try_into().ok()
}

/// A float in Go's syntax. One that is too large is refused, though infinity may be spelt out.
pub(crate) fn parse_float(text: &str) -> Option<f64> {
    let (negative, unsigned) = sign(text);
    let value = match base_prefix(unsigned) {
        Some((16, digits)) => hexadecimal(&without_underscores(digits, 16, true)?)? * if negative { -1.0 } else { 1.0 },
        _ => without_underscores(text, 10, false)?.parse().ok()?,
    };
    let spelt_out = unsigned.starts_with(['i', 'I']) || text.starts_with(['n', 'N']);
    (value.is_finite() || spelt_out).then_some(value)
}

#[allow(clippy::cast_precision_loss, reason = "the mantissa is meant to be rounded")]
fn hexadecimal(text: &str) -> Option<f64> {
    let (mantissa, exponent) = text.split_once(['p', 'P']).filter(|(mantissa, _)| !mantissa.contains('+'))?;
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let mantissa = u128::from_str_radix(&[whole, fraction].concat(), 16).ok()?;
    let exponent = i32::from(exponent.parse::<i16>().ok()?) - 4 * i32::from(u16::try_from(fraction.len()).ok()?);
    // In two halves, since the whole power may be out of range where the result is not.
    Some(mantissa as f64 * 2f64.powi(exponent / 2) * 2f64.powi(exponent - exponent / 2))
}

/// Drops the fraction. Go leaves the result open for a float out of range; this is what it gives on x86-64.
#[allow(clippy::cast_possible_truncation, reason = "the range is checked")]
pub(crate) fn truncate(value: f64) -> i64 {
    if value.abs() < 2f64.powi(63) { value as i64 } else { i64::MIN }
}

#[allow(clippy::cast_precision_loss, reason = "Go rounds too")]
pub(crate) fn to_float(value: impl Into<i128>) -> f64 {
    value.into() as f64
}
