//! Programs of upstream's that would work against our conversions.

use kube::api::DynamicObject;

use super::manager::{self, MANAGER, NODE_CONVERSION};
use super::pieces::is_ours;
use crate::cluster::{Cluster, Key, Kind};
use crate::error::Error;

/// The first release that converts nodes, and guards their label.
const FIRST_TO_CONVERT: (u32, u32) = (1, 7);

/// They are found by their names, in any namespace.
#[derive(Default)]
pub struct Rivals {
    /// The workloads of upstream's YurtCluster operator.
    pub operator: Vec<Key>,
    /// The Deployments of a yurt-manager that is not ours.
    pub managers: Vec<DynamicObject>,
    pub our_manager: Option<DynamicObject>,
}

impl Rivals {
    pub async fn find(cluster: &mut Cluster) -> Result<Self, Error> {
        let mut rivals = Self::default();
        for (kind, name) in [(Kind::Deployment, "yurt-operator-manager"), (Kind::DaemonSet, "yurt-operator-agent")] {
            let found = cluster.list(&kind.named(name).query()).await?;
            rivals.operator.extend(found.iter().filter(|found| !is_stopped(found)).map(|found| Key::of(kind, found)));
        }
        for found in cluster.list(&Kind::Deployment.named(MANAGER.0).query()).await? {
            if is_ours(&found) {
                rivals.our_manager = Some(found);
            } else if !is_stopped(&found) {
                rivals.managers.push(found);
            }
        }
        Ok(rivals)
    }

    pub fn obstacles(&self) -> Vec<String> {
        let operator = |key| format!("upstream's operator would convert the same nodes; delete the {key}");
        let mut obstacles: Vec<_> = self.operator.iter().map(operator).collect();
        for deployment in self.managers.iter().filter(|deployment| !is_too_old_to_convert(deployment)) {
            let key = Key::of(Kind::Deployment, deployment);
            if manager::runs(deployment, NODE_CONVERSION) {
                obstacles.push(format!(
                    "the {key} would revert every edge node that is in no pool; put -{} first in its --controllers",
                    NODE_CONVERSION[0]
                ));
            }
            let disabled = manager::list_flag(deployment, "disable-independent-webhooks");
            if !disabled.split(',').any(|webhook| matches!(webhook, "node" | "*")) {
                obstacles.push(format!(
                    "the {key} would refuse the label of a converted Node; add node to its \
                     --disable-independent-webhooks"
                ));
            }
        }
        obstacles
    }

    pub fn check_no_manager(&self) -> Result<(), Error> {
        let Some(other) = self.managers.first() else { return Ok(()) };
        let key = Key::of(Kind::Deployment, other);
        Err(Error::Invalid(format!("the {key} is someone else's; remove it, or turn spec.yurtManager off")))
    }
}

/// A Deployment that was scaled to nothing, and whose pods are gone.
fn is_stopped(workload: &DynamicObject) -> bool {
    workload.data["spec"]["replicas"] == 0 && workload.data["status"]["replicas"].as_u64().unwrap_or_default() == 0
}

/// An image whose tag is no version may be of any age.
fn is_too_old_to_convert(deployment: &DynamicObject) -> bool {
    let version = |image: &str| {
        let (name, tag) = image.split('@').next()?.rsplit_once(':')?;
        let mut numbers = tag.trim_start_matches('v').split(['.', '-']).map(str::parse::<u32>);
        name.ends_with(MANAGER.0).then_some((numbers.next()?.ok()?, numbers.next()?.ok()?))
    };
    let mut versions = manager::containers(deployment).filter_map(|container| version(container["image"].as_str()?));
    versions.any(|version| version < FIRST_TO_CONVERT)
}
