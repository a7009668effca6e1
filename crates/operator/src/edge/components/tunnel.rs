//! The tunnel: an agent on each edge node dials the servers, which pass requests for that node back through it.
//!
//! A server asks its callers for no credentials. So its port for them stays shut until the spec opens it.

use std::net::IpAddr;

use nodewise_api_yurt::names::EDGE_WORKER_LABEL;
use nodewise_api_yurt::{Component, TunnelServer, YurtClusterSpec};
use serde_json::{Value, json};

use super::objects::{
    Program, account_subject, append, container_flags, field_variable, literal, not_at_the_edge, on_nodes, subject,
};
use super::pieces::{Care, Piece};
use crate::cluster::Kind;

pub const CONTROL_PLANE: &str = "node-role.kubernetes.io/control-plane";
pub const SERVER: Program = Program("yurt-tunnel-server");
pub const AGENT: Program = Program("yurt-tunnel-agent");
pub const SERVICE: &str = "x-tunnel-server-svc";
pub const INTERNAL_SERVICE: &str = "x-tunnel-server-internal-svc";
/// An annotation on [`SERVICE`]: the host and port that agents dial.
pub const EXTERNAL_ADDRESS: &str = "x-tunnel-server-external-addr";
/// Whom the kubelets take a server for.
pub const PROXY_USER: &str = "tunnel-proxy-client";

const AGENTS_PORT: u16 = 10262;
const HTTPS_PORT: u16 = 10263;
const HTTP_PORT: u16 = 10264;
/// An agent listens here once it has its certificate.
const AGENT_METRICS_PORT: u16 = 10266;
const DEFAULT_PUBLIC_PORT: i64 = 32502;
/// No flag turns the HTTPS listener off, but a server runs on without one that it cannot open.
const NO_PORT: &str = "-1";

/// Where agents dial, if the spec says.
struct PublicAddress<'a> {
    host: &'a str,
    port: i64,
}

impl<'a> PublicAddress<'a> {
    fn of(server: &'a TunnelServer) -> Option<Self> {
        let host = server.public_ip.as_deref().filter(|host| !host.is_empty())?;
        Some(Self { host, port: server.public_port.filter(|port| *port != 0).unwrap_or(DEFAULT_PUBLIC_PORT) })
    }

    fn text(&self) -> String {
        let Self { host, port } = self;
        if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }
    }
}

/// Whether the servers divert their hosts' connections to kubelets into the tunnel. These are Go's spellings of true.
fn diverts(server: &TunnelServer) -> bool {
    let is_true = |value: &String| ["", "1", "t", "T", "true", "True", "TRUE"].contains(&value.as_str());
    server.component.flags([]).get("enable-iptables").is_some_and(is_true)
}

fn is_open(server: &TunnelServer) -> bool {
    diverts(server) || server.component.flags([]).contains_key("secure-port")
}

/// The servers beyond those of the control plane's nodes.
fn further_servers(server: &TunnelServer, control_plane: usize) -> usize {
    usize::try_from(server.server_count.unwrap_or_default()).unwrap_or_default().saturating_sub(control_plane)
}

