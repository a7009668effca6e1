//! The exporter beside Kepler. Both get the same flags and config, real processes and cgroups, and a made-up meter.

mod attribution;
mod churn;
mod cost;
mod machine;
mod meter;
mod overhead;

use std::path::Path;

use anyhow::ensure;
use serde_json::json;

pub use self::attribution::attribution;
pub use self::churn::churn;
pub use self::cost::cost;
use self::meter::Meter;
pub use self::overhead::overhead;
use crate::rig::{Daemon, PORT, Rig, Side, THIS_NODE, eventually};

const PROGRAM: &str = "nodewise-exporter";
const UP_TO_PODS: &[&str] = &["node", "container", "pod"];
const ALL_LEVELS: &[&str] = &["node", "container", "pod", "process", "vm"];
const PACKAGE: &str = r#"zone="package""#;
const RUNNING: &str = r#"state="running""#;

struct Setup<'a> {
    meter: &'a Meter,
    levels: &'a [&'a str],
    /// Below this, a workload that has ended is not listed. Both exporters' default is 10.
    least_joules: u32,
}

/// `work` begins when it serves.
fn run<T>(
    rig: &Rig,
    (side, program): &(Side, impl AsRef<Path>),
    setup: &Setup,
    work: impl FnOnce(&Daemon) -> anyhow::Result<T>,
) -> anyhow::Result<T> {
    let interval = format!("{}ms", rig.size.interval.as_millis());
    let config = json!({
        "host": {"sysfs": setup.meter.sysfs()},
        "monitor": {"interval": interval, "minTerminatedEnergyThreshold": setup.least_joules},
        "exporter": {"prometheus": {"metricsLevel": setup.levels}},
        "web": {"listenAddresses": [format!("127.0.0.1:{PORT}")]},
        // Kepler would otherwise ask a kubelet, and there is none.
        "kube": {"enabled": true, "config": rig.kubeconfig, "nodeName": THIS_NODE, "podInformer": {"mode": "apiserver"}},
    });
    let file = rig.scratch.path().join("exporter.yaml");
    std::fs::write(&file, config.to_string())?;
    let once_it_serves = |daemon: &Daemon| {
        let (page, _) = eventually(|| daemon.scrape())?;
        let has_ebpf = page.sum("nodewise_sampler_info", &[r#"kind="ebpf""#]) > 0.0;
        ensure!(has_ebpf || *side == Side::Peer, "the exporter could not load eBPF");
        work(daemon)
    };
    Daemon::run(rig, program.as_ref(), |command| command.arg("--config.file").arg(&file), once_it_serves)
}
