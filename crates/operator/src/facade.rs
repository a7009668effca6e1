//! The controller of `Kepler`: the spec goes down to a `KeplerInternal`, and the status comes back up.

use kube::runtime::controller::Action;
use kube::{Api, Resource, ResourceExt};
use nodewise_api_kepler::{
    InternalDeployment, InternalExporter, KEPLER_NAME, Kepler, KeplerInternal, KeplerInternalSpec,
};

use crate::conditions::Report;
use crate::context::{self, Context, Error, Settings, is_owned_by, keeps_dependents, set_finalizer};

pub async fn reconcile(kepler: &Kepler, context: &Context) -> Result<Action, Error> {
    let (keplers, internals) =
        (Api::<Kepler>::all(context.client.clone()), Api::<KeplerInternal>::all(context.client.clone()));
    let name = kepler.name_any();
    let is_ours = |internal: &KeplerInternal| is_owned_by(internal, kepler);

    if kepler.metadata.deletion_timestamp.is_some() {
        // The internal resource's going brings us here again.
        if keeps_dependents(kepler) || !context::delete(&internals, &name, is_ours).await? {
            set_finalizer(&keplers, kepler, false).await?;
        }
        return Ok(Action::await_change());
    }

    let (report, result) = if name == KEPLER_NAME {
        set_finalizer(&keplers, kepler, true).await?;
        match context::apply(&internals, &wanted_internal(kepler, &context.settings), is_ours).await {
            Ok(KeplerInternal { status, metadata, .. }) => {
                (status.and_then(|status| Report::of_status(&status.common, metadata.generation)), Ok(()))
            }
            Err(error) => (Some(Report::refused("ReconcileError", &error.to_string())), Err(error)),
        }
    } else {
        let message = format!("Only a Kepler named {KEPLER_NAME} deploys the exporter; this one is ignored");
        (Some(Report::refused("InvalidKeplerResource", &message)), Ok(()))
    };
    if let Some(report) = report {
        let status = report.into_status(kepler.status.as_ref(), kepler.metadata.generation, &context::now());
        context::set_status(&keplers, &name, kepler.status.as_ref(), &status).await?;
    }
    result.map(|()| Action::await_change())
}

fn wanted_internal(kepler: &Kepler, settings: &Settings) -> KeplerInternal {
    let exporter = kepler.spec.exporter.clone();
    let deployment = InternalDeployment {
        common: exporter.deployment,
        image: settings.image.clone(),
        namespace: settings.namespace.clone(),
        security: None,
        secrets: Vec::new(),
    };
    let exporter = InternalExporter {
        deployment,
        metric_levels: exporter.metric_levels,
        redfish: exporter.redfish,
        legacy_metrics: exporter.legacy_metrics,
        service_monitor: exporter.service_monitor,
        config: None,
        conventions: nodewise_api_kepler::Conventions::Kepler,
    };
    let mut internal = KeplerInternal::new(
        &kepler.name_any(),
        KeplerInternalSpec { exporter, openshift: None, estimator: None, model_server: None },
    );
    internal.owner_references_mut().extend(kepler.controller_owner_ref(&()));
    internal
}
