//! Kubernetes' quantities, such as `500m`, `2Gi` and `1e3`.

/// With more, the digits would not fit in 128 bits once they are scaled.
const MAX_DIGITS: usize = 30;
/// The API server works out ten to the power of whatever it is sent.
const MAX_EXPONENT: i32 = 64;

/// Why a text is not a quantity.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum QuantityError {
    /// It does not have the form.
    #[error("the value must be a quantity, such as 4, 500m, 2Gi or 1e3")]
    Syntax,
    /// It has the form, but no resource can have that value.
    #[error("the quantity must be below 8Ei, with at most {MAX_DIGITS} digits and an exponent within {MAX_EXPONENT}")]
    Range,
}

/// A quantity's value as a Node stores it, which is rounded up to thousandths. `1Ki` equals `1024`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Quantity {
    thousandths: i128,
}

impl Quantity {
    /// Reads a decimal number and an optional suffix.
    pub fn parse(text: &str) -> Result<Self, QuantityError> {
        let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
        let suffix = unsigned.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
        let number = unsigned.strip_suffix(suffix).unwrap_or_default();
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        if whole.len() + fraction.len() == 0 || fraction.contains('.') {
            return Err(QuantityError::Syntax);
        }
        let (power_of_two, power_of_ten) = scale(suffix)?;
        let magnitude = thousandths(whole, fraction, power_of_two, power_of_ten)
            .filter(|magnitude| *magnitude <= i128::from(i64::MAX) * 1000)
            .ok_or(QuantityError::Range)?;
        Ok(Self { thousandths: if text.starts_with('-') { -magnitude } else { magnitude } })
    }

    /// Whether it is below zero.
    pub fn is_negative(self) -> bool {
        self.thousandths < 0
    }

    /// Whether the API server takes it for a whole number. The server counts thousandths in 64 bits.
    pub fn is_whole(self) -> bool {
        i64::try_from(self.thousandths).is_ok_and(|thousandths| thousandths % 1000 == 0)
    }
}

/// Whether two texts are the same, or quantities of the same value.
pub fn is_same_quantity(one: &str, other: &str) -> bool {
    one == other || matches!((Quantity::parse(one), Quantity::parse(other)), (Ok(one), Ok(other)) if one == other)
}

/// The powers of two and of ten that a suffix stands for.
fn scale(suffix: &str) -> Result<(u32, i32), QuantityError> {
    let binary = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"].into_iter().zip(1..).map(|(name, n)| (name, (10 * n, 0)));
    let decimal = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"].into_iter().zip(-3..);
    let mut named = decimal.map(|(name, n)| (name, (0, 3 * n))).chain(binary);
    if let Some((_, powers)) = named.find(|(name, _)| *name == suffix) {
        return Ok(powers);
    }
    match suffix.strip_prefix(['e', 'E']).and_then(|exponent| exponent.parse::<i32>().ok()) {
        Some(exponent) if (-MAX_EXPONENT..=MAX_EXPONENT).contains(&exponent) => Ok((0, exponent)),
        Some(_) => Err(QuantityError::Range),
        None => Err(QuantityError::Syntax),
    }
}

fn thousandths(whole: &str, fraction: &str, power_of_two: u32, power_of_ten: i32) -> Option<i128> {
    let (whole, fraction) = (whole.trim_start_matches('0'), fraction.trim_end_matches('0'));
    if whole.len() + fraction.len() > MAX_DIGITS {
        return None;
    }
    let digits = whole.bytes().chain(fraction.bytes()).fold(0_u128, |sum, digit| sum * 10 + u128::from(digit - b'0'));
    let digits = digits.checked_mul(1 << power_of_two)?;
    let shift = power_of_ten + 3 - i32::try_from(fraction.len()).ok()?;
    let factor = 10_u128.saturating_pow(shift.unsigned_abs());
    i128::try_from(if shift < 0 { digits.div_ceil(factor) } else { digits.saturating_mul(factor) }).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values() {
        for (text, thousandths) in [
            ("0", 0),
            ("-0e64", 0),
            ("+007", 7000),
            ("-1.", -1000),
            (".5", 500),
            ("500m", 500),
            ("1n", 1),
            ("1e-64", 1),
            ("0.9999", 1000),
            ("1.5Ki", 1_536_000),
            ("2k", 2_000_000),
            ("1E3", 1_000_000),
            ("1E", 10_i128.pow(21)),
            ("7Ei", 7000 << 60),
        ] {
            assert_eq!(Quantity::parse(text), Ok(Quantity { thousandths }), "{text}");
        }
        assert!(is_same_quantity("1Ki", "1024") && !is_same_quantity("1Ki", "1k") && !is_same_quantity("a", "b"));
    }

    #[test]
    fn errors() {
        for text in ["", ".", "Ki", "--1", " 1", "1 ", "1K", "1ki", "1.2.3", "1e", "1e1.5", "0x10", "1é", "true"] {
            assert_eq!(Quantity::parse(text), Err(QuantityError::Syntax), "{text}");
        }
        for text in ["8Ei", "1e19", "1e64", "1e-65", &"9".repeat(31), &format!("{}Ei", "9".repeat(30))] {
            assert_eq!(Quantity::parse(text), Err(QuantityError::Range), "{text}");
        }
    }
}
