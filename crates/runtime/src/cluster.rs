//! The Kubernetes client, with a deadline on every call.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Context;
use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};
use kube::{Client, Config};

use crate::log::chain;

/// The longest that a request other than a watch may take.
const CALL_DEADLINE: Duration = Duration::from_secs(20);
/// The server ends each watch after 290 s, so a longer silence means a dead connection.
const SILENCE_DEADLINE: Duration = Duration::from_secs(310);

/// The flags that say which cluster to use.
#[derive(Clone, Debug, clap::Args)]
pub struct ClusterArgs {
    /// The kubeconfig to use [default: $KUBECONFIG, ~/.kube/config, or the pod's service account]
    #[arg(long, value_name = "FILE", value_parser = crate::flags::path, global = true)]
    kubeconfig: Option<PathBuf>,
}

impl ClusterArgs {
    /// See [`connect`].
    pub async fn connect(&self) -> anyhow::Result<Client> {
        connect(self.kubeconfig.as_deref().filter(|path| !path.as_os_str().is_empty())).await
    }
}

/// Makes a client without contacting the server, so that a daemon can start during an outage.
///
/// Its default namespace is `$KUBERNETES_NAMESPACE`, else the context's or the pod's.
pub async fn connect(kubeconfig: Option<&Path>) -> anyhow::Result<Client> {
    connect_to(kubeconfig, None, std::env::var("KUBERNETES_NAMESPACE").ok().as_deref()).await
}

/// Like [`connect`], with what kubectl's `--context` and `--namespace` would give.
pub async fn connect_to(
    kubeconfig: Option<&Path>,
    context: Option<&str>,
    namespace: Option<&str>,
) -> anyhow::Result<Client> {
    Client::try_from(configure(kubeconfig, context, namespace).await?).context("cannot make a Kubernetes client")
}

/// What [`connect_to`] makes its client of.
pub async fn configure(
    kubeconfig: Option<&Path>,
    context: Option<&str>,
    namespace: Option<&str>,
) -> anyhow::Result<Config> {
    let context = context.filter(|name| !name.is_empty()).map(str::to_owned);
    let options = KubeConfigOptions { context, ..KubeConfigOptions::default() };
    let mut config = match kubeconfig {
        Some(path) => load(path, &options)
            .await
            .map_err(without_excerpt)
            .with_context(|| format!("cannot use the kubeconfig {}", path.display()))?,
        None if options.context.is_some() => {
            Config::from_kubeconfig(&options).await.map_err(without_excerpt).context("cannot use the kubeconfig")?
        }
        None => Config::infer()
            .await
            .map_err(without_excerpt)
            .context("found no usable kubeconfig, and no pod's service account")?,
    };
    if let Some(namespace) = namespace.filter(|name| !name.is_empty()) {
        namespace.clone_into(&mut config.default_namespace);
    }
    config.connect_timeout = Some(CALL_DEADLINE);
    config.read_timeout = Some(SILENCE_DEADLINE);
    Ok(config)
}

async fn load(path: &Path, options: &KubeConfigOptions) -> Result<Config, KubeconfigError> {
    Config::from_custom_kubeconfig(Kubeconfig::read_from(path)?, options).await
}

/// After its first line, a parser's error quotes the file, and a kubeconfig holds credentials.
fn without_excerpt(error: impl std::error::Error) -> anyhow::Error {
    anyhow::Error::msg(chain(&error).lines().next().unwrap_or_default().to_owned())
}

/// Why a request failed.
#[derive(Debug, thiserror::Error)]
pub enum CallError {
    /// The server answered, and refused.
    #[error("{}", .0.message)]
    Refused(Box<kube::core::Status>),
    /// The request or its answer was lost or not understood.
    #[error("{}", chain(.0))]
    Failed(Box<kube::Error>),
    /// No answer came in time. A write may still have happened.
    #[error("the API server did not answer within {CALL_DEADLINE:?}")]
    Deadline,
}

impl CallError {
    /// The object, or its kind, does not exist.
    pub fn is_not_found(&self) -> bool {
        self.has_code(404)
    }

    /// Someone else changed or created the object first.
    pub fn is_conflict(&self) -> bool {
        self.has_code(409)
    }

    /// We lack the right.
    pub fn is_forbidden(&self) -> bool {
        self.has_code(403)
    }

    /// The object breaks its kind's schema or a policy.
    pub fn is_invalid(&self) -> bool {
        self.has_code(422)
    }

    /// The object is more than the server or its store takes. The store's refusals come as internal errors.
    pub fn is_too_large(&self) -> bool {
        let says_so = |message: &str| message.contains("too large") || message.contains("larger than max");
        self.has_code(413) || matches!(self, Self::Refused(status) if status.code == 500 && says_so(&status.message))
    }

    fn has_code(&self, code: u16) -> bool {
        matches!(self, Self::Refused(status) if status.code == code)
    }
}

/// Awaits one request, with a deadline.
pub async fn call<T>(request: impl Future<Output = kube::Result<T>>) -> Result<T, CallError> {
    match tokio::time::timeout(CALL_DEADLINE, Box::pin(request)).await {
        Ok(Ok(answer)) => Ok(answer),
        Ok(Err(kube::Error::Api(status))) => Err(CallError::Refused(status)),
        Ok(Err(error)) => Err(CallError::Failed(Box::new(error))),
        Err(_) => Err(CallError::Deadline),
    }
}

/// Like [`call`], for a request whose object may be gone.
pub async fn call_if_found<T>(request: impl Future<Output = kube::Result<T>>) -> Result<Option<T>, CallError> {
    match call(request).await {
        Err(error) if error.is_not_found() => Ok(None),
        result => result.map(Some),
    }
}

/// The wait before the next try, after this many failures in a row: from 100 ms, doubling up to 30 s.
pub fn retry_delay(failures: u32) -> Duration {
    Duration::from_millis(50 << failures.clamp(1, 10)).min(Duration::from_secs(30))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_request_that_hangs_ends_at_the_deadline() {
        assert!(matches!(call(std::future::pending::<kube::Result<()>>()).await, Err(CallError::Deadline)));
    }

    #[tokio::test]
    async fn a_missing_kubeconfig_is_named() {
        let error = connect(Some(Path::new("/no/such/file"))).await.err().unwrap();
        assert_eq!(error.to_string(), "cannot use the kubeconfig /no/such/file");
    }

    #[tokio::test]
    async fn a_broken_kubeconfig_is_located_but_not_quoted() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "users:\n- name: a\n  user:\n    token: hunter2\n\tbroken: [\n").unwrap();
        let message = format!("{:#}", connect(Some(file.path())).await.err().unwrap());
        assert!(message.contains("line 4") && !message.contains("hunter2"), "{message}");
    }

    #[test]
    fn retries_slow_down_to_a_limit() {
        assert_eq!([1, 2, 9, 10, u32::MAX].map(|n| retry_delay(n).as_millis()), [100, 200, 25_600, 30_000, 30_000]);
    }
}
