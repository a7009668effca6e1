//! Columns as kubectl prints them.

use console::{Style, measure_text_width};

use super::printable;

const GAP: &str = "   ";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Align {
    Left,
    /// For numbers.
    Right,
}

pub struct Table {
    aligns: Vec<Align>,
    rows: Vec<(Vec<String>, Style)>,
}

impl Table {
    pub fn new<S: AsRef<str>>(columns: impl IntoIterator<Item = (S, Align)>) -> Self {
        let (headings, aligns) =
            columns.into_iter().map(|(heading, align)| (heading.as_ref().to_owned(), align)).unzip();
        Self { aligns, rows: vec![(headings, Style::new())] }
    }

    /// A table of text alone.
    pub fn of(headings: &[&str]) -> Self {
        Self::new(headings.iter().map(|heading| (heading, Align::Left)))
    }

    /// The cells may hold anything.
    pub fn add<S: AsRef<str>>(&mut self, cells: impl IntoIterator<Item = S>) {
        self.add_styled(cells, Style::new());
    }

    pub fn add_styled<S: AsRef<str>>(&mut self, cells: impl IntoIterator<Item = S>, style: Style) {
        self.rows.push((cells.into_iter().map(|cell| printable(cell.as_ref()).into_owned()).collect(), style));
    }

    pub fn render(&self) -> String {
        let width = |column| {
            self.rows
                .iter()
                .filter_map(|(cells, _)| cells.get(column))
                .map(|cell: &String| measure_text_width(cell))
                .max()
        };
        let widths: Vec<_> = (0..self.aligns.len()).map(|column| width(column).unwrap_or_default()).collect();
        let mut text = String::new();
        for (cells, style) in &self.rows {
            let padded = cells.iter().zip(&widths).zip(&self.aligns).map(|((cell, width), align)| {
                let padding = " ".repeat(width - measure_text_width(cell));
                if *align == Align::Right { padding + cell } else { format!("{cell}{padding}") }
            });
            text += &style.apply_to(padded.collect::<Vec<_>>().join(GAP).trim_end()).to_string();
            text.push('\n');
        }
        text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_line_up_by_their_width_on_the_screen() {
        let mut table = Table::new([("NAME", Align::Left), ("W", Align::Right), ("NOTE", Align::Left)]);
        table.add(["日本語", "10", ""]);
        table.add(["a\n", "1", "x"]);
        assert_eq!(table.render(), "NAME      W   NOTE\n日本語   10\na\\n       1   x\n");
    }
}
