//! What a kubelet's arguments and files say about it.

pub mod kubeconfig;
pub mod redirect;
pub mod service;

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use self::kubeconfig::{Kubeconfig, read_yaml};
use crate::disk::Disk;
use crate::host::{Host, Request};
use crate::pflag::CommandLine;

const DEEPEST_CONFIG: usize = 8;

/// The kubelet as its owner has set it up.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Kubelet {
    /// The unit's `ExecStart`, not expanded.
    pub command: String,
    /// The real API server.
    pub server: String,
    pub kubeconfig: PathBuf,
    /// Where it keeps its client certificate, if it rotates that.
    pub rotated_certificate: Option<PathBuf>,
    /// Its health endpoint, unless that is turned off.
    pub healthz: Option<SocketAddr>,
    pub static_pods: Option<PathBuf>,
}

impl Kubelet {
    /// `directory` is where it runs.
    pub fn read(disk: Disk, command: &str, arguments: &[String], directory: &Path) -> Result<Self> {
        let flags = CommandLine(arguments);
        let path = |name| flag_path(arguments, directory, name);
        let configs =
            config_files(disk, arguments, directory).map(|file| read_yaml(disk, &file)).collect::<Result<Vec<_>>>()?;
        let configured = |key: &str| configs.iter().rev().map(|config| &config[key]).find(|value| !value.is_null());
        let setting = |flag, key| {
            let as_text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
            flags
                .value(flag)
                .map(str::to_owned)
                .or_else(|| configured(key).map(as_text))
                .filter(|text| !text.is_empty())
        };

        let port = setting("healthz-port", "healthzPort").map_or(Ok(10248), |port| port.parse());
        let port = port.context("the kubelet's healthz port is not a port")?;
        let ip = setting("healthz-bind-address", "healthzBindAddress")
            .map_or(Ok(Ipv4Addr::LOCALHOST.into()), |ip| ip.parse());
        let ip = ip.context("the kubelet's healthz address is not an IP address")?;
        let rotates = flags.switch("rotate-certificates").or_else(|| configured("rotateCertificates")?.as_bool());
        let certificates = path("cert-dir").unwrap_or_else(|| "/var/lib/kubelet/pki".into());
        let beside_config = |relative: &str| Some(path("config")?.parent()?.join(relative));
        let kubeconfig = path("kubeconfig").context("the kubelet has no --kubeconfig, so it is in no cluster")?;
        Ok(Self {
            command: command.to_owned(),
            server: Kubeconfig::read(disk, &kubeconfig)?.server().to_owned(),
            kubeconfig,
            rotated_certificate: (rotates == Some(true)).then(|| certificates.join("kubelet-client-current.pem")),
            healthz: (port != 0).then(|| SocketAddr::new(reachable(ip), port)),
            static_pods: path("pod-manifest-path")
                .or_else(|| beside_config(configured("staticPodPath")?.as_str().filter(|path| !path.is_empty())?)),
        })
    }

    /// Read anew each time, since certificates are rotated.
    pub fn access(&self, disk: Disk) -> Result<Kubeconfig> {
        let mut config = Kubeconfig::read(disk, &self.kubeconfig)?;
        if let Some(certificate) = self.rotated_certificate.as_ref().filter(|path| disk.real(path).exists()) {
            config.use_certificate(certificate);
        }
        Ok(config)
    }

    pub fn check_health(&self, host: &dyn Host) -> Result<()> {
        let Some(address) = self.healthz else { return Ok(()) };
        let url = format!("http://{address}/healthz");
        let reply =
            host.get(&Request::plain(url.clone())).with_context(|| format!("the kubelet does not answer {url}"))?;
        ensure!(reply.status == 200, "the kubelet is unhealthy: {}", reply.summary());
        Ok(())
    }
}

/// The Node that a kubelet with these arguments stands for.
pub fn node_name(disk: Disk, arguments: &[String]) -> Result<String> {
    let name = match CommandLine(arguments).non_empty("hostname-override") {
        Some(name) => name.to_owned(),
        None => disk.read("/proc/sys/kernel/hostname")?,
    };
    Ok(name.trim().to_lowercase())
}

/// Where to connect to a server that is bound to this address.
pub fn reachable(bound: IpAddr) -> IpAddr {
    match bound {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => Ipv4Addr::LOCALHOST.into(),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => Ipv6Addr::LOCALHOST.into(),
        _ => bound,
    }
}

/// The path in a flag of a kubelet that runs in `directory`.
fn flag_path(arguments: &[String], directory: &Path, name: &str) -> Option<PathBuf> {
    CommandLine(arguments).non_empty(name).map(|path| directory.join(path))
}

/// The files of a kubelet's configuration, in the order in which they apply.
fn config_files(disk: Disk, arguments: &[String], directory: &Path) -> impl Iterator<Item = PathBuf> {
    let path = |name| flag_path(arguments, directory, name);
    path("config").into_iter().chain(path("config-dir").map(|top| drop_ins(disk, top)).unwrap_or_default())
}

/// The files of a `--config-dir`, in the order in which they apply.
fn drop_ins(disk: Disk, top: PathBuf) -> Vec<PathBuf> {
    let (mut files, mut level) = (Vec::new(), vec![top]);
    for _ in 0..DEEPEST_CONFIG {
        let entries = level.iter().flat_map(|directory| disk.list(directory));
        let (directories, others): (Vec<_>, Vec<_>) = entries.partition(|path| disk.real(path).is_dir());
        files.extend(others.into_iter().filter(|path| path.extension().is_some_and(|extension| extension == "conf")));
        level = directories;
    }
    files.sort();
    files
}
