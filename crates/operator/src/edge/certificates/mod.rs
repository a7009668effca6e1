//! Approves the CSRs of the hubs and the tunnel. It denies none, since another approver may know better.
//!
//! No CSR is kept. When one that was passed over deserves another look, they are all listed again.

mod claim;
mod hub;
mod request;
#[cfg(test)]
mod tests;
mod tunnel;

use std::collections::{BTreeSet, VecDeque};
use std::hash::{BuildHasher, RandomState};
use std::net::IpAddr;

use futures::StreamExt;
use k8s_openapi::api::certificates::v1::{CertificateSigningRequest as Csr, CertificateSigningRequestCondition};
use k8s_openapi::api::core::v1::Service;
use kube::api::PostParams;
use kube::runtime::watcher::{Config, Event};
use kube::{Api, Client, ResourceExt};
use nodewise_runtime::cluster::{CallError, call, retry_delay};
use nodewise_runtime::watch::watch;
use tokio::time::{Instant, sleep_until};

use self::claim::Proviso;
use super::fleet::FleetUpdates;

const PAGE_SIZE: u32 = 100;
const MOST_AWAITED: usize = 1024;
const MOST_LOGGED: usize = 1024;

pub async fn run(client: &Client, mut fleet: FleetUpdates) -> ! {
    if fleet.wait_for(Option::is_some).await.is_err() {
        std::future::pending::<()>().await;
    }
    let mut approver = Approver {
        client,
        fleet,
        awaited: BTreeSet::new(),
        must_retry: false,
        failures: 0,
        logged: VecDeque::new(),
        hasher: RandomState::new(),
    };
    loop {
        approver.follow().await;
    }
}

struct Approver<'a> {
    client: &'a Client,
    fleet: FleetUpdates,
    /// The nodes whose CSRs lack only a hub.
    awaited: BTreeSet<String>,
    /// Whether a CSR has been left undecided since the last list began.
    must_retry: bool,
    failures: u32,
    /// Hashes of the latest complaints, so that a new list does not repeat them.
    logged: VecDeque<u64>,
    hasher: RandomState,
}

impl Approver<'_> {
    /// Lists and watches, until it is time to list again.
    async fn follow(&mut self) {
        let config = Config::default().fields("spec.signerName!=kubernetes.io/kube-apiserver-client-kubelet");
        let mut events = watch(Api::<Csr>::all(self.client.clone()), config.page_size(PAGE_SIZE));
        // A list is never cut short, or the CSRs at its end might never have their turn.
        let (mut is_listed, mut retry_at) = (false, None);
        loop {
            tokio::select! {
                Some(event) = events.next() => match event {
                    Event::Init => {
                        (is_listed, retry_at, self.must_retry) = (false, None, false);
                        self.awaited.clear();
                    }
                    Event::InitApply(csr) | Event::Apply(csr) => self.consider(csr).await,
                    Event::InitDone => {
                        is_listed = true;
                        self.failures = if self.must_retry { self.failures.saturating_add(1) } else { 0 };
                    }
                    Event::Delete(_) => {}
                },
                Ok(()) = self.fleet.changed(), if is_listed => {
                    if self.awaited.iter().any(|node| self.has_hub(node)) {
                        return;
                    }
                }
                () = sleep_until(retry_at.unwrap_or_else(Instant::now)), if retry_at.is_some() => return,
                else => return,
            }
            if is_listed && self.must_retry {
                retry_at.get_or_insert_with(|| Instant::now() + retry_delay(self.failures.saturating_add(3)));
            }
        }
    }

    async fn consider(&mut self, mut csr: Csr) {
        let objection = match claim::judge(&csr) {
            None => return,
            Some(Err(objection)) => objection,
            Some(Ok(claim)) => match self.settle(&mut csr, &claim).await {
                Ok(None) => return,
                Ok(Some(objection)) => objection,
                Err(error) => {
                    self.must_retry = true;
                    format!("{error}; trying again")
                }
            },
        };
        let complaint = self.hasher.hash_one((&csr.metadata.uid, &objection));
        if !self.logged.contains(&complaint) {
            self.logged.truncate(MOST_LOGGED - 1);
            self.logged.push_front(complaint);
            tracing::warn!(
                csr = csr.name_any(),
                requester = csr.spec.username,
                cause = objection,
                "not approving a CSR"
            );
        }
    }

    /// Approves the CSR, or says which proviso fails.
    async fn settle(&mut self, csr: &mut Csr, claim: &claim::Claim) -> Result<Option<String>, CallError> {
        for proviso in &claim.provisos {
            if let Some(objection) = self.check(proviso).await? {
                return Ok(Some(objection));
            }
        }
        csr.status.get_or_insert_default().conditions.get_or_insert_default().push(
            CertificateSigningRequestCondition {
                type_: "Approved".to_owned(),
                status: "True".to_owned(),
                reason: Some("NodewiseApproved".to_owned()),
                message: Some(format!("This is {}.", claim.kind)),
                ..CertificateSigningRequestCondition::default()
            },
        );
        // With its UID and resource version, so that no other CSR of the same name is approved in its place.
        let (api, name) = (Api::<Csr>::all(self.client.clone()), csr.name_any());
        match call(api.replace_subresource("approval", &name, &PostParams::default(), csr)).await {
            Ok(_) => tracing::info!(csr = name, requester = csr.spec.username, "approved {}", claim.kind),
            // The watch brings what has become of it.
            Err(error) if error.is_conflict() || error.is_not_found() => {}
            Err(error) => return Err(error),
        }
        Ok(None)
    }

    /// Says why the proviso does not hold.
    async fn check(&mut self, proviso: &Proviso) -> Result<Option<String>, CallError> {
        match proviso {
            Proviso::HasHub(node) if self.has_hub(node) => Ok(None),
            Proviso::HasHub(node) => {
                if self.awaited.len() < MOST_AWAITED {
                    self.awaited.insert(node.clone());
                } else {
                    self.must_retry = true;
                }
                Ok(Some("the YurtCluster has no hub on that node".to_owned()))
            }
            Proviso::AreTunnelHosts(hosts) => tunnel::check_hosts(self.client, hosts).await,
            Proviso::AreApiAddresses(addresses) if addresses.is_empty() => Ok(None),
            Proviso::AreApiAddresses(addresses) => {
                let known = self.api_addresses().await?;
                let stranger = addresses.iter().find(|address| !known.contains(address));
                Ok(stranger.map(|address| format!("{address} is neither local nor that of the Service kubernetes")))
            }
        }
    }

    fn has_hub(&self, node: &str) -> bool {
        self.fleet.borrow().as_ref().and_then(|fleet| fleet.members.get(node)).is_some_and(|member| member.has_hub)
    }

    async fn api_addresses(&self) -> Result<Vec<IpAddr>, CallError> {
        let service = call(Api::<Service>::namespaced(self.client.clone(), "default").get("kubernetes")).await?;
        let addresses = service.spec.and_then(|spec| spec.cluster_ips).unwrap_or_default();
        Ok(addresses.iter().filter_map(|address| address.parse().ok()).collect())
    }
}
