//! Our dashboards, recording rules and alerts: in `promtool`, and in a real Prometheus.

mod alerts;
mod chart;
mod exporters;
mod figures;
mod live;
// The operator's own module, so that no kinds need be registered to get at what it would deploy.
#[path = "../../../../crates/operator/src/monitoring/mod.rs"]
mod operator;
mod promtool;
pub mod queries;
