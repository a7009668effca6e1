//! What a change would do to the nodes of the live cluster.

mod edge;
mod edits;
mod forecast;
mod proposal;
mod render;
mod report;

use std::process::ExitCode;

use anyhow::ensure;
use serde::Serialize;

use self::proposal::Proposal;
use self::report::Report;
use crate::cluster::Connection;
use crate::input;
use crate::master::ConfigFile;
use crate::output::{self, Format};

/// Show what rules, NodeFeatures or a YurtCluster would change on which nodes, and change nothing
///
/// With no file, it shows what our master would change now, such as on a cluster that Node Feature Discovery runs.
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  kubectl nodewise plan -f rules.yaml
  kubectl nodewise plan --delete-rule gpus -o wide
  kubectl nodewise plan --config nfd-master.conf")]
pub struct Args {
    #[command(flatten)]
    files: input::Files,
    /// Plan the deletion of the files' objects, as by kubectl delete -f
    #[arg(long, requires = "paths")]
    delete: bool,
    /// Plan the deletion of the NodeFeatureRule of this name. May be repeated
    #[arg(long, value_name = "NAME")]
    delete_rule: Vec<String>,
    /// Show only the nodes with these labels
    #[arg(short = 'l', long, value_name = "SELECTOR")]
    selector: Option<String>,
    #[command(flatten)]
    config: ConfigFile,
    /// Output format
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
}

#[derive(Default, Serialize)]
struct Plan {
    #[serde(flatten)]
    rules: Option<Report>,
    #[serde(skip_serializing_if = "Option::is_none")]
    edge: Option<edge::EdgePlan>,
}

pub async fn run(args: Args, connection: &Connection) -> anyhow::Result<ExitCode> {
    let manifests = input::read(&args.files.paths)?;
    let (clusters, others): (Vec<_>, Vec<_>) = manifests.iter().partition(|each| each.kind() == "YurtCluster");
    ensure!(clusters.len() < 2, "the files have {} YurtClusters, and a cluster has only one", clusters.len());
    ensure!(clusters.is_empty() || !args.delete, "--delete is for rules and NodeFeatures, and not for a YurtCluster");
    let client = connection.client().await?;
    let proposal = Proposal::new(&others, args.delete, args.delete_rule, client.default_namespace())?;
    ensure!(
        args.files.paths.is_empty() || !proposal.is_empty() || !clusters.is_empty(),
        "the files have no NodeFeatureRule, NodeFeature or YurtCluster"
    );

    let (mut plan, selector) = (Plan::default(), args.selector.as_deref());
    if !proposal.is_empty() || clusters.is_empty() {
        let master = args.config.in_cluster(&client, connection.namespace.as_deref()).await?;
        plan.rules = Some(forecast::forecast(&client, &master, &proposal, selector).await?);
    }
    if let Some(manifest) = clusters.first() {
        plan.edge = Some(edge::plan(&client, manifest, selector).await?);
    }
    let printed = output::answer(args.output, &plan, |wide| {
        let parts =
            [plan.rules.as_ref().map(|rules| rules.render(wide)), plan.edge.as_ref().map(|edge| edge.render(wide))];
        parts.into_iter().flatten().collect::<Vec<_>>().join("\n")
    });
    output::even_if_closed(printed)?;
    // A stored rule that fails is no fault of the change.
    let mut failures = plan.rules.iter().flat_map(|report| &report.failures);
    Ok(if failures.any(|each| proposal.rules.contains(&each.object)) { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}
