//! Reads in all namespaces, where a kind may not be served.

use serde_json::Value;

use crate::support::objects::try_list;
pub use crate::support::objects::{fetch, get};
pub use crate::support::proxy::send;

/// The objects of a kind in all namespaces, or an error if it is not served.
pub fn list(kind: &str, labels: &str) -> Result<Vec<Value>, String> {
    try_list(&if labels.is_empty() { format!("{kind} -A") } else { format!("{kind} -A -l {labels}") })
}
