//! What the watches have told us of rules, and which objects they have shown.

mod catalog;
mod listing;

pub use self::catalog::{Catalog, Entry, Revisions, answer};
pub use self::listing::{Delta, Listing};
