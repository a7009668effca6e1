//! Decimal arithmetic, in which Sprig computes with floats so that 0.1 + 0.2 is 0.3.
//!
//! It keeps up to 37 digits where Sprig keeps all of them; the result is rounded to a float's 17 in the end.

use crate::format::shortest_digits;

/// A mantissa below this has room for another digit, and two such for their sum.
const ROOMY: u128 = 10_u128.pow(36);
/// A quotient is rounded to 16 places.
const QUOTIENT_EXPONENT: i32 = -16;

#[derive(Clone, Copy)]
pub(super) struct Decimal {
    mantissa: i128,
    exponent: i32,
}

impl Decimal {
    /// The decimal that `number` prints as, if it is finite.
    pub fn new(number: f64) -> Option<Self> {
        let (digits, first_place) = shortest_digits(number);
        let places = i32::try_from(digits.trim_start_matches('-').len()).ok()?;
        Some(Self { mantissa: digits.parse().ok()?, exponent: first_place + 1 - places })
    }

    pub fn to_float(self) -> f64 {
        format!("{}e{}", self.mantissa, self.exponent).parse().unwrap_or(f64::NAN)
    }

    fn without_last_digit(self) -> Self {
        Self { mantissa: self.mantissa / 10, exponent: self.exponent + 1 }
    }

    pub fn add(self, other: Self) -> Option<Self> {
        let (mut high, mut low) = if self.exponent > other.exponent { (self, other) } else { (other, self) };
        while high.exponent > low.exponent && high.mantissa != 0 && low.mantissa != 0 {
            if high.mantissa.unsigned_abs() < ROOMY {
                high = Self { mantissa: high.mantissa * 10, exponent: high.exponent - 1 };
            } else {
                low = low.without_last_digit();
            }
        }
        let exponent = if high.mantissa == 0 { low.exponent } else { high.exponent };
        let sum = Self { mantissa: high.mantissa.checked_add(low.mantissa)?, exponent };
        Some(if sum.mantissa.unsigned_abs() < 10 * ROOMY { sum } else { sum.without_last_digit() })
    }

    pub fn subtract(self, other: Self) -> Option<Self> {
        self.add(Self { mantissa: -other.mantissa, ..other })
    }

    /// The factor comes from a float, so it is the running product that gives up digits.
    pub fn multiply(mut self, factor: Self) -> Option<Self> {
        loop {
            if let Some(mantissa) = self.mantissa.checked_mul(factor.mantissa) {
                return Some(Self { mantissa, exponent: self.exponent.checked_add(factor.exponent)? });
            }
            self = self.without_last_digit();
        }
    }

    /// Long division, with halves rounded away from zero.
    pub fn divide(self, divisor: Self) -> Option<Self> {
        let sign = self.mantissa.signum() * divisor.mantissa.signum();
        let (dividend, mut by) = (self.mantissa.unsigned_abs(), divisor.mantissa.unsigned_abs());
        let mut exponent = self.exponent.checked_sub(divisor.exponent)?;
        if exponent < QUOTIENT_EXPONENT {
            by = by.saturating_mul(10_u128.saturating_pow(exponent.abs_diff(QUOTIENT_EXPONENT)));
            exponent = QUOTIENT_EXPONENT;
        }
        let (mut quotient, mut remainder) = (dividend.checked_div(by)?, dividend % by);
        while exponent > QUOTIENT_EXPONENT && quotient < ROOMY && remainder != 0 {
            (quotient, remainder) = (quotient * 10 + remainder * 10 / by, remainder * 10 % by);
            exponent -= 1;
        }
        let rounded = quotient + u128::from(remainder >= by - remainder);
        Some(Self { mantissa: sign * i128::try_from(rounded).ok()?, exponent })
    }
}
