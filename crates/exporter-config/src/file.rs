//! The config file. Keys and defaults are Kepler's, and ours are under `nodewise`, which Kepler ignores.

#![expect(missing_docs, reason = "the manual describes each key, and clap would print a level's description")]

use std::collections::BTreeMap;
use std::time::Duration;

use clap::ValueEnum;
use nodewise_runtime::config::GoDuration;
use nodewise_runtime::flags::ListenAddress;
use nodewise_runtime::log;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::ServiceAccount;

/// Declares a section: its keys in camel case, each with its type and default.
macro_rules! section {
    ($name:ident { $($(#[$attribute:meta])* $key:ident: $type:ty $(= $default:expr)?),* $(,)? }) => {
        #[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
        #[serde(default, rename_all = "camelCase")]
        pub struct $name { $($(#[$attribute])* pub $key: $type),* }

        impl Default for $name {
            fn default() -> Self {
                Self { $($key: section!(@default $($default)?)),* }
            }
        }
    };
    (@default) => { Default::default() };
    (@default $default:expr) => { $default };
}

const fn seconds(count: u64) -> GoDuration {
    GoDuration(Duration::from_secs(count))
}

section!(File {
    log: Log,
    host: Host,
    monitor: Monitor,
    rapl: Rapl,
    cpu: Cpu,
    exporter: Exporter,
    web: Web,
    debug: Debugging,
    kube: Kube,
    dev: Dev,
    experimental: Experimental,
    nodewise: Nodewise,
});
section!(Switch { enabled: bool });
section!(Log {
    #[serde(serialize_with = "name")]
    level: log::Level = log::Level::Info,
    #[serde(serialize_with = "name")]
    format: log::Format = log::Format::Text,
});
section!(Host { sysfs: String = "/sys".to_owned(), procfs: String = "/proc".to_owned() });
section!(Monitor {
    interval: GoDuration = seconds(5),
    staleness: GoDuration = GoDuration(Duration::from_millis(500)),
    max_terminated: i64 = 500,
    min_terminated_energy_threshold: u64 = 10,
});
section!(Rapl { zones: Vec<String> });
section!(Cpu { preferred_meters: Vec<PreferredMeter> = vec![PreferredMeter::Rapl, PreferredMeter::Hwmon] });
section!(Exporter { stdout: Switch, prometheus: Prometheus });
section!(Prometheus {
    enabled: bool = true,
    debug_collectors: Vec<DebugCollector>,
    #[serde(deserialize_with = "levels")]
    metrics_level: Vec<Level> = Level::value_variants().to_vec(),
});
section!(Web {
    config_file: String,
    #[serde(serialize_with = "addresses")]
    listen_addresses: Vec<ListenAddress> = vec![ListenAddress::any(28282)],
});
section!(Debugging { pprof: Switch });
section!(Kube { enabled: bool, config: String, node_name: String, pod_informer: PodInformer });
section!(PodInformer { mode: Option<InformerMode>, poll_interval: Option<GoDuration> });
section!(Dev {
    #[serde(rename = "fake-cpu-meter")]
    fake_cpu_meter: FakeMeter,
});
section!(FakeMeter { enabled: bool, zones: Vec<String> });
section!(Experimental { platform: Platform, hwmon: Hwmon, gpu: Gpu });
section!(Platform { redfish: Redfish });
section!(Redfish { enabled: bool, config_file: String, node_name: String, http_timeout: GoDuration = seconds(5) });
section!(Hwmon { enabled: bool, force_enabled: bool, zones: Vec<String>, chip_rules: Vec<ChipRule> });
section!(ChipRule {
    name: String,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pairings: BTreeMap<u32, u32>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    skip_voltages: Vec<u32>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    skip_currents: Vec<u32>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    use_same_index: bool,
});
section!(Gpu { enabled: bool = true, idle_power: f64, dcgm_endpoint: String });

section!(Nodewise {
    sampler: SamplerChoice = SamplerChoice::Auto,
    legacy_metrics: bool,
    acpi: bool = true,
    estimate: Estimate,
    redfish: RedfishPolling,
    totals: Totals,
    auth: Auth,
});
section!(Auth { enabled: bool, service_accounts: Vec<ServiceAccount>, audiences: Vec<String> });
section!(Estimate { enabled: bool = true, idle_watts: Option<f64>, full_watts: Option<f64> });
section!(RedfishPolling { interval: GoDuration = seconds(10), insecure: bool });
// The hold covers two scrapes at 30 s, or one at Prometheus' default of a minute.
section!(Totals { hold: GoDuration = seconds(75), linger: GoDuration = seconds(1800), max_keys: usize = 1000 });

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Node,
    Process,
    Container,
    Vm,
    Pod,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum SamplerChoice {
    /// eBPF if it can be loaded, else procfs
    Auto,
    /// eBPF, or fail
    Ebpf,
    /// procfs, which cannot tell which short-lived process did a container's work
    Procfs,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum PreferredMeter {
    Rapl,
    Powercap,
    Perf,
    Hwmon,
    Fake,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum DebugCollector {
    Go,
    Process,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum InformerMode {
    #[serde(alias = "")]
    Kubelet,
    ApiServer,
}

fn name<S: Serializer>(choice: &impl ValueEnum, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(choice.to_possible_value().unwrap_or_default().get_name())
}

fn addresses<S: Serializer>(addresses: &[ListenAddress], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(addresses.iter().map(ListenAddress::to_string))
}

/// One level or a list of them, in any case.
fn levels<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Level>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected a level or a list of levels")]
    enum Names {
        One(String),
        Many(Vec<String>),
    }
    let names = match Names::deserialize(deserializer)? {
        Names::One(name) => vec![name],
        Names::Many(names) => names,
    };
    let level = |name: &String| Level::from_str(name.trim(), true).ok();
    let levels: Option<_> = names.iter().map(level).collect();
    levels.ok_or_else(|| serde::de::Error::custom("expected node, process, container, vm or pod"))
}
