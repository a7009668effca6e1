//! `Kepler` and `PowerMonitor`: the spec goes down to a `KeplerInternal`, and the status comes back up.

mod overlap;
mod spec;

use kube::api::DynamicObject;
use kube::{Resource, ResourceExt};
use nodewise_api_kepler::{KEPLER_NAME, KeplerInternalSpec, POWER_MONITOR_NAME};

use self::overlap::Claim;
use crate::cluster::{Cluster, Key, Kind, Wanted, find, is_going, is_owned_by, keeps_dependents, was_applied_by_us};
use crate::error::Error;
use crate::run::Surroundings;
use crate::status::{self, Report};
use crate::takeover::{is_dormant, last_namespace, namespace_of};

struct Facade<'a> {
    kind: Kind,
    object: DynamicObject,
    /// The KeplerInternal of the same name, whoever's it is.
    internal: Option<&'a DynamicObject>,
    /// The PowerMonitorInternal that upstream made for it.
    upstream: Option<&'a DynamicObject>,
}

/// The facade that has the first claim to its nodes.
type First = Option<(Key, Claim)>;

pub async fn reconcile_all(
    cluster: &mut Cluster,
    around: &Surroundings<'_>,
    facades: Vec<(Kind, DynamicObject)>,
    internals: &[DynamicObject],
    upstreams: &[DynamicObject],
) -> Vec<Error> {
    let facade = |(kind, object): (Kind, DynamicObject)| Facade {
        kind,
        internal: find(internals, &object.name_any()),
        upstream: find(upstreams, &object.name_any()).filter(|upstream| is_owned_by(upstream, &object)),
        object,
    };
    let mut facades: Vec<_> = facades.into_iter().map(facade).collect();
    facades.sort_by_key(|facade| (!facade.has_exporter(), facade.object.creation_timestamp()));

    let (mut first, mut errors) = (None, Vec::new());
    for mut facade in facades {
        let outcome = facade.reconcile(cluster, around, &mut first).await;
        let report = match &outcome {
            Ok(report) => report.clone(),
            Err(error) => (!error.is_conflict()).then(|| Report::refused("ReconcileError", &error.to_string())),
        };
        if let Some(mut report) = report {
            report.namespace = report.namespace.or(last_namespace(&facade.object).map(str::to_owned));
            errors.extend(status::publish(cluster, facade.kind, &facade.object, report).await.err());
        }
        errors.extend(outcome.err());
    }
    errors
}

