//! Another operator for the same resources. Upstream's would undo each of our writes, and own the Namespace again.

use k8s_openapi::api::coordination::v1::LeaseSpec;
use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
pub use nodewise_api_kepler::lease::NAME as LEASE_NAME;
use nodewise_api_kepler::lease::time_left;
use serde::Deserialize;

use crate::cluster::{Cluster, Kind, Query};
use crate::error::Error;

/// The namespace of an operator that is at work.
pub async fn find(cluster: &mut Cluster) -> Result<Option<String>, Error> {
    let fields = format!("metadata.name={LEASE_NAME},metadata.namespace!={}", cluster.client.default_namespace());
    for lease in cluster.list(&Query { fields, ..Kind::Lease.all() }).await? {
        let spec = LeaseSpec::deserialize(&lease.data["spec"]).unwrap_or_default();
        if let Some(left) = time_left(&spec, Timestamp::now()) {
            cluster.recheck_in(left);
            return Ok(lease.namespace());
        }
    }
    Ok(None)
}
