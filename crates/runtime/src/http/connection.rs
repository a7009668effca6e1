//! One client, from its handshake to its last reply.

use std::io;
use std::net::IpAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use hyper::body::Incoming;
use hyper::http::request::Parts;
use hyper::server::conn::http1;
use hyper::{Request, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;

use super::admission::Activity;
use super::in_flight::Cutoff;
use super::routes::Reply;
use super::web::{Refusal, Terms};
use super::write_deadline::{REPLY_DEADLINE, WriteDeadline};
use super::{Routes, WebConfig};

const MAX_REQUEST_BYTES: usize = 32 * 1024;
pub(super) const HANDSHAKE_DEADLINE: Duration = Duration::from_secs(10);
/// The time to send a request's head. It includes the wait on a kept connection, so it outlasts a scrape interval.
const REQUEST_DEADLINE: Duration = Duration::from_secs(90);
/// A connection is then asked to close, and gets [`REQUEST_DEADLINE`] more to take its last reply.
const CONNECTION_LIFETIME: Duration = Duration::from_mins(10);

const USE_HTTPS: &[u8] = b"HTTP/1.0 400 Bad Request\r\nContent-Length: 23\r\n\r\nthis port speaks HTTPS\n";

pub(super) struct Connection {
    pub(super) peer: IpAddr,
    pub(super) activity: Activity,
    pub(super) cutoff: Cutoff,
    pub(super) routes: Routes,
    pub(super) web: Option<WebConfig>,
}

impl Connection {
    pub(super) async fn serve(self, stream: TcpStream) {
        let ended = tokio::select! {
            ended = self.try_serve(stream) => ended,
            () = self.cutoff.reached() => Err(io::Error::other("its reply holds a body that is too old")),
        };
        // Only at debug level: anyone who can connect could fill the log.
        if let Err(error) = ended {
            tracing::debug!(peer = %self.peer, %error, "dropped a connection");
        }
    }

    async fn try_serve(&self, stream: TcpStream) -> io::Result<()> {
        tune(&stream);
        let tls = match &self.web {
            Some(web) => web.current().await.tls.clone(),
            None => None,
        };
        let Some(tls) = tls else { return self.speak_http(stream, None).await };
        let stream = timeout(HANDSHAKE_DEADLINE, Box::pin(shake_hands(stream, Arc::clone(&tls.config)))).await??;
        self.speak_http(Box::new(stream), Some(&tls.terms)).await
    }

    async fn speak_http(&self, stream: impl AsyncRead + AsyncWrite + Unpin, terms: Option<&Terms>) -> io::Result<()> {
        let stream = TokioIo::new(WriteDeadline::new(stream, self.activity.clone()));
        let mut connection = pin!(
            http1::Builder::new()
                .timer(TokioTimer::new())
                .header_read_timeout(REQUEST_DEADLINE)
                .max_buf_size(MAX_REQUEST_BYTES)
                .half_close(true)
                .serve_connection(stream, service_fn(|request| self.answer(request, terms)))
        );
        let ended = if let Ok(ended) = timeout(CONNECTION_LIFETIME, connection.as_mut()).await {
            ended
        } else {
            connection.as_mut().graceful_shutdown();
            timeout(REQUEST_DEADLINE, connection).await?
        };
        ended.map_err(io::Error::other)
    }

    async fn answer(&self, request: Request<Incoming>, terms: Option<&Terms>) -> io::Result<Reply> {
        self.activity.mark_replying();
        let (request, _) = request.into_parts();
        let Some(web) = &self.web else { return Ok(self.reply(&request, async { None }).await) };
        let policy = web.current().await;
        if policy.tls.as_ref().map(|tls| &tls.terms) != terms {
            // Clients take a kept connection that closes unanswered as a cue to try again on a new one.
            return Err(io::Error::other("the TLS settings changed since the handshake"));
        }
        let refusal = async { web.admit(&policy, self.peer, &request).await.err().map(Refusal::reply) };
        let mut reply = self.reply(&request, refusal).await;
        reply.headers_mut().extend(policy.headers.clone());
        Ok(reply)
    }

    /// The token goes first, so that a request without one uses none of the web config's rate limit.
    async fn reply(&self, request: &Parts, web_refusal: impl Future<Output = Option<Reply>>) -> Reply {
        if let Some(refusal) = self.routes.refusal(self.peer, request).await {
            return refusal;
        }
        match web_refusal.await {
            Some(refusal) => refusal,
            None => self.routes.answer(request, &self.cutoff).await,
        }
    }
}

/// Both options only save time or memory, so a kernel that lacks one can do without.
fn tune(stream: &TcpStream) {
    let _ = stream.set_nodelay(true);
    // Makes the kernel give up its own copy of an unread reply, which would outlive the socket by minutes.
    let milliseconds = REPLY_DEADLINE.as_millis().try_into().unwrap_or(u32::MAX);
    let _ = rustix::net::sockopt::set_tcp_user_timeout(stream, milliseconds);
}

async fn shake_hands(mut stream: TcpStream, config: Arc<rustls::ServerConfig>) -> io::Result<TlsStream<TcpStream>> {
    let mut first = [0];
    stream.peek(&mut first).await?;
    // An HTTP method starts with a letter, and a TLS record does not.
    if first[0].is_ascii_uppercase() {
        stream.write_all(USE_HTTPS).await?;
        stream.shutdown().await?;
        // Closing with the request unread would reset the connection, and lose the hint.
        tokio::io::copy(&mut stream.take(MAX_REQUEST_BYTES as u64), &mut tokio::io::sink()).await?;
        return Err(io::Error::other("the client does not speak TLS"));
    }
    TlsAcceptor::from(config).accept(stream).await
}
