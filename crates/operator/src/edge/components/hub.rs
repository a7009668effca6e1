//! What a hub needs in the cluster before it reports itself ready: its settings, and the right to read them.

use kube::api::DynamicObject;
use nodewise_api_yurt::Component;
use nodewise_api_yurt::names::HUB_GROUP;
use serde_json::json;

use super::objects::{Program, subject};
use super::pieces::{Care, Piece};
use crate::cluster::{Key, Kind};

const HUB: Program = Program("yurthub");
const SETTINGS: &str = "yurt-hub-cfg";
const ROLE: &str = "nodewise-yurt-hub";
const KUBELETS: &str = "system:nodes";

/// A hub that uses the kubelet's certificate is in no group of its own, so `for_kubelets` gives every node the rights.
pub fn pieces(for_kubelets: bool) -> Vec<Piece> {
    let mut groups = vec![subject("Group", HUB_GROUP)];
    groups.extend(for_kubelets.then(|| subject("Group", KUBELETS)));
    vec![
        HUB.local(Kind::ConfigMap, SETTINGS, Care::Settings, json!({"data": {"cache_agents": ""}}))
            .labelled("openyurt.io/configmap-name", SETTINGS),
        HUB.cluster_binding(ROLE, &groups),
        HUB.local_binding("nodewise-yurt-hub-system", &groups),
    ]
}

pub fn uses_kubelet_certificate(hub: &Component) -> bool {
    hub.flags([]).get("bootstrap-mode").is_some_and(|mode| mode == "kubeletcertificate")
}

pub fn binding_key() -> Key {
    Kind::ClusterRoleBinding.named(ROLE)
}

pub fn includes_kubelets(binding: &DynamicObject) -> bool {
    binding.data["subjects"].as_array().is_some_and(|subjects| subjects.contains(&subject("Group", KUBELETS)))
}
