//! `doctor`: what is broken, and how to mend it. [`gather`] reads the [`facts`], and the [`checks`] judge them.

mod checks;
mod facts;
mod gather;
mod report;
#[cfg(test)]
mod tests;
mod workloads;

use std::process::ExitCode;

use self::report::{Check, Report};
use crate::cluster::Connection;
use crate::exporters::{Access, Scraper};
use crate::output::{self, Format};

/// Tell what is broken, each finding with its fix
#[derive(Debug, clap::Args)]
#[command(after_help = "It looks in every namespace. The status is 1 if it finds an error, or cannot read something.

Examples:
  kubectl nodewise doctor
  kubectl nodewise doctor -o wide
  kubectl nodewise doctor -o json --timeout 30s")]
pub struct Args {
    /// wide shows every finding, and names every node
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
    #[command(flatten)]
    access: Access,
}

pub async fn run(args: Args, connection: &Connection) -> anyhow::Result<ExitCode> {
    let (client, scraper) = (connection.client().await?, Scraper::new(connection, &args.access).await?);
    let version = gather::version(&client).await;
    let mut checks = vec![Check::new("kubernetes", checks::server(&version))];
    // Every other read would fail in the same way.
    if version.is_ok() {
        checks.extend(checks::all(&Box::pin(gather::facts(&client, &scraper, &args.access)).await));
    }
    let report = Report::new(checks);
    output::even_if_closed(output::answer(args.output, &report, |is_wide| report.render(is_wide)))?;
    Ok(if report.errors == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
