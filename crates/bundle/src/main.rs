//! Turns the rendered chart into a bundle for the Operator Lifecycle Manager. `hack/bundle` runs it.

mod chart;
mod csv;
mod descriptors;
mod files;

use std::io;
use std::path::PathBuf;

use anyhow::Context;
use clap::Parser;

use crate::chart::Chart;

/// Writes an OLM bundle from the output of `helm template --include-crds`, which it reads from standard input
#[derive(Debug, Parser)]
#[command(version)]
struct Args {
    /// Where to write it. Other files there are left alone
    directory: PathBuf,
}

fn main() -> anyhow::Result<()> {
    let args = Args::parse();
    let chart = Chart::parse(&io::read_to_string(io::stdin()).context("cannot read standard input")?)?;
    for (name, content) in files::all(&chart)? {
        let path = args.directory.join(name);
        path.parent()
            .map_or(Ok(()), std::fs::create_dir_all)
            .and_then(|()| std::fs::write(&path, content))
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(())
}
