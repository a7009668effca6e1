//! A master's flags and config file, from its Deployment.

use std::path::Path;

use anyhow::{Context, bail};
use clap::CommandFactory;
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::{ConfigMap, Container, Volume};
use kube::api::ListParams;
use kube::{Api, Client};
use nodewise_runtime::cluster::call_if_found;
use nodewise_runtime::flags::try_parse_go_style;
use nodewise_verdict::Args;
use nodewise_verdict::objects::ObjectName;

use super::{Installed, read_instead, settings};
use crate::{cluster, output};

const OURS: &str = "app.kubernetes.io/name=nodewise,app.kubernetes.io/component=master";
/// Of its chart, and of its manifests and operator.
const UPSTREAMS: [&str; 2] = ["role=master", "app in (nfd,nfd-master)"];

pub struct Deployed {
    name: ObjectName,
    args: Args,
    /// Flags of other releases of upstream's.
    unknown_flags: Vec<String>,
    container: Container,
    volumes: Vec<Volume>,
}

impl Deployed {
    pub async fn ours(client: &Client, namespace: Option<&str>) -> anyhow::Result<Option<Self>> {
        Self::search(client, &[OURS], namespace).await
    }

    pub async fn upstreams(client: &Client, namespace: Option<&str>) -> anyhow::Result<Option<Self>> {
        Self::search(client, &UPSTREAMS, namespace).await
    }

    /// Of several, the one in `namespace`, else the one without an `-instance`.
    async fn search(client: &Client, selectors: &[&str], namespace: Option<&str>) -> anyhow::Result<Option<Self>> {
        let (api, mut found) = (Api::<Deployment>::all(client.clone()), Vec::new());
        for selector in selectors {
            for deployment in cluster::list(&api, ListParams::default().labels(selector), "deployments").await? {
                found.extend(Self::new(deployment)?);
            }
        }
        let rank = |each: &Self| (Some(&*each.name.namespace) != namespace, !each.args.instance.is_empty());
        found.sort_by_key(|each| (rank(each), each.name.clone()));
        found.dedup_by_key(|each| each.name.clone());
        if let [first, second, ..] = found.as_slice()
            && rank(first) == rank(second)
        {
            output::warn(&format!("going by the master {}, and not {}; -n picks one", first.name, second.name));
        }
        Ok(found.into_iter().next())
    }

    /// Nothing if it runs no master.
    fn new(deployment: Deployment) -> anyhow::Result<Option<Self>> {
        let name = ObjectName::of(&deployment.metadata);
        let pod = deployment.spec.and_then(|spec| spec.template.spec).unwrap_or_default();
        let is_master = |container: &Container| {
            let program = container.command.iter().chain(&container.args).flatten().next();
            matches!(program.and_then(|path| path.rsplit('/').next()), Some("nfd-master" | "nodewise-master"))
        };
        let Some(container) = pod.containers.into_iter().find(is_master) else { return Ok(None) };
        let (words, unknown_flags) = split_off_unknown(command_line(&container));
        let args = match try_parse_go_style(words) {
            Ok(args) => args,
            Err(error) => {
                let text = error.to_string();
                let cause = text.lines().next().unwrap_or_default().trim_start_matches("error: ");
                bail!("the Deployment {name} has flags that the master refuses: {cause}");
            }
        };
        Ok(Some(Self { name, args, unknown_flags, container, volumes: pod.volumes.unwrap_or_default() }))
    }

    pub async fn load(mut self, client: &Client, instead: Option<&Path>) -> anyhow::Result<Installed> {
        for flag in &self.unknown_flags {
            output::warn(&format!("the Deployment {} has the flag {flag}, which our master lacks", self.name));
        }
        let mut origin = format!("the Deployment {}", self.name);
        let text = if let Some(path) = instead {
            origin = format!("{} and the flags of {origin}", path.display());
            read_instead(path, &mut self.args)?
        } else if let Some((map, key)) = self.config_place()? {
            let (namespace, api) = (&self.name.namespace, Api::namespaced(client.clone(), &self.name.namespace));
            let found: Option<ConfigMap> = call_if_found(api.get(&map)).await.with_context(|| {
                format!("cannot read the master's ConfigMap {namespace}/{map} (--config can stand in for it)")
            })?;
            found.and_then(|found| found.data?.remove(&key)).unwrap_or_default()
        } else {
            String::new()
        };
        let settings = settings(&self.args, &text).with_context(|| format!("the master would refuse {origin}"))?;
        Ok(Installed { namespace: self.name.namespace, settings, origin })
    }

