//! `KeplerInternal`: deploys each exporter, removes it, and reports on it.

mod credentials;
mod deploy;
mod diagnosis;
mod inputs;
mod inventory;
mod shared;

use kube::ResourceExt;
use kube::api::DynamicObject;

use self::deploy::Deployment;
pub use self::diagnosis::Diagnoses;
use self::inventory::Inventory;
pub use self::shared::ROLES;
use self::shared::Shared;
use crate::cluster::{Cluster, Kind, is_going, keeps_dependents};
use crate::error::{Error, Failure};
use crate::objects::Exporter;
use crate::run::Surroundings;
use crate::status::{self, Report, Rollout};
use crate::takeover;

struct Pass<'a> {
    cluster: &'a mut Cluster,
    around: &'a Surroundings<'a>,
    inventory: Inventory,
    shared: Shared,
    diagnoses: &'a mut Diagnoses,
}

/// Passes over those of `all` that `is_due` accepts, and gives the errors that cost one of them each.
pub async fn reconcile_all(
    cluster: &mut Cluster,
    around: &Surroundings<'_>,
    all: &[DynamicObject],
    is_due: impl Fn(&DynamicObject) -> bool,
    diagnoses: &mut Diagnoses,
) -> Result<Vec<Error>, Error> {
    diagnoses.keep_only(all);
    let inventory = if all.is_empty() { Inventory::default() } else { Inventory::read(cluster, around).await? };
    let shared = Shared::reconcile(cluster, around, all).await;
    let mut pass = Pass { cluster, around, inventory, shared, diagnoses };
    let mut errors = Vec::new();
    for internal in all.iter().filter(|internal| is_due(internal)) {
        errors.extend(pass.reconcile(internal.clone()).await.err());
    }
    errors.extend(pass.shared.into_errors());
    Ok(errors)
}

impl Pass<'_> {
    async fn reconcile(&mut self, mut internal: DynamicObject) -> Result<(), Error> {
        let mut failure = Failure::default();
        let report = if is_going(&internal) {
            if failure.note(self.release(&mut internal).await).is_some() {
                return Ok(());
            }
            None
        } else {
            self.cluster.set_finalizer(Kind::KeplerInternal, &mut internal, true).await?;
            match failure.note(Exporter::new(&internal, &self.around.platform)) {
                Some(exporter) => Some(self.deploy(&internal, &exporter, &mut failure).await),
                None => None,
            }
        };
        if !failure.error().is_some_and(Error::is_conflict) {
            let refusal = || failure.error().map(|error| Report::refused("ReconcileError", &error.to_string()));
            if let Some(report) = report.or_else(refusal) {
                status::publish(self.cluster, Kind::KeplerInternal, &internal, report).await?;
            }
        }
        failure.into_result()
    }

    async fn release(&mut self, internal: &mut DynamicObject) -> Result<(), Error> {
        if !keeps_dependents(internal) {
            self.around.namespaces.check_unowned_by(internal)?;
            if let Ok(exporter) = Exporter::new(internal, &self.around.platform) {
                self.inventory.surrender_certificate(self.cluster, &exporter).await?;
            }
            self.inventory.prune(self.cluster, internal, |_| false).await?;
            takeover::revoke_rights(self.cluster, &internal.name_any()).await?;
        }
        self.cluster.set_finalizer(Kind::KeplerInternal, internal, false).await
    }

    async fn deploy(&mut self, internal: &DynamicObject, exporter: &Exporter, failure: &mut Failure) -> Report {
        let (cluster, inventory, around) = (&mut *self.cluster, &mut self.inventory, self.around);
        let outcome = Deployment::new(cluster, inventory, around, exporter, failure).run(internal).await;
        failure.note(around.namespaces.check_unowned_by(internal));
        failure.note(self.shared.check(exporter));

        // After a failure, an exporter from an earlier pass may still be running.
        let daemon_set =
            inventory.get(&exporter.key(Kind::DaemonSet)).filter(|found| crate::objects::is_for(found, &exporter.name));
        let mut report = Report::of_pass(failure.error(), daemon_set.map(Rollout::of), exporter.namespace());
        if let (Some(daemon_set), None) = (daemon_set, failure.error())
            && let Some(why) = self.diagnoses.explain(cluster, exporter, daemon_set).await
        {
            report.available = report.available.explained(&why);
        }
        if let (false, None) = (outcome.unknown_keys.is_empty(), failure.error()) {
            let keys = outcome.unknown_keys.join(", ");
            report.reconciled =
                report.reconciled.explained(&format!("These config keys are unknown, and left out: {keys}"));
        }
        if report.is_rolled_out() {
            failure.note(takeover::revoke_rights(cluster, &exporter.name).await);
        }
        Report { monitored: outcome.monitored, objects: inventory.names(internal), ..report }
    }
}
