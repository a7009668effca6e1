//! The objects that exporters share: role bindings, and the console's dashboards.
//!
//! Their names are fixed, so the operator can be given rights over these alone, and not over the cluster's RBAC.
//! Each is owned by every resource that wants it.

use kube::ResourceExt;
use kube::api::{DynamicObject, ObjectMeta};
use serde_json::{Value, json};

use crate::cluster::{Cluster, Key, Kind, Wanted, is_going, keeps_dependents};
use crate::error::Error;
use crate::monitoring::console_dashboards;
use crate::objects::{Exporter, Labels, MANAGED_BY, labels};
use crate::run::Surroundings;

/// The chart's ClusterRoles, and our bindings of them: to watch pods, and to review tokens.
pub const ROLES: [&str; 2] = ["nodewise-exporter", "nodewise-exporter-tokens"];
const DASHBOARDS_NAMESPACE: &str = "openshift-config-managed";

/// What went wrong, each with the names of the exporters that it concerns.
pub struct Shared(Vec<(Vec<String>, Error)>);

impl Shared {
    pub async fn reconcile(cluster: &mut Cluster, around: &Surroundings<'_>, all: &[DynamicObject]) -> Self {
        let mut shared = Self(Vec::new());
        // Kubernetes is taking an owner off these, and we would either put it back or delete them.
        if all.iter().any(keeps_dependents) {
            return shared;
        }
        let staying = all.iter().filter(|internal| !is_going(internal));
        let mut exporters: Vec<_> = staying.flat_map(|internal| Exporter::new(internal, &around.platform)).collect();
        exporters.retain(|exporter| around.settings.namespaces.contains(exporter.namespace()));
        let those = |wants: &dyn Fn(&Exporter) -> bool| exporters.iter().filter(|one| wants(one)).collect::<Vec<_>>();

        for (name, owners) in ROLES.into_iter().zip([those(&|_| true), those(&Exporter::is_protected)]) {
            shared.note(&owners, bind(cluster, name, &owners).await);
        }
        for legacy in [false, true].into_iter().filter(|_| around.platform.is_openshift()) {
            let owners = those(&|exporter| exporter.wants_dashboards && exporter.spec.legacy_metrics == legacy);
            for (name, text) in console_dashboards(legacy) {
                shared.note(&owners, settle(cluster, &dashboard(name, &text, &owners)).await);
            }
        }
        shared
    }

    fn note(&mut self, owners: &[&Exporter], result: Result<(), Error>) {
        self.0.extend(result.err().map(|error| (owners.iter().map(|owner| owner.name.clone()).collect(), error)));
    }

    pub fn check(&self, exporter: &Exporter) -> Result<(), Error> {
        let mut its = self.0.iter().filter(|(names, error)| names.contains(&exporter.name) && !error.is_conflict());
        its.next().map_or(Ok(()), |(_, error)| Err(Error::Invalid(error.to_string())))
    }

    pub fn into_errors(self) -> impl Iterator<Item = Error> {
        self.0.into_iter().map(|(_, error)| error)
    }
}

async fn bind(cluster: &mut Cluster, name: &str, owners: &[&Exporter]) -> Result<(), Error> {
    let role = Kind::ClusterRole.named(name);
    if !owners.is_empty() && cluster.get(&role).await?.is_none() {
        return Err(Error::MissingRole(role));
    }
    let account =
        |owner: &&Exporter| json!({"kind": "ServiceAccount", "namespace": owner.namespace(), "name": owner.name});
    let body = json!({
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": name},
        "subjects": owners.iter().map(account).collect::<Value>(),
    });
    settle(cluster, &object(Kind::ClusterRoleBinding.named(name), labels(&[MANAGED_BY]), owners, body)).await
}

fn dashboard(name: &str, text: &str, owners: &[&Exporter]) -> Wanted {
    let mut shown = labels(&[MANAGED_BY, ("console.openshift.io/dashboard", "true")]);
    if name == "power-monitoring-overview" {
        shown.extend(labels(&[("console.openshift.io/odc-dashboard", "true")]));
    }
    let body = json!({"data": {format!("{name}.json"): text}});
    let mut config_map = object(Kind::ConfigMap.at(DASHBOARDS_NAMESPACE, name), shown, owners, body);
    config_map.metadata.annotations = Some(labels(&[
        ("include.release.openshift.io/self-managed-high-availability", "true"),
        ("include.release.openshift.io/single-node-developer", "true"),
    ]));
    config_map
}

fn object(key: Key, labels: Labels, owners: &[&Exporter], body: Value) -> Wanted {
    let owner_references = Some(owners.iter().map(|owner| owner.owner.clone()).collect());
    Wanted { key, metadata: ObjectMeta { labels: Some(labels), owner_references, ..ObjectMeta::default() }, body }
}

/// Applies an object that has owners, and deletes one that has none left.
async fn settle(cluster: &mut Cluster, wanted: &Wanted) -> Result<(), Error> {
    if wanted.metadata.owner_references.as_ref().is_some_and(|owners| !owners.is_empty()) {
        let is_labelled = |found: &DynamicObject| found.labels().get(MANAGED_BY.0).is_some_and(|by| by == MANAGED_BY.1);
        return cluster.apply(wanted, None, |found| is_labelled(found) || is_owned(found)).await.map(drop);
    }
    // One that is not owned was orphaned on purpose, together with an exporter that still needs it.
    match cluster.peek(&wanted.key).await?.filter(is_owned) {
        Some(found) => cluster.delete(wanted.key.kind, &found).await,
        None => Ok(()),
    }
}

fn is_owned(object: &DynamicObject) -> bool {
    object.owner_references().iter().any(|owner| owner.kind == Kind::KeplerInternal.to_string())
}
