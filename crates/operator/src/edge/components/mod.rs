//! What OpenYurt needs in the cluster: the hub's settings and rights, the tunnel, and yurt-manager.
//!
//! Each is a list of [`Piece`]s, which is a pure function of the spec.

mod hub;
mod manager;
mod objects;
mod pieces;
mod readiness;
mod rivals;
#[cfg(test)]
mod tests;
pub mod tunnel;

use std::time::Duration;

use kube::api::DynamicObject;
use nodewise_api_yurt::names::{EDGE_WORKER_LABEL, POOL_LABEL};
use nodewise_api_yurt::{Component, Role, TunnelServer, YurtClusterSpec};

use self::pieces::Piece;
use self::rivals::Rivals;
use crate::cluster::{Cluster, Kind, Query};
use crate::error::{Error, Failure};

const RETRY: Duration = Duration::from_secs(10);
const RETRY_AFTER_CONFLICT: Duration = Duration::from_secs(1);
const MOST_CONTROL_PLANE_NODES: u32 = 100;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Findings {
    /// What keeps any node from being converted, each with its remedy.
    pub missing: Vec<String>,
    /// Why a component does not work. No conversion waits for these.
    pub unready: Vec<String>,
    /// Whether a yurt-manager, ours or another, is ready and keeps the pods of cut-off nodes.
    pub manager_runs: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Apply,
    /// Writes nothing, and does not count as missing what `Apply` would make.
    Inspect,
}

/// An error means that the findings are unknown. What could be applied has been.
pub async fn reconcile(
    cluster: &mut Cluster,
    spec: &YurtClusterSpec,
    hubs_remain: bool,
    mode: Mode,
) -> Result<Findings, Error> {
    let mut pass = Pass { cluster, spec, mode, findings: Findings::default() };

    let outcome = pass.hub(hubs_remain).await;
    let complaint = pass.complaint("the hub lacks its settings or rights", outcome)?;
    pass.findings.missing.extend(complaint);

    let outcome = pass.tunnel_server().await;
    pass.note("the tunnel's server", outcome)?;
    let outcome = pass.tunnel_agent().await;
    pass.note("the tunnel's agent", outcome)?;

    let rivals = Rivals::find(pass.cluster).await?;
    pass.findings.missing.extend(rivals.obstacles());
    pass.findings.manager_runs = rivals.managers.iter().any(manager::keeps_pods);
    let outcome = pass.manager(&rivals).await;
    pass.note("yurt-manager", outcome)?;
    Ok(pass.findings)
}

/// Deletes every object of ours. It does not wait for their pods.
pub async fn remove(cluster: &mut Cluster) -> Result<(), Error> {
    let mut failure = Failure::default();
    for pieces in [any_manager(), any_agent(), any_server(), any_hub()] {
        failure.note(pieces::remove(cluster, &pieces).await);
    }
    failure.into_result()
}

// A component's objects have the same names under every spec, so these stand for whatever was deployed.

fn any_hub() -> Vec<Piece> {
    hub::pieces(false)
}

fn any_server() -> Vec<Piece> {
    tunnel::server(&YurtClusterSpec::default(), &TunnelServer::default(), 0)
}

fn any_agent() -> Vec<Piece> {
    tunnel::agent(&YurtClusterSpec::default(), &Component::default())
}

fn any_manager() -> Vec<Piece> {
    manager::pieces(&YurtClusterSpec::default(), &Component::default())
}

struct Pass<'a> {
    cluster: &'a mut Cluster,
    spec: &'a YurtClusterSpec,
    mode: Mode,
    findings: Findings,
}

