//! What the conversions tell the tasks that stand in for yurt-manager.

use std::collections::BTreeMap;

use nodewise_edge::Autonomy;
use tokio::sync::watch;

/// It is `None` until the Nodes and the records have been read, and nothing may be concluded from that.
pub type FleetUpdates = watch::Receiver<Option<Fleet>>;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Fleet {
    /// The nodes that have a record, by name. Any other is none of our business.
    pub members: BTreeMap<String, Member>,
    /// Whether a yurt-manager is ready, and so keeps the pods itself.
    pub manager_runs: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Member {
    /// Whether a hub runs there, or is being started.
    pub has_hub: bool,
    /// How long its pods stay once it is cut off. Without this, as long as they say themselves.
    pub autonomy: Option<Autonomy>,
}
