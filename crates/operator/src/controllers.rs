//! Runs both controllers: what each watches, and what happens when a pass fails.

use std::sync::Arc;
use std::time::Duration;

use anyhow::bail;
use futures::StreamExt;
use k8s_openapi::api::apps::v1::DaemonSet;
use k8s_openapi::api::core::v1::{Service, ServiceAccount};
use k8s_openapi::api::rbac::v1::{ClusterRole, ClusterRoleBinding};
use kube::runtime::controller::{self, Action, Controller};
use kube::runtime::reflector::ObjectRef;
use kube::runtime::watcher;
use kube::{Api, ResourceExt};
use nodewise_api_kepler::{Kepler, KeplerInternal};
use nodewise_runtime::http::Readiness;
use nodewise_runtime::watch::report_watch_error;

use crate::context::{Context, Error, Kind};
use crate::internal::objects::MANAGED_BY;
use crate::{facade, internal};

const RETRY_DELAY: Duration = Duration::from_secs(10);
/// A rollout changes the DaemonSet's status several times for each node.
const DEBOUNCE: Duration = Duration::from_millis(200);

pub async fn run(context: Context, readiness: &Readiness) -> anyhow::Result<()> {
    let context = Arc::new(context);
    // One pass at a time, because all exporters share a role binding.
    let config = controller::Config::default().concurrency(1).debounce(DEBOUNCE);
    let (facades, internals) = (facade_controller(&context), internal_controller(&context));
    let (facade_store, internal_store) = (facades.store(), internals.store());

    let facades = facades.with_config(config.clone()).run(
        async |kepler, context: Arc<Context>| facade::reconcile(&kepler, &context).await,
        retry,
        Arc::clone(&context),
    );
    let all = internal_store.clone();
    let reconcile = move |object: Arc<KeplerInternal>, context: Arc<Context>| {
        let all = all.state();
        async move { internal::reconcile(&object, &all, &context).await }
    };
    let internals = internals.with_config(config).run(reconcile, retry, Arc::clone(&context));

    tokio::join!(
        facades.for_each(async |result| observe(&context, "keplers", &result)),
        internals.for_each(async |result| observe(&context, "keplerinternals", &result)),
        async {
            if facade_store.wait_until_ready().await.is_ok() && internal_store.wait_until_ready().await.is_ok() {
                readiness.set_ready();
            }
        },
    );
    bail!("the controllers have stopped")
}

fn facade_controller(context: &Context) -> Controller<Kepler> {
    // By name and not by owner, so that the going of someone else's KeplerInternal is seen too.
    let of_same_name = |internal: KeplerInternal| Some(ObjectRef::new(&internal.name_any()));
    Controller::new(Api::all(context.client.clone()), watcher::Config::default()).watches(
        Api::all(context.client.clone()),
        watcher::Config::default(),
        of_same_name,
    )
}

/// It watches only our own objects, so its cost does not grow with the cluster.
fn internal_controller(context: &Context) -> Controller<KeplerInternal> {
    let client = || context.client.clone();
    let ours = || watcher::Config::default().labels(&format!("{}={}", MANAGED_BY.0, MANAGED_BY.1));
    let shared = || watcher::Config::default().fields(&format!("metadata.name={}", internal::access::NAME));
    let mut controller = Controller::new(Api::all(client()), watcher::Config::default())
        .owns(Api::<ClusterRole>::all(client()), shared())
        .owns(Api::<ClusterRoleBinding>::all(client()), shared());
    for namespace in &context.settings.namespaces {
        controller = controller
            .owns(Api::<DaemonSet>::namespaced(client(), namespace), ours())
            .owns(Api::<Service>::namespaced(client(), namespace), ours())
            .owns(Api::<ServiceAccount>::namespaced(client(), namespace), ours());
    }
    controller
}

#[expect(clippy::needless_pass_by_value, reason = "the controller sets the signature")]
fn retry<K: Kind>(object: Arc<K>, error: &Error, context: Arc<Context>) -> Action {
    if matches!(error, Error::Call { cause, .. } if cause.is_conflict()) {
        return Action::requeue(DEBOUNCE);
    }
    context.failures.inc();
    tracing::warn!(kind = %K::kind(&()), name = object.name_any(), %error, "a pass failed; trying again");
    Action::requeue(RETRY_DELAY)
}

fn observe<T>(context: &Context, resources: &str, result: &Result<T, controller::Error<Error, watcher::Error>>) {
    match result {
        Ok(_) | Err(controller::Error::ReconcilerFailed(..)) => context.passes.inc(),
        Err(controller::Error::QueueError(error)) => report_watch_error(resources, error),
        Err(error) => tracing::debug!(resources, %error, "no pass was made"),
    }
}
