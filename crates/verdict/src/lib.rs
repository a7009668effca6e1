//! All that decides what the master does to a node. The master and `kubectl nodewise` both go by it.
//!
//! [`Settings`] come from the flags and the config file, [`store::Sources`] keeps the NodeFeatures, a [`Judge`] says what
//! a node should have, and the [`brake`] whether a label may go.

mod args;
pub mod brake;
mod config;
mod flatten;
mod inputs;
mod judge;
pub mod objects;
pub mod rivals;
pub mod store;

pub use self::args::Args;
pub use self::config::Settings;
pub use self::flatten::flatten;
pub use self::judge::{Account, Case, Judge, Judgement};
