//! Decides whether a CSR is of a kind that we approve. Pure: what only the cluster can tell is left as a proviso.

use std::net::IpAddr;

use k8s_openapi::api::certificates::v1::{CertificateSigningRequest, CertificateSigningRequestSpec as Spec};

use super::request::Request;
use super::{hub, tunnel};

pub const CLIENT_SIGNER: &str = "kubernetes.io/kube-apiserver-client";
pub const SERVING_SIGNER: &str = "kubernetes.io/kubelet-serving";

/// Each kind has a file of its own. The first that recognises a CSR decides.
const KINDS: &[fn(&Spec, &Request) -> Option<Verdict>] =
    &[hub::client, hub::serving, tunnel::agent, tunnel::proxy, tunnel::serving];

/// The error says why the CSR can never be approved.
pub type Verdict = Result<Claim, String>;

/// A CSR that is in order, provided that the cluster bears it out.
#[derive(Debug, PartialEq, Eq)]
pub struct Claim {
    /// What the certificate is, in words.
    pub kind: &'static str,
    /// They are checked in order, so those that cost a request come last.
    pub provisos: Vec<Proviso>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Proviso {
    /// A hub runs on this node, or is being started.
    HasHub(String),
    /// Each of these is an address of the Service `kubernetes`.
    AreApiAddresses(Vec<IpAddr>),
    /// The tunnel's servers are reached at each of these names and addresses.
    AreTunnelHosts(Vec<String>),
}

/// `None` for a CSR that is decided already, or is somebody else's to decide.
pub fn judge(csr: &CertificateSigningRequest) -> Option<Verdict> {
    let spec = &csr.spec;
    if !is_pending(csr) || ![CLIENT_SIGNER, SERVING_SIGNER].contains(&spec.signer_name.as_str()) {
        return None;
    }
    let verdict = match Request::parse(&spec.request.0) {
        Ok(request) => KINDS.iter().find_map(|kind| kind(spec, &request))?,
        Err(error) => return hub::requesting_node(spec).map(|_| Err(error.to_string())),
    };
    // A CSR may have almost any name, and the client puts it into the URL as it is.
    let name = csr.metadata.name.as_deref().unwrap_or_default();
    let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._:".contains(&byte));
    Some(require(is_plain, "its name has unusual characters").and(verdict))
}

fn is_pending(csr: &CertificateSigningRequest) -> bool {
    let mut conditions = csr.status.iter().flat_map(|status| status.conditions.iter().flatten());
    !conditions.any(|condition| matches!(condition.type_.as_str(), "Approved" | "Denied" | "Failed"))
}

pub fn require(holds: bool, otherwise: &str) -> Result<(), String> {
    if holds { Ok(()) } else { Err(otherwise.to_owned()) }
}

/// Key encipherment may be left out, since it means nothing for an elliptic key.
pub fn require_usages(spec: &Spec, purpose: &str) -> Result<(), String> {
    let usages = spec.usages.iter().flatten().map(String::as_str);
    let mut usages: Vec<_> = usages.filter(|usage| *usage != "key encipherment").collect();
    usages.sort_unstable_by_key(|usage| *usage == purpose);
    if usages == ["digital signature", purpose] {
        Ok(())
    } else {
        Err(format!("the usages are not digital signature, key encipherment and {purpose}"))
    }
}
