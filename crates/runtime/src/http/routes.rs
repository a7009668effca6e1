//! What each path answers.

use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use bytes::Bytes;
use futures::FutureExt;
use futures::future::BoxFuture;
use http_body_util::Full;
use hyper::header::{ALLOW, CONTENT_ENCODING, CONTENT_TYPE, HeaderValue, VARY};
use hyper::http::request::Parts;
use hyper::{HeaderMap, Method, Response, StatusCode};
use tokio::time::timeout;

use super::bearer::{TokenCheck, Verdict};
use super::body::{Representation, gzip};
use super::in_flight::{Cutoff, InFlight};
use super::negotiate;
use crate::metrics::Format;

/// The longest wait for the daemon's metrics.
const SAMPLE_DEADLINE: Duration = Duration::from_secs(30);

const TEXT: &str = "text/plain; charset=utf-8";
const METRICS: &str = "text/plain; version=0.0.4; charset=utf-8";
const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
const HTML: &str = "text/html; charset=utf-8";

pub(super) type Reply = Response<Full<Bytes>>;

/// Whether the daemon is doing its job yet. `/readyz` reports it.
#[derive(Clone, Debug, Default)]
pub struct Readiness(Arc<AtomicBool>);

impl Readiness {
    /// Marks the daemon ready.
    pub fn set_ready(&self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

/// What the server answers with.
#[derive(Clone)]
pub struct Routes {
    readiness: Readiness,
    is_healthy: Arc<dyn Fn() -> bool + Send + Sync>,
    metrics: Option<MetricsRoute>,
    token_check: Option<TokenCheck>,
}

impl Routes {
    /// `metrics` gives the body of `/metrics` as Prometheus text. It runs on the server's thread, so it must not wait
    /// for I/O, and its body must be small.
    pub fn new(readiness: Readiness, metrics: impl Fn() -> Bytes + Send + Sync + 'static) -> Self {
        let body = move |wanted: Representation| if wanted.is_gzipped { gzip(&metrics()) } else { metrics() };
        let metrics = MetricsRoute::new(|_| Format::Text, move |wanted| std::future::ready(body(wanted)));
        Self { metrics: Some(metrics), ..Self::without_metrics(readiness) }
    }

    /// For a daemon that can write both formats, and may have to wait for a fresh sample.
    ///
    /// `metrics` does the compressing, as with a [`BodyWriter`](super::BodyWriter). While it returns clones of one
    /// [`Bytes`], scrapes count as holding one body. The future is dropped if its client is, and after 30 s.
    pub fn negotiated<F: Future<Output = Bytes> + Send + 'static>(
        readiness: Readiness,
        metrics: impl Fn(Representation) -> F + Send + Sync + 'static,
    ) -> Self {
        Self { metrics: Some(MetricsRoute::new(negotiate::format, metrics)), ..Self::without_metrics(readiness) }
    }

    /// Only the probes: `/metrics` is not found.
    pub fn without_metrics(readiness: Readiness) -> Self {
        Self { readiness, is_healthy: Arc::new(|| true), metrics: None, token_check: None }
    }

    /// Makes every route fail while `is_healthy` says no, so that stale numbers do not pass for fresh ones.
    #[must_use]
    pub fn with_health(self, is_healthy: impl Fn() -> bool + Send + Sync + 'static) -> Self {
        Self { is_healthy: Arc::new(is_healthy), ..self }
    }

    /// Makes every route but the probes need a bearer token that `check` allows. It gets the client's address and a
    /// token of at most 8 KiB, and must have a deadline of its own.
    #[must_use]
    pub fn with_token_check<F: Future<Output = Verdict> + Send + 'static>(
        self,
        check: impl Fn(IpAddr, String) -> F + Send + Sync + 'static,
    ) -> Self {
        Self { token_check: Some(TokenCheck::new(check)), ..self }
    }

    /// The reply to a request that lacks the token that it needs.
    pub(super) async fn refusal(&self, peer: IpAddr, request: &Parts) -> Option<Reply> {
        self.token_check.as_ref().filter(|_| !is_probe(request.uri.path()))?.refusal(peer, &request.headers).await
    }

    pub(super) fn has_metrics(&self) -> bool {
        self.metrics.is_some()
    }

