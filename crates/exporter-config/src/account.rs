//! The name of a service account that may scrape.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// A service account, as `namespace:name`.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(try_from = "String")]
pub struct ServiceAccount(String);

/// No service account can have this name.
#[derive(Debug, thiserror::Error)]
#[error("expected a service account as namespace:name, such as monitoring:prometheus")]
pub struct MalformedAccount;

impl ServiceAccount {
    /// Whether this is the account that the API server calls `user`.
    pub fn is_user(&self, user: &str) -> bool {
        user.strip_prefix("system:serviceaccount:") == Some(&self.0)
    }
}

impl FromStr for ServiceAccount {
    type Err = MalformedAccount;

    fn from_str(text: &str) -> Result<Self, MalformedAccount> {
        let (namespace, name) = text.trim().split_once(':').ok_or(MalformedAccount)?;
        let is_valid =
            namespace.len() <= 63 && is_label(namespace) && name.len() <= 253 && name.split('.').all(is_label);
        is_valid.then(|| Self(text.trim().to_owned())).ok_or(MalformedAccount)
    }
}

impl TryFrom<String> for ServiceAccount {
    type Error = MalformedAccount;

    fn try_from(text: String) -> Result<Self, MalformedAccount> {
        text.parse()
    }
}

fn is_label(text: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    !text.is_empty() && text.chars().all(is_allowed) && text.trim_matches('-') == text
}
