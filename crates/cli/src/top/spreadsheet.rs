//! The answer as CSV, by RFC 4180. Its columns are fields of the JSON, and depend on the flags alone.

use serde_json::Value;

use super::args::{Query, View};
use super::columns::{self, ENDED};
use super::report::Report;
use crate::output::printable;

/// There is no total, which a sum over a column would count again.
pub fn render(report: &Report, query: &Query, with_headings: bool) -> anyhow::Result<String> {
    let fields = fields(query);
    let mut writer = csv::WriterBuilder::new().terminator(csv::Terminator::CRLF).from_writer(Vec::new());
    if with_headings {
        writer.write_record(&fields)?;
    }
    for row in report.items.iter().chain(&report.ended) {
        let data = serde_json::to_value(row)?;
        writer.write_record(fields.iter().map(|field| match (*field, &data[*field]) {
            ("time", _) => report.time.to_string(),
            ("zones", _) => as_text(&columns::zones(row)),
            ("name", Value::Null) => ENDED.to_owned(),
            (_, Value::Null) => String::new(),
            (_, Value::String(text)) => as_text(text),
            (_, other) => other.as_f64().map_or_else(|| other.to_string(), |number| number.to_string()),
        }))?;
    }
    Ok(String::from_utf8(writer.into_inner()?)?)
}

fn fields(Query { args, .. }: &Query) -> Vec<&'static str> {
    let of_view: &[&str] = match args.view {
        View::Nodes => &["name", "watts", "activeWatts", "idleWatts", "podWatts", "platformWatts"],
        View::Namespaces => &["name", "pods", "watts"],
        View::Workloads => &["namespace", "kind", "name", "pods", "watts"],
        View::Pods => &["namespace", "name", "node", "watts"],
    };
    let groups = [
        (of_view, true),
        (&["joules"], true),
        (&["watchedJoules"], args.watch),
        (&["cost", "costPerDay"], args.price.is_some()),
        (&["co2eGrams", "co2eGramsPerDay"], args.carbon_intensity.is_some()),
        (&["estimated", "zones", "countedSince", "time"], true),
    ];
    groups.into_iter().filter(|(_, is_wanted)| *is_wanted).flat_map(|(fields, _)| fields).copied().collect()
}

/// A spreadsheet would run a cell that begins like a formula. Tabs and line ends are spelled out, and so are semicolons,
/// at which it begins a new cell in many countries.
fn as_text(text: &str) -> String {
    let is_formula = text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@']);
    format!("{}{}", if is_formula { "'" } else { "" }, printable(text).replace(';', r"\u{3b}"))
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_cell_can_begin_in_the_middle_of_a_name() {
        assert_eq!(super::as_text("x;=1+1"), r"x\u{3b}=1+1");
    }
}
