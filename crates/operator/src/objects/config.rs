//! The exporter's config file: the user's ConfigMaps, and over them what the resource and the pod decide.

use nodewise_exporter_config::{given, merge};
use nodewise_runtime::flags;
use serde_json::{Value, json};

use super::Exporter;
use crate::cluster::{Kind, Wanted};
use crate::error::Error;

pub const KEY: &str = "config.yaml";
pub const DIRECTORY: &str = "/etc/kepler";
pub const SYSFS: &str = "/host/sys";
pub const TLS_DIRECTORY: &str = "/etc/tls/private";
pub const REDFISH_DIRECTORY: &str = "/etc/redfish";
pub const REDFISH_KEY: &str = "redfish.csv";
const WEB_KEY: &str = "web.yaml";

pub struct Config {
    pub object: Wanted,
    /// The user's own web config may ask for TLS, or a client certificate, which a probe could not know or give.
    pub has_users_web_file: bool,
    pub unknown_keys: Vec<String>,
}

/// Each layer is a name for messages, and a text.
pub fn build(exporter: &Exporter, layers: &[(&str, &str)]) -> Result<Config, Error> {
    let defaults = defaults(exporter);
    let layers = [&[("the resource", defaults.as_str())], layers].concat();
    let merged = merge(&layers, &overrides(exporter))
        .map_err(|error| Error::Invalid(format!("the exporter's config is not valid: {error}")))?;
    let mut data = json!({KEY: merged.text});
    if exporter.is_protected() {
        data[WEB_KEY] =
            format!("tls_server_config:\n  cert_file: {TLS_DIRECTORY}/tls.crt\n  key_file: {TLS_DIRECTORY}/tls.key\n")
                .into();
    }
    Ok(Config {
        object: exporter.object(exporter.key(Kind::ConfigMap), json!({"data": data})),
        has_users_web_file: !exporter.is_protected() && given(&merged.file.web.config_file).is_some(),
        unknown_keys: merged.unknown_keys,
    })
}

/// A new total must be scraped at zero, or `increase()` misses its first energy. The exporter's own hold covers a minute.
fn defaults(exporter: &Exporter) -> String {
    let interval = exporter.spec.service_monitor.as_ref().and_then(|monitor| flags::duration(&monitor.interval).ok());
    let seconds = interval.map(|interval| interval.as_secs()).filter(|seconds| *seconds > 60);
    seconds.map(|seconds| format!("nodewise: {{totals: {{hold: {}s}}}}", seconds + seconds / 4)).unwrap_or_default()
}

fn overrides(exporter: &Exporter) -> Value {
    let spec = &exporter.spec;
    // The pod is in the host's PID namespace, so its own /proc is the host's. The node's name is in $NODE_NAME.
    let mut file = json!({
        "host": {"sysfs": SYSFS, "procfs": "/proc"},
        "kube": {"enabled": true, "nodeName": ""},
        "exporter": {"prometheus": {"metricsLevel": exporter.levels()}},
    });
    if let Some(config) = &spec.config {
        file["log"] = json!({"level": config.log_level});
        file["monitor"] = json!({"interval": config.sample_rate, "staleness": config.staleness, "maxTerminated": config.max_terminated});
    }
    // Left out when off, so that a PowerMonitor's ConfigMap can turn it on.
    if spec.legacy_metrics {
        file["nodewise"]["legacyMetrics"] = true.into();
    }
    if let Some(redfish) = &spec.redfish {
        let path = format!("{REDFISH_DIRECTORY}/{REDFISH_KEY}");
        file["experimental"]["platform"]["redfish"] = json!({"enabled": true, "configFile": path});
        file["nodewise"]["redfish"] = json!({"interval": redfish.probe_interval, "insecure": redfish.skip_ssl_verify});
    }
    if let Some(accounts) = exporter.allowed_accounts() {
        file["web"]["configFile"] = format!("{DIRECTORY}/{WEB_KEY}").into();
        file["nodewise"]["auth"] =
            json!({"enabled": true, "serviceAccounts": accounts, "audiences": [exporter.host_name()]});
    }
    file
}
