//! The answer as a table.

use console::Style;

use super::args::{Format, Query};
use super::columns::{Column, ENDED, TOTAL, columns};
use super::notes;
use super::report::{Report, Row};
use crate::output::Table;

pub fn render(report: &Report, query: &Query) -> String {
    let columns = columns(report, query, query.args.output == Some(Format::Wide));
    let mut table = Table::new(columns.iter().map(|column| (column.heading(), column.align())));
    let cells =
        |row: &Row, label| columns.iter().map(|column| column.cell(row, label, report.time)).collect::<Vec<_>>();
    for row in &report.items {
        table.add(cells(row, ""));
    }
    if let Some(row) = &report.ended {
        table.add_styled(cells(row, ENDED), Style::new().dim());
    }
    if query.args.no_headers {
        return table.render().split_inclusive('\n').skip(1).collect();
    }
    let mut total = cells(&report.total, TOTAL);
    if columns.first() == Some(&Column::Namespace) {
        total.swap(0, 1);
    }
    table.add_styled(total, Style::new().bold());
    format!("{}\n{}\n", table.render(), notes::footnotes(report, &columns).join("\n"))
}
