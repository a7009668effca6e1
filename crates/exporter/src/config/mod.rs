//! The settings: defaults, then the config file, then the flags.

mod bmc;
mod flags;
mod meters;
#[cfg(test)]
mod tests;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, ensure};
use clap::ValueEnum;
use nodewise_energy::{Retention, TotalsPolicy};
use nodewise_exporter_config::{Auth, DebugCollector, File, InformerMode, given};
pub use nodewise_exporter_config::{Level, SamplerChoice};
use nodewise_meters::cpuinfo::{self, Cpu};
use nodewise_runtime::config::{Parsed, read_yaml};
use nodewise_runtime::flags::{ListenAddress, directory};
use nodewise_runtime::log::LogArgs;

pub use self::flags::Flags;

/// The kernel counts the machine's load in steps of 10 ms, so a shorter window would be mostly rounding.
const MIN_WINDOW: Duration = Duration::from_millis(100);
/// A RAPL counter must be read before it goes all the way round, which can take under three minutes.
const MAX_WINDOW: Duration = Duration::from_mins(1);
/// Long enough for a Prometheus that scrapes once a minute to see a terminated workload more than once.
const TERMINATED_LINGER: Duration = Duration::from_mins(3);

/// Which accounts are kept, and which series are made of them.
#[derive(Clone, Debug)]
pub struct Books {
    pub node_name: String,
    /// The node's name on `kepler_platform_watts`.
    pub redfish_node_name: String,
    pub levels: Vec<Level>,
    pub legacy: bool,
    pub retention: Retention,
    /// Nothing where there are no pods, or they are not wanted.
    pub totals: Option<TotalsPolicy>,
}

impl Books {
    pub fn has(&self, level: Level) -> bool {
        self.levels.contains(&level)
    }
}

/// What the monitor needs.
pub struct Sampling {
    pub sysfs: PathBuf,
    pub procfs: PathBuf,
    pub cpus: Vec<Cpu>,
    pub sampler: SamplerChoice,
    pub interval: Duration,
    /// A scrape gets a new sample if the last is older than this.
    pub staleness: Duration,
    pub meters: nodewise_meters::Settings,
    pub with_process_metrics: bool,
}

pub struct Web {
    pub addresses: Vec<ListenAddress>,
    pub config_file: Option<PathBuf>,
    pub serves_metrics: bool,
}

pub struct Kube {
    pub config_file: Option<PathBuf>,
    /// Who may scrape, if not everyone may.
    pub auth: Option<Auth>,
}

pub struct Config {
    pub books: Books,
    pub sampling: Sampling,
    pub web: Web,
    pub kube: Option<Kube>,
    pub prints_table: bool,
    pub warnings: Vec<String>,
    /// Every setting in force, for the log. None is a secret.
    pub summary: String,
}

impl Config {
    /// Also gives the log's settings, as far as they are known, since an error is to be logged too.
    pub fn load(flags: Flags) -> (LogArgs, anyhow::Result<Self>) {
        let path = flags.config_file.clone().filter(|path| !path.as_os_str().is_empty());
        let (mut file, unknown_keys) = match path.as_deref().map(read_yaml::<File>).transpose() {
            Ok(Some(Parsed { value, unknown_keys })) => (value, Ok(unknown_keys)),
            other => (File::default(), other.map(|_| Vec::new())),
        };
        flags.override_in(&mut file);
        let log = LogArgs::new(file.log.level, file.log.format);
        let config = unknown_keys.map_err(anyhow::Error::from).and_then(|keys| {
            let config = Self::check(file, &keys);
            let Some(path) = path else { return config };
            config.with_context(|| format!("bad setting in {} or the flags", path.display()))
        });
        (log, config)
    }

    fn check(file: File, unknown_keys: &[String]) -> anyhow::Result<Self> {
        let mut warnings = ineffective_settings(&file);
        warnings.extend(unknown_keys.iter().map(|key| format!("the config key {key} is not known, and is ignored")));
        file.check()?;
        let books = books(&file);
        Ok(Self {
            summary: format!("{file:?}"),
            sampling: sampling(&file, &books.redfish_node_name, &mut warnings)?,
            books,
            kube: kube(&file, &mut warnings)?,
            prints_table: file.exporter.stdout.enabled,
            web: Web {
                config_file: given(&file.web.config_file).map(PathBuf::from),
                addresses: file.web.listen_addresses,
                serves_metrics: file.exporter.prometheus.enabled,
            },
            warnings,
        })
    }
}

