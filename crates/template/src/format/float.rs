//! Prints floats and complex numbers.

use std::mem;

use super::Printer;
use crate::error::{Outcome, fault};

const VERBS: &str = "veEfFgG";
const MAX_PRECISION: usize = 1100;
/// Exact digits need arithmetic on big numbers.
const STEPS_PER_DIGIT: usize = 100;

/// Splits Rust's scientific notation into the mantissa and the exponent.
fn split(scientific: &str) -> (&str, i32) {
    let (mantissa, exponent) = scientific.split_once('e').unwrap_or((scientific, ""));
    (mantissa, exponent.parse().unwrap_or(0))
}

/// The fewest digits that tell `magnitude` from other floats, and the power of ten of the first one.
pub(crate) fn shortest_digits(magnitude: f64) -> (String, i32) {
    let scientific = format!("{magnitude:e}");
    let (mantissa, exponent) = split(&scientific);
    (mantissa.replace('.', ""), exponent)
}

fn scientific((mantissa, exponent): (&str, i32)) -> String {
    format!("{mantissa}e{exponent:+03}")
}

/// `%g`: no trailing zeros, and an exponent only for large and small numbers.
fn general(magnitude: f64, precision: Option<usize>) -> String {
    let decimals = precision.map(|digits| digits.saturating_sub(1));
    let rounded = decimals.map_or_else(|| format!("{magnitude:e}"), |decimals| format!("{magnitude:.decimals$e}"));
    let (mantissa, exponent) = split(&rounded);
    let mantissa = if mantissa.contains('.') { mantissa.trim_end_matches('0').trim_end_matches('.') } else { mantissa };
    let digits = mantissa.replace('.', "");
    let places = exponent.unsigned_abs() as usize;
    if exponent < -4 || (exponent > 0 && places > decimals.unwrap_or(5)) {
        scientific((mantissa, exponent))
    } else if exponent < 0 {
        format!("0.{}{digits}", "0".repeat(places - 1))
    } else {
        match digits.split_at_checked(places + 1) {
            Some((whole, fraction)) if !fraction.is_empty() => format!("{whole}.{fraction}"),
            _ => format!("{digits:0<width$}", width = places + 1),
        }
    }
}

impl Printer<'_> {
    /// Tells whether the verb suits a float.
    pub(super) fn float(&mut self, number: f64, verb: char) -> Outcome<bool> {
        if !VERBS.contains(verb) {
            return Ok(false);
        }
        let spec = self.spec;
        if !number.is_finite() {
            let sign = spec.sign(number < 0.0);
            let text = if number.is_nan() { [sign, "NaN"] } else { [if sign.is_empty() { "+" } else { sign }, "Inf"] };
            return self.pad_with(" ", &text.concat()).map(|()| true);
        }
        let (magnitude, decimals) = (number.abs(), spec.precision.unwrap_or(6));
        if decimals > MAX_PRECISION {
            return Err(fault!("a float's precision may be {MAX_PRECISION}"));
        }
        let mut digits = match verb {
            'e' | 'E' => scientific(split(&format!("{magnitude:.decimals$e}"))),
            'f' | 'F' => format!("{magnitude:.decimals$}"),
            _ => general(magnitude, spec.precision),
        };
        self.budget.work(STEPS_PER_DIGIT * (digits.len() + decimals))?;
        if verb.is_ascii_uppercase() {
            digits.make_ascii_uppercase();
        }
        let sign = spec.sign(number.is_sign_negative());
        let zeros = if spec.pads_with_zeros() { spec.width.saturating_sub(sign.len() + digits.len()) } else { 0 };
        self.pad(&[sign, &"0".repeat(zeros), &digits].concat()).map(|()| true)
    }

    pub(super) fn complex(&mut self, real: f64, imaginary: f64, verb: char) -> Outcome<bool> {
        if !VERBS.contains(verb) {
            return Ok(false);
        }
        self.out.push("(")?;
        self.float(real, verb)?;
        let plus = mem::replace(&mut self.spec.plus, true);
        self.float(imaginary, verb)?;
        self.spec.plus = plus;
        self.out.push("i)").map(|()| true)
    }
}