    /// The ConfigMap and its key, unless nothing is mounted at the config file's path.
    fn config_place(&self) -> anyhow::Result<Option<(String, String)>> {
        let mounts = self.container.volume_mounts.iter().flatten();
        let around = mounts.filter_map(|mount| Some((mount, self.args.config.strip_prefix(&mount.mount_path).ok()?)));
        let Some((mount, rest)) = around.max_by_key(|(mount, _)| mount.mount_path.len()) else { return Ok(None) };
        let file = Path::new(mount.sub_path.as_deref().unwrap_or_default()).join(rest);
        let file = file.to_string_lossy().trim_end_matches('/').to_owned();
        let volume = self.volumes.iter().find(|volume| volume.name == mount.name);
        let Some(map) = volume.and_then(|volume| volume.config_map.as_ref()) else {
            bail!("the config file of the Deployment {} is not in a ConfigMap; give it with --config", self.name);
        };
        let key = match map.items.as_deref() {
            None | Some([]) => Some(file),
            Some(items) => items.iter().find(|item| item.path == file).map(|item| item.key.clone()),
        };
        Ok(key.map(|key| (map.name.clone(), key)))
    }
}

/// With `$(NAME)` replaced where the Deployment itself gives the value.
fn command_line(container: &Container) -> Vec<String> {
    let variables = || container.env.iter().flatten().filter_map(|each| Some((&each.name, each.value.as_ref()?)));
    let expand =
        |word: &String| {
            let fits = |word: &str| word.len() < 1 << 20;
            variables().fold(word.clone(), |word, (name, value)| {
                if fits(&word) { word.replacen(&format!("$({name})"), value, 16) } else { word }
            })
        };
    container.command.iter().chain(&container.args).flatten().map(expand).collect()
}

/// The words that our master takes, and the names of the other flags.
fn split_off_unknown(words: Vec<String>) -> (Vec<String>, Vec<String>) {
    let (command, mut words) = (Args::command(), words.into_iter().peekable());
    let (mut known, mut unknown) = (Vec::new(), Vec::new());
    while let Some(word) = words.next() {
        let flag = word.split('=').next().unwrap_or_default();
        let is_ours = command.get_arguments().any(|each| each.get_long() == Some(flag.trim_start_matches('-')));
        if is_ours || !word.starts_with('-') {
            known.push(word);
        } else {
            unknown.push(flag.to_owned());
            words.next_if(|next| !word.contains('=') && !next.starts_with('-'));
        }
    }
    (known, unknown)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn deployed(container: &Value, volume: &Value) -> Option<Deployed> {
        let pod = json!({"containers": [container], "volumes": [volume]});
        Deployed::new(serde_json::from_value(json!({"spec": {"template": {"spec": pod}}})).unwrap()).unwrap()
    }

    #[test]
    fn flags_of_an_older_release_are_set_aside_and_the_file_is_traced_to_its_key() {
        let container = json!({
            "command": ["nfd-master"], "env": [{"name": "I", "value": "a"}],
            "args": ["-metrics", "8081", "-instance=$(I)", "-crd-controller=true", "-enable-taints", "-config", "/c/m.conf"],
            "volumeMounts": [{"name": "v", "mountPath": "/c/m.conf", "subPath": "file"}],
        });
        let volume = json!({"name": "v", "configMap": {"name": "map", "items": [{"key": "key", "path": "file"}]}});
        let found = deployed(&container, &volume).unwrap();
        assert_eq!((&*found.args.instance, found.args.enable_taints), ("a", Some(true)));
        assert_eq!(found.unknown_flags, ["-metrics", "-crd-controller"]);
        assert_eq!(found.config_place().unwrap(), Some(("map".to_owned(), "key".to_owned())));
        assert!(deployed(&container, &json!({"name": "v", "secret": {}})).unwrap().config_place().is_err());
        assert!(deployed(&json!({"command": ["redis"]}), &volume).is_none());
    }
}
