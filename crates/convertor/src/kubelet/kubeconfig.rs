//! Kubeconfigs: reading the kubelet's, and writing one for the hub.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Map, Value, json};

use crate::disk::Disk;
use crate::host::Tls;

/// The current context of a kubeconfig.
pub struct Kubeconfig {
    path: PathBuf,
    cluster: Value,
    user: Value,
}

impl Kubeconfig {
    pub fn read(disk: Disk, path: &Path) -> Result<Self> {
        let config = read_yaml(disk, path)?;
        let entry = |kind: &str, name: &Value| {
            let mut entries = config[format!("{kind}s")].as_array().into_iter().flatten();
            entries.rfind(|entry| entry["name"] == *name).map(|entry| entry[kind].clone()).unwrap_or_default()
        };
        let context = entry("context", &config["current-context"]);
        let (cluster, user) = (entry("cluster", &context["cluster"]), entry("user", &context["user"]));
        ensure!(cluster["server"].is_string(), "{} has no current context with a server", path.display());
        Ok(Self { path: path.to_owned(), cluster, user })
    }

    pub fn server(&self) -> &str {
        self.cluster["server"].as_str().unwrap_or_default().trim_end_matches('/')
    }

    /// Takes the certificate and the key from one file, as a kubelet that rotates them does.
    pub fn use_certificate(&mut self, path: &Path) {
        let path = path.to_string_lossy();
        self.user = json!({"client-certificate": path, "client-key": path});
    }

    pub fn tls(&self, disk: Disk) -> Result<Tls> {
        let authority = self.material(disk, &self.cluster, "certificate-authority")?;
        let certificate = self.material(disk, &self.user, "client-certificate")?;
        let token = match self.file(&self.user, "tokenFile") {
            Some(path) => Some(disk.read(path)?.trim().to_owned()),
            None => text(&self.user, "token").map(str::to_owned),
        };
        Ok(Tls {
            authority: authority.with_context(|| format!("{} names no CA", self.path.display()))?,
            certificate_and_key: certificate.zip(self.material(disk, &self.user, "client-key")?),
            token,
        })
    }

    /// The same access for the hub, which needs the CA embedded. Files stay files, since they are rotated.
    pub fn for_hub(&self, disk: Disk, server: &str) -> Result<String> {
        let path = self.path.display();
        for key in ["proxy-url", "tls-server-name", "insecure-skip-tls-verify"] {
            let is_set = text(&self.cluster, key).is_some() || self.cluster[key] == true;
            ensure!(!is_set, "{path} sets {key}, which the hub does not support");
        }
        for key in ["exec", "auth-provider"] {
            ensure!(self.user[key].is_null(), "{path} gets its credentials by {key}, so the hub cannot be given them");
        }
        let tls = self.tls(disk)?;
        ensure!(tls.certificate_and_key.is_some() || tls.token.is_some(), "{path} has no client certificate or token");

        let mut user = Map::new();
        let sources = [
            ("client-certificate-data", "client-certificate"),
            ("client-key-data", "client-key"),
            ("token", "tokenFile"),
        ];
        for (embedded, file) in sources {
            if let Some(value) = text(&self.user, embedded) {
                user.insert(embedded.into(), value.into());
            } else if let Some(path) = self.file(&self.user, file) {
                user.insert(file.into(), path.to_string_lossy().into());
            }
        }
        let cluster = json!({"server": server, "certificate-authority-data": STANDARD.encode(tls.authority)});
        Ok(document(&cluster, &user.into()))
    }

    fn file(&self, section: &Value, key: &str) -> Option<PathBuf> {
        Some(self.path.parent()?.join(text(section, key)?))
    }

    fn material(&self, disk: Disk, section: &Value, key: &str) -> Result<Option<Vec<u8>>> {
        if let Some(data) = text(section, &format!("{key}-data")) {
            let bytes = STANDARD.decode(data.split_whitespace().collect::<String>()).ok();
            return bytes.map(Some).with_context(|| format!("{key}-data in {} is not base64", self.path.display()));
        }
        self.file(section, key).map(|path| Ok(disk.read(path)?.into_bytes())).transpose()
    }
}

/// A kubeconfig with one context. JSON is YAML too.
pub fn document(cluster: &Value, user: &Value) -> String {
    let context = json!({"cluster": "default-cluster", "namespace": "default", "user": "default-auth"});
    let config = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "default-cluster", "cluster": cluster}],
        "users": [{"name": "default-auth", "user": user}],
        "contexts": [{"name": "default-context", "context": context}],
        "current-context": "default-context",
    });
    format!("{config:#}\n")
}

pub fn read_yaml(disk: Disk, path: &Path) -> Result<Value> {
    let text = disk.read(path)?;
    let Some(first) = serde_yaml::Deserializer::from_str(&text).next() else { return Ok(Value::Null) };
    serde::Deserialize::deserialize(first).map_err(|error: serde_yaml::Error| {
        // The parser's own message may quote a secret.
        anyhow!("{} is malformed at line {}", path.display(), error.location().map_or(1, |location| location.line()))
    })
}

fn text<'a>(section: &'a Value, key: &str) -> Option<&'a str> {
    section[key].as_str().filter(|text| !text.is_empty())
}
