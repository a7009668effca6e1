//! The HTTP server: `/metrics`, `/healthz` and `/readyz`.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::Context;
use bytes::Bytes;
use http_body_util::Full;
use hyper::header::{ALLOW, CONTENT_TYPE, HeaderValue};
use hyper::server::conn::http1;
use hyper::{Method, Response, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

use crate::flags::ListenAddress;

/// Past this the oldest connection is closed, so that idle clients cannot lock the kubelet's probes out.
const MAX_CONNECTIONS: usize = 64;
const MAX_REQUEST_BYTES: usize = 32 * 1024;
/// The time to send a request's head. It includes the wait on a kept connection, so it outlasts a scrape interval.
const REQUEST_DEADLINE: Duration = Duration::from_secs(90);
/// A connection is then asked to close, and gets [`REQUEST_DEADLINE`] more to take its last reply.
const CONNECTION_LIFETIME: Duration = Duration::from_mins(10);

const TEXT: &str = "text/plain; charset=utf-8";
const METRICS: &str = "text/plain; version=0.0.4; charset=utf-8";
const HTML: &str = "text/html; charset=utf-8";
const INDEX: &str = "<!doctype html><title>Nodewise</title><h1>Nodewise</h1><ul><li><a href=metrics>metrics</a>\
                     <li><a href=healthz>healthz</a><li><a href=readyz>readyz</a></ul>\n";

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
    metrics: Arc<dyn Fn() -> Bytes + Send + Sync>,
}

impl Routes {
    /// `metrics` gives the body of `/metrics`. It runs on the server's thread, so it must not wait for I/O.
    pub fn new(readiness: Readiness, metrics: impl Fn() -> Bytes + Send + Sync + 'static) -> Self {
        Self { readiness, is_healthy: Arc::new(|| true), metrics: Arc::new(metrics) }
    }

    /// Makes every route fail while `is_healthy` says no, so that stale numbers do not pass for fresh ones.
    #[must_use]
    pub fn with_health(self, is_healthy: impl Fn() -> bool + Send + Sync + 'static) -> Self {
        Self { is_healthy: Arc::new(is_healthy), ..self }
    }

    fn answer(&self, method: &Method, path: &str) -> Response<Full<Bytes>> {
        if method != Method::GET && method != Method::HEAD {
            let mut refusal = reply(StatusCode::METHOD_NOT_ALLOWED, TEXT, "only GET and HEAD are served\n");
            refusal.headers_mut().insert(ALLOW, HeaderValue::from_static("GET, HEAD"));
            return refusal;
        }
        match path {
            _ if !(self.is_healthy)() => reply(StatusCode::SERVICE_UNAVAILABLE, TEXT, "stalled\n"),
            "/metrics" => reply(StatusCode::OK, METRICS, (self.metrics)()),
            "/readyz" if !self.readiness.0.load(Ordering::Relaxed) => {
                reply(StatusCode::SERVICE_UNAVAILABLE, TEXT, "not ready; the log says why\n")
            }
            "/healthz" | "/readyz" => reply(StatusCode::OK, TEXT, "ok"),
            "/" => reply(StatusCode::OK, HTML, INDEX),
            _ => reply(StatusCode::NOT_FOUND, TEXT, "not found\n"),
        }
    }
}

fn reply(status: StatusCode, content_type: &'static str, body: impl Into<Bytes>) -> Response<Full<Bytes>> {
    let mut response = Response::new(Full::new(body.into()));
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}

/// A bound socket. Clients that connect before [`Server::spawn`] wait for their answer.
pub struct Server {
    listener: TcpListener,
    address: SocketAddr,
}

impl Server {
    /// Binds the address. With no host it takes IPv6 and IPv4, or IPv4 alone where there is no IPv6.
    pub async fn bind(wanted: &ListenAddress) -> anyhow::Result<Self> {
        let bound = async {
            let listener = match &wanted.host {
                Some(host) => TcpListener::bind((host.as_str(), wanted.port)).await?,
                None => bind_every_interface(wanted.port).await?,
            };
            io::Result::Ok(Self { address: listener.local_addr()?, listener })
        };
        bound.await.with_context(|| format!("cannot listen on {wanted}"))
    }

