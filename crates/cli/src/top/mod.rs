//! `top`: who uses the power.

mod args;
mod columns;
mod live;
mod notes;
mod reading;
mod report;
mod shares;
mod spreadsheet;
mod survey;
mod table;
#[cfg(test)]
mod tests;
mod units;
mod watch;
mod watched;
mod zones;

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::bail;
use k8s_openapi::jiff::Timestamp;

pub use self::args::Args;
use self::args::{Format, Query};
use self::reading::{METRICS, Reading};
use self::report::{Answer, Report};
use self::survey::Survey;
use crate::cluster::Connection;
use crate::exporters::Scraper;
use crate::output;

pub async fn run(args: Args, connection: &Connection) -> anyhow::Result<ExitCode> {
    let client = connection.client().await?;
    let scraper = Scraper::new(connection, &args.access).await?;
    let query = Query::new(args, connection.namespace.as_deref(), client.default_namespace());
    let survey = Survey::take(&client, &query).await?;
    if query.args.watch {
        return watch::run(&client, &scraper, &query, survey).await.map(|()| ExitCode::SUCCESS);
    }

    let exporters: Vec<_> = survey.nodes.values().flatten().cloned().collect();
    let readings = scraper.scrape_all(&exporters, METRICS, |samples| Reading::new(&samples, &query)).await;
    let mut answers = BTreeMap::<_, Answer>::new();
    for (exporter, reading) in exporters.into_iter().zip(readings) {
        answers.entry(exporter.node).or_default().update(reading.flatten());
    }
    let report = Report::new(&query, &survey, &answers, now());
    let missing = query.args.name.as_ref().filter(|_| report.items.is_empty());
    if missing.is_none() {
        output::even_if_closed(print(&report, &query, true))?;
    }
    for problem in notes::problems(&report) {
        output::warn(&problem);
    }
    if report.answered_nodes == 0 && !report.unanswered.is_empty() {
        bail!("no node gave its numbers");
    }
    if let Some(name) = missing {
        let place = query.namespace.as_ref().filter(|_| report.view.is_namespaced());
        let place = place.map(|namespace| format!(" -n {namespace}")).unwrap_or_default();
        bail!("{name} is not among those that `kubectl nodewise top {}{place}` shows", report.view.plural());
    }
    Ok(ExitCode::SUCCESS)
}

/// To the second, as Kubernetes has its times.
fn now() -> Timestamp {
    Timestamp::from_second(Timestamp::now().as_second()).unwrap_or_default()
}

/// One answer, which may follow others.
fn print(report: &Report, query: &Query, is_first: bool) -> anyhow::Result<()> {
    let separate = |with| if is_first { Ok(()) } else { output::print(with) };
    match query.args.output {
        Some(Format::Json) => output::answer(Some(output::Format::Json), report, |_| String::new()),
        Some(Format::Yaml) => {
            separate("---\n")?;
            output::answer(Some(output::Format::Yaml), report, |_| String::new())
        }
        Some(Format::Csv) => output::print(&spreadsheet::render(report, query, is_first && !query.args.no_headers)?),
        _ if report.items.is_empty() && report.ended.is_none() => {
            if report.answered_nodes > 0 || report.unanswered.is_empty() {
                writeln!(io::stderr(), "{}", output::printable(&notes::nothing_found(query))).ok();
            }
            Ok(())
        }
        Some(Format::Wide) | None => separate("\n").and_then(|()| output::print(&table::render(report, query))),
    }
}
