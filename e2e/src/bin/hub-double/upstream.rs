//! The way to the API server.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use rustls::{ClientConfig, RootCertStore};
use serde_json::Value;
use tokio::io::copy_bidirectional;
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_rustls::TlsConnector;

pub struct Upstream {
    address: String,
    name: ServerName<'static>,
    tls: TlsConnector,
}

impl Upstream {
    pub fn new(url: &str, kubeconfig: &Path) -> Result<Self> {
        let address = url.strip_prefix("https://").context("--server-addr must be https")?.trim_end_matches('/');
        let (host, _) = address.rsplit_once(':').context("--server-addr must have a port")?;
        let name = ServerName::try_from(host.trim_matches(['[', ']']).to_owned())?;
        let tls = client_config(kubeconfig).with_context(|| format!("cannot use {}", kubeconfig.display()))?;
        Ok(Self { address: address.to_owned(), name, tls: Arc::new(tls).into() })
    }

    pub async fn relay(&self, mut client: TcpStream) -> Result<()> {
        let connect = async {
            let server = TcpStream::connect(&self.address).await?;
            server.set_nodelay(true)?;
            self.tls.connect(self.name.clone(), server).await
        };
        let connected = timeout(Duration::from_secs(10), connect).await.unwrap_or_else(|late| Err(late.into()));
        let mut server = connected.with_context(|| format!("cannot reach {}", self.address))?;
        client.set_nodelay(true)?;
        // Either end may hang up at any time, and the other learns of it.
        drop(copy_bidirectional(&mut client, &mut server).await);
        Ok(())
    }
}

/// From the first cluster and the first user.
fn client_config(kubeconfig: &Path) -> Result<ClientConfig> {
    let config: Value = serde_yaml::from_slice(&std::fs::read(kubeconfig)?)?;
    let (cluster, user) = (&config["clusters"][0]["cluster"], &config["users"][0]["user"]);
    let mut roots = RootCertStore::empty();
    for certificate in CertificateDer::pem_slice_iter(&pem(cluster, "certificate-authority")?) {
        roots.add(certificate?)?;
    }
    let chain = CertificateDer::pem_slice_iter(&pem(user, "client-certificate")?).collect::<Result<_, _>>()?;
    let key = PrivateKeyDer::from_pem_slice(&pem(user, "client-key")?)?;
    #[expect(deprecated, reason = "ring is the workspace's one provider")]
    let provider = rustls::crypto::ring::default_provider();
    Ok(ClientConfig::builder_with_provider(provider.into())
        .with_safe_default_protocol_versions()?
        .with_root_certificates(roots)
        .with_client_auth_cert(chain, key)?)
}

/// Embedded, or by path.
fn pem(section: &Value, field: &str) -> Result<Vec<u8>> {
    if let Some(data) = section[format!("{field}-data")].as_str() {
        return Ok(BASE64_STANDARD.decode(data)?);
    }
    let path = section[field].as_str().with_context(|| format!("it has no {field}"))?;
    std::fs::read(path).with_context(|| format!("cannot read {path}"))
}