    /// The address, with the port that the kernel chose if it was 0.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Serves in the background for the rest of the process's life.
    pub fn spawn(self, routes: Routes) {
        tracing::info!(address = %self.address, "serving /metrics, /healthz and /readyz");
        tokio::spawn(self.accept_forever(routes));
    }

    async fn accept_forever(self, routes: Routes) {
        let mut connections = VecDeque::<JoinHandle<()>>::new();
        loop {
            match self.listener.accept().await {
                Ok((stream, _)) => {
                    connections.retain(|connection| !connection.is_finished());
                    if connections.len() >= MAX_CONNECTIONS
                        && let Some(oldest) = connections.pop_front()
                    {
                        oldest.abort();
                    }
                    connections.push_back(tokio::spawn(serve_connection(stream, routes.clone())));
                }
                Err(error) => {
                    tracing::warn!(%error, "cannot accept a connection");
                    sleep(Duration::from_secs(1)).await;
                }
            }
        }
    }
}

async fn bind_every_interface(port: u16) -> io::Result<TcpListener> {
    match TcpListener::bind((Ipv6Addr::UNSPECIFIED, port)).await {
        Err(error) if error.kind() != io::ErrorKind::AddrInUse => {
            TcpListener::bind((Ipv4Addr::UNSPECIFIED, port)).await
        }
        result => result,
    }
}

async fn serve_connection(stream: TcpStream, routes: Routes) {
    let service = hyper::service::service_fn(|request| {
        std::future::ready(Ok::<_, Infallible>(routes.answer(request.method(), request.uri().path())))
    });
    let mut connection = pin!(
        http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(REQUEST_DEADLINE)
            .max_buf_size(MAX_REQUEST_BYTES)
            .half_close(true)
            .serve_connection(TokioIo::new(stream), service)
    );
    if timeout(CONNECTION_LIFETIME, connection.as_mut()).await.is_err() {
        connection.as_mut().graceful_shutdown();
        // However it ends, there is nobody left to tell.
        let _ = timeout(REQUEST_DEADLINE, connection).await;
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    use super::*;

    async fn start() -> (SocketAddr, Readiness) {
        let server = Server::bind(&"127.0.0.1:0".parse().unwrap()).await.unwrap();
        let (address, readiness) = (server.address(), Readiness::default());
        server.spawn(Routes::new(readiness.clone(), || Bytes::from("up 1\n")));
        (address, readiness)
    }

    async fn ask(address: SocketAddr, request: &str) -> String {
        let mut stream = TcpStream::connect(address).await.unwrap();
        stream.write_all(format!("{request} HTTP/1.0\r\n\r\n").as_bytes()).await.unwrap();
        let mut response = String::new();
        stream.read_to_string(&mut response).await.unwrap();
        response
    }

    #[tokio::test]
    async fn routes_answer_and_readiness_follows_the_daemon() {
        let (address, readiness) = start().await;
        for (request, status) in
            [("GET /healthz", 200), ("GET /readyz", 503), ("GET /", 200), ("GET /other", 404), ("POST /metrics", 405)]
        {
            assert!(ask(address, request).await.starts_with(&format!("HTTP/1.0 {status}")), "{request}");
        }
        assert!(ask(address, "GET /metrics?x=1").await.ends_with("\r\n\r\nup 1\n"));
        readiness.set_ready();
        assert!(ask(address, "GET /readyz").await.starts_with("HTTP/1.0 200"));
    }

    #[tokio::test]
    async fn idle_clients_are_dropped_to_let_a_probe_in() {
        let (address, _) = start().await;
        let mut idle = Vec::new();
        for _ in 0..MAX_CONNECTIONS {
            idle.push(TcpStream::connect(address).await.unwrap());
        }
        assert!(ask(address, "GET /healthz").await.ends_with("ok"));
        let closed = timeout(Duration::from_secs(5), idle[0].read(&mut [0])).await;
        assert_eq!(closed.unwrap().unwrap(), 0);
    }

    #[tokio::test]
    async fn a_taken_port_is_named() {
        let (address, _) = start().await;
        let error = Server::bind(&address.to_string().parse().unwrap()).await.err().unwrap();
        assert_eq!(error.to_string(), format!("cannot listen on {address}"));
    }
}
