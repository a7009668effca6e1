//! A hub as it is to run on this host: its unit, and the addresses and directories that its flags name.

use std::net::{IpAddr, SocketAddr};
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use nodewise_api_yurt::Role;
use serde::{Deserialize, Serialize};

use crate::kubelet::reachable;
use crate::paths::{HUB_CACHE, HUB_ROOT, KUBELET};
use crate::pflag::CommandLine;
use crate::unit::quote;

/// Everything that is needed to bring a conversion about again.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Setup {
    pub role: Role,
    pub image: String,
    pub program: String,
    pub program_digest: String,
    pub arguments: Vec<String>,
    /// Of the cluster's CA.
    pub authority_digest: String,
    /// The `ExecStart` that the drop-in repeats.
    pub kubelet_command: String,
}

pub struct Places {
    /// Where the hub tells of its health.
    pub status: SocketAddr,
    pub proxy: SocketAddr,
    /// Every port on which it listens.
    pub ports: [u16; 4],
    pub root: PathBuf,
    pub cache: PathBuf,
}

impl Setup {
    pub fn places(&self) -> Result<Places> {
        Places::of(&self.arguments)
    }

    /// The first of its servers. A hub whose kubeconfig names none of them erases its certificates at every start.
    pub fn server(&self) -> String {
        let servers = CommandLine(&self.arguments).value("server-addr").unwrap_or_default();
        let first = servers.split(',').next().unwrap_or_default();
        if first.contains("://") { first.to_owned() } else { format!("https://{first}") }
    }

    /// It waits for no network, since an edge node must boot without one.
    pub fn unit_text(&self) -> String {
        let words = self.arguments.iter().map(|argument| quote(argument));
        let command = [self.program.clone()].into_iter().chain(words).collect::<Vec<_>>().join(" \\\n  ");
        format!(
            "# Written by nodewise-convertor.\n\
             [Unit]\nDescription=YurtHub, the kubelet's way to the API server\nBefore={KUBELET}\nStartLimitIntervalSec=0\n\n\
             [Service]\nExecStart={command}\nRestart=always\nRestartSec=1\nTimeoutStopSec=3\nOOMScoreAdjust=-999\n\n\
             [Install]\nWantedBy=multi-user.target\n"
        )
    }
}

impl Places {
    pub fn of(arguments: &[String]) -> Result<Self> {
        let flags = CommandLine(arguments);
        let port = |name, default| {
            let port =
                flags.value(name).map_or(Some(default), |port| port.parse().ok().filter(|&port: &u16| port != 0));
            port.with_context(|| format!("the hub's --{name} is not a port"))
        };
        let ip = |name| {
            let ip = flags.value(name).unwrap_or("127.0.0.1").parse::<IpAddr>();
            ip.map(reachable).with_context(|| format!("the hub's --{name} is not an IP address"))
        };
        let directory = |name, default| -> Result<PathBuf> {
            let path = Path::new(flags.non_empty(name).unwrap_or(default));
            let is_plain = path.is_absolute() && !path.components().any(|part| part == Component::ParentDir);
            ensure!(is_plain, "the hub's --{name} must be an absolute path without ..");
            Ok(path.components().collect())
        };
        let (status, proxy) = (port("serve-port", 10267)?, port("proxy-port", 10261)?);
        Ok(Self {
            status: SocketAddr::new(ip("bind-address")?, status),
            proxy: SocketAddr::new(ip("bind-proxy-address")?, proxy),
            ports: [status, proxy, port("proxy-secure-port", 10268)?, port("multiplexer-port", 10269)?],
            root: directory("root-dir", HUB_ROOT)?,
            cache: directory("disk-cache-path", HUB_CACHE)?,
        })
    }
}
