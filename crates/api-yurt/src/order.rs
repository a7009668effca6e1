//! What the operator asks of the convertor, in the Job's arguments, and what it answers, in its termination message.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Flags;

/// What a converted node is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    /// Its hub only forwards.
    Cloud,
    /// Its hub answers from a cache while the node is cut off.
    Edge,
}

impl fmt::Display for Role {
    /// As in the hub's `--working-mode`.
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Cloud => "cloud",
            Self::Edge => "edge",
        })
    }
}

/// The state into which a host is to be brought, from whichever it is in.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Order {
    /// The Node's name.
    pub node: String,
    /// The hub that the kubelet is to go through. Without one, the host is to be as it was before any conversion.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hub: Option<Hub>,
    /// How long the hub has to get ready, and then the kubelet to be proved.
    pub timeout_seconds: u32,
}

/// A hub as it is to run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hub {
    /// Its working mode.
    pub role: Role,
    /// Where its program comes from.
    pub image: String,
    /// Its flags, but for those that only the host can tell: `server-addr` and `bootstrap-file`, unless they are here.
    pub flags: Flags,
}

/// How an order ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Report {
    /// The verdict.
    pub outcome: Outcome,
    /// What is on the host now.
    pub left: Left,
    /// The cause, for people. The whole report must fit a termination message, which is 4,096 bytes.
    #[serde(default)]
    pub message: String,
}

/// The verdict on an order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Outcome {
    /// The host is as ordered, and that was proved.
    Done,
    /// The host is of a kind that we do not convert. Nothing was changed.
    Refused,
    /// The hub or the kubelet did not work, and the change was rolled back.
    Failed,
    /// Something else got in the way, such as the loss of the API server. The same order may yet succeed.
    Interrupted,
}

/// What of ours is on a host.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Left {
    /// It is as before any conversion.
    Nothing,
    /// The kubelet goes through a hub: the ordered one after [`Outcome::Done`], else the one from before.
    Hub,
    /// Parts of a conversion, which a further order completes or removes.
    Parts,
    /// The host could not be looked at, and is as it was.
    Unseen,
}
