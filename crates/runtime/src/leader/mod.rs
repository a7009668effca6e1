//! Leader election on a Lease, which client-go's candidates can share. It needs only create, get and update.

mod record;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::time::Duration;

use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::jiff::Timestamp;
use kube::api::PostParams;
use kube::{Api, Client, ResourceExt};
use tokio::time::{Instant, sleep, sleep_until, timeout, timeout_at};

use self::record::Observer;
use crate::cluster::{CallError, call, call_if_found, retry_delay};

const RESIGN_DEADLINE: Duration = Duration::from_secs(2);
/// The longest wait between tries, as a multiple of the retry period.
const JITTER: f64 = 1.2;

/// The pace of an election.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Timing {
    /// How long others wait after the last renewal that they saw.
    pub lease_duration: Duration,
    /// How long the leader goes on without a renewal.
    pub renew_deadline: Duration,
    /// The time between renewals, and between a candidate's tries.
    pub retry_period: Duration,
}

impl Default for Timing {
    fn default() -> Self {
        let [lease_duration, renew_deadline, retry_period] = [15, 10, 2].map(Duration::from_secs);
        Self { lease_duration, renew_deadline, retry_period }
    }
}

impl Timing {
    /// Refuses what client-go refuses.
    pub fn check(&self) -> Result<(), ElectionError> {
        if self.retry_period.is_zero() {
            Err(ElectionError::RetryPeriod)
        } else if self.renew_deadline.as_secs_f64() <= self.retry_period.as_secs_f64() * JITTER {
            Err(ElectionError::RenewDeadline)
        } else if self.lease_duration <= self.renew_deadline {
            Err(ElectionError::LeaseDuration)
        } else {
            Ok(())
        }
    }
}

/// Why an election cannot be held.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum ElectionError {
    /// Others could take over while the leader still works.
    #[error("leaseDuration must be longer than renewDeadline")]
    LeaseDuration,
    /// There would be no time to renew.
    #[error("renewDeadline must be longer than {JITTER} times retryPeriod")]
    RenewDeadline,
    /// Tries would follow each other without a pause.
    #[error("retryPeriod must be longer than zero")]
    RetryPeriod,
    /// An empty holder means that the Lease is free.
    #[error("a candidate's identity must not be empty")]
    Identity,
}

/// One candidate's part in an election.
pub struct Election {
    leases: Api<Lease>,
    name: String,
    identity: String,
    timing: Timing,
    annotations: BTreeMap<String, String>,
}

/// The Lease as we wrote it, and when we sent it: no other candidate can have seen it earlier.
struct Term {
    lease: Lease,
    sent_at: Instant,
}

impl Election {
    /// For the Lease of this name in the client's default namespace. It carries `annotations` while we hold it.
    pub fn new(
        client: Client,
        lease_name: &str,
        identity: String,
        timing: Timing,
        annotations: BTreeMap<String, String>,
    ) -> Result<Self, ElectionError> {
        timing.check()?;
        if identity.is_empty() {
            return Err(ElectionError::Identity);
        }
        Ok(Self { leases: Api::default_namespaced(client), name: lease_name.to_owned(), identity, timing, annotations })
    }

