//! The `kepler.system.sustainable.computing.io/v1alpha1` API.
//!
//! [`Kepler`] and [`PowerMonitor`] are the stable resources that users write. The operator turns either into a
//! [`KeplerInternal`], which adds what only an installation knows, and deploys the exporter from that.

#![allow(clippy::duplicated_attributes, reason = "printer columns repeat their types")]

mod definitions;
mod exporter;
mod internal;
mod kepler;
pub mod lease;
mod power_monitor;
mod status;

pub use definitions::definitions;
pub use exporter::{DEFAULT_PORT, Deployment, MetricLevel, Pods, Redfish, ServiceMonitor};
pub use internal::{
    Conventions, Dashboard, InternalDeployment, InternalExporter, InternalStatus, KeplerInternal, KeplerInternalSpec,
    Kept, OpenShift,
};
pub use kepler::{Exporter, Kepler, KeplerSpec};
pub use power_monitor::{
    Config, ConfigMapName, MonitorConfig, MonitorDeployment, MonitorExporter, PowerMonitor, PowerMonitorSpec,
    PowerMonitorStatus, SecretMount, Security, SecurityMode,
};
pub use status::{Condition, Counters, ExporterStatus, KeplerStatus, ObjectName};

/// The API group.
pub const GROUP: &str = "kepler.system.sustainable.computing.io";

/// The only name under which a [`Kepler`] deploys anything.
pub const KEPLER_NAME: &str = "kepler";

/// The only name under which a [`PowerMonitor`] deploys anything.
pub const POWER_MONITOR_NAME: &str = "power-monitor";

/// The finalizer on every kind. It is upstream's, so that either operator can release the other's resources.
pub const FINALIZER: &str = "kepler.system.sustainable.computing.io/finalizer";
