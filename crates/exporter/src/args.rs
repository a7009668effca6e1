//! The command line. Flags that Kepler has keep its names and defaults.

use std::path::PathBuf;
use std::time::Duration;

use clap::ValueEnum;
use nodewise_energy::Retention;
use nodewise_runtime::flags::{self, ListenAddress};
use nodewise_runtime::log::LogArgs;

/// The kernel counts the machine's load in steps of 10 ms, so a shorter window would be mostly rounding.
const MIN_INTERVAL: Duration = Duration::from_millis(100);

/// Serves the energy use of this machine and its workloads as Kepler's Prometheus metrics
#[derive(Debug, clap::Parser)]
#[command(version)]
pub struct Args {
    /// An address to serve on; may be repeated
    #[arg(long = "web.listen-address", value_name = "ADDRESS", default_value = ":28282")]
    pub listen_addresses: Vec<ListenAddress>,
    /// A family of series to serve; may be repeated [default: all]
    #[arg(long = "metrics", value_name = "LEVEL", ignore_case = true)]
    levels: Vec<Level>,
    /// The time between two samples
    #[arg(long = "monitor.interval", value_name = "DURATION", default_value = "5s", value_parser = interval)]
    pub interval: Duration,
    /// How many terminated workloads of each kind stay listed; negative for no limit
    #[arg(long = "monitor.max-terminated", value_name = "COUNT", default_value_t = 500, allow_negative_numbers = true)]
    max_terminated: i64,
    /// Where CPU time comes from
    #[arg(long, default_value = "auto")]
    pub sampler: SamplerChoice,
    /// Where the host's sysfs is mounted
    #[arg(long = "host.sysfs", value_name = "DIRECTORY", default_value = "/sys", value_parser = flags::directory)]
    pub sysfs: PathBuf,
    /// Where the host's procfs is mounted
    #[arg(long = "host.procfs", value_name = "DIRECTORY", default_value = "/proc", value_parser = flags::directory)]
    pub procfs: PathBuf,
    /// Watch this node's pods, to name pods and containers
    #[arg(long = "kube.enable")]
    pub kube_enable: bool,
    /// The kubeconfig to use, if not the usual one or the pod's service account
    #[arg(long = "kube.config", value_name = "FILE")]
    pub kube_config: Option<PathBuf>,
    /// This node's name [default: the host name]
    #[arg(long = "kube.node-name", value_name = "NAME", env = "NODE_NAME")]
    node_name: Option<String>,
    #[command(flatten)]
    pub log: LogArgs,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Level {
    Node,
    Process,
    Container,
    Pod,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum SamplerChoice {
    /// eBPF if it can be loaded, else procfs
    Auto,
    /// eBPF, or fail
    Ebpf,
    /// procfs, which misses the work of processes that end between two samples
    Procfs,
}

impl Args {
    pub fn levels(&self) -> Vec<Level> {
        if self.levels.is_empty() { Level::value_variants().to_vec() } else { self.levels.clone() }
    }

    pub fn node_name(&self) -> String {
        nodewise_runtime::node_name(self.node_name.as_deref())
    }

    pub fn retention(&self) -> Retention {
        Retention {
            max_accounts: usize::try_from(self.max_terminated).unwrap_or(usize::MAX),
            // Kepler's threshold.
            min_microjoules: 10_000_000,
            // Long enough for a Prometheus that scrapes once a minute to see it more than once.
            linger: Duration::from_mins(3),
        }
    }
}

fn interval(text: &str) -> Result<Duration, String> {
    match flags::duration(text) {
        Ok(interval) if interval < MIN_INTERVAL => Err(format!("it must be at least {MIN_INTERVAL:?}")),
        result => result.map_err(|error| error.to_string()),
    }
}
