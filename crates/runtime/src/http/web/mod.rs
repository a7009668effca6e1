//! The web config file of Prometheus' exporter toolkit: TLS, passwords, headers and a rate limit.
//!
//! `schema` is the file as written, and `policy` is what it comes to. `sources` notices when either may have changed.

mod algorithms;
mod client_certificate;
mod passwords;
mod policy;
mod schema;
mod sources;
mod tls;

use std::fmt;
use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Once};
use std::time::Duration;

use hyper::StatusCode;
use hyper::header::{HeaderValue, RETRY_AFTER, WWW_AUTHENTICATE};
use hyper::http::request::Parts;
use tokio::time::{Instant, timeout_at};

#[cfg(test)]
pub(super) use self::algorithms::ring_provider;
use self::passwords::{Attempt, PasswordChecker};
use self::policy::Policy;
use self::sources::Sources;
pub(super) use self::tls::Terms;
use super::lock;
use super::routes::{Reply, is_probe, text_reply};
use crate::config::ConfigError;

/// The least time between looks at the files, and the most that requests wait for one.
pub(super) const CHECK_INTERVAL: Duration = Duration::from_secs(1);

/// A web config file, and the files that it names. Clones share their state.
///
/// The files are looked at again when a client comes, so an idle daemon does nothing. A change that cannot be used is
/// logged once, and the last good settings stay.
#[derive(Clone)]
pub struct WebConfig(Arc<Shared>);

struct Shared {
    path: PathBuf,
    has_tokens: bool,
    policy: Mutex<Arc<Policy>>,
    /// Locked for as long as a look at the files lasts.
    sources: Arc<tokio::sync::Mutex<Sources>>,
    check_start: Mutex<Instant>,
    passwords: PasswordChecker,
    announced: Once,
}

impl WebConfig {
    /// Reads and checks the file and all that it names. Warnings wait for the first server to start, when logs are up.
    pub fn load(path: &Path) -> Result<Self, ConfigError> {
        Self::new(path, false)
    }

    /// Like [`Self::load`], for routes that need a token. Passwords are then an error, and no TLS gets a warning.
    pub fn load_for_tokens(path: &Path) -> Result<Self, ConfigError> {
        Self::new(path, true)
    }

    fn new(path: &Path, has_tokens: bool) -> Result<Self, ConfigError> {
        let mut sources = Sources::default();
        let policy = Policy::load(path, &mut sources)?;
        let policy = if has_tokens { policy.beside_tokens(path)? } else { policy };
        Ok(Self(Arc::new(Shared {
            path: path.to_owned(),
            has_tokens,
            policy: Mutex::new(Arc::new(policy)),
            sources: Arc::new(sources.into()),
            check_start: Mutex::new(Instant::now()),
            passwords: PasswordChecker::default(),
            announced: Once::new(),
        })))
    }

    pub(super) fn announce(&self) {
        self.0.announced.call_once(|| self.0.describe("using the web config", &[]));
    }

    pub(super) async fn current(&self) -> Arc<Policy> {
        let check_start = self.start_check_if_due();
        // A file system that hangs holds up one thread, and the requests of one second.
        drop(timeout_at(check_start + CHECK_INTERVAL, self.0.sources.lock()).await);
        self.0.policy()
    }

    fn start_check_if_due(&self) -> Instant {
        let mut check_start = lock(&self.0.check_start);
        if check_start.elapsed() >= CHECK_INTERVAL
            && let Ok(mut sources) = Arc::clone(&self.0.sources).try_lock_owned()
        {
            *check_start = Instant::now();
            let (shared, log) = (Arc::clone(&self.0), tracing::dispatcher::get_default(Clone::clone));
            let check = move || shared.reload_if_changed(&mut sources);
            tokio::task::spawn_blocking(move || tracing::dispatcher::with_default(&log, check));
        }
        *check_start
    }

    /// Probes are always let through, as the kubelet has no password and restarts a pod that refuses it.
    pub(super) async fn admit(&self, policy: &Policy, peer: IpAddr, request: &Parts) -> Result<(), Refusal> {
        if is_probe(request.uri.path()) {
            return Ok(());
        }
        if !policy.users.is_empty() {
            let attempt = Attempt::new(&policy.users, peer, &request.headers).ok_or(Refusal::Unauthorized)?;
            if !self.0.passwords.remembers(&attempt) {
                policy.unproven_requests.take(peer, Instant::now()).then_some(()).ok_or(Refusal::TooManyRequests)?;
                self.0.passwords.check(attempt).await?;
            }
        }
        policy.served_requests.take(Instant::now()).then_some(()).ok_or(Refusal::TooManyRequests)
    }
}

impl fmt::Debug for WebConfig {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("WebConfig").field(&self.0.path).finish()
    }
}

impl Shared {
    fn policy(&self) -> Arc<Policy> {
        Arc::clone(&lock(&self.policy))
    }

    fn reload_if_changed(&self, sources: &mut Sources) {
        if !sources.refresh() {
            return;
        }
        let fit = |policy: Policy| if self.has_tokens { policy.beside_tokens(&self.path) } else { Ok(policy) };
        match Policy::reload(&self.path, sources).and_then(fit) {
            Ok(policy) => {
                let old = std::mem::replace(&mut *lock(&self.policy), Arc::new(policy));
                self.describe("reloaded the web config", &old.warnings);
            }
            Err(error) => tracing::error!(%error, "cannot reload the web config; keeping the last good one"),
        }
    }

    fn describe(&self, message: &str, known_warnings: &[String]) {
        let (policy, file) = (self.policy(), self.path.display());
        tracing::info!(%file, tls = policy.tls.is_some(), users = policy.users.len(), "{message}");
        for warning in policy.warnings.iter().filter(|warning| !known_warnings.contains(warning)) {
            tracing::warn!(%file, "{warning}");
        }
    }
}

/// Why a request is not answered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Refusal {
    Unauthorized,
    TooManyRequests,
}

impl Refusal {
    pub(super) fn reply(self) -> Reply {
        let (status, text, header, value) = match self {
            Self::Unauthorized => {
                (StatusCode::UNAUTHORIZED, "unauthorized\n", WWW_AUTHENTICATE, r#"Basic realm="Nodewise""#)
            }
            Self::TooManyRequests => (StatusCode::TOO_MANY_REQUESTS, "too many requests\n", RETRY_AFTER, "1"),
        };
        let mut reply = text_reply(status, text);
        reply.headers_mut().insert(header, HeaderValue::from_static(value));
        reply
    }
}
