//! The exporters' objects that exist. They are found by our labels, so the rest of the cluster costs nothing.

use std::collections::BTreeMap;

use kube::api::DynamicObject;
use nodewise_api_kepler::ObjectName;

use super::credentials;
use crate::cluster::{Cluster, Key, Kind, Query, is_owned_by};
use crate::error::Error;
use crate::objects::{COMPONENT, Exporter, MANAGED_BY, labels, selector};
use crate::run::Surroundings;

const EVERYWHERE: [Kind; 5] = [Kind::DaemonSet, Kind::Service, Kind::ServiceAccount, Kind::ConfigMap, Kind::Secret];
const OPTIONAL: [Kind; 2] = [Kind::ServiceMonitor, Kind::PrometheusRule];

#[derive(Default)]
pub struct Inventory {
    objects: BTreeMap<Key, DynamicObject>,
    /// The namespaces in which we lack rights, and the server's words. Our Role goes when its namespace is deleted.
    closed: BTreeMap<String, String>,
}

impl Inventory {
    pub async fn read(cluster: &mut Cluster, around: &Surroundings<'_>) -> Result<Self, Error> {
        let mut inventory = Self::default();
        let optional = OPTIONAL.into_iter().filter(|kind| around.platform.serves(*kind));
        for namespace in &around.settings.namespaces {
            for kind in EVERYWHERE.into_iter().chain(optional.clone()) {
                match inventory.add(cluster, kind, Some(namespace)).await {
                    Err(error) if error.is_forbidden() => {
                        inventory.closed.insert(namespace.clone(), error.to_string());
                        break;
                    }
                    result => result?,
                }
            }
        }
        if around.platform.is_openshift() {
            inventory.add(cluster, Kind::SecurityContextConstraints, None).await?;
        }
        Ok(inventory)
    }

    async fn add(&mut self, cluster: &mut Cluster, kind: Kind, namespace: Option<&String>) -> Result<(), Error> {
        let labels = selector(&labels(&[MANAGED_BY, COMPONENT]));
        let found = cluster.list(&Query { namespace: namespace.cloned(), labels, ..kind.all() }).await?;
        self.objects.extend(found.into_iter().map(|object| (Key::of(kind, &object), object)));
        Ok(())
    }

    pub fn check_access(&self, namespace: &str) -> Result<(), Error> {
        let refusal = |cause: &String| Error::NoAccess { namespace: namespace.to_owned(), cause: cause.clone() };
        self.closed.get(namespace).map(refusal).map_or(Ok(()), Err)
    }

    pub fn get(&self, key: &Key) -> Option<&DynamicObject> {
        self.objects.get(key)
    }

    pub fn insert(&mut self, key: Key, object: DynamicObject) {
        self.objects.insert(key, object);
    }

    /// Comes before any pruning, which would delete the user's key.
    pub async fn surrender_certificate(&mut self, cluster: &Cluster, exporter: &Exporter) -> Result<(), Error> {
        let Some(secret) = self.objects.get_mut(&exporter.tls_secret()) else { return Ok(()) };
        match credentials::surrender(exporter, secret) {
            Some(patch) => cluster.update(Kind::Secret, secret, patch).await,
            None => Ok(()),
        }
    }

    fn keys_of(&self, owner: &DynamicObject) -> impl Iterator<Item = &Key> {
        self.objects.iter().filter(move |(_, object)| is_owned_by(object, owner)).map(|(key, _)| key)
    }

    pub fn names(&self, owner: &DynamicObject) -> Vec<ObjectName> {
        let name = |key: &Key| ObjectName {
            kind: key.kind.to_string(),
            namespace: key.namespace.clone(),
            name: key.name.clone(),
        };
        self.keys_of(owner).map(name).collect()
    }

    /// Deletes the owner's objects, but for those to keep.
    pub async fn prune(
        &mut self,
        cluster: &Cluster,
        owner: &DynamicObject,
        keep: impl Fn(&Key) -> bool,
    ) -> Result<(), Error> {
        let unwanted: Vec<_> = self.keys_of(owner).filter(|key| !keep(key)).cloned().collect();
        for key in unwanted {
            if let Some(object) = self.objects.get(&key) {
                cluster.delete(key.kind, object).await?;
            }
            self.objects.remove(&key);
        }
        Ok(())
    }
}
