//! The CRDs, with what the derive macro cannot say.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    CustomResourceDefinition, JSON, ValidationRule,
};
use kube::CustomResourceExt;
use serde_json::json;

use crate::{KEPLER_NAME, Kepler, KeplerInternal, POWER_MONITOR_NAME, PowerMonitor};

/// The definitions of the three kinds.
pub fn definitions() -> [CustomResourceDefinition; 3] {
    [
        finish(Kepler::crd(), Some(KEPLER_NAME)),
        finish(PowerMonitor::crd(), Some(POWER_MONITOR_NAME)),
        finish(KeplerInternal::crd(), None),
    ]
}

fn finish(mut definition: CustomResourceDefinition, only_name: Option<&str>) -> CustomResourceDefinition {
    let kind = &definition.spec.names.kind;
    for version in &mut definition.spec.versions {
        let Some(schema) = version.schema.as_mut().and_then(|schema| schema.open_api_v3_schema.as_mut()) else {
            continue;
        };
        // Upstream stores a resource that is no more than its name.
        schema.required = None;
        let Some(name) = only_name else { continue };
        if let Some(spec) = schema.properties.as_mut().and_then(|properties| properties.get_mut("spec")) {
            spec.default = Some(JSON(json!({})));
        }
        // On create only: one that predates the rule must still take a status, and lose its finalizer.
        schema.x_kubernetes_validations = Some(vec![ValidationRule {
            rule: format!("oldSelf.hasValue() || self.metadata.name == '{name}'"),
            optional_old_self: Some(true),
            message: Some(format!("a {kind} must be named {name}")),
            ..ValidationRule::default()
        }]);
    }
    definition
}
