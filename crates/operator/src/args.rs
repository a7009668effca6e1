//! The command line. Flags that the Kepler operator has keep its names.

use std::path::PathBuf;

use nodewise_runtime::cluster::ClusterArgs;
use nodewise_runtime::flags::ListenAddress;
use nodewise_runtime::log::LogArgs;

use crate::context::Settings;
use crate::hooks::retire::Retirement;

/// What `hack/image` calls the image.
const LOCAL_IMAGE: &str = concat!("localhost/nodewise:", env!("CARGO_PKG_VERSION"));

/// Deploys the energy exporter as Kepler resources ask
#[derive(Debug, clap::Parser)]
#[command(version)]
#[command(after_help = "Its own namespace is $KUBERNETES_NAMESPACE, else the context's or the pod's.")]
pub struct Args {
    #[command(subcommand)]
    pub command: Option<Command>,
    /// The image of a Kepler's exporter
    #[arg(long = "kepler.image", value_name = "IMAGE", env = "RELATED_IMAGE_KEPLER", default_value = LOCAL_IMAGE)]
    image: String,
    /// When the exporter's image is pulled
    #[arg(long = "kepler.image-pull-policy", value_name = "POLICY", default_value = "IfNotPresent")]
    #[arg(value_parser = ["Always", "IfNotPresent", "Never"])]
    pull_policy: String,
    /// A Secret with which the exporter's image is pulled; may be repeated
    #[arg(long = "kepler.image-pull-secret", value_name = "NAME")]
    pull_secrets: Vec<String>,
    /// The namespace of a Kepler's exporter [default: the operator's own]
    #[arg(long, value_name = "NAMESPACE")]
    deployment_namespace: Option<String>,
    /// Further namespaces in which an exporter may be deployed
    #[arg(long, value_name = "NAMESPACE,...", value_delimiter = ',')]
    watch_namespaces: Vec<String>,
    /// The address of /metrics
    #[arg(long, value_name = "ADDRESS", default_value = ":8080")]
    pub metrics_bind_address: ListenAddress,
    /// The address of /healthz and /readyz
    #[arg(long, value_name = "ADDRESS", default_value = ":8081")]
    pub health_probe_bind_address: ListenAddress,
    #[command(flatten)]
    pub cluster: ClusterArgs,
    #[command(flatten)]
    pub log: LogArgs,
}

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Write the definitions of the custom resources as YAML files
    WriteCrds {
        /// Where to write them
        #[arg(value_name = "DIRECTORY", required = true)]
        directories: Vec<PathBuf>,
    },
    /// Install or upgrade the definitions of the custom resources in the cluster
    ApplyCrds,
    /// Stop an operator that is to be removed, so that it leaves no finalizer behind
    Retire(Retirement),
}

impl Args {
    pub fn settings(&self, own_namespace: &str) -> Settings {
        let namespace = self.deployment_namespace.as_deref().unwrap_or(own_namespace).to_owned();
        Settings {
            image: self.image.clone(),
            pull_policy: self.pull_policy.clone(),
            pull_secrets: self.pull_secrets.clone(),
            namespaces: self
                .watch_namespaces
                .iter()
                .chain([&namespace])
                .filter(|name| !name.is_empty())
                .cloned()
                .collect(),
            namespace,
        }
    }
}
