//! The latest watts of each row, and how they are drawn.

use std::collections::{BTreeMap, VecDeque};

use crate::top::report::Report;
use crate::top::shares::Key;

pub const MAX_POINTS: usize = 40;
/// More than a screen shows.
const MAX_ROWS: usize = 500;

/// The total's key is empty.
#[derive(Default)]
pub struct History(BTreeMap<Key, VecDeque<f64>>);

impl History {
    pub fn record(&mut self, report: &Report) {
        let mut earlier = std::mem::take(&mut self.0);
        for row in report.items.iter().take(MAX_ROWS).chain([&report.total]) {
            let mut points = earlier.remove(&row.key).unwrap_or_default();
            points.push_front(row.watts);
            points.truncate(MAX_POINTS);
            self.0.insert(row.key.clone(), points);
        }
    }

    /// The newest is on the right. It goes from zero to the row's own peak.
    pub fn sparkline(&self, key: &Key, width: usize) -> String {
        const LEVELS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
        let points: Vec<_> = self.0.get(key).into_iter().flatten().take(width).collect();
        let peak = points.iter().fold(0.0, |peak, watts| watts.max(peak));
        // The full block would join the row above.
        let line: String = points.iter().rev().map(|watts| LEVELS[steps(**watts, peak, LEVELS.len() - 2)]).collect();
        format!("{line:>width$}")
    }
}

pub fn bar(watts: f64, most: f64, width: usize) -> String {
    const EIGHTHS: [&str; 8] = ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"];
    let eighths = steps(watts, most, width * 8);
    "█".repeat(eighths / 8) + EIGHTHS[eighths % 8]
}

#[expect(clippy::cast_possible_truncation, clippy::cast_precision_loss, clippy::cast_sign_loss, reason = "it is small")]
fn steps(value: f64, most: f64, count: usize) -> usize {
    if most > 0.0 { ((value / most).clamp(0.0, 1.0) * count as f64).round() as usize } else { 0 }
}
