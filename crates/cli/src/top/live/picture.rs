//! One picture of the live view, for a screen of any size.

use std::time::Duration;

use console::{Alignment, Style, measure_text_width, pad_str, style, truncate_str};

use super::history::{History, MAX_POINTS, bar};
use crate::output::{Align, printable};
use crate::top::args::Query;
use crate::top::columns::{Column, ENDED, TOTAL, columns};
use crate::top::report::{Extra, Report, Row};
use crate::top::{notes, units};

const GAP: usize = 2;
/// The room of `~1.00 mWh`, so that columns stay put while numbers change.
const NUMBER_WIDTH: usize = 9;
const MIN_NAME_WIDTH: usize = 20;
const MIN_NAMESPACE_WIDTH: usize = 11;
const MIN_GRAPH_WIDTH: usize = 8;
/// What gives way on a narrow screen, in that order.
const SPARE: [Slot; 12] = [
    Slot::Cell(Column::Node),
    Slot::Cell(Column::Number(Extra::IdleWatts)),
    Slot::Cell(Column::Pods),
    Slot::Cell(Column::Number(Extra::ActiveWatts)),
    Slot::Cell(Column::Energy),
    Slot::Cell(Column::Number(Extra::WatchedJoules)),
    Slot::History,
    Slot::Cell(Column::Number(Extra::PlatformWatts)),
    Slot::Bar,
    Slot::Cell(Column::Number(Extra::Co2eGrams)),
    Slot::Cell(Column::Number(Extra::Cost)),
    Slot::Cell(Column::Namespace),
];

#[derive(Clone, Copy)]
pub struct Size {
    pub width: usize,
    pub height: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Slot {
    Cell(Column),
    Bar,
    History,
}

/// A row, and what stands for its name if it has none.
type Labelled<'a> = (&'a Row, &'a str);

pub struct Scene<'a> {
    pub query: &'a Query,
    pub report: &'a Report,
    pub problems: &'a [String],
    pub history: &'a History,
    pub watched_for: Duration,
}