pub fn server(spec: &YurtClusterSpec, server: &TunnelServer, control_plane: usize) -> Vec<Piece> {
    let further = further_servers(server, control_plane);
    let pod = server_pod(spec, server, control_plane + further);
    let (mut on_control_plane, mut elsewhere) = (pod.clone(), pod);
    on_control_plane["affinity"] = on_nodes(&[json!({"key": CONTROL_PLANE, "operator": "Exists"})]);
    on_control_plane["tolerations"] = json!([{"operator": "Exists"}]);
    elsewhere["affinity"] = on_nodes(&[json!({"key": CONTROL_PLANE, "operator": "DoesNotExist"}), not_at_the_edge()]);
    // A new pod cannot start beside the old one, which holds the host's ports.
    let strategy = json!({"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}});

    let account = [account_subject(SERVER.0)];
    let settings = json!({"data": {"http-proxy-ports": "", "https-proxy-ports": "", "localhost-proxy-ports": ""}});
    let mut pieces = vec![
        SERVER.account(SERVER.0),
        SERVER.local(Kind::ConfigMap, "yurt-tunnel-server-cfg", Care::Settings, settings),
        SERVER.local(Kind::ConfigMap, "yurt-tunnel-nodes", Care::Scratch, json!({})),
        SERVER.lease("tunnel-dns-controller"),
        SERVER.cluster_binding("nodewise-yurt-tunnel-server", &account),
        SERVER.local_binding("nodewise-yurt-tunnel-server-system", &account),
        // By the user, since the agents' certificates have the same group.
        SERVER
            .cluster_binding("nodewise-yurt-tunnel-kubelets", &[subject("User", PROXY_USER)])
            .only_if(is_open(server)),
    ];
    pieces.extend(services(server));
    pieces.push(SERVER.workload(Kind::DaemonSet, json!({}), on_control_plane));
    let deployment = SERVER.workload(Kind::Deployment, json!({"replicas": further, "strategy": strategy}), elsewhere);
    pieces.push(deployment.only_if(further > 0));
    pieces
}

fn services(server: &TunnelServer) -> [Piece; 3] {
    let port = |name: &str, port: u16, target: u16| json!({"name": name, "port": port, "targetPort": target});
    let public = PublicAddress::of(server);

    let ports = json!([port("tcp", AGENTS_PORT, AGENTS_PORT), port("https", HTTPS_PORT, HTTPS_PORT)]);
    let main = match &public {
        Some(address) => SERVER.service(SERVICE, "ClusterIP", &ports).annotated(EXTERNAL_ADDRESS, &address.text()),
        None => SERVER.service(SERVICE, "NodePort", &ports),
    };
    let ports = json!([port("https", 10250, HTTPS_PORT), port("http", 10255, HTTP_PORT)]);
    let internal = SERVER.service(INTERNAL_SERVICE, "ClusterIP", &ports);
    let mut agents = port("tcp", AGENTS_PORT, AGENTS_PORT);
    agents["nodePort"] = json!(public.as_ref().map(|address| address.port));
    let fixed = SERVER.service("x-tunnel-server-svc-nodeport", "NodePort", &json!([agents]));
    // A server finds the addresses for its certificate by this label.
    [main.labelled("name", SERVER.0), internal.labelled("name", SERVER.0), fixed.only_if(public.is_some())]
}

fn server_pod(spec: &YurtClusterSpec, server: &TunnelServer, count: usize) -> Value {
    let (count, public) = (count.max(1).to_string(), PublicAddress::of(server).map(|address| literal(address.host)));
    let mut built_in = vec![
        ("v", "2"),
        ("bind-address", "$(NODE_IP)"),
        ("cert-dir", "/tmp/pki"),
        ("server-count", &count),
        ("enable-iptables", "false"),
    ];
    built_in.extend((!is_open(server)).then_some(("secure-port", NO_PORT)));
    let naming = |host: &str| if host.parse::<IpAddr>().is_ok() { "cert-ips" } else { "cert-dns-names" };
    built_in.extend(public.as_deref().map(|host| (naming(host), host)));
    let flags = container_flags(&server.component, &built_in);

    let mut container = SERVER.container(&spec.image(&server.component, SERVER.0), &flags, "64Mi");
    container["env"] = json!([field_variable("NODE_IP", "status.hostIP")]);
    // On the host's network this also keeps the scheduler from putting two on one node.
    container["ports"] = json!([{"name": "agents", "containerPort": AGENTS_PORT}]);
    container["readinessProbe"] = json!({"tcpSocket": {"port": AGENTS_PORT}, "periodSeconds": 5});
    let mut pod = json!({"hostNetwork": true, "priorityClassName": "system-cluster-critical"});
    // It cannot start over a socket that it has left in /tmp, so that must be in the container's own layer.
    container["volumeMounts"][0]["mountPath"] = "/tmp/pki".into();
    let security = &mut container["securityContext"];
    security["readOnlyRootFilesystem"] = false.into();
    security["runAsNonRoot"] = false.into();
    security["runAsUser"] = 0.into();
    if diverts(server) {
        let lock = "/run/xtables.lock";
        security["capabilities"]["add"] = json!(["NET_ADMIN", "NET_RAW"]);
        append(&mut container["volumeMounts"], json!({"name": "iptables-lock", "mountPath": lock}));
        pod["volumes"] = json!([{"name": "iptables-lock", "hostPath": {"path": lock, "type": "FileOrCreate"}}]);
    }
    pod["containers"] = json!([container]);
    pod
}

pub fn agent(spec: &YurtClusterSpec, agent: &Component) -> Vec<Piece> {
    let mut built_in = vec![
        ("v", "2"),
        ("cert-dir", "/tmp/pki"),
        ("meta-host", "127.0.0.1"),
        // With this it uses its own account, and needs no file of the kubelet's.
        ("apiserver-addr", "$(KUBERNETES_SERVICE_HOST):$(KUBERNETES_SERVICE_PORT)"),
    ];
    // By itself it would take the host from the Service's annotation, but not the port.
    let public = PublicAddress::of(&spec.yurt_tunnel.server).map(|address| literal(&address.text()));
    built_in.extend(public.as_deref().map(|address| ("tunnelserver-addr", address)));

    let mut container = AGENT.container(&spec.image(agent, AGENT.0), &container_flags(agent, &built_in), "32Mi");
    container["env"] = json!([
        field_variable("NODE_NAME", "spec.nodeName"),
        field_variable("NODE_IP", "status.hostIP"),
        field_variable("POD_IP", "status.podIP"),
    ]);
    container["readinessProbe"] = json!({"tcpSocket": {"host": "127.0.0.1", "port": AGENT_METRICS_PORT}});
    let pod = json!({
        "hostNetwork": true,
        "priorityClassName": "system-node-critical",
        "nodeSelector": {EDGE_WORKER_LABEL: "true"},
        "tolerations": [{"operator": "Exists"}],
        "containers": [container],
    });
    // Nodes that are cut off count as unavailable, and with the default a single one would stop an upgrade.
    let strategy = json!({"type": "RollingUpdate", "rollingUpdate": {"maxUnavailable": "50%"}});
    let account = [account_subject(AGENT.0)];
    vec![
        AGENT.account(AGENT.0),
        AGENT.cluster_binding("nodewise-yurt-tunnel-agent", &account),
        AGENT.local_binding("nodewise-yurt-tunnel-agent-system", &account),
        AGENT.workload(Kind::DaemonSet, json!({"updateStrategy": strategy}), pod),
    ]
}

/// What keeps the servers from doing their job, whatever their pods' state.
pub fn server_complaints(server: &TunnelServer, control_plane: usize, has_cloud_node: bool) -> Vec<String> {
    let mut complaints = Vec::new();
    if control_plane + further_servers(server, control_plane) == 0 {
        complaints.push(format!(
            "the tunnel has no server, since no Node has the label {CONTROL_PLANE}; set \
             spec.yurtTunnel.server.serverCount, or turn the tunnel off"
        ));
    }
    if !has_cloud_node && PublicAddress::of(server).is_none() {
        complaints.push(
            "the tunnel's agents have no address to dial, since there is no cloud node; add one to spec.cloudNodes, or \
             set spec.yurtTunnel.server.publicIP"
                .to_owned(),
        );
    }
    if !is_open(server) {
        complaints.push(format!(
            "the tunnel carries no request to a kubelet, since its server would serve anyone who reaches the port \
             {HTTPS_PORT}; guard that port and set enable-iptables to \"true\" in spec.yurtTunnel.server.extraArgs, or \
             turn the tunnel off"
        ));
    }
    complaints
}

pub fn agent_complaint(spec: &YurtClusterSpec, agent: &Component) -> Option<String> {
    let has_server = spec.tunnel_server().is_some()
        || PublicAddress::of(&spec.yurt_tunnel.server).is_some()
        || agent.flags([]).contains_key("tunnelserver-addr");
    let complaint = "the tunnel's agents have no server; turn spec.yurtTunnel.server on, or spec.yurtTunnel.agent off";
    (!has_server).then(|| complaint.to_owned())
}
