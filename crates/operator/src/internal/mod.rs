//! The controller of `KeplerInternal`: deploys the exporter, and reports on it.

pub mod access;
pub mod objects;

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::NamespaceResourceScope;
use k8s_openapi::api::apps::v1::DaemonSet;
use k8s_openapi::api::core::v1::{Event, Service, ServiceAccount};
use kube::api::ListParams;
use kube::runtime::controller::Action;
use kube::{Api, Client, ResourceExt};
use nodewise_api_kepler::KeplerInternal;
use nodewise_runtime::cluster::call;

use crate::conditions::{Report, Verdict, lacks_pods, refusal_message};
use crate::context::{self, Context, Error, Kind, apply, delete, is_owned_by, keeps_dependents, set_finalizer};

/// Events are not watched, so while pods are missing we ask this often why.
const MISSING_PODS_RECHECK: Duration = Duration::from_secs(10);

/// `all` is every KeplerInternal, this one included.
pub async fn reconcile(
    internal: &KeplerInternal,
    all: &[Arc<KeplerInternal>],
    context: &Context,
) -> Result<Action, Error> {
    let (client, name) = (&context.client, internal.name_any());
    let internals = Api::<KeplerInternal>::all(client.clone());
    if internal.metadata.deletion_timestamp.is_some() {
        if !keeps_dependents(internal) {
            for namespace in &context.settings.namespaces {
                remove(internal, namespace, client).await?;
            }
            access::reconcile(all, context).await?;
        }
        set_finalizer(&internals, internal, false).await?;
        return Ok(Action::await_change());
    }

    set_finalizer(&internals, internal, true).await?;
    let deployed = deploy(internal, all, context).await;
    let mut action = Action::await_change();
    let report = match &deployed {
        Ok(daemon_set) => {
            let mut report = Report::of_pass(None, Some(daemon_set));
            if lacks_pods(daemon_set) {
                action = Action::requeue(MISSING_PODS_RECHECK);
                report.available.message = refusal(daemon_set, client).await.unwrap_or(report.available.message);
            }
            report
        }
        Err(error) => failure_report(internal, error, client).await,
    };
    let status = report.into_status(
        internal.status.as_ref().map(|status| &status.common),
        internal.metadata.generation,
        &context::now(),
    );
    context::set_status(&internals, &name, internal.status.as_ref().map(|status| &status.common), &status).await?;
    deployed.map(|_| action)
}

async fn deploy(internal: &KeplerInternal, all: &[Arc<KeplerInternal>], context: &Context) -> Result<DaemonSet, Error> {
    let (client, namespace) = (&context.client, &internal.spec.exporter.deployment.namespace);
    // An exporter that is left in an earlier namespace would bill every node twice.
    for other in context.settings.namespaces.iter().filter(|other| *other != namespace) {
        remove(internal, other, client).await?;
    }
    access::reconcile(all, context).await?;
    if !context.settings.namespaces.contains(namespace) {
        return Err(Error::Namespace(namespace.clone()));
    }
    let (account, service) = (objects::service_account(internal), objects::service(internal));
    apply(&Api::namespaced(client.clone(), namespace), &account, |found| objects::is_for(found, internal)).await?;
    apply(&Api::namespaced(client.clone(), namespace), &service, |found| objects::is_for(found, internal)).await?;
    let daemon_set = objects::daemon_set(internal, &context.settings);
    apply(&Api::namespaced(client.clone(), namespace), &daemon_set, |found| objects::is_for(found, internal)).await
}

/// Our rights in a namespace go when it is deleted, and then so has everything in it.
async fn remove(internal: &KeplerInternal, namespace: &str, client: &Client) -> Result<(), Error> {
    let removal = async {
        remove_one::<DaemonSet>(internal, namespace, client).await?;
        remove_one::<Service>(internal, namespace, client).await?;
        remove_one::<ServiceAccount>(internal, namespace, client).await
    };
    match removal.await {
        Err(Error::Call { cause, .. }) if cause.is_forbidden() => Ok(()),
        result => result,
    }
}

async fn remove_one<K>(internal: &KeplerInternal, namespace: &str, client: &Client) -> Result<(), Error>
where
    K: Kind<Scope = NamespaceResourceScope>,
{
    let api = Api::<K>::namespaced(client.clone(), namespace);
    delete(&api, &internal.name_any(), |found| is_owned_by(found, internal)).await.map(drop)
}

/// An exporter from an earlier pass may still be running.
async fn failure_report(internal: &KeplerInternal, error: &Error, client: &Client) -> Report {
    let daemon_sets = Api::<DaemonSet>::namespaced(client.clone(), &internal.spec.exporter.deployment.namespace);
    let found = match error {
        Error::Namespace(_) => Ok(None),
        _ => context::get(&daemon_sets, &internal.name_any()).await,
    };
    let message = error.to_string();
    match found {
        Ok(found) => Report::of_pass(Some(&message), found.filter(|found| objects::is_for(found, internal)).as_ref()),
        Err(unreadable) => Report {
            available: Verdict::new("Unknown", "DaemonSetError", &unreadable.to_string()),
            ..Report::of_pass(Some(&message), None)
        },
    }
}

/// Why the API server last refused the DaemonSet a pod, if it did and we can find out.
async fn refusal(daemon_set: &DaemonSet, client: &Client) -> Option<String> {
    let namespace = daemon_set.namespace()?;
    let params = ListParams::default().fields(&format!("involvedObject.uid={}", daemon_set.uid()?)).limit(500);
    let events = call(Api::<Event>::namespaced(client.clone(), &namespace).list(&params)).await.ok()?;
    let about_creation =
        events.into_iter().filter(|event| matches!(event.reason.as_deref(), Some("FailedCreate" | "SuccessfulCreate")));
    let latest = about_creation.max_by_key(|event| (event.last_timestamp.clone(), event.reason.clone()))?;
    (latest.reason.as_deref() == Some("FailedCreate"))
        .then(|| refusal_message(&namespace, &latest.message.unwrap_or_default()))
}
