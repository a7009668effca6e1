//! Bearer tokens, as RFC 6750 has them. The daemon says what a token is worth.

use std::net::IpAddr;
use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use hyper::header::{AUTHORIZATION, HeaderValue, RETRY_AFTER, WWW_AUTHENTICATE};
use hyper::{HeaderMap, StatusCode};

use super::routes::{Reply, text_reply};

/// A service account's token has about 1 KiB.
const MAX_TOKEN_BYTES: usize = 8 * 1024;
const CHALLENGE: &str = r#"Bearer realm="Nodewise""#;
const CHALLENGE_AGAIN: &str = r#"Bearer realm="Nodewise", error="invalid_token""#;

/// What a token is worth.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// The request is served.
    Allowed,
    /// The token is nobody's: 401.
    Invalid,
    /// Its owner is not let in: 403.
    Forbidden,
    /// There are too many tokens to check: 429.
    Busy,
    /// It cannot be checked now: 503.
    Unavailable,
}

#[derive(Clone)]
pub(super) struct TokenCheck(Arc<dyn Fn(IpAddr, String) -> BoxFuture<'static, Verdict> + Send + Sync>);

impl TokenCheck {
    pub(super) fn new<F: Future<Output = Verdict> + Send + 'static>(
        check: impl Fn(IpAddr, String) -> F + Send + Sync + 'static,
    ) -> Self {
        Self(Arc::new(move |peer, token| check(peer, token).boxed()))
    }

    pub(super) async fn refusal(&self, peer: IpAddr, headers: &HeaderMap) -> Option<Reply> {
        let Some(token) = token(headers) else {
            return Some(unauthorized("a bearer token is needed\n", CHALLENGE));
        };
        let verdict = if is_well_formed(token) { (self.0)(peer, token.to_owned()).await } else { Verdict::Invalid };
        match verdict {
            Verdict::Allowed => None,
            Verdict::Invalid => Some(unauthorized("the token is not valid\n", CHALLENGE_AGAIN)),
            Verdict::Forbidden => Some(text_reply(StatusCode::FORBIDDEN, "this account is not allowed\n")),
            Verdict::Busy => Some(try_later(StatusCode::TOO_MANY_REQUESTS, "too many tokens to check\n")),
            Verdict::Unavailable => {
                Some(try_later(StatusCode::SERVICE_UNAVAILABLE, "cannot check the token; the log says why\n"))
            }
        }
    }
}

fn token(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("Bearer").then(|| token.trim())
}

fn is_well_formed(token: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-._~+/=".contains(&byte);
    (1..=MAX_TOKEN_BYTES).contains(&token.len()) && token.bytes().all(is_allowed)
}

fn unauthorized(text: &'static str, challenge: &'static str) -> Reply {
    let mut reply = text_reply(StatusCode::UNAUTHORIZED, text);
    reply.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static(challenge));
    reply
}

fn try_later(status: StatusCode, text: &'static str) -> Reply {
    let mut reply = text_reply(status, text);
    reply.headers_mut().insert(RETRY_AFTER, HeaderValue::from_static("2"));
    reply
}
