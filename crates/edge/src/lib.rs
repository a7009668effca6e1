//! Decides what each node of a `YurtCluster` is to be, and what is done next. Pure: no I/O and no clock.
//!
//! A [`Policy`] is a checked spec, and gives each [`Node`] its [`Goal`]. [`plan`] sets that against the node's
//! [`Record`] and its [`Run`], and gives at most one [`Step`] for each. [`status`] says the same for people.

mod change;
mod machine;
mod node;
mod policy;
mod record;
mod rollout;
mod selection;
mod status;
#[cfg(test)]
mod tests;

pub use change::Change;
pub use machine::{News, Run, State, Step};
pub use node::{Autonomy, Node};
pub use policy::Policy;
pub use record::{Attempt, Goal, Host, Marks, Record, Setback};
pub use rollout::{Entry, Plan, World, plan};
pub use status::{Circumstances, status};

/// A short name for a text, which stays the same from release to release.
pub fn digest(text: &str) -> String {
    let whole = ring::digest::digest(&ring::digest::SHA256, text.as_bytes());
    format!("{:016x}", whole.as_ref().iter().take(8).fold(0_u64, |high, low| high << 8 | u64::from(*low)))
}

/// Someone else's text, cut to a size that a record and a status can hold.
pub fn shortened(text: &str) -> String {
    const MAX_BYTES: usize = 2048;
    match text.trim() {
        whole if whole.len() <= MAX_BYTES => whole.to_owned(),
        whole => format!("{}…", &whole[..whole.floor_char_boundary(MAX_BYTES)]),
    }
}
