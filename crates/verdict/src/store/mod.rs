//! What the NodeFeatures say, kept small.

mod features;
mod pool;
mod sources;

pub(crate) use self::features::{FeatureCache, Part};
pub use self::features::{Merged, NotKept};
pub use self::pool::{ByAddress, Pool};
pub(crate) use self::sources::Shape;
pub use self::sources::{Object, Sources};
