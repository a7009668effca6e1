//! The figures of one work, round by round, and how they stand to their targets.

use std::fs;
use std::path::Path;

use anyhow::Context;
use serde::{Deserialize, Serialize};

use crate::rig::{Side, read};

#[derive(Serialize, Deserialize)]
pub struct Sheet {
    /// The name of its file, and so its place in the table.
    key: String,
    pub title: String,
    pub figures: Vec<Figure>,
}

#[derive(Serialize, Deserialize)]
pub struct Figure {
    pub name: String,
    pub unit: String,
    pub targets: Vec<Target>,
    pub ours: Vec<f64>,
    pub peer: Vec<f64>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Target {
    /// The peer's figure is at least this many times ours.
    Ratio(f64),
    AtMost(f64),
}

impl Sheet {
    pub fn new(key: impl Into<String>, title: impl Into<String>) -> Self {
        let title = title.into();
        eprintln!("==> {title}");
        Self { key: key.into(), title, figures: Vec::new() }
    }

    /// Adds one round's value.
    pub fn add(&mut self, side: Side, name: &str, value: f64, unit: &str, targets: &[Target]) {
        eprintln!("    {side:?}: {name}: {} {unit}", super::number(value));
        let place = self.figures.iter().position(|figure| figure.name == name).unwrap_or_else(|| {
            let (name, unit, targets) = (name.to_owned(), unit.to_owned(), targets.to_vec());
            self.figures.push(Figure { name, unit, targets, ours: Vec::new(), peer: Vec::new() });
            self.figures.len() - 1
        });
        let figure = &mut self.figures[place];
        if side == Side::Ours { &mut figure.ours } else { &mut figure.peer }.push(value);
    }

    /// Gives each of these figures the target of being at most `factor` times ours in a smaller work.
    pub fn hold_to(&mut self, smaller: &Self, factor: f64, names: &[&str]) {
        for figure in self.figures.iter_mut().filter(|figure| names.contains(&&*figure.name)) {
            let base = smaller.figures.iter().find(|other| other.name == figure.name);
            figure
                .targets
                .extend(base.and_then(|base| percentile(&base.ours, 50)).map(|base| Target::AtMost(base * factor)));
        }
    }

    pub fn save(&self, directory: &Path) -> anyhow::Result<()> {
        let file = directory.join(format!("{}.json", self.key));
        fs::write(&file, serde_json::to_string(self)?).with_context(|| format!("cannot write {}", file.display()))
    }

    pub fn load(file: &Path) -> anyhow::Result<Self> {
        serde_json::from_str(&read(file)?).with_context(|| format!("cannot understand {}", file.display()))
    }
}

impl Figure {
    /// Of the medians, where there is a peer and less is better.
    pub fn ratio(&self) -> Option<f64> {
        let (ours, peer) = (percentile(&self.ours, 50)?, percentile(&self.peer, 50)?);
        (ours > 0.0 && self.unit != "%").then(|| peer / ours)
    }

    /// Nothing if it cannot be told without the peer.
    pub fn meets(&self, target: Target) -> Option<bool> {
        match target {
            Target::Ratio(least) => Some(self.ratio()? >= least),
            Target::AtMost(most) => Some(percentile(&self.ours, 50)? <= most),
        }
    }
}

/// By nearest rank, so it is one of the values. The 99th of fewer than 100 is the largest.
pub fn percentile(values: &[f64], percent: usize) -> Option<f64> {
    let mut sorted = values.to_vec();
    sorted.sort_unstable_by(f64::total_cmp);
    sorted.get((values.len() * percent).div_ceil(100).saturating_sub(1)).copied()
}

#[cfg(test)]
mod tests {
    use super::percentile;

    #[test]
    fn a_percentile_is_one_of_the_values() {
        let hundred: Vec<_> = (1..=100).rev().map(f64::from).collect();
        assert_eq!([0, 50, 99, 100].map(|at| percentile(&hundred, at)), [1.0, 50.0, 99.0, 100.0].map(Some));
        assert_eq!([50, 99].map(|at| percentile(&[3.0, 1.0, 2.0], at)), [Some(2.0), Some(3.0)]);
        assert_eq!(percentile(&[], 50), None);
    }
}
