//! The command line. Flags that Kepler has keep its names, and a flag that is given overrides the config file.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Arg, ArgAction, CommandFactory, FromArgMatches};
use nodewise_exporter_config::{File, Level, SamplerChoice, ServiceAccount};
use nodewise_runtime::config::GoDuration;
use nodewise_runtime::flags::{ListenAddress, duration};
use nodewise_runtime::log;

/// Serves the energy use of this machine and its workloads as Kepler's Prometheus metrics
#[derive(Debug, clap::Parser)]
#[command(version, after_help = "A switch such as --kube.enable is turned off by --no-kube.enable.")]
pub struct Flags {
    /// A config file in Kepler's format
    #[arg(long = "config.file", value_name = "FILE")]
    pub config_file: Option<PathBuf>,
    /// The least severe messages to log [default: info]
    #[arg(long = "log.level", value_name = "LEVEL", ignore_case = true)]
    log_level: Option<log::Level>,
    /// How to write each message [default: text]
    #[arg(long = "log.format", value_name = "FORMAT", ignore_case = true)]
    log_format: Option<log::Format>,
    /// Where the host's sysfs is mounted [default: /sys]
    #[arg(long = "host.sysfs", value_name = "DIRECTORY")]
    sysfs: Option<String>,
    /// Where the host's procfs is mounted [default: /proc]
    #[arg(long = "host.procfs", value_name = "DIRECTORY")]
    procfs: Option<String>,