impl<'a> Facade<'a> {
    fn own_internal(&self) -> Option<&'a DynamicObject> {
        self.internal.filter(|internal| is_owned_by(internal, &self.object))
    }

    /// Its own, or one that a facade made and that was then orphaned.
    fn may_take(&self, internal: &DynamicObject) -> bool {
        is_owned_by(internal, &self.object) || (internal.owner_references().is_empty() && was_applied_by_us(internal))
    }

    fn is_deployed(&self) -> bool {
        self.own_internal().or(self.upstream).is_some()
    }

    fn has_exporter(&self) -> bool {
        self.is_deployed() && !self.own_internal().is_some_and(is_dormant)
    }

    /// Gives the new status, if there is one to give yet.
    async fn reconcile(
        &mut self,
        cluster: &mut Cluster,
        around: &Surroundings<'_>,
        first: &mut First,
    ) -> Result<Option<Report>, Error> {
        let (kind, key) = (self.kind, Key::of(self.kind, &self.object));
        let only_name = if kind == Kind::Kepler { KEPLER_NAME } else { POWER_MONITOR_NAME };
        let present = self.internal.filter(|found| self.may_take(found)).or(self.upstream).and_then(namespace_of);
        let present = present.or(last_namespace(&self.object));
        let namespace =
            spec::namespace(kind, around.settings, present.filter(|name| around.namespaces.is_usable(name)));
        let wanted = spec::internal(kind, &self.object, around.settings, namespace, &around.platform);

        // An exporter that is on its way out still bills its nodes.
        let claims_nodes = key.name == only_name && (self.is_deployed() || !is_going(&self.object));
        let earlier = first.clone();
        if let (None, true, Ok(wanted)) = (&earlier, claims_nodes, &wanted) {
            let daemon_set = present.map(|namespace| Kind::DaemonSet.at(namespace, only_name));
            *first = Some((key.clone(), Claim { wanted: wanted.exporter.deployment.common.pods.clone(), daemon_set }));
        }
        if is_going(&self.object) {
            return self.release(cluster, around).await.map(|()| None);
        }
        if key.name != only_name {
            let message = format!("Only a {kind} named {only_name} deploys the exporter; this one is ignored");
            return Ok(Some(Report::refused(&format!("Invalid{kind}Resource"), &message)));
        }

        let wanted = wanted?;
        cluster.set_finalizer(kind, &mut self.object, true).await?;
        if let Some((other, claim)) = earlier
            && let Some(node) = claim.shared_node(cluster, &wanted.exporter.deployment.common.pods).await?
        {
            self.withdraw(cluster, around).await?;
            let message = format!(
                "The {other} already meters the node {node}, which would be billed twice, so this {kind} deploys \
                 nothing. Delete one of the two, or give them node selectors that share no node"
            );
            return Ok(Some(Report::refused("NodesAlreadyMetered", &message)));
        }
        self.deploy(cluster, around, &wanted).await
    }

    async fn deploy(
        &self,
        cluster: &mut Cluster,
        around: &Surroundings<'_>,
        wanted: &KeplerInternalSpec,
    ) -> Result<Option<Report>, Error> {
        // We may have no rights left in the old namespace, but Kubernetes clears it when the owner goes.
        let namespace = &wanted.exporter.deployment.namespace;
        let is_moving = |internal: &DynamicObject| namespace_of(internal) != Some(namespace);
        if let Some(internal) = self.own_internal().filter(|internal| is_moving(internal) || is_going(internal)) {
            delete(cluster, around, Kind::KeplerInternal, Some(internal)).await?;
            return Ok(Some(Report::refused("ReconcileError", "The KeplerInternal is going, and will be made again")));
        }

        let mut metadata = spec::metadata(&self.object);
        metadata.owner_references = self.object.controller_owner_ref(&self.kind.resource()).map(|owner| vec![owner]);
        let key = Kind::KeplerInternal.named(&self.object.name_any());
        let wanted = Wanted { key, metadata, body: serde_json::json!({"spec": wanted}) };
        let internal = cluster.apply(&wanted, self.internal, |found| self.may_take(found)).await?;

        let report = Report::of_resource(&internal);
        // Upstream's pods need the rest of its objects until ours have replaced them. But in another namespace they are
        // not replaced, and would bill the same nodes.
        let is_replaced = |report: &Report| {
            if self.upstream.is_some_and(is_moving) { report.has_daemon_set() } else { report.is_rolled_out() }
        };
        if report.as_ref().is_some_and(is_replaced) {
            delete(cluster, around, Kind::PowerMonitorInternal, self.upstream).await?;
        }
        Ok(report)
    }

    /// The going of what it made brings us here again.
    async fn release(&mut self, cluster: &Cluster, around: &Surroundings<'_>) -> Result<(), Error> {
        around.namespaces.check_unowned_by(&self.object)?;
        if self.is_deployed() && !keeps_dependents(&self.object) {
            return self.withdraw(cluster, around).await;
        }
        cluster.set_finalizer(self.kind, &mut self.object, false).await
    }

    async fn withdraw(&self, cluster: &Cluster, around: &Surroundings<'_>) -> Result<(), Error> {
        // Ours takes the rights of upstream's exporter with it, so it stays while that one must.
        self.upstream.map_or(Ok(()), |upstream| around.namespaces.check_unowned_by(upstream))?;
        delete(cluster, around, Kind::KeplerInternal, self.own_internal()).await?;
        delete(cluster, around, Kind::PowerMonitorInternal, self.upstream).await
    }
}

async fn delete(
    cluster: &Cluster,
    around: &Surroundings<'_>,
    kind: Kind,
    internal: Option<&DynamicObject>,
) -> Result<(), Error> {
    let Some(internal) = internal else { return Ok(()) };
    around.namespaces.check_unowned_by(internal)?;
    cluster.delete(kind, internal).await
}
