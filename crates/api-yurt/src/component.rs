//! OpenYurt's programs: whether each runs, from which image and with which flags.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::cluster::is_default;
use crate::{Role, YurtClusterSpec};

const DEFAULT_REPOSITORY: &str = "docker.io/openyurt";
const DEFAULT_VERSION: &str = "v1.7.0";

/// Values by the flag's name, without its dashes. An empty value stands for a bare flag.
pub type Flags = BTreeMap<String, String>;

/// One of OpenYurt's programs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Component {
    /// Whether it runs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub enabled: Option<bool>,
    /// What comes before the image's name. The default is `spec.imageRepository`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub repository: Option<String>,
    /// The image's tag. The default is `spec.yurtVersion`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tag: Option<String>,
    /// Another spelling of `tag`, which wins if both are set.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// The whole image reference, in place of `repository` and `tag`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub image: Option<String>,
    /// Flags by name, which replace built-in ones. An empty value gives a bare flag.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub extra_args: BTreeMap<String, String>,
}

/// The proxy between each kubelet and the API server.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Hubs {
    /// The hub of cloud nodes. Without it they are only labelled.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cloud: Component,
    /// The hub of edge nodes. Without it they are only labelled.
    #[serde(default, skip_serializing_if = "is_default")]
    pub edge: Component,
    /// Send pods' own requests through the hub too. Any pod can then act as its node.
    #[serde(default, skip_serializing_if = "is_default")]
    pub serve_pods: bool,
    /// Stored, and unused: the hub is a systemd service.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pod_manifests_path: Option<String>,
    /// Stored, and unused: the running kubelet tells where its files are.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kubeadm_conf_path: Option<String>,
}

/// The tunnel by which the API server reaches edge nodes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Tunnel {
    /// The end beside the API server.
    #[serde(default, skip_serializing_if = "is_default")]
    pub server: TunnelServer,
    /// The end on each edge node.
    #[serde(default, skip_serializing_if = "is_default")]
    pub agent: Component,
}

/// The tunnel's end beside the API server.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TunnelServer {
    /// What every component has.
    #[serde(flatten)]
    pub component: Component,
    /// How many servers run. Each control-plane node has one in any case.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub server_count: Option<i64>,
    /// The address at which agents reach the servers. Without it they use a NodePort.
    #[serde(default, rename = "publicIP", skip_serializing_if = "Option::is_none")]
    pub public_ip: Option<String>,
    /// The port at that address. The default is 32502.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub public_port: Option<i64>,
}

impl Component {
    /// The built-in flags, with `extraArgs` over them.
    pub fn flags<'a>(&self, built_in: impl IntoIterator<Item = (&'a str, &'a str)>) -> Flags {
        let mut flags: Flags = built_in.into_iter().map(|(name, value)| (name.into(), value.into())).collect();
        flags.extend(self.extra_args.iter().map(|(name, value)| (name.trim_start_matches('-').into(), value.clone())));
        flags
    }
}

/// One argument for each flag.
pub fn command_line(flags: &Flags) -> Vec<String> {
    let argument = |(name, value): (&String, &String)| match value.as_str() {
        "" => format!("--{name}"),
        _ => format!("--{name}={value}"),
    };
    flags.iter().map(argument).collect()
}

impl YurtClusterSpec {
    /// The hub of a role, unless it is turned off.
    pub fn hub(&self, role: Role) -> Option<&Component> {
        let hub = match role {
            Role::Cloud => &self.yurt_hub.cloud,
            Role::Edge => &self.yurt_hub.edge,
        };
        (hub.enabled != Some(false)).then_some(hub)
    }

    /// The tunnel's server, unless it is turned off.
    pub fn tunnel_server(&self) -> Option<&TunnelServer> {
        Some(&self.yurt_tunnel.server).filter(|server| server.component.enabled != Some(false))
    }

    /// The tunnel's agent, unless it is turned off.
    pub fn tunnel_agent(&self) -> Option<&Component> {
        Some(&self.yurt_tunnel.agent).filter(|agent| agent.enabled != Some(false))
    }

    /// yurt-manager, if it is turned on.
    pub fn manager(&self) -> Option<&Component> {
        Some(&self.yurt_manager).filter(|manager| manager.enabled == Some(true))
    }

    /// The image of a component whose program has this name.
    pub fn image(&self, component: &Component, name: &str) -> String {
        if let Some(image) = first_set([&component.image]) {
            return image.to_owned();
        }
        let repository = first_set([&component.repository, &self.image_repository]).unwrap_or(DEFAULT_REPOSITORY);
        let tag = first_set([&component.tag, &component.version, &self.yurt_version]).unwrap_or(DEFAULT_VERSION);
        format!("{}/{name}:{tag}", repository.trim_end_matches('/'))
    }
}

/// To upstream, an empty string is no setting.
fn first_set<const N: usize>(settings: [&Option<String>; N]) -> Option<&str> {
    settings.into_iter().flatten().map(String::as_str).find(|setting| !setting.is_empty())
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, from_value, json};

    use super::*;

    #[test]
    fn the_nearest_setting_names_the_image() {
        let image = |spec: Value| {
            let spec: YurtClusterSpec = from_value(spec).unwrap();
            spec.image(&spec.yurt_hub.edge, "yurthub")
        };
        assert_eq!(image(json!({"yurtVersion": ""})), "docker.io/openyurt/yurthub:v1.7.0");
        assert_eq!(image(json!({"imageRepository": "a/", "yurtVersion": "1"})), "a/yurthub:1");
        assert_eq!(
            image(json!({"yurtVersion": "1", "yurtHub": {"edge": {"repository": "b", "version": "2"}}})),
            "b/yurthub:2"
        );
        assert_eq!(image(json!({"yurtHub": {"edge": {"tag": "3", "image": "c@sha256:0"}}})), "c@sha256:0");
    }

    #[test]
    fn extra_arguments_replace_built_in_ones_with_or_without_dashes() {
        let component: Component = from_value(json!({"extraArgs": {"--v": "4", "bare": "", "z": "a b=c"}})).unwrap();
        let flags = component.flags([("v", "2"), ("kept", "1")]);
        assert_eq!(command_line(&flags), ["--bare", "--kept=1", "--v=4", "--z=a b=c"]);
    }
}
