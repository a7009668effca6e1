//! The ratios that have a target, as bars on a logarithmic axis.

use super::number;
use super::sheet::{Sheet, Target};

const LEFT: f64 = 230.0;
const DECADE: f64 = 170.0;
const ROW: usize = 22;
const TOP: usize = 64;
const HEADING: &str = "How many times as much the peer takes. A black mark is the target";

pub fn draw(sheets: &[Sheet]) -> String {
    let (mut marks, mut y) = (Vec::new(), TOP);
    for sheet in sheets {
        let bars = sheet.figures.iter().flat_map(|figure| {
            figure.targets.iter().filter_map(move |target| match target {
                Target::Ratio(least) => Some((&figure.name, figure.ratio()?, *least)),
                Target::AtMost(_) => None,
            })
        });
        for (place, (name, ratio, least)) in bars.enumerate() {
            if place == 0 {
                marks.push(format!(r#"<text x="12" y="{}" font-weight="bold">{}</text>"#, y + 6, sheet.title));
                y += ROW + 6;
            }
            marks.push(bar(y, name, ratio, least));
            y += ROW;
        }
    }
    let grid = [1.0, 10.0, 100.0, 1000.0].map(|ratio| {
        let x = x_of(ratio);
        format!(r##"<path d="M{x} 48V{y}" stroke="#e4e4e4"/><text x="{x}" y="43" text-anchor="middle" fill="#666">{ratio}×</text>"##)
    });
    let frame =
        format!(r#"viewBox="0 0 800 {0}" width="800" height="{0}" font-family="sans-serif" font-size="13""#, y + 8);
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" {frame}>\n<rect width=\"100%\" height=\"100%\" fill=\"#fff\"/>\n\
         <text x=\"12\" y=\"20\" font-size=\"15\">{HEADING}</text>\n{}\n{}\n</svg>\n",
        grid.join("\n"),
        marks.join("\n")
    )
}

fn bar(y: usize, name: &str, ratio: f64, least: f64) -> String {
    let (end, target, top) = (x_of(ratio), x_of(least), y - 12);
    let colour = if ratio >= least { "#2b7bba" } else { "#e08214" };
    [
        format!(r#"<text x="{}" y="{y}" text-anchor="end">{name}</text>"#, LEFT - 10.0),
        format!(r#"<rect x="{LEFT}" y="{top}" width="{}" height="15" fill="{colour}"/>"#, end - LEFT),
        format!(r##"<path d="M{target} {}v19" stroke="#000" stroke-width="2"/>"##, top - 2),
        format!(r#"<text x="{}" y="{y}">{}×</text>"#, end.max(target) + 6.0, number(ratio)),
    ]
    .concat()
}

fn x_of(ratio: f64) -> f64 {
    (LEFT + DECADE * ratio.clamp(1.0, 1000.0).log10()).round()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rig::Side::{Ours, Peer};

    #[test]
    fn only_a_ratio_with_a_target_is_drawn() {
        let mut sheet = Sheet::new("a", "Work");
        for (side, value) in [(Ours, 2.0), (Peer, 200.0)] {
            sheet.add(side, "CPU", value, "ms", &[Target::Ratio(10.0)]);
            sheet.add(side, "Peak", value, "MiB", &[]);
        }
        let chart = draw(&[sheet]);
        assert!(chart.contains(r#"width="340" height="15""#) && chart.contains(r#"d="M400 78v19""#), "{chart}");
        assert!(!chart.contains("Peak"));
    }
}
