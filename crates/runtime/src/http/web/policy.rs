//! What a web config file comes to, once it has been checked.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use hyper::HeaderMap;
use hyper::header::{HeaderName, HeaderValue};

use super::passwords::PasswordHash;
use super::schema::WebFile;
use super::sources::Sources;
use super::tls::Tls;
use crate::config::{ConfigError, Problem, child_key, parse_yaml};
use crate::http::{RateLimit, RateLimitByAddress};

/// The headers that may be set, and their values where only some are allowed.
const ALLOWED_HEADERS: [(&str, &[&str]); 5] = [
    ("Content-Security-Policy", &[]),
    ("Strict-Transport-Security", &[]),
    ("X-Content-Type-Options", &["nosniff"]),
    ("X-Frame-Options", &["deny", "sameorigin"]),
    ("X-XSS-Protection", &[]),
];

pub(in crate::http) struct Policy {
    pub(in crate::http) tls: Option<Arc<Tls>>,
    pub(in crate::http) headers: HeaderMap,
    pub(super) users: BTreeMap<String, PasswordHash>,
    pub(super) served_requests: RateLimit,
    /// Those with a password that has to be checked. Counted apart, or they could use up a scraper's turns.
    pub(super) unproven_requests: RateLimitByAddress,
    pub(super) warnings: Vec<String>,
}

impl Policy {
    pub(super) fn load(path: &Path, sources: &mut Sources) -> Result<Self, ConfigError> {
        let file = parse_yaml(path, &sources.read(path)?)?.value;
        Self::new(file, path.parent().unwrap_or(path), sources).map_err(|problem| problem.in_file(path))
    }

    /// As [`Policy::load`], but an empty file is taken for a write that failed, and not for a wish to let everyone in.
    pub(super) fn reload(path: &Path, sources: &mut Sources) -> Result<Self, ConfigError> {
        if parse_yaml::<Option<WebFile>>(path, &sources.read(path)?)?.value.is_none() {
            return Err(Problem::new("it is empty; write {} to turn every setting off").in_file(path));
        }
        Self::load(path, sources)
    }

    /// Checks that this suits a server whose routes need a token.
    pub(super) fn beside_tokens(mut self, path: &Path) -> Result<Self, ConfigError> {
        if !self.users.is_empty() {
            let cause = "passwords cannot be combined with tokens, as a request has one Authorization header";
            return Err(Problem::at_key("basic_auth_users", cause).in_file(path));
        }
        if self.tls.is_none() {
            self.warnings.push("tokens are asked for without TLS, so anyone on the way can read them".to_owned());
        }
        Ok(self)
    }

    fn new(file: WebFile, folder: &Path, sources: &mut Sources) -> Result<Self, Problem> {
        let mut warnings = Vec::new();
        let tls = Tls::new(&file.tls_server_config, folder, sources, &mut warnings)?.map(Arc::new);
        if file.http_server_config.http2 {
            warnings.push("http_server_config.http2: HTTP/2 is not supported; clients will use HTTP/1.1".to_owned());
        }
        let (interval, burst) = (file.rate_limit.interval.0, file.rate_limit.burst);
        if !interval.is_zero() && burst == 0 {
            warnings.push("rate_limit.burst: with 0, every request but the probes is refused".to_owned());
        }
        Ok(Self {
            tls,
            headers: file
                .http_server_config
                .headers
                .iter()
                .map(|(name, value)| header(name, value))
                .collect::<Result<_, _>>()?,
            users: file.basic_auth_users,
            served_requests: RateLimit::new(interval, burst),
            unproven_requests: RateLimitByAddress::new(interval, burst),
            warnings,
        })
    }
}

fn header(name: &str, value: &str) -> Result<(HeaderName, HeaderValue), Problem> {
    let problem = |cause: &str| Problem::at_key(&child_key("http_server_config.headers", name), cause);
    let Some((_, values)) = ALLOWED_HEADERS.iter().find(|(allowed, _)| allowed.eq_ignore_ascii_case(name)) else {
        let names = ALLOWED_HEADERS.map(|(name, _)| name).join(", ");
        return Err(problem(&format!("this header cannot be set; expected one of {names}")));
    };
    // A long policy is often written as a block of lines.
    let value = value.trim().replace(['\r', '\n'], " ");
    if !values.is_empty() && !values.iter().any(|allowed| allowed.eq_ignore_ascii_case(&value)) {
        return Err(problem(&format!("expected {}", values.join(" or "))));
    }
    name.parse().ok().zip(value.parse().ok()).ok_or_else(|| problem("a header cannot hold control characters"))
}
