//! The exporter's config file: its keys, its checks, and how the operator merges several into one.

mod account;
mod check;
mod file;
mod merge;
#[cfg(test)]
mod tests;

pub use self::account::{MalformedAccount, ServiceAccount};
pub use self::check::{Invalid, given};
pub use self::file::*;
pub use self::merge::{MergeError, Merged, merge};