fn kube(file: &File, warnings: &mut Vec<String>) -> anyhow::Result<Option<Kube>> {
    const KEY: &str = "nodewise.auth.enabled (--auth.enable)";
    let auth = &file.nodewise.auth;
    ensure!(file.kube.enabled || !auth.enabled, "{KEY}: it needs kube.enabled (--kube.enable)");
    match (auth.enabled, auth.service_accounts.is_empty()) {
        (true, true) => warnings.push("nodewise.auth.serviceAccounts is empty, so nobody may scrape".to_owned()),
        (false, false) => warnings.push(format!("nodewise.auth.serviceAccounts has no effect without {KEY}")),
        _ => {}
    }
    if auth.enabled && given(&file.web.config_file).is_none() {
        warnings.push(
            "tokens are asked for without TLS, so anyone on the way can read them: set web.configFile".to_owned(),
        );
    }
    let config_file = given(&file.kube.config).map(PathBuf::from);
    Ok(file.kube.enabled.then(|| Kube { config_file, auth: auth.enabled.then(|| auth.clone()) }))
}

fn books(file: &File) -> Books {
    let from_environment = std::env::var("NODE_NAME").ok();
    let node_name = nodewise_runtime::node_name(given(&file.kube.node_name).or(from_environment.as_deref()));
    let levels = &file.exporter.prometheus.metrics_level;
    let levels = if levels.is_empty() { Level::value_variants() } else { levels }.to_vec();
    let totals = &file.nodewise.totals;
    let totals = TotalsPolicy { hold: totals.hold.0, linger: totals.linger.0, max_keys: totals.max_keys };
    Books {
        redfish_node_name: given(&file.experimental.platform.redfish.node_name).unwrap_or(&node_name).to_owned(),
        node_name,
        legacy: file.nodewise.legacy_metrics,
        retention: Retention {
            max_accounts: usize::try_from(file.monitor.max_terminated).unwrap_or(usize::MAX),
            min_microjoules: file.monitor.min_terminated_energy_threshold.saturating_mul(1_000_000),
            linger: TERMINATED_LINGER,
        },
        totals: (file.kube.enabled && levels.contains(&Level::Pod)).then_some(totals),
        levels,
    }
}

fn sampling(file: &File, redfish_node_name: &str, warnings: &mut Vec<String>) -> anyhow::Result<Sampling> {
    let mount =
        |key, path: &str| directory(path.trim()).with_context(|| format!("{key} (--{key}): cannot read {path}"));
    let (sysfs, procfs) = (mount("host.sysfs", &file.host.sysfs)?, mount("host.procfs", &file.host.procfs)?);
    let cpus = cpuinfo::parse(&String::from_utf8_lossy(&std::fs::read(procfs.join("cpuinfo")).unwrap_or_default()));
    let interval = match file.monitor.interval.0 {
        Duration::ZERO => MAX_WINDOW,
        interval if interval < MIN_WINDOW => {
            warnings.push(format!("monitor.interval is raised to {MIN_WINDOW:?}, since the kernel counts no finer"));
            MIN_WINDOW
        }
        interval => interval.min(MAX_WINDOW),
    };
    Ok(Sampling {
        meters: meters::settings(file, &sysfs, cpus.first(), redfish_node_name, warnings)?,
        sampler: file.nodewise.sampler,
        staleness: file.monitor.staleness.0.max(MIN_WINDOW),
        with_process_metrics: file.exporter.prometheus.debug_collectors.contains(&DebugCollector::Process),
        interval,
        sysfs,
        procfs,
        cpus,
    })
}

fn ineffective_settings(file: &File) -> Vec<String> {
    let informer = &file.kube.pod_informer;
    let polls = informer.mode.map_or(informer.poll_interval.is_some(), |mode| mode == InformerMode::Kubelet);
    let collectors = &file.exporter.prometheus.debug_collectors;
    [
        (file.debug.pprof.enabled, "debug.pprof", "the profiler is Go's"),
        (collectors.contains(&DebugCollector::Go), "the debug collector go", "there is no Go runtime"),
        (file.kube.enabled && polls, "kube.podInformer", "pods always come from a watch on the API server"),
        (given(&file.experimental.gpu.dcgm_endpoint).is_some(), "dcgmEndpoint", "MIG instances are not told apart"),
    ]
    .into_iter()
    .filter(|(is_set, ..)| *is_set)
    .map(|(_, setting, reason)| format!("{setting} has no effect: {reason}"))
    .collect()
}
