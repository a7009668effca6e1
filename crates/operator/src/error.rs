//! Why a pass failed. The text goes into the resource's conditions, so it says what to do.

use std::fmt::Display;

use nodewise_runtime::cluster::CallError;

use crate::cluster::Key;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot {verb} the {object}: {cause}")]
    Call { verb: &'static str, object: String, cause: CallError },
    #[error("the {0} exists and is someone else's, so it is left alone; delete it to go on")]
    Foreign(Key),
    #[error("the {0} does not exist")]
    Missing(Key),
    #[error("the {0} has no key {1}")]
    MissingKey(Key, &'static str),
    #[error("these Secrets do not exist: {}", .0.join(", "))]
    MissingMounts(Vec<String>),
    #[error("the {0} does not exist; the chart makes it, so run helm upgrade")]
    MissingRole(Key),
    #[error("the namespace {0} does not exist; create it, and list it in the chart's operator.namespaces")]
    MissingNamespace(String),
    #[error(
        "the operator may not deploy to the namespace {0}; add it to operator.namespaces in the chart \
         (--watch-namespaces)"
    )]
    Namespace(String),
    #[error(
        "the operator lacks rights in the namespace {namespace}; list it in the chart's operator.namespaces, and run \
         helm upgrade ({cause})"
    )]
    NoAccess { namespace: String, cause: String },
    #[error(
        "the Kepler operator made this resource the owner of the namespace {0}, which would be deleted with it; add \
         the namespace to operator.namespaces in the chart, or run: kubectl patch namespace {0} --type merge --patch \
         '{{\"metadata\":{{\"ownerReferences\":null}}}}'"
    )]
    OwnsNamespace(String),
    #[error(
        "the exporter is still the Kepler operator's, and is left running; to take it over, set \
         spec.exporter.deployment.image to {0}"
    )]
    UpstreamsImage(String),
    #[error(
        "the cluster's CRD for the {0} is upstream's or an older one; apply the chart's crds directory, or run helm \
         upgrade with upgradeCrds=true"
    )]
    StaleDefinition(Key),
    #[error("{0}")]
    Invalid(String),
}

impl Error {
    pub fn of(verb: &'static str, object: &impl Display) -> impl FnOnce(CallError) -> Self {
        move |cause| Self::Call { verb, object: object.to_string(), cause }
    }

    /// Something changed during the pass. That is no news for the user.
    pub fn is_conflict(&self) -> bool {
        matches!(self, Self::Call { cause, .. } if cause.is_conflict())
    }

    pub fn is_forbidden(&self) -> bool {
        matches!(self, Self::Call { cause, .. } if cause.is_forbidden())
    }

    /// The API server did not answer, so nothing was learned.
    pub fn is_unanswered(&self) -> bool {
        matches!(self, Self::Call { cause: CallError::Failed(_) | CallError::Deadline, .. })
    }

    /// The others last until something changes that is watched.
    pub fn needs_retry(&self) -> bool {
        matches!(self, Self::Call { .. } | Self::NoAccess { .. } | Self::StaleDefinition(_))
    }
}

/// Keeps the failure that matters most of the steps that go on after one: the first, but one to retry before others.
#[derive(Default)]
pub struct Failure(Option<Error>);

impl Failure {
    pub fn note<T>(&mut self, result: Result<T, Error>) -> Option<T> {
        let keep = |error: Error| {
            if self.0.as_ref().is_none_or(|kept| error.needs_retry() && !kept.needs_retry()) {
                self.0 = Some(error);
            }
        };
        result.map_err(keep).ok()
    }

    pub fn error(&self) -> Option<&Error> {
        self.0.as_ref()
    }

    pub fn into_result(self) -> Result<(), Error> {
        self.0.map_or(Ok(()), Err)
    }
}
