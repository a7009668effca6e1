//! What was read from the cluster. Each part may have failed alone.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use k8s_openapi::jiff::Timestamp;
use nodewise_api_kepler::Condition;
use nodewise_api_yurt::YurtCluster;
use nodewise_rules::Policy;
use nodewise_verdict::brake::Stored;
use nodewise_verdict::objects::{ObjectName, RawRule};
use nodewise_verdict::rivals::SlimPod;

use super::report::{Finding, Severity};
use super::workloads::{Component, Member, Workload};
use crate::exporters::{Exporter, Sample};

pub type Read<T> = Result<T, Unread>;

#[derive(Clone, Debug)]
pub struct Unread {
    pub cause: String,
    /// What the read takes, such as `list nodes`.
    pub right: String,
    pub is_forbidden: bool,
}

impl Unread {
    pub fn finding(&self) -> Finding {
        let fix = if self.is_forbidden {
            format!("ask for the right to {}, or use a --context that has it", self.right)
        } else {
            format!("check the connection with `kubectl cluster-info`, and that you may {}", self.right)
        };
        Severity::Error.finding(format!("not checked: {}", self.cause), fix)
    }
}

impl From<&Self> for Unread {
    fn from(unread: &Self) -> Self {
        unread.clone()
    }
}

/// An exporter, and its samples or why it gave none.
pub type Answer = (Exporter, Result<Vec<Sample>, String>);

pub struct Facts {
    pub now: Timestamp,
    /// Those of ours that exist, by name.
    pub definitions: Read<BTreeMap<String, CustomResourceDefinition>>,
    pub workloads: Read<Vec<Workload>>,
    /// The workloads' pods.
    pub members: Read<Vec<Member>>,
    /// The components that have a ServiceAccount, which the chart makes only for those that are on.
    pub accounts: Read<Vec<Component>>,
    pub power: Read<Vec<PowerResource>>,
    pub nodes: Read<Nodes>,
    pub answers: Read<Vec<Answer>>,
    /// The NodeFeatures that a worker made. Each has the name of its node.
    pub published: Read<BTreeSet<ObjectName>>,
    pub rules: Read<Vec<RawRule>>,
    /// What our master allows, if there is one.
    pub policy: Read<Option<Policy>>,
    pub brakes: Read<Vec<(ObjectName, Stored)>>,
    /// The pods that are labelled like a master or like upstream's worker.
    pub suspects: Read<Vec<SlimPod>>,
    pub master_leases: Read<Vec<Lease>>,
    pub operator_leases: Read<Vec<Lease>>,
    pub yurt_clusters: Read<Vec<YurtCluster>>,
    /// The nodes whose record says that they are converted.
    pub converted: Read<Vec<String>>,
}

impl Facts {
    pub fn workloads_of(&self, component: Component) -> Read<Vec<&Workload>> {
        Ok(self.workloads.as_ref()?.iter().filter(|workload| workload.component == component).collect())
    }

    pub fn runs(&self, component: Component) -> Read<bool> {
        Ok(self.workloads_of(component)?.iter().any(|workload| workload.ready > 0))
    }

    pub fn edge_operator(&self) -> Read<Option<&Workload>> {
        let with_edge = self.workloads_of(Component::Operator)?.into_iter().filter(|operator| operator.has("edge"));
        Ok(with_edge.max_by_key(|operator| operator.ready))
    }
}

#[derive(Default)]
pub struct Nodes {
    /// Our daemons run on no others.
    pub linux: Vec<String>,
    pub last_written_by_upstream: Option<Timestamp>,
}

/// A Kepler or a PowerMonitor.
pub struct PowerResource {
    /// As kubectl takes it, such as `kepler/kepler`.
    pub name: String,
    pub generation: Option<i64>,
    pub conditions: Vec<Condition>,
}
