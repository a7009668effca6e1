//! This machine's features, read as the worker reads them.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Context;
use nodewise_api_nfd::NodeFeatureSpec;
use nodewise_description::settings::{DEFAULT_FILE, Overrides, Settings};
use nodewise_discovery::Host;
use nodewise_runtime::config::{read_text, read_text_if_found};
use nodewise_runtime::flags;

use crate::output;

/// A broken device or mount can hang a read in the kernel.
const DEADLINE: Duration = Duration::from_secs(30);

#[derive(Debug, clap::Args)]
#[group(id = "machine", conflicts_with_all = ["node", "selector"])]
pub struct Args {
    /// The worker's config file [default: where the worker looks for it, if it is there]
    #[arg(long, value_name = "FILE")]
    worker_config: Option<PathBuf>,
    /// Read the machine's files below this directory
    #[arg(long, value_name = "DIRECTORY", value_parser = flags::directory)]
    host_root: Option<PathBuf>,
    /// The name to give this machine [default: the host name]
    #[arg(long, value_name = "NAME")]
    node_name: Option<String>,
}

/// The node's name, and what its worker would publish.
pub async fn describe(args: Args) -> anyhow::Result<(String, NodeFeatureSpec)> {
    let (path, text) = match &args.worker_config {
        Some(path) => (path.as_path(), read_text(path)?),
        None => (Path::new(DEFAULT_FILE), read_text_if_found(Path::new(DEFAULT_FILE))?.unwrap_or_default()),
    };
    let settings = Settings::resolve(path, &text, None, &Overrides::default())?;
    settings.warnings.iter().for_each(|warning| output::warn(&format!("{}: {warning}", path.display())));
    let name = nodewise_runtime::node_name(args.node_name.as_deref());
    let host = Host::new(name.clone(), args.host_root);
    let reading = tokio::task::spawn_blocking(move || nodewise_description::describe(&host, &settings));
    let read = tokio::time::timeout(DEADLINE, reading).await;
    let (spec, problems) = read.with_context(|| format!("reading this machine has hung for {DEADLINE:?}"))??;
    for problem in problems {
        // The worker words them for one who has read before.
        output::warn(&problem.replacen("keeps its last known value, if any", "is left out", 1));
    }
    Ok((name, spec))
}
