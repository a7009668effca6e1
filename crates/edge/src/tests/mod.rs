mod cluster;
mod policy;
mod rollout;
mod status;
mod storms;

use k8s_openapi::jiff::Timestamp;
use serde_json::Value;

use crate::{Node, Policy};

fn checked(spec: &Value) -> Result<Policy, String> {
    Policy::new(&serde_json::from_value(spec.clone()).unwrap(), "")
}

fn ready_node(labels: &[(&str, &str)]) -> Node {
    let labels = labels.iter().map(|(key, value)| ((*key).to_owned(), (*value).to_owned())).collect();
    Node { uid: "1".into(), labels, ready_since: Some(Timestamp::UNIX_EPOCH), ..Node::default() }
}
