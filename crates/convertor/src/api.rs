//! The real API server, asked directly.

use std::cell::Cell;
use std::net::SocketAddr;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use serde_json::Value;
use ureq::http::Uri;

use crate::disk::Disk;
use crate::host::{Host, Reply, Request};
use crate::journal::Journal;
use crate::kubelet::Kubelet;
use crate::kubelet::kubeconfig::Kubeconfig;

#[derive(Debug, thiserror::Error)]
pub enum ApiError {
    #[error("the API server at {0} is unreachable: {1}")]
    Unreachable(String, String),
    #[error("the API server rejects the kubelet's own credentials, which may have expired: {0}")]
    Rejected(String),
}

pub struct Api<'a> {
    host: &'a dyn Host,
    node: String,
    kubelet: Kubelet,
    /// A hub renews its own certificate, which may outlive the kubelet's.
    hub_kubeconfig: Option<PathBuf>,
    was_lost: Cell<bool>,
}

impl<'a> Api<'a> {
    pub fn new(host: &'a dyn Host, journal: &Journal) -> Self {
        let hub = journal.proved.as_ref().and_then(|setup| setup.places().ok());
        let hub_kubeconfig = hub.map(|places| places.root.join("yurthub.conf"));
        let (node, kubelet) = (journal.node.clone(), journal.kubelet.clone());
        Self { host, node, kubelet, hub_kubeconfig, was_lost: Cell::new(false) }
    }

    /// Whether any request so far has found it unreachable.
    pub fn was_lost(&self) -> bool {
        self.was_lost.get()
    }

    pub fn lease_path(&self) -> String {
        format!("/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases/{}", self.node)
    }

    /// When the node's Lease was last renewed.
    pub fn renewal(&self) -> Result<String> {
        renewal(&self.get(&self.lease_path())?)
    }

    /// The same, with no other credentials than the kubelet's.
    pub fn renewal_as_kubelet(&self) -> Result<String> {
        renewal(&self.get_as(&self.kubelet.access(Disk(self.host))?, &self.lease_path())?)
    }

    pub fn get(&self, path: &str) -> Result<Reply> {
        let disk = Disk(self.host);
        self.kubelet.access(disk).and_then(|access| self.get_as(&access, path)).or_else(|error| {
            let hub = self.hub_kubeconfig.as_ref().filter(|_| !is_unreachable(&error));
            let Some(access) = hub.and_then(|path| Kubeconfig::read(disk, path).ok()) else { return Err(error) };
            self.get_as(&access, path).or(Err(error))
        })
    }

    fn get_as(&self, access: &Kubeconfig, path: &str) -> Result<Reply> {
        let (server, tls) = (&self.kubelet.server, access.tls(Disk(self.host))?);
        let cause = match self.host.get(&Request { tls: Some(&tls), ..Request::plain(format!("{server}{path}")) }) {
            Ok(reply) if reply.status == 401 => bail!(ApiError::Rejected(reply.summary())),
            Ok(reply) if reply.status == 429 || reply.status >= 500 => reply.summary(),
            Ok(reply) => return Ok(reply),
            Err(error) => format!("{error:#}"),
        };
        self.was_lost.set(true);
        bail!(ApiError::Unreachable(server.clone(), cause))
    }
}

pub fn is_unreachable(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), Some(ApiError::Unreachable(..)))
}

/// The `renewTime` in a reply about a Lease. It is empty if there is no Lease yet.
pub fn renewal(reply: &Reply) -> Result<String> {
    match (reply.status, serde_json::from_str::<Value>(&reply.body)) {
        (200, Ok(lease)) => Ok(lease["spec"]["renewTime"].as_str().unwrap_or_default().to_owned()),
        (404, _) => Ok(String::new()),
        _ => bail!("the node's Lease cannot be read: {}", reply.summary()),
    }
}

/// The addresses behind a server's URL, if they can be told.
pub fn addresses(host: &dyn Host, server: &str) -> Result<Vec<SocketAddr>> {
    let url = if server.contains("://") { server.to_owned() } else { format!("https://{server}") };
    let uri = url.parse::<Uri>().ok().filter(|uri| uri.host().is_some());
    let uri = uri.with_context(|| format!("{server} is not the address of a server"))?;
    Ok(host.resolve(&format!("{}:{}", uri.host().unwrap_or_default(), uri.port_u16().unwrap_or(443))))
}
