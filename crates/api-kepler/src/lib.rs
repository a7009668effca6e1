//! The `kepler.system.sustainable.computing.io/v1alpha1` API.
//!
//! [`Kepler`] is the small, stable resource that users write. The operator turns it into a [`KeplerInternal`], which
//! adds what only an installation knows, and deploys the exporter from that.

#![allow(clippy::duplicated_attributes, reason = "printer columns repeat their types")]

mod exporter;
mod internal;
mod kepler;
mod status;

pub use exporter::{DEFAULT_PORT, Deployment, MetricLevel, Redfish};
pub use internal::{Dashboard, InternalDeployment, InternalExporter, KeplerInternal, KeplerInternalSpec, OpenShift};
pub use kepler::{Exporter, Kepler, KeplerSpec};
pub use status::{Condition, Counters, ExporterStatus, KeplerStatus};

/// The only name under which a [`Kepler`] deploys anything.
pub const KEPLER_NAME: &str = "kepler";

/// The finalizer on both kinds. It is upstream's, so that either operator can release the other's resources.
pub const FINALIZER: &str = "kepler.system.sustainable.computing.io/finalizer";