    pub(super) async fn answer(&self, request: &Parts, cutoff: &Cutoff) -> Reply {
        if request.method != Method::GET && request.method != Method::HEAD {
            let mut refusal = text_reply(StatusCode::METHOD_NOT_ALLOWED, "only GET and HEAD are served\n");
            refusal.headers_mut().insert(ALLOW, HeaderValue::from_static("GET, HEAD"));
            return refusal;
        }
        match (request.uri.path(), &self.metrics) {
            _ if !(self.is_healthy)() => text_reply(StatusCode::SERVICE_UNAVAILABLE, "stalled\n"),
            ("/metrics", Some(metrics)) => metrics.answer(&request.headers, cutoff).await,
            ("/readyz", _) if !self.readiness.0.load(Ordering::Relaxed) => {
                text_reply(StatusCode::SERVICE_UNAVAILABLE, "not ready; the log says why\n")
            }
            (path, _) if is_probe(path) => text_reply(StatusCode::OK, "ok"),
            ("/", _) => reply(StatusCode::OK, HTML, self.index()),
            _ => text_reply(StatusCode::NOT_FOUND, "not found\n"),
        }
    }

    fn index(&self) -> String {
        let metrics = if self.has_metrics() { "<li><a href=metrics>metrics</a>" } else { "" };
        format!(
            "<!doctype html><title>Nodewise</title><h1>Nodewise</h1><ul>{metrics}\
             <li><a href=healthz>healthz</a><li><a href=readyz>readyz</a></ul>\n"
        )
    }
}

pub(super) fn is_probe(path: &str) -> bool {
    matches!(path, "/healthz" | "/readyz")
}

#[derive(Clone)]
struct MetricsRoute {
    choose_format: fn(&HeaderMap) -> Format,
    body: Arc<dyn Fn(Representation) -> BoxFuture<'static, Bytes> + Send + Sync>,
    /// Of each format, the plain bodies and the gzipped ones.
    text: [InFlight; 2],
    open_metrics: [InFlight; 2],
}

impl MetricsRoute {
    fn new<F: Future<Output = Bytes> + Send + 'static>(
        choose_format: fn(&HeaderMap) -> Format,
        body: impl Fn(Representation) -> F + Send + Sync + 'static,
    ) -> Self {
        let body = Arc::new(move |wanted| body(wanted).boxed());
        Self { choose_format, body, text: Default::default(), open_metrics: Default::default() }
    }

    async fn answer(&self, headers: &HeaderMap, cutoff: &Cutoff) -> Reply {
        let (format, is_gzipped) = ((self.choose_format)(headers), negotiate::wants_gzip(headers));
        let (content_type, in_flight) = match format {
            Format::Text => (METRICS, &self.text),
            Format::OpenMetrics => (OPEN_METRICS, &self.open_metrics),
        };
        let Ok(body) = timeout(SAMPLE_DEADLINE, (self.body)(Representation { format, is_gzipped })).await else {
            return text_reply(StatusCode::SERVICE_UNAVAILABLE, "no sample came in time\n");
        };
        let hold = in_flight[usize::from(is_gzipped)].hold(body, cutoff);
        let mut answer = reply(StatusCode::OK, content_type, hold.until_sent());
        answer.headers_mut().insert(VARY, HeaderValue::from_static("Accept, Accept-Encoding"));
        if is_gzipped {
            answer.headers_mut().insert(CONTENT_ENCODING, HeaderValue::from_static("gzip"));
        }
        answer
    }
}

pub(super) fn text_reply(status: StatusCode, text: &'static str) -> Reply {
    reply(status, TEXT, text)
}

fn reply(status: StatusCode, content_type: &'static str, body: impl Into<Bytes>) -> Reply {
    let mut response = Response::new(Full::new(body.into()));
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_sample_that_never_comes_fails_the_scrape() {
        let routes = Routes::negotiated(Readiness::default(), |_| std::future::pending());
        let (request, ()) = hyper::Request::get("/metrics").body(()).unwrap().into_parts();
        assert_eq!(routes.answer(&request, &Cutoff::default()).await.status(), StatusCode::SERVICE_UNAVAILABLE);
    }
}
