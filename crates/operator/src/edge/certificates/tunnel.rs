//! The three certificates of the tunnel, which its pods ask for with their own accounts.

use std::net::IpAddr;

use k8s_openapi::api::apps::v1::DaemonSet;
use k8s_openapi::api::certificates::v1::CertificateSigningRequestSpec as Spec;
use k8s_openapi::api::core::v1::{Endpoints, Node, Service};
use kube::api::ListParams;
use kube::{Api, Client, ResourceExt};
use nodewise_api_yurt::names::{EDGE_WORKER_LABEL, SYSTEM_NAMESPACE};
use nodewise_runtime::cluster::{CallError, call, call_if_found};

use super::claim::{CLIENT_SIGNER, Claim, Proviso, SERVING_SIGNER, Verdict, require, require_usages};
use super::request::Request;
use crate::edge::components::tunnel::{AGENT, EXTERNAL_ADDRESS, INTERNAL_SERVICE, PROXY_USER, SERVER, SERVICE};

const GROUP: &str = "openyurt:yurttunnel";

/// With this an agent dials the server. It gives no right, and nothing reads its alternative names.
pub fn agent(spec: &Spec, request: &Request) -> Option<Verdict> {
    is_from(spec, AGENT.0).then(|| {
        require_client(spec, request, "tunnel-agent-client")?;
        Ok(Claim { kind: "a tunnel agent's certificate", provisos: Vec::new() })
    })
}

/// With this a server calls the kubelets.
pub fn proxy(spec: &Spec, request: &Request) -> Option<Verdict> {
    (is_from(spec, SERVER.0) && spec.signer_name == CLIENT_SIGNER).then(|| {
        require_client(spec, request, PROXY_USER)?;
        require(request.dns_names.is_empty() && request.addresses.is_empty(), "it has alternative names")?;
        Ok(Claim { kind: "a tunnel server's client certificate", provisos: Vec::new() })
    })
}

pub fn serving(spec: &Spec, request: &Request) -> Option<Verdict> {
    (is_from(spec, SERVER.0) && spec.signer_name == SERVING_SIGNER).then(|| {
        require(request.common_name == "system:node:tunnel-server", "the common name is not the tunnel's")?;
        require(request.organisations == ["system:nodes"], "the organisation is not just system:nodes")?;
        require_usages(spec, "server auth")?;
        let addresses = request.addresses.iter().filter(|address| !address.is_loopback()).map(IpAddr::to_string);
        let hosts = request.dns_names.iter().filter(|name| !is_service_name(name)).cloned().chain(addresses).collect();
        Ok(Claim { kind: "a tunnel server's serving certificate", provisos: vec![Proviso::AreTunnelHosts(hosts)] })
    })
}

fn is_from(spec: &Spec, account: &str) -> bool {
    spec.username == Some(format!("system:serviceaccount:{SYSTEM_NAMESPACE}:{account}"))
}

fn require_client(spec: &Spec, request: &Request, user: &str) -> Result<(), String> {
    require(spec.signer_name == CLIENT_SIGNER, "the signer is not that of clients")?;
    require(request.common_name == user, "the common name is not the requester's own")?;
    require(request.organisations == [GROUP], "the organisation is not just the tunnel's")?;
    require_usages(spec, "client auth")
}

fn is_service_name(name: &str) -> bool {
    let domains = ["", ".kube-system", ".kube-system.svc", ".kube-system.svc.cluster.local"];
    let mut rests = [SERVICE, INTERNAL_SERVICE].into_iter().filter_map(|service| name.strip_prefix(service));
    rests.any(|domain| domains.contains(&domain))
}

/// Says which of these names and addresses is not one at which the servers are reached.
pub async fn check_hosts(client: &Client, hosts: &[String]) -> Result<Option<String>, CallError> {
    let known = known_hosts(client).await?;
    let is_known = |host: &String| known.iter().any(|known| known == host || is_same_address(known, host));
    let stranger = hosts.iter().find(|host| !is_known(host));
    Ok(stranger.map(|host| format!("{host:?} is not a name or address of the tunnel's servers")))
}

fn is_same_address(one: &str, other: &str) -> bool {
    one.parse::<IpAddr>().is_ok_and(|one| other.parse() == Ok(one))
}

