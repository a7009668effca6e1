//! The flags of `top`.

use std::time::Duration;

use clap::ValueEnum;
use serde::Serialize;

use crate::exporters::{self, Access};

const HELP: &str = "\
Examples:
  kubectl nodewise top pods -A
  kubectl nodewise top nodes --watch
  kubectl nodewise top namespaces --price 0.30 --carbon-intensity 350 -o csv";
/// Far above any real price in any currency. It keeps every product finite.
const MAX_RATE: f64 = 1e12;

/// Show who uses the power, straight from the exporters
///
/// WATTS is the mean over each exporter's latest sample. ENERGY counts from when each node's exporter started, or the
/// pod if that was later. Pods are billed only for active energy; `top nodes` also shows the idle rest.
#[derive(Debug, clap::Args)]
#[command(after_help = HELP)]
pub struct Args {
    /// What to show
    #[arg(value_name = "WHAT", ignore_case = true)]
    pub(super) view: View,
    /// Show only this one. A workload's name may be KIND/NAME
    #[arg(conflicts_with = "selector")]
    pub(super) name: Option<String>,
    /// Show the pods or workloads of all namespaces
    #[arg(short = 'A', long)]
    pub(super) all_namespaces: bool,
    /// Count only the pods with these labels, or for `nodes` the nodes
    #[arg(short = 'l', long)]
    pub(super) selector: Option<String>,
    /// The format [default: a table]
    #[arg(short, long, value_name = "FORMAT")]
    pub(super) output: Option<Format>,
    /// The order of the rows
    #[arg(long, value_name = "COLUMN", default_value = "watts")]
    pub(super) sort_by: Order,
    /// Print the rows alone, without headings, total and notes
    #[arg(long)]
    pub(super) no_headers: bool,
    /// Count only this zone, such as core or gpu [default: package, dram and gpu, or else what a node has]
    #[arg(long)]
    pub(super) zone: Option<String>,
    /// Add the cost, at this price for a kWh
    #[arg(long, value_name = "PER_KWH", value_parser = rate, allow_negative_numbers = true)]
    pub(super) price: Option<f64>,
    /// Add the emissions, at so many grams of CO2 equivalent for a kWh
    #[arg(long, value_name = "GRAMS_PER_KWH", value_parser = rate, allow_negative_numbers = true)]
    pub(super) carbon_intensity: Option<f64>,
    /// Keep asking: a live view on a terminal, or else one answer after another
    #[arg(short, long)]
    pub(super) watch: bool,
    /// How often --watch asks
    #[arg(long, value_name = "DURATION", default_value = "2s", value_parser = exporters::duration, requires = "watch")]
    pub(super) interval: Duration,
    #[command(flatten)]
    pub(super) access: Access,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum View {
    #[value(aliases = ["node", "no"])]
    Nodes,
    #[value(aliases = ["namespace", "ns"])]
    Namespaces,
    #[value(alias = "workload")]
    Workloads,
    #[value(aliases = ["pod", "po"])]
    Pods,
}

impl View {
    pub fn plural(self) -> &'static str {
        match self {
            Self::Nodes => "nodes",
            Self::Namespaces => "namespaces",
            Self::Workloads => "workloads",
            Self::Pods => "pods",
        }
    }

    pub fn is_namespaced(self) -> bool {
        matches!(self, Self::Workloads | Self::Pods)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Wide,
    Json,
    Yaml,
    Csv,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Order {
    Watts,
    Energy,
    Name,
}

/// The flags, and the namespace that they come to.
pub struct Query {
    pub args: Args,
    /// Only this one's pods count.
    pub namespace: Option<String>,
}

impl Query {
    pub fn new(args: Args, flag: Option<&str>, of_context: &str) -> Self {
        let flag = flag.filter(|name| !name.is_empty() && !args.all_namespaces);
        let namespace = match args.view {
            View::Nodes => None,
            View::Namespaces => args.name.as_deref().or(flag),
            View::Workloads | View::Pods => (!args.all_namespaces).then(|| flag.unwrap_or(of_context)),
        };
        Self { namespace: namespace.map(str::to_owned), args }
    }
}

fn rate(text: &str) -> Result<f64, String> {
    let number = text.parse().ok().filter(|number| (0.0..=MAX_RATE).contains(number));
    number.map(f64::abs).ok_or_else(|| "it must be a number from 0 to 1e12, such as 0.25".to_owned())
}
