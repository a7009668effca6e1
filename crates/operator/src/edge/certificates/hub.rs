//! The two certificates that a hub asks for, in its node's name.

use std::net::{IpAddr, Ipv6Addr};

use k8s_openapi::api::certificates::v1::CertificateSigningRequestSpec as Spec;
use nodewise_api_yurt::names::HUB_GROUP;

use super::claim::{CLIENT_SIGNER, Claim, Proviso, SERVING_SIGNER, Verdict, require, require_usages};
use super::request::Request;

const NODES_GROUP: &str = "system:nodes";
/// No kubelet's own serving certificate has this name.
const API_NAME: &str = "kubernetes.default.svc";
const API_NAMES: [&str; 4] = ["kubernetes", "kubernetes.default", API_NAME, "kubernetes.default.svc.cluster.local"];
const DUMMY_V6: Ipv6Addr = Ipv6Addr::new(0xfd00, 0, 0, 0, 0, 0, 2, 1);

pub fn client(spec: &Spec, request: &Request) -> Option<Verdict> {
    let is_like = spec.signer_name == CLIENT_SIGNER && request.organisations.iter().any(|name| name == HUB_GROUP);
    is_like.then(|| {
        let has_hub = own_node(spec, request)?;
        require(request.organisations == [HUB_GROUP, NODES_GROUP], "the organisations are not just the hub's two")?;
        require_usages(spec, "client auth")?;
        require(request.dns_names.is_empty() && request.addresses.is_empty(), "it has alternative names")?;
        Ok(Claim { kind: "a hub's client certificate", provisos: vec![has_hub] })
    })
}

pub fn serving(spec: &Spec, request: &Request) -> Option<Verdict> {
    let is_like = spec.signer_name == SERVING_SIGNER && request.dns_names.iter().any(|name| name == API_NAME);
    is_like.then(|| {
        let has_hub = own_node(spec, request)?;
        require(request.organisations == [NODES_GROUP], "the organisation is not just system:nodes")?;
        require_usages(spec, "server auth")?;
        if let Some(name) = request.dns_names.iter().find(|name| !API_NAMES.contains(&name.as_str())) {
            return Err(format!("{name:?} is not a name of the Service kubernetes"));
        }
        let others = request.addresses.iter().copied().filter(|address| !is_local(*address)).collect();
        Ok(Claim { kind: "a hub's serving certificate", provisos: vec![has_hub, Proviso::AreApiAddresses(others)] })
    })
}

/// The node as which the requester was authenticated.
pub fn requesting_node(spec: &Spec) -> Option<&str> {
    let is_node = spec.groups.iter().flatten().any(|group| group == NODES_GROUP);
    spec.username.as_ref()?.strip_prefix("system:node:").filter(|name| is_node && !name.is_empty())
}

fn own_node(spec: &Spec, request: &Request) -> Result<Proviso, String> {
    let node = requesting_node(spec).ok_or("the requester is not a node")?;
    require(spec.username.as_ref() == Some(&request.common_name), "the common name is not the requester's")?;
    Ok(Proviso::HasHub(node.to_owned()))
}

/// Loopback, or an address that the hub may give to its dummy interface.
fn is_local(address: IpAddr) -> bool {
    match address {
        // The hub refuses the first two itself. Clouds serve their metadata at the third.
        IpAddr::V4(v4) if v4.is_link_local() => !matches!(v4.octets(), [_, _, 31, _] | [_, _, 1, 1] | [_, _, 169, 254]),
        _ => address.is_loopback() || address == DUMMY_V6,
    }
}