    /// The time between two samples, from 100ms to 1m; 0 for the longest. A scrape causes one too [default: 5s]
    #[arg(long = "monitor.interval", value_name = "DURATION", value_parser = duration, help_heading = "Sampling")]
    interval: Option<Duration>,
    /// How many terminated workloads of each kind stay listed; negative for no limit [default: 500]
    #[arg(
        long = "monitor.max-terminated",
        value_name = "COUNT",
        allow_negative_numbers = true,
        help_heading = "Sampling"
    )]
    max_terminated: Option<i64>,
    /// Where the CPU time of processes comes from [default: auto]
    #[arg(long, help_heading = "Sampling")]
    sampler: Option<SamplerChoice>,
    /// Watch this node's pods, to name pods and containers
    #[arg(long = "kube.enable", help_heading = "Sampling")]
    kube_enable: Option<bool>,
    /// The kubeconfig to use, if not the usual one or the pod's service account
    #[arg(long = "kube.config", value_name = "FILE", help_heading = "Sampling")]
    kube_config: Option<String>,
    /// This node's name [default: the variable `NODE_NAME`, else the host name]
    #[arg(long = "kube.node-name", value_name = "NAME", help_heading = "Sampling")]
    node_name: Option<String>,

    #[command(flatten)]
    output: OutputFlags,
    #[command(flatten)]
    meters: MeterFlags,
}

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Output")]
struct OutputFlags {
    /// An address to serve on; may be repeated [default: :28282]
    #[arg(long = "web.listen-address", value_name = "ADDRESS")]
    listen_addresses: Vec<ListenAddress>,
    /// A file that turns on TLS or passwords, in the format of Prometheus' exporters
    #[arg(long = "web.config-file", value_name = "FILE")]
    web_config: Option<String>,
    /// Serve only requests that have the token of an allowed service account; needs --kube.enable
    #[arg(long = "auth.enable")]
    auth: Option<bool>,
    /// A service account to allow; may be repeated
    #[arg(long = "auth.service-account", value_name = "NAMESPACE:NAME")]
    service_accounts: Vec<ServiceAccount>,
    /// An audience that a token may have in place of the API server's; may be repeated
    #[arg(long = "auth.audience", value_name = "AUDIENCE")]
    audiences: Vec<String>,
    /// A family of series to serve; may be repeated [default: all]
    #[arg(long = "metrics", value_name = "LEVEL", ignore_case = true)]
    levels: Vec<Level>,
    /// Also serve the joule series of Kepler 0.6 and 0.7
    #[arg(long)]
    legacy_metrics: Option<bool>,
    /// How long a new namespace or workload total shows zero; more than the scrape interval [default: 75s]
    #[arg(long = "totals.hold", value_name = "DURATION", value_parser = duration)]
    totals_hold: Option<Duration>,
    /// How long a total stays after its last pod [default: 30m]
    #[arg(long = "totals.linger", value_name = "DURATION", value_parser = duration)]
    totals_linger: Option<Duration>,
    /// The most namespaces, and the most workloads, that have a total of their own [default: 1000]
    #[arg(long = "totals.max-keys", value_name = "COUNT")]
    totals_max_keys: Option<usize>,
    /// Serve /metrics [default: on]
    #[arg(long = "exporter.prometheus")]
    prometheus: Option<bool>,
    /// Print each zone's power and energy every 2 seconds
    #[arg(long = "exporter.stdout")]
    stdout: Option<bool>,
    /// Has no effect: the profiler is Go's
    #[arg(long = "debug.pprof")]
    pprof: Option<bool>,
}

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Meters")]
struct MeterFlags {
    /// Estimate the energy where there is no meter [default: on]
    #[arg(long)]
    estimate: Option<bool>,
    /// The estimate's watts for each vCPU with no load [default: by the CPU's model]
    #[arg(long = "estimate.idle-watts", value_name = "WATTS")]
    idle_watts: Option<f64>,
    /// The estimate's watts for each vCPU at full load [default: by the CPU's model]
    #[arg(long = "estimate.full-watts", value_name = "WATTS")]
    full_watts: Option<f64>,
    /// Read every hwmon sensor, in place of RAPL
    #[arg(long = "experimental.hwmon.enabled", alias = "experimental.hwmon.force-enabled")]
    hwmon: Option<bool>,
    /// A hwmon zone to read; may be repeated [default: all]
    #[arg(long = "experimental.hwmon.zones", value_name = "ZONE")]
    hwmon_zones: Vec<String>,
    /// Look for an ACPI power meter [default: on]
    #[arg(long)]
    acpi: Option<bool>,
    /// Look for NVIDIA GPUs [default: on]
    #[arg(long = "experimental.gpu.enabled")]
    gpu: Option<bool>,
    /// What a GPU draws with nothing to do; 0 to learn it [default: 0]
    #[arg(long = "experimental.gpu.idle-power", value_name = "WATTS")]
    gpu_idle_power: Option<f64>,
    /// Has no effect: MIG instances are not told apart
    #[arg(long = "experimental.gpu.dcgm-endpoint", value_name = "URL")]
    dcgm_endpoint: Option<String>,
    /// Read the machine's power from its BMC
    #[arg(long = "experimental.platform.redfish.enabled")]
    redfish: Option<bool>,
    /// The BMCs and their passwords, as Kepler's YAML or its older CSV
    #[arg(long = "experimental.platform.redfish.config-file", value_name = "FILE")]
    redfish_file: Option<String>,
    /// This node's name in that file [default: the node's name]
    #[arg(long = "experimental.platform.redfish.node-name", value_name = "NAME")]
    redfish_node_name: Option<String>,
    /// The time between two readings of the BMC [default: 10s]
    #[arg(long = "redfish.interval", value_name = "DURATION", value_parser = duration)]
    redfish_interval: Option<Duration>,
    /// Accept any certificate from the BMC
    #[arg(long = "redfish.insecure")]
    redfish_insecure: Option<bool>,
}

