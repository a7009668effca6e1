//! A test double of YurtHub, for the tests that convert nodes. It is not in the image, and is no use outside them.
//!
//! It relays bytes and nothing more: it has no cache, and asks for no certificate.

mod upstream;

use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

use crate::upstream::Upstream;

const HELP: &str = "\
A test double of YurtHub. It passes plain HTTP on 127.0.0.1:10261 through to the API server, with the kubelet's
certificate, and serves /v1/healthz and /v1/readyz on 127.0.0.1:10267.

  --server-addr=URL        the API server
  --bootstrap-file=PATH    a kubeconfig with the CA and a client certificate
  --double-fault=FAULT     never-ready, exit, or drop-traffic (ready, but it relays nothing)

Other flags are ignored.";

const PROXY_PORT: u16 = 10261;
const HEALTH_PORT: u16 = 10267;
const NEVER_READY: &str = "the test double was told never to get ready";

#[derive(Clone, Copy, PartialEq)]
enum Fault {
    NeverReady,
    DropTraffic,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let flags: BTreeMap<_, _> = arguments.iter().map(|flag| flag.split_once('=').unwrap_or((flag, ""))).collect();
    if flags.contains_key("--help") || flags.contains_key("-h") {
        println!("{HELP}");
        return Ok(());
    }
    eprintln!("this is a test double, and not YurtHub");
    let fault = match flags.get("--double-fault").copied() {
        None => None,
        Some("never-ready") => Some(Fault::NeverReady),
        Some("drop-traffic") => Some(Fault::DropTraffic),
        Some("exit") => bail!("the test double was told to exit"),
        Some(other) => bail!("--double-fault: there is no fault {other:?}"),
    };
    if fault == Some(Fault::NeverReady) {
        eprintln!("{NEVER_READY}");
    }

    let required = |name| flags.get(name).copied().with_context(|| format!("{name} is required"));
    let upstream = Arc::new(Upstream::new(required("--server-addr")?, required("--bootstrap-file")?.as_ref())?);
    let (proxy, health) = (listen(PROXY_PORT).await?, listen(HEALTH_PORT).await?);
    loop {
        tokio::select! {
            accepted = proxy.accept() => {
                let (client, upstream) = (accepted?.0, upstream.clone());
                if fault.is_none() {
                    spawn(async move { upstream.relay(client).await });
                }
            }
            accepted = health.accept() => spawn(answer_probe(accepted?.0, fault)),
        }
    }
}

async fn listen(port: u16) -> Result<TcpListener> {
    TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await.with_context(|| format!("cannot listen on port {port}"))
}

fn spawn(connection: impl Future<Output = Result<()>> + Send + 'static) {
    tokio::spawn(async {
        if let Err(error) = connection.await {
            eprintln!("{error:#}");
        }
    });
}

async fn answer_probe(mut client: TcpStream, fault: Option<Fault>) -> Result<()> {
    let mut lines = BufReader::new((&mut client).take(1 << 16)).lines();
    let request = lines.next_line().await?.unwrap_or_default();
    // To close with headers unread would reset the connection.
    while lines.next_line().await?.is_some_and(|header| !header.is_empty()) {}
    let (status, body) = match request.split(' ').nth(1) {
        Some("/v1/readyz") if fault == Some(Fault::NeverReady) => ("500 Internal Server Error", NEVER_READY),
        Some("/v1/healthz" | "/v1/readyz") => ("200 OK", "OK"),
        _ => ("404 Not Found", "not found"),
    };
    let answer = format!("HTTP/1.1 {status}\r\nContent-Length: {}\r\nConnection: close\r\n\r\n{body}", body.len());
    Ok(client.write_all(answer.as_bytes()).await?)
}
