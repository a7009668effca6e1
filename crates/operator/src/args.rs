//! The command line. Flags that the Kepler operator has keep its names.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use nodewise_runtime::cluster::ClusterArgs;
use nodewise_runtime::flags::{self, CommaList, ListenAddress};
use nodewise_runtime::log::LogArgs;

use crate::hooks::retire::Retirement;
use crate::hooks::retire_edge::EdgeRetirement;

/// What `hack/image` calls the image.
const LOCAL_IMAGE: &str = concat!("localhost/nodewise:", env!("CARGO_PKG_VERSION"));

/// Deploys the energy exporter as Kepler and PowerMonitor resources ask, and converts nodes to OpenYurt
#[derive(Debug, clap::Parser)]
#[command(version)]
#[command(after_help = "Its own namespace is $KUBERNETES_NAMESPACE, else the context's or the pod's.")]
pub struct Args {
    #[command(subcommand)]
    pub command: Option<Command>,
    /// The image of the exporter and of the convertor
    #[arg(long = "kepler.image", value_name = "IMAGE", env = "RELATED_IMAGE_KEPLER", default_value = LOCAL_IMAGE)]
    image: String,
    /// When that image is pulled
    #[arg(long = "kepler.image-pull-policy", value_name = "POLICY", default_value = "IfNotPresent")]
    #[arg(value_parser = ["Always", "IfNotPresent", "Never"])]
    pull_policy: String,
    /// A Secret with which that image is pulled; may be repeated
    #[arg(long = "kepler.image-pull-secret", value_name = "NAME")]
    pull_secrets: Vec<String>,
    /// The exporter's namespace [default: where it runs already, else upstream's if watched, else the operator's own]
    #[arg(long, value_name = "NAMESPACE")]
    deployment_namespace: Option<String>,
    /// The same, for a PowerMonitor alone
    #[arg(long = "power-monitor.deployment-namespace", value_name = "NAMESPACE")]
    power_monitor_namespace: Option<String>,
    /// Further namespaces in which an exporter may be deployed; may be repeated
    #[arg(long, value_name = "NAMESPACE,...")]
    watch_namespaces: Vec<CommaList>,
    /// Stand by unless this replica holds the Lease
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(value_parser = flags::boolean)]
    pub leader_elect: Option<bool>,
    /// Convert nodes to OpenYurt as the YurtCluster declares
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(value_parser = flags::boolean)]
    pub edge: Option<bool>,
    /// Work even while another operator seems to run
    #[arg(long)]
    ignore_rivals: bool,
    /// The life of the token with which OpenShift's Prometheus scrapes; it is renewed halfway
    #[arg(long = "exp.uwm.token.ttl", value_name = "DURATION", default_value = "168h", value_parser = flags::duration)]
    token_life: Duration,
    /// The address of /metrics
    #[arg(long, value_name = "ADDRESS", default_value = ":8080")]
    pub metrics_bind_address: ListenAddress,
    /// The address of /healthz and /readyz
    #[arg(long, value_name = "ADDRESS", default_value = ":8081")]
    pub health_probe_bind_address: ListenAddress,
    #[command(flatten)]
    pub upstreams: UpstreamsArgs,
    #[command(flatten)]
    pub cluster: ClusterArgs,
    #[command(flatten)]
    pub log: LogArgs,
}

/// Upstream's flags for what we discover, or do not have: a webhook, a sidecar and its logger.
#[derive(Debug, clap::Args)]
#[command(about = None, long_about = None)]
pub struct UpstreamsArgs {
    #[arg(long = "openshift", hide = true, aliases = ["enable-http2", "zap-devel"])]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true", value_parser = flags::boolean)]
    switches: Vec<bool>,
    #[arg(long = "kube-rbac-proxy.image", hide = true, aliases = [
        "kepler-reboot.image", "exp.reconciler.token.refresh-interval",
        "webhook-cert-path", "webhook-cert-name", "webhook-cert-key",
        "metrics-cert-path", "metrics-cert-name", "metrics-cert-key",
        "zap-encoder", "zap-log-level", "zap-stacktrace-level", "zap-time-encoding",
    ])]
    values: Vec<String>,
    #[arg(long, hide = true)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true", value_parser = flags::boolean)]
    metrics_secure: Option<bool>,
}

impl UpstreamsArgs {
    pub fn check(&self) -> anyhow::Result<()> {
        // To ignore it would leave open what the user has asked to protect.
        anyhow::ensure!(
            self.metrics_secure != Some(true),
            "--metrics-secure is not supported; the operator's own metrics are only counts of its passes"
        );
        if !self.switches.is_empty() || !self.values.is_empty() {
            tracing::info!("the flags for OpenShift, HTTP/2, webhooks, kube-rbac-proxy and zap have no effect");
        }
        Ok(())
    }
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
    /// Remove what edge support has put in the cluster, or fail if a node is still converted
    RetireEdge(EdgeRetirement),
}

/// What the installation decides, and a facade cannot.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub image: String,
    pub pull_policy: String,
    pub pull_secrets: Vec<String>,
    pub token_life: Duration,
    pub ignores_rivals: bool,
    pub own_namespace: String,
    pub kepler_namespace: Option<String>,
    pub power_monitor_namespace: Option<String>,
    /// Everywhere that an exporter may run.
    pub namespaces: BTreeSet<String>,
}

impl Args {
    pub fn settings(&self, own_namespace: &str) -> Settings {
        let given = |name: &Option<String>| name.clone().filter(|name| !name.is_empty());
        let kepler_namespace = given(&self.deployment_namespace);
        let power_monitor_namespace = given(&self.power_monitor_namespace).or_else(|| kepler_namespace.clone());
        let watched = self.watch_namespaces.iter().flat_map(|list| list.0.clone());
        let named = [kepler_namespace.clone(), power_monitor_namespace.clone(), Some(own_namespace.to_owned())];
        Settings {
            image: self.image.clone(),
            pull_policy: self.pull_policy.clone(),
            pull_secrets: self.pull_secrets.clone(),
            token_life: self.token_life,
            ignores_rivals: self.ignore_rivals,
            own_namespace: own_namespace.to_owned(),
            namespaces: watched.chain(named.into_iter().flatten()).collect(),
            kepler_namespace,
            power_monitor_namespace,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Args {
        flags::try_parse_go_style(line.split(' ')).unwrap()
    }

    #[test]
    fn upstreams_command_line_is_accepted_unless_it_asks_for_protection_that_we_lack() {
        let args = parse(
            "operator --openshift --deployment-namespace=pm -leader-elect --kube-rbac-proxy.image=proxy \
             --zap-log-level=5 --zap-devel --watch-namespaces=a,b --watch-namespaces c --metrics-secure=false",
        );
        assert_eq!(args.settings("own").namespaces, ["a", "b", "c", "own", "pm"].map(String::from).into());
        assert!(args.leader_elect == Some(true) && args.upstreams.check().is_ok());
        assert!(parse("operator --metrics-secure").upstreams.check().is_err());
    }
}
