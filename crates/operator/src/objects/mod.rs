//! The objects of one exporter, as pure functions of its `KeplerInternal`.

pub mod config;
pub mod daemon_set;
pub mod monitors;
pub mod openshift;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::api::{DynamicObject, ObjectMeta};
use kube::{Resource, ResourceExt};
use nodewise_api_kepler::{Conventions, InternalExporter, KeplerInternalSpec, MetricLevel, Pods, SecurityMode};
use ring::digest::{SHA256, digest};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::cluster::{Key, Kind, Wanted};
use crate::error::Error;
use crate::platform::Platform;
use crate::takeover::is_kepler_kind;

pub const MANAGED_BY: (&str, &str) = ("app.kubernetes.io/managed-by", "kepler-operator");
pub const COMPONENT: (&str, &str) = ("app.kubernetes.io/component", "exporter");
const INTERNAL_LABEL: &str = "operator.sustainable-computing.io/internal";

pub type Labels = BTreeMap<String, String>;

pub fn labels(pairs: &[(&str, &str)]) -> Labels {
    pairs.iter().map(|&(key, value)| (key.to_owned(), value.to_owned())).collect()
}

pub fn selector(labels: &Labels) -> String {
    labels.iter().map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join(",")
}

/// Whether an object was made, by either operator, for an internal resource of this name.
pub fn is_for(object: &DynamicObject, name: &str) -> bool {
    object.labels().get(INTERNAL_LABEL).is_some_and(|label| label == name)
        || object.owner_references().iter().any(|owner| is_kepler_kind(owner) && owner.name == name)
}

pub fn short_digest(content: &Value) -> String {
    let bytes = digest(&SHA256, content.to_string().as_bytes());
    format!("{:016x}", bytes.as_ref().first_chunk().map_or(0, |first| u64::from_be_bytes(*first)))
}

pub fn node_selector(pods: &Pods) -> Labels {
    let mut selector = labels(&[("kubernetes.io/os", "linux")]);
    selector.extend(pods.node_selector.clone());
    selector
}

/// A `KeplerInternal`, on this cluster.
pub struct Exporter {
    pub name: String,
    pub spec: InternalExporter,
    pub owner: OwnerReference,
    pub is_on_openshift: bool,
    pub wants_dashboards: bool,
}

impl Exporter {
    pub fn new(internal: &DynamicObject, platform: &Platform) -> Result<Self, Error> {
        let spec = KeplerInternalSpec::deserialize(&internal.data["spec"])
            .map_err(|error| Error::Invalid(format!("the spec cannot be read: {error}")))?;
        let openshift = spec.openshift.as_ref();
        let is_on_openshift = platform.is_openshift() && openshift.is_none_or(|openshift| openshift.enabled);
        let dashboards = openshift.is_none_or(|asked| asked.dashboard.as_ref().is_some_and(|asked| asked.enabled));
        Ok(Self {
            name: internal.name_any(),
            spec: spec.exporter,
            owner: internal.owner_ref(&Kind::KeplerInternal.resource()).unwrap_or_default(),
            is_on_openshift,
            wants_dashboards: is_on_openshift && dashboards,
        })
    }

    pub fn namespace(&self) -> &str {
        &self.spec.deployment.namespace
    }

    pub fn levels(&self) -> &[MetricLevel] {
        if self.spec.metric_levels.is_empty() { &MetricLevel::DEFAULTS } else { &self.spec.metric_levels }
    }

    /// In the mode `rbac`, who may scrape.
    pub fn allowed_accounts(&self) -> Option<&[String]> {
        let security = self.spec.deployment.security.as_ref()?;
        (security.mode == Some(SecurityMode::Rbac)).then(|| security.allowed_accounts.as_deref().unwrap_or_default())
    }

    pub fn is_protected(&self) -> bool {
        self.allowed_accounts().is_some()
    }

    /// The name in its certificate, and the audience of tokens for it.
    pub fn host_name(&self) -> String {
        format!("{}.{}.svc", self.name, self.namespace())
    }

    pub fn tls_secret(&self) -> Key {
        Kind::Secret.at(self.namespace(), &format!("{}-tls", self.name))
    }

    /// Also the name of the port.
    fn scheme(&self) -> &'static str {
        if self.is_protected() { "https" } else { "http" }
    }

    /// These are upstream's, to the letter: users' monitors select by them, and a DaemonSet's selector cannot change.
    pub fn labels(&self) -> Labels {
        labels(&[MANAGED_BY, COMPONENT, ("app.kubernetes.io/part-of", &self.name), (INTERNAL_LABEL, &self.name)])
    }

    pub fn pod_labels(&self) -> Labels {
        let name = match self.spec.conventions {
            Conventions::Kepler => "kepler-exporter",
            Conventions::PowerMonitor => "power-monitor-exporter",
        };
        let mut labels = self.labels();
        labels.insert("app.kubernetes.io/name".to_owned(), name.to_owned());
        labels
    }

    /// Its one object of this kind.
    pub fn key(&self, kind: Kind) -> Key {
        kind.at(self.namespace(), &self.name)
    }

    pub fn object(&self, key: Key, body: Value) -> Wanted {
        let owner = OwnerReference { controller: Some(true), block_owner_deletion: Some(true), ..self.owner.clone() };
        let metadata =
            ObjectMeta { labels: Some(self.labels()), owner_references: Some(vec![owner]), ..ObjectMeta::default() };
        Wanted { key, metadata, body }
    }

    pub fn service_account(&self) -> Wanted {
        self.object(self.key(Kind::ServiceAccount), json!({}))
    }

    pub fn service(&self) -> Wanted {
        let port =
            json!({"name": self.scheme(), "port": self.spec.deployment.common.port, "targetPort": self.scheme()});
        let spec = json!({"clusterIP": "None", "selector": self.pod_labels(), "ports": [port]});
        let mut service = self.object(self.key(Kind::Service), json!({"spec": spec}));
        if self.is_protected() && self.is_on_openshift {
            service.metadata.annotations = Some(labels(&[(openshift::ASK_FOR_CERTIFICATE, &self.tls_secret().name)]));
        }
        service
    }
}
