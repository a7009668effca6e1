//! What the watches have told us of NodeFeatures and rules, kept small.

mod catalog;
mod features;
mod listing;
mod pool;
mod sources;

pub use self::catalog::{Catalog, Entry, Revisions, answer};
pub use self::features::{FeatureCache, Merged, NotKept, Part};
pub use self::listing::{Delta, Listing};
pub use self::pool::{ByAddress, Pool};
pub use self::sources::{Object, Shape, Sources};
