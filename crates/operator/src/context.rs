//! What the reconcilers share, and the writes that both make.

use std::collections::BTreeSet;
use std::fmt::Debug;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use kube::api::{DeleteParams, Patch, PatchParams, Preconditions};
use kube::{Api, Client, Resource, ResourceExt};
use nodewise_api_kepler::{FINALIZER, KeplerStatus};
use nodewise_runtime::cluster::{CallError, call, call_if_found};
use nodewise_runtime::metrics::Metrics;
use prometheus::IntCounter;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;

/// Upstream's, so that applying an object that it made also removes the fields that only it set.
const FIELD_MANAGER: &str = "kepler-operator";

/// What the installation decides, and a Kepler cannot.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub image: String,
    pub pull_policy: String,
    pub pull_secrets: Vec<String>,
    /// Where a Kepler's exporter runs.
    pub namespace: String,
    /// Everywhere that an exporter may run.
    pub namespaces: BTreeSet<String>,
}

pub struct Context {
    pub client: Client,
    pub settings: Settings,
    pub passes: IntCounter,
    pub failures: IntCounter,
}

impl Context {
    pub fn new(settings: Settings, client: Client, metrics: &Metrics) -> prometheus::Result<Self> {
        Ok(Self {
            client,
            settings,
            passes: metrics.counter("nodewise_operator_reconciles_total", "Passes over a resource.")?,
            failures: metrics.counter("nodewise_operator_reconcile_errors_total", "Passes that failed.")?,
        })
    }
}

/// Why a pass failed. The text goes into the resource's conditions.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot {verb} the {object}: {cause}")]
    Call { verb: &'static str, object: String, cause: CallError },
    #[error("the {0} exists and is someone else's, so it is left alone; delete it to go on")]
    Foreign(String),
    #[error(
        "the operator may not deploy to the namespace {0}; add it to operator.namespaces in the chart (--watch-namespaces)"
    )]
    Namespace(String),
}

/// Any kind that we write.
pub trait Kind: Resource<DynamicType = ()> + Clone + Debug + Serialize + DeserializeOwned {}

impl<K: Resource<DynamicType = ()> + Clone + Debug + Serialize + DeserializeOwned> Kind for K {}

pub fn describe<K: Kind>(api: &Api<K>, name: &str) -> String {
    let namespace = api.namespace().map(|namespace| format!("{namespace}/")).unwrap_or_default();
    format!("{} {namespace}{name}", K::kind(&()))
}

fn failed<K: Kind>(verb: &'static str, api: &Api<K>, name: &str) -> impl FnOnce(CallError) -> Error {
    let object = describe(api, name);
    move |cause| Error::Call { verb, object, cause }
}

pub async fn get<K: Kind>(api: &Api<K>, name: &str) -> Result<Option<K>, Error> {
    call_if_found(api.get(name)).await.map_err(failed("read", api, name))
}

/// Makes an object as it is wanted, unless one of that name exists that `is_ours` does not accept.
pub async fn apply<K: Kind>(api: &Api<K>, wanted: &K, is_ours: impl Fn(&K) -> bool) -> Result<K, Error> {
    let name = wanted.name_any();
    if get(api, &name).await?.is_some_and(|existing| !is_ours(&existing)) {
        return Err(Error::Foreign(describe(api, &name)));
    }
    let params = PatchParams::apply(FIELD_MANAGER).force();
    call(api.patch(&name, &params, &Patch::Apply(wanted))).await.map_err(failed("apply", api, &name))
}

/// Asks for the deletion of an object that `is_ours` accepts, and says whether there was one. It does not wait.
pub async fn delete<K: Kind>(api: &Api<K>, name: &str, is_ours: impl Fn(&K) -> bool) -> Result<bool, Error> {
    let Some(object) = get(api, name).await?.filter(is_ours) else { return Ok(false) };
    if object.meta().deletion_timestamp.is_none() {
        let params =
            DeleteParams::background().preconditions(Preconditions { uid: object.uid(), resource_version: None });
        call_if_found(api.delete(name, &params)).await.map_err(failed("delete", api, name))?;
    }
    Ok(true)
}

/// Adds or removes our finalizer, if the object is still as it was read.
pub async fn set_finalizer<K: Kind>(api: &Api<K>, object: &K, present: bool) -> Result<(), Error> {
    let mut finalizers: Vec<&str> = object.finalizers().iter().map(String::as_str).collect();
    if finalizers.contains(&FINALIZER) == present {
        return Ok(());
    }
    finalizers.retain(|finalizer| *finalizer != FINALIZER);
    finalizers.extend(present.then_some(FINALIZER));
    let patch = json!({"metadata": {"resourceVersion": object.resource_version(), "finalizers": finalizers}});
    let name = object.name_any();
    let result = call_if_found(api.patch(&name, &merge_params(), &Patch::Merge(patch))).await;
    result.map(drop).map_err(failed("update the finalizers of", api, &name))
}

/// Writes a status that differs from the present one.
pub async fn set_status<K: Kind>(
    api: &Api<K>,
    name: &str,
    present: Option<&KeplerStatus>,
    wanted: &KeplerStatus,
) -> Result<(), Error> {
    if present == Some(wanted) {
        return Ok(());
    }
    let result = call_if_found(api.patch_status(name, &merge_params(), &Patch::Merge(json!({"status": wanted})))).await;
    result.map(drop).map_err(failed("update the status of", api, name))
}

fn merge_params() -> PatchParams {
    PatchParams { field_manager: Some(FIELD_MANAGER.to_owned()), ..PatchParams::default() }
}

/// Whether the user asked, with `--cascade=orphan`, that what this object made be kept.
pub fn keeps_dependents(object: &impl Resource) -> bool {
    object.finalizers().iter().any(|finalizer| finalizer == "orphan")
}

pub fn is_owned_by(object: &impl Resource, owner: &impl Resource) -> bool {
    object.owner_references().iter().any(|reference| Some(&reference.uid) == owner.meta().uid.as_ref())
}

pub fn now() -> Time {
    Time(Timestamp::now())
}
