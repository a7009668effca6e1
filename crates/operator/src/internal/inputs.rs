//! The user's ConfigMaps and Secrets that a resource names.

use kube::api::DynamicObject;

use crate::cluster::{Cluster, Key, Kind};
use crate::error::Error;
use crate::objects::Exporter;
use crate::objects::config::{self, Config};
use crate::objects::daemon_set::Secrets;

/// Each costs a watch.
const MAX_OF_A_KIND: usize = 32;

fn check_count(count: usize, field: &str) -> Result<(), Error> {
    let refusal = || Error::Invalid(format!("{field} has {count} entries, and may have {MAX_OF_A_KIND}"));
    (count <= MAX_OF_A_KIND).then_some(()).ok_or_else(refusal)
}

pub fn has_key(object: &DynamicObject, name: &str) -> bool {
    object.data["data"][name].as_str().is_some_and(|content| !content.is_empty())
}

pub fn with_keys(found: Option<DynamicObject>, key: &Key, names: &[&'static str]) -> Result<DynamicObject, Error> {
    let object = found.ok_or_else(|| Error::Missing(key.clone()))?;
    match names.iter().find(|name| !has_key(&object, name)) {
        Some(name) => Err(Error::MissingKey(key.clone(), name)),
        None => Ok(object),
    }
}

pub async fn config(cluster: &mut Cluster, exporter: &Exporter) -> Result<Config, Error> {
    let names = exporter.spec.config.as_ref().map_or(&[][..], |config| &config.additional_config_maps);
    check_count(names.len(), "additionalConfigMaps")?;
    let (mut layers, mut ignored) = (Vec::new(), Vec::new());
    for key in names.iter().map(|map| Kind::ConfigMap.at(exporter.namespace(), &map.name)) {
        if key == exporter.key(Kind::ConfigMap) {
            return Err(Error::Invalid(format!("the {key} is the operator's own; give yours another name")));
        }
        let found = with_keys(cluster.get(&key).await?, &key, &[])?;
        match found.data["data"][config::KEY].as_str() {
            Some(text) => layers.push((key.to_string(), text.to_owned())),
            // kubectl puts a file that is not UTF-8, as PowerShell saves one, under binaryData.
            None if found.data["binaryData"][config::KEY].is_string() => {
                return Err(Error::Invalid(format!("{} in the {key} is not UTF-8; save it as that", config::KEY)));
            }
            None => ignored.push(format!("all of the {key}, which has no {}", config::KEY)),
        }
    }
    let layers: Vec<_> = layers.iter().map(|(name, text)| (name.as_str(), text.as_str())).collect();
    let mut config = config::build(exporter, &layers)?;
    config.unknown_keys.extend(ignored);
    Ok(config)
}

/// Fails without the Redfish Secret. Gives the names of the listed ones that are missing.
pub async fn read_secrets(
    cluster: &mut Cluster,
    exporter: &Exporter,
    found: &mut Secrets,
) -> Result<Vec<String>, Error> {
    if let Some(redfish) = &exporter.spec.redfish {
        let key = Kind::Secret.at(exporter.namespace(), &redfish.secret_ref);
        found.insert(key.name.clone(), with_keys(cluster.get(&key).await?, &key, &[config::REDFISH_KEY])?);
    }
    let (listed, mut missing) = (&exporter.spec.deployment.secrets, Vec::new());
    check_count(listed.len(), "secrets")?;
    for name in listed.iter().map(|secret| &secret.name) {
        match cluster.get(&Kind::Secret.at(exporter.namespace(), name)).await? {
            Some(secret) => found.extend([(name.clone(), secret)]),
            None => missing.push(format!("{}/{name}", exporter.namespace())),
        }
    }
    Ok(missing)
}
