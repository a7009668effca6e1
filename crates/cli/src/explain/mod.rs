//! Why a node has or lacks a label, an annotation, a taint or a resource.

mod candidates;
mod finding;
mod misses;
mod render;
mod situation;
mod worker;

use std::process::ExitCode;

use serde::Serialize;

use self::finding::Finding;
use self::situation::Situation;
use crate::cluster::Connection;
use crate::master::ConfigFile;
use crate::output::{self, Format};

/// Tell why a node has or lacks a label, an annotation, a taint or an extended resource
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  kubectl nodewise explain node-1
  kubectl nodewise explain node-1 cpu-cpuid.AVX2
  kubectl nodewise explain node-1 example.com/gpu -o json")]
pub struct Args {
    /// The node's name
    node: String,
    /// The key. One without a prefix gets feature.node.kubernetes.io/ [default: all that the master sets]
    label: Option<String>,
    #[command(flatten)]
    config: ConfigFile,
    /// Output format
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Answer<'a> {
    node: &'a str,
    settings_from: &'a str,
    items: Vec<Finding>,
}

pub async fn run(args: Args, connection: &Connection) -> anyhow::Result<ExitCode> {
    let client = connection.client().await?;
    let master = args.config.in_cluster(&client, connection.namespace.as_deref()).await?;
    let situation = Situation::read(&client, master, args.node.strip_prefix("node/").unwrap_or(&args.node)).await?;
    let items = args.label.as_deref().map_or_else(|| situation.all_items(), |typed| situation.items_named(typed));
    let items = items.iter().map(|item| Finding::new(&situation, item)).collect();
    let answer = Answer { node: &situation.node.name, settings_from: &situation.master.origin, items };
    if args.label.is_none() {
        situation.warn_of_failures();
    }
    output::answer(args.output, &answer, |wide| match args.label {
        Some(_) => render::details(&answer.items),
        None => render::table(answer.node, &answer.items, wide),
    })?;
    Ok(ExitCode::SUCCESS)
}
