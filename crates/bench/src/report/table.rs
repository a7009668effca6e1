//! The table, in Markdown.

use super::number;
use super::sheet::{Figure, Sheet, Target, percentile};

pub fn write(sheets: &[Sheet]) -> String {
    let mut lines =
        vec!["| Figure | Nodewise | Peer | Ratio | Target |".to_owned(), "|---|---|---|---|---|".to_owned()];
    for sheet in sheets {
        lines.push(format!("| **{}** | | | | |", sheet.title));
        lines.extend(sheet.figures.iter().map(row));
    }
    lines.join("\n") + "\n"
}

fn row(figure: &Figure) -> String {
    let [ours, peer] = [&figure.ours, &figure.peer].map(|values| spread(values, &figure.unit));
    let ratio = figure.ratio().map(|ratio| format!("{}×", number(ratio))).unwrap_or_default();
    let targets: Vec<_> = figure.targets.iter().map(|target| verdict(figure, *target)).collect();
    format!("| {} | {ours} | {peer} | {ratio} | {} |", figure.name, targets.join("; ")).replace("  ", " ")
}

/// The median, and the least and the most if they differ.
fn spread(values: &[f64], unit: &str) -> String {
    match [0, 50, 100].map(|percent| percentile(values, percent).map(number)) {
        [Some(least), Some(median), Some(most)] if least != most => format!("{median} {unit} ({least} to {most})"),
        [_, Some(median), _] => format!("{median} {unit}"),
        _ => String::new(),
    }
}

fn verdict(figure: &Figure, target: Target) -> String {
    let wanted = match target {
        Target::Ratio(least) => format!("{}×", number(least)),
        Target::AtMost(most) => format!("≤ {}", number(most)),
    };
    match figure.meets(target) {
        Some(true) => format!("{wanted}: met"),
        Some(false) => format!("{wanted}: **missed**"),
        None => format!("{wanted}: no peer"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rig::Side::{Ours, Peer};

    #[test]
    fn medians_are_held_to_their_targets() {
        let (mut small, mut sheet) = (Sheet::new("a", "Small"), Sheet::new("b", "Large"));
        small.add(Ours, "CPU", 0.25, "ms", &[]);
        for (side, value) in [(Ours, 9.0), (Ours, 2.0), (Ours, 3.0), (Peer, 60.0)] {
            sheet.add(side, "CPU", value, "ms", &[Target::Ratio(20.0)]);
        }
        sheet.add(Ours, "Memory", 5.5, "MiB", &[Target::Ratio(4.0), Target::AtMost(5.5)]);
        sheet.hold_to(&small, 10.0, &["CPU"]);
        let wanted = [
            "| **Large** | | | | |",
            "| CPU | 3 ms (2 to 9) | 60 ms | 20× | 20×: met; ≤ 2.50: **missed** |",
            "| Memory | 5.50 MiB | | | 4×: no peer; ≤ 5.50: met |",
        ];
        assert_eq!(write(&[sheet]).lines().skip(2).collect::<Vec<_>>(), wanted);
    }
}
