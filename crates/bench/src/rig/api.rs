//! The API server, as its administrator.

use std::io::{BufRead, BufReader};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::de::DeserializeOwned;
use serde_json::Value;
use ureq::Agent;
use ureq::http::Request;
use ureq::tls::{Certificate, ClientCert, PrivateKey, RootCerts, TlsConfig};

use super::Page;

const DEADLINE: Duration = Duration::from_mins(10);
const WRITERS: usize = 6;

#[derive(Clone)]
pub struct Api {
    agent: Agent,
    server: String,
}

impl Api {
    pub fn new(kubeconfig: &Value) -> anyhow::Result<Self> {
        let (cluster, user) = (&kubeconfig["clusters"][0]["cluster"], &kubeconfig["users"][0]["user"]);
        let pem = |text: &Value| BASE64_STANDARD.decode(text.as_str().unwrap_or_default());
        let certificate = Certificate::from_pem(&pem(&user["client-certificate-data"])?)?;
        let key = PrivateKey::from_pem(&pem(&user["client-key-data"])?)?;
        #[expect(deprecated, reason = "ring is the workspace's one provider")]
        let tls = TlsConfig::builder()
            .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()))
            .root_certs(RootCerts::from([Certificate::from_pem(&pem(&cluster["certificate-authority-data"])?)?]))
            .client_cert(Some(ClientCert::new_with_certs(&[certificate], key)));
        let config = Agent::config_builder()
            .tls_config(tls.build())
            .proxy(None)
            .http_status_as_error(false)
            .max_idle_connections_per_host(WRITERS)
            .timeout_global(Some(DEADLINE));
        let server = cluster["server"].as_str().context("the kubeconfig names no server")?.to_owned();
        Ok(Self { agent: config.build().new_agent(), server })
    }

    fn open(&self, method: &str, path: &str, body: &str) -> anyhow::Result<impl BufRead + use<>> {
        let kind = if method == "PATCH" { "application/merge-patch+json" } else { "application/json" };
        let request = Request::builder().method(method).uri(format!("{}{path}", self.server));
        let mut answer = self.agent.run(request.header("Content-Type", kind).body(body)?)?;
        ensure!(answer.status().is_success(), "{method} {path}: {}", answer.body_mut().read_to_string()?);
        Ok(BufReader::new(answer.into_body().into_reader()))
    }

    fn send(&self, method: &str, path: &str, body: &str) -> anyhow::Result<String> {
        Ok(std::io::read_to_string(self.open(method, path, body)?)?)
    }

    pub fn get<T: DeserializeOwned>(&self, path: &str) -> anyhow::Result<T> {
        Ok(serde_json::from_str(&self.send("GET", path, "")?)?)
    }

    /// Gives the object as the server has made it.
    pub fn create(&self, collection: &str, object: &Value) -> anyhow::Result<String> {
        self.send("POST", collection, &object.to_string())
    }

    pub fn create_many(
        &self,
        collection: &str,
        count: usize,
        object: impl Fn(usize) -> Value + Sync,
    ) -> anyhow::Result<()> {
        let share =
            |first| (first..count).step_by(WRITERS).try_for_each(|n| self.create(collection, &object(n)).map(drop));
        std::thread::scope(|threads| {
            let running: Vec<_> = (0..WRITERS).map(|first| threads.spawn(move || share(first))).collect();
            running.into_iter().try_for_each(|thread| thread.join().ok().context("a writer panicked")?)
        })
    }

    /// Gives the time at which the answer began.
    pub fn patch(&self, path: &str, change: &Value) -> anyhow::Result<Instant> {
        let (mut answer, answered_at) = (self.open("PATCH", path, &change.to_string())?, Instant::now());
        std::io::copy(&mut answer, &mut std::io::sink())?;
        Ok(answered_at)
    }

    /// One object, or a collection that the server can delete within its deadline of a minute.
    pub fn delete(&self, path: &str) -> anyhow::Result<()> {
        self.send("DELETE", path, r#"{"gracePeriodSeconds": 0}"#).map(drop)
    }

    /// A collection of any size.
    pub fn delete_all(&self, collection: &str) -> anyhow::Result<()> {
        while self.get::<Value>(&format!("{collection}?limit=1"))?["items"][0].is_object() {
            self.delete(&format!("{collection}?limit=200"))?;
        }
        Ok(())
    }

    /// The events since a version, a line each, until the server ends the watch.
    pub fn watch(&self, collection: &str, version: &str) -> anyhow::Result<impl BufRead + use<>> {
        let seconds = DEADLINE.as_secs() / 2;
        self.open("GET", &format!("{collection}?watch=1&timeoutSeconds={seconds}&resourceVersion={version}"), "")
    }

    /// All that the measured daemons have sent, watches included.
    pub fn requests(&self) -> anyhow::Result<f64> {
        Ok(self.metrics()?.sum("apiserver_flowcontrol_dispatched_requests_total", &[r#"flow_schema="measured""#]))
    }

    /// Those that changed nothing, or were refused, count too.
    pub fn node_writes(&self) -> anyhow::Result<f64> {
        let page = self.metrics()?;
        let verbs = [r#"verb="PATCH""#, r#"verb="PUT""#, r#"verb="APPLY""#];
        Ok(verbs.iter().map(|verb| page.sum("apiserver_request_total", &[r#",resource="nodes""#, verb])).sum())
    }

    fn metrics(&self) -> anyhow::Result<Page> {
        self.send("GET", "/metrics", "").map(Page)
    }
}