async fn known_hosts(client: &Client) -> Result<Vec<String>, CallError> {
    let mut hosts = Vec::new();
    let services = Api::<Service>::namespaced(client.clone(), SYSTEM_NAMESPACE);
    for name in [SERVICE, INTERNAL_SERVICE] {
        let Some(service) = call_if_found(services.get(name)).await? else { continue };
        let public = service.annotations().get(EXTERNAL_ADDRESS).and_then(|address| address.rsplit_once(':'));
        hosts.extend(public.map(|(host, _)| host.trim_matches(['[', ']']).to_owned()));
        hosts.extend(service.spec.and_then(|spec| spec.cluster_ips).into_iter().flatten());
        // A user who has taken the Service over may have put a load balancer before it.
        let ingresses = service.status.and_then(|status| status.load_balancer?.ingress).into_iter().flatten();
        hosts.extend(ingresses.flat_map(|ingress| [ingress.ip, ingress.hostname]).flatten());
    }

    let endpoints = call_if_found(Api::<Endpoints>::namespaced(client.clone(), SYSTEM_NAMESPACE).get(SERVICE)).await?;
    let subsets = endpoints.and_then(|endpoints| endpoints.subsets).into_iter().flatten();
    let servers = subsets.flat_map(|subset| [subset.addresses, subset.not_ready_addresses]).flatten().flatten();
    hosts.extend(servers.map(|server| server.ip));

    // Agents dial a node port at a cloud node.
    let cloud = ListParams::default().labels(&format!("{EDGE_WORKER_LABEL}=false"));
    let nodes = call(Api::<Node>::all(client.clone()).list(&cloud)).await?;
    hosts.extend(nodes.into_iter().filter_map(|node| node.status?.addresses).flatten().map(|each| each.address));

    let workload = call_if_found(Api::<DaemonSet>::namespaced(client.clone(), SYSTEM_NAMESPACE).get(SERVER.0)).await?;
    let containers =
        workload.and_then(|workload| workload.spec?.template.spec).into_iter().flat_map(|pod| pod.containers);
    for argument in containers.filter_map(|container| container.args).flatten() {
        let asked = ["--cert-ips=", "--cert-dns-names="].into_iter().find_map(|flag| argument.strip_prefix(flag));
        hosts.extend(asked.into_iter().flat_map(|list| list.split(',')).map(str::to_owned));
    }
    Ok(hosts)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spec(account: &str, signer: &str) -> Spec {
        let purpose = if signer == CLIENT_SIGNER { "client auth" } else { "server auth" };
        Spec {
            username: Some(format!("system:serviceaccount:{account}")),
            signer_name: signer.to_owned(),
            usages: Some(["key encipherment", "digital signature", purpose].map(str::to_owned).to_vec()),
            ..Spec::default()
        }
    }

    fn request(common_name: &str, organisations: &[&str]) -> Request {
        let organisations = organisations.iter().map(|&name| name.to_owned()).collect();
        Request { common_name: common_name.to_owned(), organisations, ..Request::default() }
    }

    #[test]
    fn each_account_gets_only_its_own_identity() {
        let (agents, servers) = ("kube-system:yurt-tunnel-agent", "kube-system:yurt-tunnel-server");
        for (account, signer, user, organisations, approved) in [
            (agents, CLIENT_SIGNER, "tunnel-agent-client", &[GROUP][..], Some(true)),
            (servers, CLIENT_SIGNER, PROXY_USER, &[GROUP], Some(true)),
            (servers, SERVING_SIGNER, "system:node:tunnel-server", &["system:nodes"], Some(true)),
            (agents, CLIENT_SIGNER, PROXY_USER, &[GROUP], Some(false)),
            (agents, CLIENT_SIGNER, "tunnel-agent-client", &[GROUP, "system:nodes"], Some(false)),
            (agents, SERVING_SIGNER, "system:node:tunnel-server", &["system:nodes"], Some(false)),
            (servers, CLIENT_SIGNER, "system:node:tunnel-server", &["system:nodes"], Some(false)),
            (servers, SERVING_SIGNER, "system:node:a", &["system:nodes"], Some(false)),
            ("default:yurt-tunnel-server", CLIENT_SIGNER, PROXY_USER, &[GROUP], None),
        ] {
            let (spec, request) = (spec(account, signer), request(user, organisations));
            let verdict = [agent, proxy, serving].iter().find_map(|kind| kind(&spec, &request));
            assert_eq!(verdict.as_ref().map(Result::is_ok), approved, "{account} as {user}: {verdict:?}");
        }
    }

    #[test]
    fn the_cluster_must_bear_out_every_host_but_loopback_and_the_services_names() {
        let names = ["x-tunnel-server-internal-svc.kube-system.svc", "x-tunnel-server-svc.example", "node-1"];
        let request = Request {
            dns_names: names.map(str::to_owned).to_vec(),
            addresses: ["::1", "127.0.0.1", "10.96.0.1"].map(|address| address.parse().unwrap()).to_vec(),
            ..request("system:node:tunnel-server", &["system:nodes"])
        };
        let claim = serving(&spec("kube-system:yurt-tunnel-server", SERVING_SIGNER), &request).unwrap().unwrap();
        let hosts = ["x-tunnel-server-svc.example", "node-1", "10.96.0.1"].map(str::to_owned).to_vec();
        assert_eq!(claim.provisos, [Proviso::AreTunnelHosts(hosts)]);
    }
}
