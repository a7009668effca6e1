//! What the cluster remembers of a node. It is stored, so every later release must read it as it is written here.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use nodewise_api_yurt::{Outcome, Role};
use serde::{Deserialize, Serialize};

use crate::{Autonomy, Node, digest};

const FORMAT: u32 = 1;

/// What a node is to be. The default is a plain node.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Goal {
    /// Its role.
    pub role: Option<Role>,
    /// A digest of all that its hub is made from. A role may do without a hub.
    pub hub: Option<String>,
}

/// What is known to be on a host.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Host {
    /// Nothing of ours.
    #[default]
    Plain,
    /// The hub of this digest, proved.
    Hub(String),
    /// Anything. Only the host's journal can tell.
    Unknown,
}

/// What a Node shows of its role.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Marks {
    /// For the label.
    pub role: Role,
    /// Whether we annotate it as autonomous.
    pub autonomy: bool,
}

/// A Job that has been asked for, and whose end is not yet recorded.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Attempt {
    /// What it is to bring about.
    pub goal: Goal,
    /// Its name, which no other ever has.
    pub job: String,
    /// The how-manieth in a row it is.
    pub number: u32,
    /// A digest of the retry annotations when it began.
    pub retry: String,
    /// The timeout in its order.
    #[serde(default, rename = "timeoutSeconds", skip_serializing_if = "Option::is_none")]
    pub timeout_seconds: Option<u32>,
}

/// An attempt that did not reach its goal.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Setback {
    /// Which.
    pub attempt: Attempt,
    /// How it ended.
    pub outcome: Outcome,
    /// Why.
    pub message: String,
}

/// A node's state. It is written before each Job is made, and again before that Job is deleted.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    /// The Node's.
    pub uid: String,
    /// What is on the host, apart from the work of `attempt`.
    pub host: Host,
    /// The role that the node has reached.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub role: Option<Role>,
    /// What was last applied to the Node.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub marks: Option<Marks>,
    /// The Job that is under way.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attempt: Option<Attempt>,
    /// The last Job, unless it succeeded.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub setback: Option<Setback>,
    /// When a Job last began or ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub since: Option<Time>,
}

#[derive(Serialize, Deserialize)]
struct Stored<T> {
    format: u32,
    #[serde(flatten)]
    record: T,
}

impl Record {
    /// Its key in the ConfigMap.
    pub const KEY: &str = "record.json";

    /// The name of a node's ConfigMap. The node's own may be as long as is allowed.
    pub fn name(node: &str) -> String {
        match node.get(..200) {
            Some(start) => format!("nodewise-edge-{}-{}", start.trim_end_matches('.'), digest(node)),
            None => format!("nodewise-edge-{node}"),
        }
    }

    /// As it is stored.
    pub fn encode(&self) -> String {
        serde_json::to_string(&Stored { format: FORMAT, record: self }).unwrap_or_default()
    }

    /// Reads what [`Self::encode`] gave, in this release or an earlier one.
    pub fn decode(text: &str) -> Result<Self, String> {
        let stored: Stored<serde_json::Value> = serde_json::from_str(text).map_err(|error| error.to_string())?;
        if stored.format != FORMAT {
            return Err(format!("it has format {}, and this release reads {FORMAT}", stored.format));
        }
        Self::deserialize(stored.record).map_err(|error| error.to_string())
    }

    /// Whether anything of ours may be on the host or its Node.
    pub fn is_converted(&self) -> bool {
        self.may_have_hub() || self.role.is_some() || self.marks.is_some()
    }

    /// Whether a hub may run there.
    pub fn may_have_hub(&self) -> bool {
        self.host != Host::Plain || self.attempt.is_some()
    }

    /// How long the node's pods stay once it is cut off. Without a hub's cache, they are better off elsewhere.
    pub fn autonomy(&self, node: &Node) -> Option<Autonomy> {
        let granted = if node.limits_autonomy { node.autonomy } else { Some(Autonomy::Unlimited) };
        granted.filter(|_| self.has_cache() && !node.is_abandoned)
    }

    fn has_cache(&self) -> bool {
        self.role == Some(Role::Edge) && self.host != Host::Plain
    }

    pub(crate) fn due_marks(&self, node: &Node) -> Option<Marks> {
        self.role.map(|role| Marks { role, autonomy: self.has_cache() && !node.limits_autonomy })
    }

    /// What was last wanted, for when no spec tells.
    pub(crate) fn last_goal(&self) -> Goal {
        let last = self.attempt.as_ref().or(self.setback.as_ref().map(|setback| &setback.attempt));
        let hub = if let Host::Hub(hub) = &self.host { Some(hub.clone()) } else { None };
        last.map_or(Goal { role: self.role, hub }, |attempt| attempt.goal.clone())
    }

    pub(crate) fn host_is_as(&self, goal: &Goal) -> bool {
        self.host == goal.host()
    }
}

impl Goal {
    pub(crate) fn host(&self) -> Host {
        self.hub.clone().map_or(Host::Plain, Host::Hub)
    }

    /// Whether its Job removes a hub.
    pub fn is_revert(&self) -> bool {
        self.hub.is_none()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_names_stay_apart_and_valid() {
        assert_eq!(Record::name("edge-1.site"), "nodewise-edge-edge-1.site");
        let [one, other] = ["x", "y"].map(|end| Record::name(&format!("{}.{}", "a".repeat(199), end.repeat(53))));
        assert!(one != other && one.len() <= 253 && !one.contains(".-"));
    }
}
