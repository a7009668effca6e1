//! The figures, and the table and chart that are made of them.

mod chart;
mod sheet;
mod table;

use std::fs;
use std::path::Path;

use anyhow::{Context, ensure};

pub use self::sheet::{Sheet, Target, percentile};

pub fn write(results: &Path) -> anyhow::Result<()> {
    let entries = fs::read_dir(results).with_context(|| format!("cannot read {}", results.display()))?;
    let mut files: Vec<_> = entries.flatten().map(|entry| entry.path()).collect();
    files.retain(|file| file.extension().is_some_and(|extension| extension == "json"));
    files.sort_unstable();
    ensure!(!files.is_empty(), "nothing has been measured yet");
    let sheets: Vec<_> = files.iter().map(|file| Sheet::load(file)).collect::<anyhow::Result<_>>()?;
    print!("{}", table::write(&sheets));
    Ok(fs::write(results.join("chart.svg"), chart::draw(&sheets))?)
}

/// Three digits of it, or all before the point.
fn number(value: f64) -> String {
    let decimals = [100.0, 10.0, 1.0].into_iter().take_while(|step| value.abs() < *step).count().min(2);
    format!("{value:.0$}", if value.fract() == 0.0 { 0 } else { decimals })
}

/// With a comma before each three digits.
pub fn grouped(count: usize) -> String {
    if count < 1000 { count.to_string() } else { format!("{},{:03}", grouped(count / 1000), count % 1000) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_short() {
        let shown = [1234.56, 12.345, 1.234, 0.016, -99.94, 0.0, 20.0].map(number);
        assert_eq!(shown, ["1235", "12.3", "1.23", "0.02", "-99.9", "0", "20"]);
        assert_eq!([110, 5000, 1_020_003].map(grouped), ["110", "5,000", "1,020,003"]);
    }
}