impl Pass<'_> {
    async fn hub(&mut self, hubs_remain: bool) -> Result<(), Error> {
        let hubs: Vec<_> = [Role::Cloud, Role::Edge].into_iter().filter_map(|role| self.spec.hub(role)).collect();
        if hubs.is_empty() && !hubs_remain {
            // Nothing needs these any more, so no conversion has to wait for their removal.
            let outcome = self.retire(&any_hub()).await;
            return self.note("the hub's settings and rights", outcome);
        }
        let mut for_kubelets = hubs.into_iter().any(hub::uses_kubelet_certificate);
        if hubs_remain && !for_kubelets {
            // A hub may still run with the flags of an earlier spec, and could not start again without its rights.
            for_kubelets = self.cluster.get(&hub::binding_key()).await?.as_ref().is_some_and(hub::includes_kubelets);
        }
        pieces::settle(self.cluster, &hub::pieces(for_kubelets), self.mode).await.map(drop)
    }

    async fn tunnel_server(&mut self) -> Result<(), Error> {
        let Some(server) = self.spec.tunnel_server() else { return self.retire(&any_server()).await };
        // Nodes are not watched, since each changes every few minutes. The DaemonSet's status follows these.
        let control_plane = self.cluster.count(&nodes(tunnel::CONTROL_PLANE), MOST_CONTROL_PLANE_NODES).await?;
        let has_cloud_node = self.has_node(&format!("{EDGE_WORKER_LABEL}=false")).await?;
        self.findings.unready.extend(tunnel::server_complaints(server, control_plane, has_cloud_node));
        self.deploy(&tunnel::server(self.spec, server, control_plane)).await
    }

    async fn tunnel_agent(&mut self) -> Result<(), Error> {
        let Some(agent) = self.spec.tunnel_agent() else { return self.retire(&any_agent()).await };
        self.findings.unready.extend(tunnel::agent_complaint(self.spec, agent));
        self.deploy(&tunnel::agent(self.spec, agent)).await
    }

    async fn manager(&mut self, rivals: &Rivals) -> Result<(), Error> {
        let Some(component) = self.spec.manager() else { return self.retire(&any_manager()).await };
        // Ours keeps the pods even in a pass that cannot bring it up to date.
        self.findings.manager_runs |= rivals.our_manager.as_ref().is_some_and(manager::keeps_pods);
        let mut absent = Vec::new();
        for plural in manager::KINDS {
            if self.cluster.get(&manager::definition(plural)).await?.is_none() {
                absent.push(plural);
            }
        }
        // With the manager on, the hub of a node in a pool is not ready until it has listed the pools.
        if absent.contains(&manager::POOLS) && self.has_node(POOL_LABEL).await? {
            let remedy = manager::missing_definitions(&[manager::POOLS]);
            self.findings.missing.push(format!("the hub of a node in a pool could not start: {remedy}"));
        }
        rivals.check_no_manager()?;
        if !absent.is_empty() {
            return Err(manager::missing_definitions(&absent));
        }
        self.deploy(&manager::pieces(self.spec, component)).await
    }

    /// Such Nodes are watched only while there is none.
    async fn has_node(&mut self, labels: &str) -> Result<bool, Error> {
        let query = nodes(labels);
        Ok(self.cluster.count(&query, 1).await? > 0 || self.cluster.any(&query).await?.is_some())
    }

    async fn deploy(&mut self, pieces: &[Piece]) -> Result<(), Error> {
        let live = pieces::settle(self.cluster, pieces, self.mode).await?;
        let complaint = |(piece, live): (&Piece, &Option<DynamicObject>)| readiness::complaint(piece, live.as_ref());
        self.findings.unready.extend(pieces.iter().zip(&live).filter_map(complaint));
        Ok(())
    }

    async fn retire(&mut self, pieces: &[Piece]) -> Result<(), Error> {
        match self.mode {
            Mode::Apply => pieces::remove(self.cluster, pieces).await,
            Mode::Inspect => Ok(()),
        }
    }

    fn note(&mut self, component: &str, outcome: Result<(), Error>) -> Result<(), Error> {
        let complaint = self.complaint(&format!("{component} cannot be brought in line with the spec"), outcome)?;
        self.findings.unready.extend(complaint);
        Ok(())
    }

    /// A refusal is a finding. Silence is not, and every later call would wait for its deadline too.
    fn complaint(&mut self, lead: &str, outcome: Result<(), Error>) -> Result<Option<String>, Error> {
        let Err(error) = outcome else { return Ok(None) };
        if error.needs_retry() {
            self.cluster.recheck_in(if error.is_conflict() { RETRY_AFTER_CONFLICT } else { RETRY });
        }
        if error.is_unanswered() { Err(error) } else { Ok(Some(format!("{lead}: {error}"))) }
    }
}

fn nodes(labels: &str) -> Query {
    Query { labels: labels.to_owned(), ..Kind::Node.all() }
}
