//! From what is asked for a node to the change that it needs. Nothing here does I/O.

mod change;
mod request;
mod tracking;

pub use change::Change;
pub use request::{Refusal, Request, Source, merge};
pub use tracking::Owned;
