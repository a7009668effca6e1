//! The command line.

use std::path::PathBuf;

use nodewise_runtime::cluster::ClusterArgs;
use nodewise_runtime::flags::{self, CommaList, PortArgs};
use nodewise_runtime::nfd::NfdArgs;

use crate::config::Owners;

/// Describes this node in a NodeFeature, from which the master labels it
#[derive(Debug, clap::Parser)]
#[command(version)]
#[command(after_help = "The object is written to $KUBERNETES_NAMESPACE, else to the context's or the pod's namespace.")]
pub struct Args {
    /// The config file, which may be missing, and is read again when it changes
    #[arg(long, value_name = "FILE", value_parser = flags::path)]
    #[arg(default_value = "/etc/kubernetes/node-feature-discovery/nfd-worker.conf")]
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

/// The flags that win over the config file.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct Overrides {
    /// The sources to read, in order; -name takes one away [default: all]
    #[arg(long, value_name = "NAME,...")]
    pub feature_sources: Option<CommaList>,
    /// The sources that give labels, likewise [default: all]
    #[arg(long, value_name = "NAME,...")]
    pub label_sources: Option<CommaList>,
    /// Do not contact a cluster
    #[arg(long, value_name = "BOOL", value_parser = flags::boolean)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    pub no_publish: Option<bool>,
    /// Features to leave out of the object, such as pci.device or pci.*; they still give labels
    #[arg(long, value_name = "NAME,...")]
    pub no_publish_features: Option<CommaList>,
    /// Any of node, pod and ds makes the Node the object's owner; empty means none [default: node]
    #[arg(long, value_name = "NAME,...")]
    pub owner_refs: Option<Owners>,
    /// The same as --owner-refs=
    #[arg(long, value_name = "BOOL", value_parser = flags::boolean)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    pub no_owner_refs: Option<bool>,
}
