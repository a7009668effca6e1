//! The token for exporters in the mode `rbac`, and the certificate that they must show first.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow, bail};
use hyper::header::HeaderValue;
use k8s_openapi::api::authentication::v1::{TokenRequest, TokenRequestSpec};
use k8s_openapi::api::core::v1::{ConfigMap, Secret, ServiceAccount};
use kube::api::PostParams;
use kube::{Api, Client};
use nodewise_runtime::cluster::call;
use tokio::sync::Mutex;
use tokio_rustls::TlsConnector;

use super::pods::Protected;
use super::{Access, trust};

/// The shortest that the API server grants.
const TOKEN_SECONDS: i64 = 600;
const KEEP_SUCCESS: Duration = Duration::from_mins(4);
const KEEP_FAILURE: Duration = Duration::from_secs(15);
const MAX_FILE_BYTES: u64 = 1 << 20;

#[derive(Clone)]
pub struct Credentials {
    pub tls: TlsConnector,
    pub authorization: HeaderValue,
}

/// Until when it is kept, and what was found.
type Kept = (Instant, Result<Credentials, String>);

/// Gets each resource's credentials once for all its nodes, and again before they expire.
pub struct Keyring {
    /// The files are read only once, since they may be pipes.
    token: Option<HeaderValue>,
    authority: Option<TlsConnector>,
    account: Option<(String, String)>,
    known: Mutex<BTreeMap<Protected, Kept>>,
}

impl Keyring {
    pub fn new(access: &Access) -> anyhow::Result<Self> {
        Ok(Self {
            token: read("--token-file", access.token_file.as_deref(), bearer)?,
            authority: read("--exporter-ca", access.exporter_ca.as_deref(), trust::connector)?,
            account: access.service_account.clone(),
            known: Mutex::default(),
        })
    }

    pub async fn get(&self, client: &Client, resource: &Protected) -> anyhow::Result<Credentials> {
        let mut known = self.known.lock().await;
        known.retain(|_, (until, _)| *until > Instant::now());
        if let Some((_, found)) = known.get(resource) {
            return found.clone().map_err(anyhow::Error::msg);
        }
        let found = self.fetch(client, resource).await.map_err(|error| format!("{error:#}"));
        let until = Instant::now() + if found.is_ok() { KEEP_SUCCESS } else { KEEP_FAILURE };
        known.insert(resource.clone(), (until, found.clone()));
        found.map_err(anyhow::Error::msg)
    }

    async fn fetch(&self, client: &Client, resource: &Protected) -> anyhow::Result<Credentials> {
        let authorization = match (&self.token, &self.account) {
            (Some(token), _) => token.clone(),
            (None, Some(account)) => mint(client, account, resource).await?,
            (None, None) => bail!(
                "the exporter is in the mode rbac; pass --service-account NAMESPACE/NAME or --token-file FILE for an \
                 account in the allowedSANames of {}",
                resource.name
            ),
        };
        let tls = match &self.authority {
            Some(given) => given.clone(),
            None => authority(client, resource).await.map_err(|error| {
                anyhow!("{error:#}; pass the exporter's certificate authority with --exporter-ca FILE")
            })?,
        };
        Ok(Credentials { tls, authorization })
    }
}

fn read<T>(flag: &str, path: Option<&Path>, parse: fn(&[u8]) -> anyhow::Result<T>) -> anyhow::Result<Option<T>> {
    let load = |path| {
        let mut content = Vec::new();
        File::open(path)?.take(MAX_FILE_BYTES).read_to_end(&mut content)?;
        parse(&content)
    };
    path.map(|path| load(path).with_context(|| format!("cannot use {flag} {}", path.display()))).transpose()
}

fn bearer(content: &[u8]) -> anyhow::Result<HeaderValue> {
    // PowerShell's `>` writes UTF-16.
    let text = encoding_rs::UTF_8.decode(content).0;
    let token = text.trim();
    if token.is_empty() || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
        bail!("it must hold a token and nothing else, as `kubectl create token` prints it");
    }
    let mut value = HeaderValue::try_from(format!("Bearer {token}"))?;
    value.set_sensitive(true);
    Ok(value)
}

async fn mint(client: &Client, account: &(String, String), resource: &Protected) -> anyhow::Result<HeaderValue> {
    let (namespace, name) = account;
    let spec = TokenRequestSpec {
        audiences: vec![resource.host_name()],
        expiration_seconds: Some(TOKEN_SECONDS),
        ..TokenRequestSpec::default()
    };
    let (api, request) =
        (Api::<ServiceAccount>::namespaced(client.clone(), namespace), TokenRequest { spec, ..Default::default() });
    let granted = call(api.create_token_request(name, &PostParams::default(), &request)).await;
    let granted = granted.with_context(|| format!("cannot make a token for {namespace}/{name}"))?;
    bearer(granted.status.context("the API server gave no token")?.token.as_bytes())
}

/// From where the operator's ServiceMonitor takes it.
async fn authority(client: &Client, Protected { namespace, name }: &Protected) -> anyhow::Result<TlsConnector> {
    let config_maps = Api::<ConfigMap>::namespaced(client.clone(), namespace);
    let of_openshift = call(config_maps.get(&format!("{name}-serving-certs-ca-bundle"))).await.ok();
    if let Some(pem) = of_openshift.and_then(|found| found.data?.remove("service-ca.crt")) {
        return trust::connector(pem.as_bytes()).context("cannot use the service CA");
    }
    let from_secret = async {
        let secret = call(Api::<Secret>::namespaced(client.clone(), namespace).get(&format!("{name}-tls"))).await?;
        let data = secret.data.unwrap_or_default();
        let pem = ["ca.crt", "tls.crt"].into_iter().find_map(|key| data.get(key).filter(|pem| !pem.0.is_empty()));
        trust::connector(&pem.context("it has no certificate")?.0)
    };
    from_secret.await.with_context(|| format!("cannot use the Secret {namespace}/{name}-tls"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_is_read_as_people_save_it_and_never_quoted() {
        for content in [&b"a.b\n"[..], b"\xef\xbb\xbfa.b\r\n", b"\xff\xfea\0.\0b\0\r\0\n\0"] {
            assert_eq!(bearer(content).unwrap(), "Bearer a.b");
        }
        assert!(bearer(b"\n").is_err());
        assert!(!bearer(b"token: hunter2").unwrap_err().to_string().contains("hunter2"));
    }
}
