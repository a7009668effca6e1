//! The kinds that the operator touches, and how to name one object or a set of them.

use std::fmt;

use kube::core::{ApiResource, DynamicObject, GroupVersion};
use nodewise_api_kepler::GROUP;

const RBAC: &str = "rbac.authorization.k8s.io";
const MONITORING: &str = "monitoring.coreos.com";

/// Each variant is spelled as the API spells the kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    ClusterRole,
    ClusterRoleBinding,
    ConfigMap,
    CustomResourceDefinition,
    DaemonSet,
    Deployment,
    Kepler,
    KeplerInternal,
    Lease,
    MutatingWebhookConfiguration,
    Namespace,
    Node,
    PowerMonitor,
    PowerMonitorInternal,
    PrometheusRule,
    RoleBinding,
    Secret,
    SecurityContextConstraints,
    Service,
    ServiceAccount,
    ServiceMonitor,
    ValidatingWebhookConfiguration,
}

impl Kind {
    pub fn resource(self) -> ApiResource {
        let (group, version) = match self {
            Self::ConfigMap | Self::Namespace | Self::Node | Self::Secret | Self::Service | Self::ServiceAccount => {
                ("", "v1")
            }
            Self::ClusterRole | Self::ClusterRoleBinding | Self::RoleBinding => (RBAC, "v1"),
            Self::CustomResourceDefinition => ("apiextensions.k8s.io", "v1"),
            Self::DaemonSet | Self::Deployment => ("apps", "v1"),
            Self::Kepler | Self::KeplerInternal | Self::PowerMonitor | Self::PowerMonitorInternal => {
                (GROUP, "v1alpha1")
            }
            Self::Lease => ("coordination.k8s.io", "v1"),
            Self::MutatingWebhookConfiguration | Self::ValidatingWebhookConfiguration => {
                ("admissionregistration.k8s.io", "v1")
            }
            Self::PrometheusRule | Self::ServiceMonitor => (MONITORING, "v1"),
            Self::SecurityContextConstraints => ("security.openshift.io", "v1"),
        };
        let kind = self.to_string();
        let plural = format!("{}s", kind.to_lowercase().trim_end_matches('s'));
        ApiResource::from_gvk_with_plural(&GroupVersion::gv(group, version).with_kind(&kind), &plural)
    }

    /// The cluster-scoped object of this name.
    pub fn named(self, name: &str) -> Key {
        Key { kind: self, namespace: None, name: name.to_owned() }
    }

    pub fn at(self, namespace: &str, name: &str) -> Key {
        Key { namespace: Some(namespace.to_owned()), ..self.named(name) }
    }

    pub fn all(self) -> Query {
        Query { kind: self, namespace: None, labels: String::new(), fields: String::new() }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, formatter)
    }
}

/// One object.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    pub kind: Kind,
    pub namespace: Option<String>,
    pub name: String,
}

impl Key {
    pub fn of(kind: Kind, object: &DynamicObject) -> Self {
        let metadata = &object.metadata;
        Self { kind, namespace: metadata.namespace.clone(), name: metadata.name.clone().unwrap_or_default() }
    }

    /// A name comes from a user's spec, and becomes part of a URL and of a selector.
    pub fn is_well_formed(&self) -> bool {
        let is_name = |text: &String| {
            text.len() <= 253
                && text.starts_with(|first: char| first.is_ascii_alphanumeric())
                && text.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || b"-.".contains(&byte))
        };
        self.namespace.iter().chain([&self.name]).all(is_name)
    }

    pub fn query(&self) -> Query {
        Query { namespace: self.namespace.clone(), fields: format!("metadata.name={}", self.name), ..self.kind.all() }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.namespace {
            Some(namespace) => write!(formatter, "{} {namespace}/{}", self.kind, self.name),
            None => write!(formatter, "{} {}", self.kind, self.name),
        }
    }
}

/// The objects of one kind that match both selectors.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Query {
    pub kind: Kind,
    pub namespace: Option<String>,
    pub labels: String,
    pub fields: String,
}

impl fmt::Display for Query {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}", self.kind.resource().plural)?;
        self.namespace.as_ref().map_or(Ok(()), |namespace| write!(formatter, " in the namespace {namespace}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_reach_into_the_url_or_the_selector() {
        assert!(Kind::Secret.at("power-monitor", "0.bmc-login").is_well_formed());
        for name in ["", "..", "../pods/x", "a?watch=1", "a,b=c", "Upper", "a b", &"a".repeat(254)] {
            assert!(!Kind::Secret.at("n", name).is_well_formed() && !Kind::Secret.at(name, "n").is_well_formed());
        }
    }
}
