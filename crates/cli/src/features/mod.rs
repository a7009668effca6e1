//! `features`: what rules can see of a node, or of this machine.

mod machine;
mod published;
mod summary;

use std::process::ExitCode;

use futures::StreamExt;
use nodewise_api_nfd::names::{NODE_NAME_LABEL, node_label_value};
use nodewise_api_nfd::{NodeFeature, NodeFeatureSpec};
use serde_json::json;

use self::published::Published;
use crate::cluster::Connection;
use crate::master::ConfigFile;
use crate::output::{self, Format};

/// So many nodes' features are held at once.
const CONCURRENCY: usize = 8;

/// Show a node's features or, with no node and no cluster, this machine's
#[derive(Debug, clap::Args)]
#[command(group = clap::ArgGroup::new("nodes").args(["node", "selector"]))]
#[command(mut_arg("config", |config| config.requires("nodes")))]
#[command(after_help = "Examples:
  kubectl nodewise features
  kubectl nodewise features node-1 -o wide
  kubectl nodewise features node-1 -o yaml | kubectl nodewise dryrun -f rules.yaml --features -")]
pub struct Args {
    /// The node [default: this machine]
    node: Option<String>,
    /// The nodes that have these labels, such as kubernetes.io/arch=arm64
    #[arg(short = 'l', long, value_name = "SELECTOR")]
    selector: Option<String>,
    /// wide shows every element and label; yaml and json give a NodeFeature, or with -l a List of them
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
    #[command(flatten)]
    master: ConfigFile,
    #[command(flatten, next_help_heading = "This machine")]
    machine: machine::Args,
}

pub async fn run(args: Args, connection: &Connection) -> anyhow::Result<ExitCode> {
    let (node, spec) = match (args.node, args.selector) {
        (Some(node), _) => {
            let node = node.strip_prefix("node/").unwrap_or(&node).to_owned();
            let published = Published::connect(connection, &args.master).await?;
            let Some(spec) = published.of(&node).await? else { return Err(published.why_none(&node).await) };
            (node, spec)
        }
        (_, Some(selector)) => {
            return several(&Published::connect(connection, &args.master).await?, &selector, args.output).await;
        }
        (None, None) => machine::describe(args.machine).await?,
    };
    let object = object(&node, spec);
    output::answer(args.output, &object, |is_wide| summary::render(&node, &object.spec, is_wide))?;
    Ok(ExitCode::SUCCESS)
}

/// It has no namespace and no owner, so that it can be applied anywhere.
fn object(node: &str, spec: NodeFeatureSpec) -> NodeFeature {
    let mut object = NodeFeature::new(node, spec);
    object.metadata.labels = Some([(NODE_NAME_LABEL.to_owned(), node_label_value(node).into_owned())].into());
    object
}

/// Each node is printed as it comes, since those of a large cluster would fill the memory.
async fn several(published: &Published, selector: &str, format: Option<Format>) -> anyhow::Result<ExitCode> {
    let nodes = published.node_names(selector).await?;
    let progress = output::Progress::new("Reading features");
    let reads = nodes.iter().map(|node| async move { (node, published.of(node).await) });
    let (mut reads, mut shown) = (futures::stream::iter(reads).buffered(CONCURRENCY).enumerate(), 0);
    while let Some((index, (node, spec))) = reads.next().await {
        // Text that scrolls by shows the progress itself.
        if !console::user_attended() {
            progress.advance(1, Some(nodes.len() - index - 1));
        }
        let Some(spec) = spec? else {
            output::warn(&format!("the node {node} has no NodeFeature, and is left out"));
            continue;
        };
        let object = object(node, spec);
        let (first, next, item) = match format {
            Some(Format::Json) => {
                let item = serde_json::to_string_pretty(&object)?.replace('\n', "\n    ");
                ("{\n  \"apiVersion\": \"v1\",\n  \"items\": [\n    ", ",\n    ", item)
            }
            Some(Format::Yaml) => ("apiVersion: v1\nitems:\n", "", output::yaml(&[object])?),
            Some(Format::Wide) | None => ("", "\n", summary::render(node, &object.spec, format.is_some())),
        };
        output::print(&[if shown == 0 { first } else { next }, &item].concat())?;
        shown += 1;
    }
    match format {
        _ if shown == 0 => {
            output::warn("No resources found");
            output::answer(format, &json!({"apiVersion": "v1", "items": [], "kind": "List"}), |_| String::new())?;
        }
        Some(Format::Json) => output::print("\n  ],\n  \"kind\": \"List\"\n}\n")?,
        Some(Format::Yaml) => output::print("kind: List\n")?,
        Some(Format::Wide) | None => {}
    }
    Ok(ExitCode::SUCCESS)
}
