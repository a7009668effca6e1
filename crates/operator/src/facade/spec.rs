//! The `KeplerInternal` that a facade stands for.

use kube::ResourceExt;
use kube::api::{DynamicObject, ObjectMeta};
use nodewise_api_kepler::{
    Conventions, Deployment, InternalDeployment, InternalExporter, KeplerInternalSpec, KeplerSpec, MonitorConfig,
    MonitorExporter, PowerMonitorSpec, Security, SecurityMode,
};
use serde::de::DeserializeOwned;

use crate::args::Settings;
use crate::cluster::Kind;
use crate::error::Error;
use crate::objects::openshift::prometheus_account_name;
use crate::platform::Platform;

const MONITOR_PORT: i32 = 28282;
const MONITOR_TLS_PORT: i32 = 8443;
/// With these a tool would take the copy for an object of its own, and prune it.
const TOOLS_PREFIXES: [&str; 4] = ["kubectl.kubernetes.io/", "meta.helm.sh/", "helm.sh/", "argocd.argoproj.io/"];

/// An exporter stays where it is unless told otherwise, because the user's Secrets and ConfigMaps are there.
pub fn namespace<'a>(kind: Kind, settings: &'a Settings, present: Option<&'a str>) -> &'a str {
    let (given, upstreams) = match kind {
        Kind::Kepler => (&settings.kepler_namespace, "kepler-operator"),
        _ => (&settings.power_monitor_namespace, "power-monitor"),
    };
    let upstreams = settings.namespaces.contains(upstreams).then_some(upstreams);
    given.as_deref().or(present).or(upstreams).unwrap_or(&settings.own_namespace)
}

pub fn metadata(facade: &DynamicObject) -> ObjectMeta {
    let mut annotations = facade.annotations().clone();
    annotations.retain(|key, _| !TOOLS_PREFIXES.iter().any(|prefix| key.starts_with(prefix)));
    ObjectMeta { annotations: Some(annotations).filter(|copied| !copied.is_empty()), ..ObjectMeta::default() }
}

pub fn internal(
    kind: Kind,
    facade: &DynamicObject,
    settings: &Settings,
    namespace: &str,
    platform: &Platform,
) -> Result<KeplerInternalSpec, Error> {
    let place = |common| InternalDeployment {
        common,
        image: settings.image.clone(),
        namespace: namespace.to_owned(),
        security: None,
        secrets: Vec::new(),
    };
    let exporter = if kind == Kind::Kepler {
        let exporter = parse::<KeplerSpec>(facade)?.exporter;
        InternalExporter {
            deployment: place(exporter.deployment),
            metric_levels: exporter.metric_levels,
            legacy_metrics: exporter.legacy_metrics,
            redfish: exporter.redfish,
            service_monitor: exporter.service_monitor,
            config: None,
            conventions: Conventions::Kepler,
        }
    } else {
        let MonitorExporter { deployment, config, service_monitor } = parse::<PowerMonitorSpec>(facade)?.kepler;
        let security = security(deployment.security.unwrap_or_default(), platform);
        let port = if security.mode == Some(SecurityMode::Rbac) { MONITOR_TLS_PORT } else { MONITOR_PORT };
        let common = Deployment { port, pods: deployment.pods };
        InternalExporter {
            deployment: InternalDeployment { security: Some(security), secrets: deployment.secrets, ..place(common) },
            metric_levels: if config.metric_levels.is_empty() {
                MonitorConfig::default().metric_levels
            } else {
                config.metric_levels
            },
            legacy_metrics: false,
            redfish: None,
            service_monitor,
            config: Some(config.common),
            conventions: Conventions::PowerMonitor,
        }
    };
    Ok(KeplerInternalSpec { exporter, openshift: None, estimator: None, model_server: None })
}

fn parse<T: DeserializeOwned + Default>(facade: &DynamicObject) -> Result<T, Error> {
    let spec = <Option<T> as serde::Deserialize>::deserialize(&facade.data["spec"]);
    spec.map(Option::unwrap_or_default).map_err(|error| Error::Invalid(format!("the spec cannot be read: {error}")))
}

/// The defaults for which upstream needs a webhook.
fn security(asked: Security, platform: &Platform) -> Security {
    if !platform.is_openshift() {
        return Security { mode: asked.mode.or(Some(SecurityMode::None)), ..asked };
    }
    let accounts = asked.allowed_accounts.filter(|accounts| !accounts.is_empty());
    Security {
        mode: asked.mode.or(Some(SecurityMode::Rbac)),
        allowed_accounts: accounts.or_else(|| Some(vec![prometheus_account_name()])),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn exporter(kind: Kind, spec: &Value, platform: &Platform) -> Value {
        let facade = serde_json::from_value(json!({"metadata": {}, "spec": spec})).unwrap();
        json!(internal(kind, &facade, &Settings::default(), "n", platform).unwrap().exporter)
    }

    #[test]
    fn an_empty_facade_has_its_own_generations_defaults() {
        let brief = |kind| {
            let exporter = exporter(kind, &Value::Null, &Platform::default());
            json!([exporter["deployment"]["port"], exporter["legacyMetrics"], exporter["metricLevels"]])
        };
        assert_eq!(brief(Kind::Kepler), json!([9103, true, null]));
        assert_eq!(brief(Kind::PowerMonitor), json!([28282, false, ["node", "pod", "vm"]]));
        let none = json!({"kepler": {"config": {"metricLevels": []}}});
        assert_eq!(
            exporter(Kind::PowerMonitor, &none, &Platform::default())["metricLevels"],
            json!(["node", "pod", "vm"])
        );
    }

    #[test]
    fn on_openshift_a_power_monitor_is_closed_unless_it_says_otherwise() {
        let openshift = Platform([Kind::SecurityContextConstraints].into());
        let deployment = exporter(Kind::PowerMonitor, &json!({}), &openshift)["deployment"].take();
        assert_eq!(deployment["security"], json!({"mode": "rbac", "allowedSANames": [prometheus_account_name()]}));
        assert_eq!(deployment["port"], 8443);
        let open = json!({"kepler": {"deployment": {"security": {"mode": "none"}}}});
        assert_eq!(exporter(Kind::PowerMonitor, &open, &openshift)["deployment"]["port"], 28282);
    }

    #[test]
    fn the_namespace_is_the_given_then_the_present_then_upstreams_then_our_own() {
        let mut settings = Settings { own_namespace: "own".to_owned(), ..Settings::default() };
        assert_eq!(namespace(Kind::PowerMonitor, &settings, None), "own");
        settings.namespaces.insert("power-monitor".to_owned());
        assert_eq!(
            [Kind::Kepler, Kind::PowerMonitor].map(|kind| namespace(kind, &settings, None)),
            ["own", "power-monitor"]
        );
        assert_eq!(namespace(Kind::PowerMonitor, &settings, Some("present")), "present");
        settings.power_monitor_namespace = Some("given".to_owned());
        assert_eq!(namespace(Kind::PowerMonitor, &settings, Some("present")), "given");
    }
}