impl Scene<'_> {
    pub fn render(&self, size: Size) -> Vec<String> {
        let report = self.report;
        let mut lines = vec![self.title(size.width)];
        lines.extend((size.height > 12).then(String::new));
        let mut footer = self.footer(size, &[Column::Energy]);
        // The headings and the total take a line each. The footer can only get shorter once the columns are known.
        let room = size.height.saturating_sub(lines.len() + footer.len() + 2);
        let all = report.items.iter().map(|row| (row, "")).chain(report.ended.iter().map(|row| (row, ENDED)));
        let count = all.clone().count();
        let mut rows: Vec<_> = all.take(if count > room { room.saturating_sub(1).max(1) } else { room }).collect();
        let hidden = count - rows.len();
        rows.push((&report.total, TOTAL));

        if count > 0 {
            let layout = self.layout(&rows, size.width);
            let shown =
                layout.iter().filter_map(|(slot, _)| if let Slot::Cell(column) = slot { Some(*column) } else { None });
            footer = self.footer(size, &shown.collect::<Vec<_>>());
            lines.push(style(line(&layout, |slot, _| heading(slot).to_owned())).bold().to_string());
            lines.extend(rows.iter().map(|row| self.row(*row, &layout)));
            if hidden > 0 && room > 1 {
                lines.insert(lines.len() - 1, style(format!("… {hidden} more")).dim().to_string());
            }
        } else if report.answered_nodes > 0 || report.unanswered.is_empty() {
            lines.push(printable(&notes::nothing_found(self.query)).into_owned());
        }
        lines.resize(size.height.saturating_sub(footer.len()), String::new());
        lines.extend(footer);
        lines.iter().map(|line| cut(line, size.width)).collect()
    }

    fn title(&self, width: usize) -> String {
        let (report, view) = (self.report, self.report.view);
        let place = self.query.namespace.as_deref().or(view.is_namespaced().then_some("all namespaces"));
        let place = place.map(|place| format!(" in {}", printable(place))).unwrap_or_default();
        let nodes = format!("{} of {} nodes", report.answered_nodes, report.answered_nodes + report.unanswered.len());
        let nodes = if report.unanswered.is_empty() { style(nodes) } else { style(nodes).yellow() };
        let watched = units::span(self.watched_for.as_secs().try_into().unwrap_or_default());
        let subject = style(format!("top {}{place}", view.plural())).bold();
        let left = format!("{subject} · {nodes} · watched for {watched}");
        let hint = "q quits";
        let room = width.checked_sub(measure_text_width(&left) + GAP + hint.len());
        room.map_or(left.clone(), |room| format!("{left}{}{}", " ".repeat(room + GAP), style(hint).dim()))
    }

    /// Problems come first, since they say that numbers are missing.
    fn footer(&self, size: Size, shown: &[Column]) -> Vec<String> {
        let problems = self.problems.iter().flat_map(|problem| wrap(&printable(problem), size.width));
        let problems = problems.map(|line| style(line).yellow().to_string());
        let notes = notes::footnotes(self.report, shown).into_iter().filter(|_| !self.report.items.is_empty());
        problems.chain(notes.map(|note| style(note).dim().to_string())).take(size.height / 4).collect()
    }

    /// Each slot that there is room for, with its width.
    fn layout(&self, rows: &[Labelled], width: usize) -> Vec<(Slot, usize)> {
        let mut slots = Vec::new();
        let node = rows.iter().any(|(row, _)| !row.key.node.is_empty()).then_some(Column::Node);
        for column in columns(self.report, self.query, false).into_iter().chain(node) {
            let cells = rows.iter().map(|row| measure_text_width(&self.cell(column, *row)));
            let ideal = cells.max().unwrap_or_default().max(column.heading().len());
            let (least, ideal) = match column {
                Column::Name => (ideal.min(MIN_NAME_WIDTH), ideal),
                Column::Namespace => (ideal.min(MIN_NAMESPACE_WIDTH), ideal),
                Column::Pods | Column::Node => (ideal, ideal),
                _ => (ideal.max(NUMBER_WIDTH), ideal.max(NUMBER_WIDTH)),
            };
            slots.push((Slot::Cell(column), least, ideal));
            if column == Column::Watts {
                slots.extend([Slot::Bar, Slot::History].map(|graph| (graph, MIN_GRAPH_WIDTH, MAX_POINTS)));
            }
        }
        let used = |slots: &[(Slot, usize, usize)]| slots.iter().map(|(_, now, _)| now + GAP).sum::<usize>() - GAP;
        for spare in SPARE {
            if used(&slots) > width {
                slots.retain(|(slot, ..)| *slot != spare);
            }
        }
        let lacking = used(&slots).saturating_sub(width);
        if let Some((_, now, _)) = slots.first_mut() {
            *now = now.saturating_sub(lacking).max(1);
        }
        // Names get the rest first, and then the graphs, a character at a time.
        let mut rest = width.saturating_sub(used(&slots));
        for are_cells in [true, false] {
            for _ in 0..width {
                for (slot, now, ideal) in &mut slots {
                    let growth = usize::from(matches!(slot, Slot::Cell(_)) == are_cells && now < ideal).min(rest);
                    (*now, rest) = (*now + growth, rest - growth);
                }
            }
        }
        slots.into_iter().map(|(slot, now, _)| (slot, now)).collect()
    }

    fn cell(&self, column: Column, (row, label): Labelled) -> String {
        printable(&column.cell(row, label, self.report.time)).into_owned()
    }

    fn row(&self, (row, label): Labelled, layout: &[(Slot, usize)]) -> String {
        let most = self.report.items.iter().fold(0.0, |most, row| row.watts.max(most));
        let text_style = match label {
            TOTAL => Style::new().bold(),
            ENDED => Style::new().dim(),
            _ => Style::new(),
        };
        line(layout, |slot, width| match slot {
            Slot::Cell(column) => text_style.apply_to(shorten(&self.cell(column, (row, label)), width)).to_string(),
            Slot::Bar if label.is_empty() => style(bar(row.watts, most, width)).green().to_string(),
            Slot::History if label != ENDED => style(self.history.sparkline(&row.key, width)).cyan().to_string(),
            Slot::Bar | Slot::History => String::new(),
        })
    }
}

fn heading(slot: Slot) -> &'static str {
    match slot {
        Slot::Cell(column) => column.heading(),
        Slot::Bar => "",
        Slot::History => "HISTORY",
    }
}

fn line(layout: &[(Slot, usize)], text: impl Fn(Slot, usize) -> String) -> String {
    let cells = layout.iter().map(|&(slot, width)| {
        let is_left = slot == Slot::Bar || matches!(slot, Slot::Cell(column) if column.align() == Align::Left);
        pad_str(&text(slot, width), width, if is_left { Alignment::Left } else { Alignment::Right }, None).into_owned()
    });
    cells.collect::<Vec<_>>().join(&" ".repeat(GAP)).trim_end().to_owned()
}

fn cut(text: &str, width: usize) -> String {
    let tail = if width > 0 { "…" } else { "" };
    if measure_text_width(text) <= width { text.to_owned() } else { truncate_str(text, width, tail).into_owned() }
}

/// The pods of one workload differ only in their last five letters, so the middle goes.
fn shorten(text: &str, width: usize) -> String {
    let end = text.get(text.len().saturating_sub(5)..).filter(|end| end.is_ascii() && width > 14);
    match end {
        Some(end) if measure_text_width(text) > width => cut(text, width - end.len()) + end,
        _ => cut(text, width),
    }
}

fn wrap(text: &str, width: usize) -> Vec<String> {
    let mut lines = Vec::<String>::new();
    for word in text.split(' ') {
        match lines.last_mut() {
            Some(last) if measure_text_width(last) + measure_text_width(word) < width => last.extend([" ", word]),
            Some(_) => lines.push(format!("  {word}")),
            None => lines.push(word.to_owned()),
        }
    }
    lines
}
