//! Lets in only the listed service accounts.
//!
//! `review` asks the API server whose a token is, and `memory` decides when that is worth a call.

mod memory;
mod review;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use nodewise_exporter_config::Auth;
use nodewise_runtime::http::{RateLimit, Routes, Verdict};
use tokio::time::{Instant, timeout};

use self::memory::{Digest, Memory};
use self::review::Reviewer;
use crate::lock;

/// Leaves a scraper that is let in during an outage most of its usual 10 s.
const REVIEW_DEADLINE: Duration = Duration::from_secs(4);
const WARNING_INTERVAL: Duration = Duration::from_mins(1);

pub fn protect(routes: Routes, client: kube::Client, settings: Auth) -> Routes {
    let gate = Gate::new(client, settings);
    routes.with_token_check(move |peer, token| Arc::clone(&gate).check(peer, token))
}

struct Gate<R> {
    reviewer: R,
    settings: Auth,
    state: Mutex<State>,
    warnings: RateLimit,
}

#[derive(Default)]
struct State {
    memory: Memory,
    /// Requests with the same token share one review.
    under_way: HashMap<Digest, Shared<BoxFuture<'static, Verdict>>>,
}

impl<R: Reviewer> Gate<R> {
    fn new(reviewer: R, settings: Auth) -> Arc<Self> {
        Arc::new(Self { reviewer, settings, state: Mutex::default(), warnings: RateLimit::new(WARNING_INTERVAL, 1) })
    }

    async fn check(self: Arc<Self>, peer: IpAddr, token: String) -> Verdict {
        let (digest, now) = (Digest::of(&token), Instant::now());
        let review = {
            let State { memory, under_way } = &mut *lock(&self.state);
            if !under_way.contains_key(&digest)
                && let Some(verdict) = memory.without_review(digest, peer, under_way.len(), now)
            {
                return verdict;
            }
            // In a task of its own, so that it ends and frees its place even if its client goes away.
            let start = || {
                let task = tokio::spawn(Arc::clone(&self).review(digest, peer, token));
                task.map(|ended| ended.unwrap_or(Verdict::Unavailable)).boxed().shared()
            };
            under_way.entry(digest).or_insert_with(start).clone()
        };
        review.await
    }

    async fn review(self: Arc<Self>, digest: Digest, peer: IpAddr, token: String) -> Verdict {
        let user = timeout(REVIEW_DEADLINE, review::user(&self.reviewer, &token, &self.settings.audiences)).await;
        let late = |_| Err(format!("the API server did not answer within {REVIEW_DEADLINE:?}"));
        let verdict = match user.unwrap_or_else(late) {
            Ok(Some(user)) if self.settings.service_accounts.iter().any(|account| account.is_user(&user)) => {
                Verdict::Allowed
            }
            Ok(Some(user)) => {
                tracing::debug!(%peer, user, "refused an account that is not under nodewise.auth.serviceAccounts");
                Verdict::Forbidden
            }
            Ok(None) => Verdict::Invalid,
            Err(error) => {
                if self.warnings.take(Instant::now()) {
                    tracing::warn!(error, "cannot review a token");
                }
                Verdict::Unavailable
            }
        };
        let mut state = lock(&self.state);
        state.under_way.remove(&digest);
        state.memory.record(digest, peer, verdict, Instant::now())
    }
}
