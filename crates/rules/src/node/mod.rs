//! What a node should have, what it has, and the way from one to the other.

mod change;
mod claim;
mod key_list;
mod owned;
mod policy;
mod state;
mod taint_list;
mod wanted;

pub use change::{Change, Edits};
pub use claim::{Claim, Claimant, Fate};
pub use owned::{NodeFacts, Owned, Tracking};
pub use policy::{Policy, Refusal};
pub use state::{Item, Kind, NodeState};
pub(crate) use wanted::reference;
pub use wanted::{Inputs, Refused, Source, Wanted, merge_order};
