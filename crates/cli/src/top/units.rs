//! Numbers for people.

use super::report::JOULES_PER_KWH;

pub fn power(watts: f64) -> String {
    scaled(watts, &[(1e-3, "mW"), (1.0, "W"), (1e3, "kW"), (1e6, "MW")])
}

pub fn energy(joules: f64) -> String {
    scaled(joules / JOULES_PER_KWH, &[(1e-6, "mWh"), (1e-3, "Wh"), (1.0, "kWh"), (1e3, "MWh")])
}

pub fn mass(grams: f64) -> String {
    scaled(grams, &[(1e-3, "mg"), (1.0, "g"), (1e3, "kg"), (1e6, "t")])
}

/// Cents, and two digits of what is less.
pub fn money(amount: f64) -> String {
    let decimals = [0.1, 1e-2, 1e-3, 1e-4].iter().filter(|limit| amount > 0.0 && amount < **limit).count() + 2;
    format!("{amount:.decimals$}")
}

/// Three digits, in the largest unit that leaves one before the point.
fn scaled(value: f64, units: &[(f64, &str)]) -> String {
    let unit = units.iter().rfind(|(size, _)| value >= size * 0.9995).or(units.first());
    let (size, name) = unit.copied().unwrap_or((1.0, ""));
    let number = value / size;
    let decimals = [9.995, 99.95].iter().filter(|limit| number < **limit).count();
    format!("{number:.decimals$} {name}")
}

/// The two largest parts, as kubectl shows an age.
pub fn span(seconds: i64) -> String {
    let (days, hours, minutes) = (seconds / 86_400, seconds / 3600 % 24, seconds / 60 % 60);
    match seconds {
        ..60 => format!("{}s", seconds.max(0)),
        60..3600 => format!("{minutes}m{}s", seconds % 60),
        3600..86_400 => format!("{hours}h{minutes}m"),
        _ => format!("{days}d{hours}h"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_have_three_digits_and_a_fitting_unit() {
        let watts = [0.0, 0.000_42, 0.9996, 9.996, 42.04, 999.6, 2e9].map(power);
        assert_eq!(watts, ["0.00 mW", "0.42 mW", "1.00 W", "10.0 W", "42.0 W", "1.00 kW", "2000 MW"]);
        assert_eq!([36.0, 5.4e6].map(energy), ["10.0 mWh", "1.50 kWh"]);
        assert_eq!([0.0, 0.000_123, 0.5, 1234.567].map(money), ["0.00", "0.00012", "0.50", "1234.57"]);
        assert_eq!([-3, 59, 61, 3660, 90_000].map(span), ["0s", "59s", "1m1s", "1h1m", "1d1h"]);
    }
}
