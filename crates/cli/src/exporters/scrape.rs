//! Asking the exporters for their metrics.

use std::io::Write;
use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use flate2::write::GzDecoder;
use futures::{StreamExt, stream};
use http_body_util::{BodyExt, Limited};
use hyper::body::{Body, Bytes};
use hyper::header::{ACCEPT_ENCODING, AUTHORIZATION, CONTENT_ENCODING, HOST};
use hyper::{Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use k8s_openapi::api::core::v1::Pod;
use kube::api::Portforwarder;
use kube::client::Body as KubeBody;
use kube::{Api, Client};
use nodewise_runtime::cluster::{CallError, call};
use serde_json::Value;

use super::credentials::Keyring;
use super::pods::Protected;
use super::samples::Parser;
use super::{Access, Exporter, Sample};
use crate::cluster::Connection;
use crate::output::Progress;

const MAX_REFUSAL_BYTES: usize = 16 << 10;

pub struct Scraper {
    client: Client,
    keyring: Keyring,
    timeout: Duration,
}

/// A port-forward runs on a task of its own, which would outlive a scrape that is given up.
struct Tunnel(Portforwarder);

impl Drop for Tunnel {
    fn drop(&mut self) {
        self.0.abort();
    }
}

impl Scraper {
    pub const CONCURRENCY: usize = 64;

    pub async fn new(connection: &Connection, access: &Access) -> anyhow::Result<Self> {
        let keyring = Keyring::new(access)?;
        // The proxy answers 503 for a pod that is down. Retries would turn that into a timeout without a cause.
        Ok(Self { client: connection.client_without_retries().await?, keyring, timeout: access.timeout })
    }

    /// For each exporter, in order: what `digest` makes of its samples of the wanted metrics, or why it gave none.
    pub async fn scrape_all<T>(
        &self,
        exporters: &[Exporter],
        wanted: &[&'static str],
        digest: impl Fn(Vec<Sample>) -> T,
    ) -> Vec<Result<T, String>> {
        let (progress, mut answers) = (Progress::new("Asking the exporters"), Vec::new());
        let ask = async |(index, exporter)| (index, self.scrape(exporter, wanted).await);
        // Only so many of those that are not ready are asked, all at once. A lost zone then costs one timeout.
        let (ready, mut doubtful): (Vec<_>, Vec<_>) = exporters.iter().enumerate().partition(|(_, each)| each.is_ready);
        let skipped = doubtful.split_off(doubtful.len().min(Self::CONCURRENCY));
        answers.extend(skipped.into_iter().map(|(index, _)| (index, Err("its exporter is not ready".to_owned()))));
        let lanes = [ready, doubtful].map(|lane| stream::iter(lane).map(&ask).buffer_unordered(Self::CONCURRENCY));
        let mut arriving = stream::select_all(lanes.map(Box::pin));
        while let Some((index, answer)) = arriving.next().await {
            answers.push((index, answer.map(&digest)));
            progress.advance(1, Some(exporters.len() - answers.len()));
        }
        answers.sort_by_key(|(index, _)| *index);
        answers.into_iter().map(|(_, answer)| answer).collect()
    }

    pub async fn scrape(&self, exporter: &Exporter, wanted: &[&'static str]) -> Result<Vec<Sample>, String> {
        let Exporter { namespace, pod, .. } = exporter;
        if let Some(trouble) = &exporter.trouble {
            return Err(format!(
                "its exporter is in the state {trouble}; see `kubectl describe pod -n {namespace} {pod}`"
            ));
        }
        let asking = async {
            match &exporter.protected {
                Some(resource) => self.through_tunnel(exporter, resource, wanted).await,
                None => self.through_proxy(exporter, wanted).await,
            }
        };
        match tokio::time::timeout(self.timeout, Box::pin(asking)).await {
            Ok(answer) => answer.map_err(|error| format!("{error:#}")),
            Err(_) => Err(format!("no answer within {:?}; check the node, or raise --timeout", self.timeout)),
        }
    }

    async fn through_proxy(&self, exporter: &Exporter, wanted: &[&'static str]) -> anyhow::Result<Vec<Sample>> {
        let Exporter { namespace, pod, port, .. } = exporter;
        let get = async |scheme: &str| {
            let request =
                Request::get(format!("/api/v1/namespaces/{namespace}/pods/{scheme}{pod}:{port}/proxy/metrics"));
            anyhow::Ok(call(self.client.send(request.header(ACCEPT_ENCODING, "gzip").body(KubeBody::empty())?)).await?)
        };
        let mut response = get("").await?;
        // The pod does not show that a web config has turned TLS on.
        if response.status() == StatusCode::BAD_REQUEST {
            response = get("https:").await?;
        }
        read(
            response,
            wanted,
            "the exporter wants a password or a token, which the API server's proxy does not pass on",
        )
        .await
    }

    /// The proxy would drop the token.
    async fn through_tunnel(
        &self,
        exporter: &Exporter,
        resource: &Protected,
        wanted: &[&'static str],
    ) -> anyhow::Result<Vec<Sample>> {
        let Exporter { namespace, pod, port, .. } = exporter;
        let credentials = self.keyring.get(&self.client, resource).await?;
        let pods = Api::<Pod>::namespaced(self.client.clone(), namespace);
        let mut tunnel =
            Tunnel(call(pods.portforward(pod, &[*port])).await.map_err(|error| no_tunnel(&error, namespace))?);
        let (stream, host) = (tunnel.0.take_stream(*port).context("the port was not forwarded")?, resource.host_name());
        let stream = credentials.tls.connect(host.clone().try_into()?, stream).await.map_err(|error| {
            if matches!(error.get_ref(), Some(cause) if cause.is::<rustls::Error>()) {
                anyhow!("cannot trust {host}: {error}; pass its certificate authority with --exporter-ca FILE")
            } else {
                anyhow!("the exporter does not take connections on port {port}: {error}")
            }
        })?;

        let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
        let request = Request::get("/metrics").header(HOST, host).header(ACCEPT_ENCODING, "gzip");
        let request = request.header(AUTHORIZATION, credentials.authorization).body(KubeBody::empty())?;
        let asking = async {
            let refused = "the exporter refuses the token; it must be a valid one, of an account in allowedSANames";
            read(sender.send_request(request).await?, wanted, refused).await
        };
        // If the connection fails, the request says why.
        let driving = async {
            connection.await.ok();
            std::future::pending().await
        };
        tokio::select! { answer = asking => answer, never = driving => never }
    }
}

fn no_tunnel(error: &CallError, namespace: &str) -> anyhow::Error {
    // kube gives the status of a refused upgrade only as text.
    if error.is_forbidden() || error.to_string().contains("403") {
        anyhow!("you need the rights to get and create pods/portforward in the namespace {namespace}")
    } else {
        anyhow!("cannot forward a port to the exporter: {error}")
    }
}

async fn read<B>(response: Response<B>, wanted: &[&'static str], if_refused: &str) -> anyhow::Result<Vec<Sample>>
where
    B: Body<Data = Bytes, Error: std::error::Error + Send + Sync + 'static> + Unpin,
{
    let (head, mut body) = response.into_parts();
    if !head.status.is_success() {
        let text = Limited::new(body, MAX_REFUSAL_BYTES).collect().await.map(http_body_util::Collected::to_bytes);
        bail!(refusal(head.status, &text.unwrap_or_default(), if_refused));
    }
    let mut copy = async |into: &mut dyn Write| {
        while let Some(frame) = body.frame().await {
            into.write_all(frame?.data_ref().map_or(&[], |data| data))?;
        }
        anyhow::Ok(())
    };
    let parsing = async {
        let mut parser = Parser::new(wanted);
        if head.headers.get(CONTENT_ENCODING).is_some_and(|encoding| encoding == "gzip") {
            let mut decoder = GzDecoder::new(&mut parser);
            copy(&mut decoder).await?;
            decoder.finish()?;
        } else {
            copy(&mut parser).await?;
        }
        anyhow::Ok(parser.finish()?)
    };
    parsing.await.context("cannot read the metrics")
}

/// The API server explains itself in a Status, and the exporter in a line of text.
fn refusal(status: StatusCode, body: &[u8], if_refused: &str) -> String {
    let of_api_server = serde_json::from_slice::<Value>(body).ok();
    match of_api_server.as_ref().and_then(|answer| answer["message"].as_str()) {
        // Without the pod's name, all nodes have the same cause, which is then told once.
        Some(message) => message.split_once(" is forbidden: ").map_or(message, |(_, cause)| cause).to_owned(),
        None if matches!(status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) => if_refused.to_owned(),
        None => {
            let line: String =
                String::from_utf8_lossy(body).chars().take_while(|next| *next != '\n').take(200).collect();
            format!("the exporter answers {status}: {line}")
        }
    }
}
