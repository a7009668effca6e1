//! Which optional kinds the cluster serves.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use nodewise_runtime::cluster::call_if_found;

use crate::cluster::{Cluster, Kind};
use crate::error::Error;

/// Discovery cannot be watched, and lags a moment behind the CRDs, which can.
const DISCOVERY_LAG: Duration = Duration::from_secs(2);

#[derive(Clone, Debug, Default)]
pub struct Platform(pub BTreeSet<Kind>);

impl Platform {
    pub async fn discover(cluster: &mut Cluster) -> Result<Self, Error> {
        let watched = [Kind::ServiceMonitor, Kind::PrometheusRule, Kind::SecurityContextConstraints];
        let (mut served, mut groups) = (BTreeSet::new(), BTreeMap::new());
        for kind in watched.into_iter().chain([Kind::PowerMonitorInternal]) {
            let resource = kind.resource();
            if !groups.contains_key(&resource.api_version) {
                let listed = call_if_found(cluster.client.list_api_group_resources(&resource.api_version)).await;
                let listed = listed.map_err(Error::of("discover", &format!("API {}", resource.api_version)))?;
                groups.insert(resource.api_version.clone(), listed.map(|list| list.resources).unwrap_or_default());
            }
            if groups.get(&resource.api_version).into_iter().flatten().any(|found| found.name == resource.plural) {
                served.insert(kind);
            }
            if watched.contains(&kind) {
                let definition =
                    Kind::CustomResourceDefinition.named(&format!("{}.{}", resource.plural, resource.group));
                if let Some(found) = cluster.any(&definition.query()).await?.filter(|_| !served.contains(&kind)) {
                    // Ever more seldom, since it may be there only for another version.
                    let age = found.creation_timestamp.map(|made| Timestamp::now().duration_since(made.0));
                    cluster.recheck_in(age.unwrap_or_default().unsigned_abs().max(DISCOVERY_LAG));
                }
            }
        }
        Ok(Self(served))
    }

    pub fn serves(&self, kind: Kind) -> bool {
        self.0.contains(&kind)
    }

    pub fn is_openshift(&self) -> bool {
        self.serves(Kind::SecurityContextConstraints)
    }
}