    /// Waits to be the leader, and then runs `work`. Drops it and gives `None` as soon as the lead is lost or in doubt.
    pub async fn lead<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let term = Box::pin(self.acquire()).await;
        tracing::info!(lease = self.name, identity = self.identity, "became the leader");
        tokio::select! {
            // After the process has been paused, the deadline must be seen before the work goes on.
            biased;
            cause = Box::pin(self.hold(term)) => {
                tracing::warn!(lease = self.name, cause, "no longer the leader");
                None
            }
            result = work => Some(result),
        }
    }

    /// Gives the Lease up if we hold it, so that the next leader need not wait. Call it once the work has stopped.
    pub async fn resign(&self) {
        match timeout(RESIGN_DEADLINE, Box::pin(self.release())).await {
            Ok(Ok(())) => {}
            Ok(Err(error)) => tracing::warn!(lease = self.name, %error, "cannot give up the Lease; it will expire"),
            Err(_) => tracing::warn!(lease = self.name, "cannot give up the Lease in time; it will expire"),
        }
    }

    async fn acquire(&self) -> Term {
        let (mut observer, mut failures) = (Observer::default(), 0_u32);
        tracing::info!(lease = self.name, "waiting to be the leader");
        loop {
            match self.read_and_claim(&mut observer).await {
                Ok(Some(term)) if term.sent_at.elapsed() < self.timing.renew_deadline => return term,
                Err(error) if !error.is_conflict() => {
                    tracing::warn!(lease = self.name, %error, "cannot stand for election; trying again");
                    failures = failures.saturating_add(1);
                }
                _ => failures = 0,
            }
            let pause = self.timing.retry_period.max(retry_delay(failures).min(self.timing.lease_duration));
            sleep(pause.mul_f64(1.0 + fastrand::f64() * (JITTER - 1.0))).await;
        }
    }

    /// Renews until that fails, and says why.
    async fn hold(&self, mut term: Term) -> &'static str {
        loop {
            match timeout_at(term.sent_at + self.timing.renew_deadline, self.renew(&term)).await {
                Ok(Some(renewed)) => term = renewed,
                Ok(None) => return "another candidate holds the Lease",
                Err(_) => return "the Lease was not renewed in time",
            }
        }
    }

    async fn renew(&self, term: &Term) -> Option<Term> {
        sleep_until(term.sent_at + self.timing.retry_period).await;
        loop {
            let renewed = match self.claim(Some(term.lease.clone())).await {
                Err(error) if error.is_conflict() || error.is_not_found() => {
                    self.read_and_claim(&mut Observer::default()).await
                }
                result => result.map(Some),
            };
            match renewed {
                Ok(term) => return term,
                Err(error) => tracing::warn!(lease = self.name, %error, "cannot renew the Lease; trying again"),
            }
            sleep(self.timing.retry_period).await;
        }
    }

    /// `None` if another candidate holds the Lease.
    async fn read_and_claim(&self, observer: &mut Observer) -> Result<Option<Term>, CallError> {
        let lease = call_if_found(self.leases.get(&self.name)).await?;
        let record = lease.as_ref().and_then(|lease| lease.spec.as_ref());
        if record.is_some_and(|record| !observer.may_claim(record, &self.identity, Instant::now())) {
            return Ok(None);
        }
        self.claim(lease).await.map(Some)
    }

    /// An update carries the version that was read, so of two candidates only one succeeds.
    async fn claim(&self, earlier: Option<Lease>) -> Result<Term, CallError> {
        let (exists, mut lease) = (earlier.is_some(), earlier.unwrap_or_default());
        lease.metadata.name = Some(self.name.clone());
        lease.metadata.managed_fields = None;
        lease.annotations_mut().extend(self.annotations.clone());
        lease.spec = Some(record::claimed(lease.spec, &self.identity, self.timing.lease_duration, Timestamp::now()));
        let (params, sent_at) = (PostParams::default(), Instant::now());
        let lease = if exists {
            call(self.leases.replace(&self.name, &params, &lease)).await?
        } else {
            call(self.leases.create(&params, &lease)).await?
        };
        Ok(Term { lease, sent_at })
    }

    /// Reads first, since a claim that was dropped under way may have landed.
    async fn release(&self) -> Result<(), CallError> {
        while let Some(mut lease) = call_if_found(self.leases.get(&self.name)).await? {
            let Some(held) = lease.spec.take().filter(|held| record::holder(held) == Some(&self.identity)) else {
                break;
            };
            lease.spec = Some(record::released(held, Timestamp::now()));
            lease.annotations_mut().retain(|key, _| !self.annotations.contains_key(key));
            match call(self.leases.replace(&self.name, &PostParams::default(), &lease)).await {
                Err(error) if error.is_conflict() => sleep(retry_delay(1)).await,
                result => return result.map(drop),
            }
        }
        Ok(())
    }
}
