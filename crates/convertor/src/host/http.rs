//! GET requests to the kubelet, the hub and the API server.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use ureq::Agent;
use ureq::tls::{Certificate, ClientCert, PemItem, PrivateKey, RootCerts, TlsConfig, parse_pem};

/// Enough for the pods of a full node.
const MOST_BYTES: u64 = 32 << 20;
const PATIENCE: Duration = Duration::from_secs(10);

pub struct Request<'a> {
    pub url: String,
    /// The hub caches by this name.
    pub agent: &'a str,
    pub tls: Option<&'a Tls>,
}

/// Whom to trust and who we are. Certificates and keys are PEM.
#[derive(Clone, Default)]
pub struct Tls {
    pub authority: Vec<u8>,
    pub certificate_and_key: Option<(Vec<u8>, Vec<u8>)>,
    pub token: Option<String>,
}

pub struct Reply {
    pub status: u16,
    pub body: String,
}

impl Request<'_> {
    pub fn plain(url: String) -> Self {
        Self { url, agent: "nodewise-convertor", tls: None }
    }
}

impl Reply {
    /// For messages.
    pub fn summary(&self) -> String {
        let status = serde_json::from_str::<serde_json::Value>(&self.body).unwrap_or_default();
        let text = status["message"].as_str().unwrap_or(&self.body);
        format!("{} {}", self.status, text.trim().chars().take(400).collect::<String>())
    }
}

pub fn get(request: &Request) -> Result<Reply> {
    let mut config = Agent::config_builder()
        .proxy(None)
        .max_redirects(0)
        .http_status_as_error(false)
        .user_agent(request.agent)
        .accept("application/json")
        .timeout_connect(Some(PATIENCE / 2))
        .timeout_global(Some(PATIENCE));
    if let Some(tls) = request.tls {
        config = config.tls_config(tls_config(tls)?);
    }
    let mut call = config.build().new_agent().get(&request.url);
    if let Some(token) = request.tls.and_then(|tls| tls.token.as_ref()) {
        call = call.header("Authorization", format!("Bearer {token}"));
    }
    let mut response = call.call()?;
    let body = response.body_mut().with_config().limit(MOST_BYTES).read_to_vec()?;
    Ok(Reply { status: response.status().as_u16(), body: String::from_utf8_lossy(&body).into_owned() })
}

fn tls_config(tls: &Tls) -> Result<TlsConfig> {
    #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but it is the workspace's one provider")]
    let provider = rustls::crypto::ring::default_provider();
    let mut config = TlsConfig::builder()
        .unversioned_rustls_crypto_provider(Arc::new(provider))
        .root_certs(RootCerts::from(certificates(&tls.authority)));
    if let Some((certificate, key)) = &tls.certificate_and_key {
        let key = PrivateKey::from_pem(key).ok().context("the client key is not PEM")?;
        config = config.client_cert(Some(ClientCert::new_with_certs(&certificates(certificate), key)));
    }
    Ok(config.build())
}

fn certificates(pem: &[u8]) -> Vec<Certificate<'static>> {
    let certificate = |item| if let PemItem::Certificate(certificate) = item { Some(certificate) } else { None };
    parse_pem(pem).map_while(Result::ok).filter_map(certificate).collect()
}
