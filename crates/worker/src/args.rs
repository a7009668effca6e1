//! The command line.

use std::path::PathBuf;

use nodewise_description::settings::{DEFAULT_FILE, Overrides};
use nodewise_runtime::cluster::ClusterArgs;
use nodewise_runtime::flags::{self, PortArgs};
use nodewise_runtime::nfd::NfdArgs;

/// Describes this node in a NodeFeature, from which the master labels it
#[derive(Debug, clap::Parser)]
#[command(version)]
#[command(after_help = "The object is written to $KUBERNETES_NAMESPACE, else to the context's or the pod's namespace.")]
pub struct Args {
    /// The config file, which may be missing, and is read again when it changes
    #[arg(long, value_name = "FILE", value_parser = flags::path)]
    #[arg(default_value = DEFAULT_FILE)]
    pub config: PathBuf,
    /// Describe the node once and exit. With --no-publish, print the NodeFeature as JSON
    #[arg(long)]
    pub oneshot: bool,
    #[command(flatten)]
    pub overrides: Overrides,
    /// This node's name [default: the host name]
    #[arg(long, value_name = "NAME", env = "NODE_NAME")]
    pub node_name: Option<String>,
    /// Read the host's files below this directory [default: /host-sys and the like where they exist, else /]
    #[arg(long, value_name = "DIRECTORY", value_parser = flags::directory)]
    pub host_root: Option<PathBuf>,
    #[command(flatten)]
    pub cluster: ClusterArgs,
    #[command(flatten)]
    pub port: PortArgs,
    #[command(flatten)]
    pub nfd: NfdArgs,
}
