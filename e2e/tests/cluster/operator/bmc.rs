//! A double of a BMC: busybox's web server, with a password and a chassis that always draws the same.

use std::fs;

use serde_json::Value;

use super::exporter;
use crate::support::{Temporary, apply, get, repository, run};

pub const USER: &str = "reader";
pub const PASSWORD: &str = "right";
const WATTS: f64 = 321.0;

/// It is deleted when this is dropped.
pub struct Bmc {
    pub url: String,
    _objects: Temporary,
}

impl Bmc {
    pub fn start() -> Self {
        let objects = Temporary::new("-f e2e/manifests/bmc.yaml");
        let manifest = fs::read_to_string(repository("e2e/manifests/bmc.yaml")).unwrap();
        apply(&manifest.replace("LOGIN", &format!("{USER}:{PASSWORD}")).replace("WATTS", &WATTS.to_string()));
        run("kubectl -n default wait pod/bmc --for condition=Ready --timeout 3m");
        let url = format!("http://{}:8000", get("-n default pod bmc")["status"]["podIP"].as_str().unwrap());
        Self { url, _objects: objects }
    }
}

#[track_caller]
pub fn wait_until_refused(pod: &Value, port: u16) {
    let metrics = exporter::wait_for_series(pod, port, "nodewise_meter_failures_total", r#"source="redfish""#);
    assert_eq!(exporter::value(&metrics, "kepler_platform_watts", ""), None);
}

#[track_caller]
pub fn wait_for_watts(pod: &Value, port: u16) {
    let metrics = exporter::wait_for_series(pod, port, "kepler_platform_watts", r#"source="redfish""#);
    assert_eq!(exporter::value(&metrics, "kepler_platform_watts", r#"chassis_id="1""#), Some(WATTS));
}