impl Flags {
    /// Parses as Kepler does: a switch stands alone for on, and with `no-` before its name for off.
    pub fn parse_from(arguments: impl IntoIterator<Item = OsString>) -> Result<Self, clap::Error> {
        let is_switch = |flag: &Arg| flag.get_possible_values().iter().any(|value| value.get_name() == "true");
        let command = Self::command().args_override_self(true).mut_args(|flag| {
            if !is_switch(&flag) {
                return flag;
            }
            let flag = flag.action(ArgAction::Set).num_args(0..=1).require_equals(true).default_missing_value("true");
            flag.value_name("BOOL").hide_possible_values(true)
        });
        let respell = |argument: OsString| {
            let name = argument.to_str().and_then(|text| text.strip_prefix("--no-")).filter(|&name| {
                let mut switches = command.get_arguments().filter(|flag| flag.is_require_equals_set());
                switches.any(|flag| {
                    flag.get_long() == Some(name) || flag.get_all_aliases().unwrap_or_default().contains(&name)
                })
            });
            name.map(|name| format!("--{name}=false").into()).unwrap_or(argument)
        };
        let arguments: Vec<OsString> = arguments.into_iter().map(respell).collect();
        Self::from_arg_matches(&command.try_get_matches_from(arguments)?)
    }

    pub fn override_in(self, file: &mut File) {
        set(&mut file.log.level, self.log_level);
        set(&mut file.log.format, self.log_format);
        set(&mut file.host.sysfs, self.sysfs);
        set(&mut file.host.procfs, self.procfs);
        set(&mut file.monitor.interval, self.interval.map(GoDuration));
        set(&mut file.monitor.max_terminated, self.max_terminated);
        set(&mut file.nodewise.sampler, self.sampler);
        set(&mut file.kube.enabled, self.kube_enable);
        set(&mut file.kube.config, self.kube_config);
        set(&mut file.kube.node_name, self.node_name);
        self.output.override_in(file);
        self.meters.override_in(file);
    }
}

impl OutputFlags {
    fn override_in(self, file: &mut File) {
        set_list(&mut file.web.listen_addresses, self.listen_addresses);
        set(&mut file.web.config_file, self.web_config);
        set(&mut file.nodewise.auth.enabled, self.auth);
        set_list(&mut file.nodewise.auth.service_accounts, self.service_accounts);
        set_list(&mut file.nodewise.auth.audiences, self.audiences);
        set_list(&mut file.exporter.prometheus.metrics_level, self.levels);
        set(&mut file.nodewise.legacy_metrics, self.legacy_metrics);
        set(&mut file.nodewise.totals.hold, self.totals_hold.map(GoDuration));
        set(&mut file.nodewise.totals.linger, self.totals_linger.map(GoDuration));
        set(&mut file.nodewise.totals.max_keys, self.totals_max_keys);
        set(&mut file.exporter.prometheus.enabled, self.prometheus);
        set(&mut file.exporter.stdout.enabled, self.stdout);
        set(&mut file.debug.pprof.enabled, self.pprof);
    }
}

impl MeterFlags {
    fn override_in(self, file: &mut File) {
        let (ours, theirs) = (&mut file.nodewise, &mut file.experimental);
        set(&mut ours.estimate.enabled, self.estimate);
        set(&mut ours.estimate.idle_watts, self.idle_watts.map(Some));
        set(&mut ours.estimate.full_watts, self.full_watts.map(Some));
        set(&mut theirs.hwmon.enabled, self.hwmon);
        set(&mut theirs.hwmon.force_enabled, self.hwmon);
        set_list(&mut theirs.hwmon.zones, self.hwmon_zones);
        set(&mut ours.acpi, self.acpi);
        set(&mut theirs.gpu.enabled, self.gpu);
        set(&mut theirs.gpu.idle_power, self.gpu_idle_power);
        set(&mut theirs.gpu.dcgm_endpoint, self.dcgm_endpoint);
        set(&mut theirs.platform.redfish.enabled, self.redfish);
        set(&mut theirs.platform.redfish.config_file, self.redfish_file);
        set(&mut theirs.platform.redfish.node_name, self.redfish_node_name);
        set(&mut ours.redfish.interval, self.redfish_interval.map(GoDuration));
        set(&mut ours.redfish.insecure, self.redfish_insecure);
    }
}

fn set<T>(setting: &mut T, given: Option<T>) {
    if let Some(given) = given {
        *setting = given;
    }
}

fn set_list<T>(setting: &mut Vec<T>, given: Vec<T>) {
    set(setting, Some(given).filter(|given| !given.is_empty()));
}
