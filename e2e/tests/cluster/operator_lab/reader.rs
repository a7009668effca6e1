//! Reads through one `kubectl proxy`. These tests poll a lot, and to start kubectl each time would be most of their cost.

use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Mutex;

use serde_json::Value;
use tempfile::TempDir;

use super::process::Process;
use super::resources::soon;

static SOCKET: Mutex<Option<PathBuf>> = Mutex::new(None);

/// The API server in plain HTTP, on a socket that only this user can reach.
pub struct Proxy {
    pub socket: PathBuf,
    _process: Process,
    _directory: TempDir,
}

impl Proxy {
    pub fn start(kubeconfig: Option<&Path>) -> Self {
        let directory = TempDir::new().unwrap();
        let (socket, mut command) = (directory.path().join("socket"), Command::new("kubectl"));
        command.args(["proxy", "--unix-socket"]).arg(&socket).envs(kubeconfig.map(|path| ("KUBECONFIG", path)));
        let process = Process::spawn(command.stdout(Stdio::null()));
        soon(|| UnixStream::connect(&socket).map_err(|error| error.to_string()));
        Self { socket, _process: process, _directory: directory }
    }

    /// The functions below work while this lives.
    pub fn for_reading() -> Self {
        let proxy = Self::start(None);
        *SOCKET.lock().unwrap() = Some(proxy.socket.clone());
        proxy
    }
}

fn request(path: &str) -> Result<Value, String> {
    send("GET", path, &Value::Null)
}

/// Any request, as the cluster's admin. A PATCH is a merge patch.
pub fn send(method: &str, path: &str, body: &Value) -> Result<Value, String> {
    let body = if body.is_null() { String::new() } else { body.to_string() };
    let format = if method == "PATCH" { "merge-patch+json" } else { "json" };
    let headers = format!("Host: localhost\r\nContent-Type: application/{format}\r\nContent-Length: {}", body.len());
    let socket = SOCKET.lock().unwrap().clone().unwrap();
    let (mut stream, mut answer) = (UnixStream::connect(socket).unwrap(), String::new());
    write!(stream, "{method} {path} HTTP/1.0\r\n{headers}\r\n\r\n{body}").unwrap();
    stream.read_to_string(&mut answer).unwrap();
    let body = answer.split_once("\r\n\r\n").unwrap().1;
    if answer.get(9..11) == Some("20") {
        Ok(serde_json::from_str(body).unwrap())
    } else {
        Err(format!("{path}: {body}"))
    }
}

/// The start of a kind's paths, and its plural.
fn locate(kind: &str) -> (&'static str, String) {
    let plural = format!("{}s", kind.to_lowercase().trim_end_matches('s'));
    let root = match plural.as_str() {
        "keplers" | "keplerinternals" | "powermonitors" | "powermonitorinternals" => {
            "/apis/kepler.system.sustainable.computing.io/v1alpha1"
        }
        "servicemonitors" | "prometheusrules" => "/apis/monitoring.coreos.com/v1",
        "securitycontextconstraints" => "/apis/security.openshift.io/v1",
        "clusterroles" | "clusterrolebindings" => "/apis/rbac.authorization.k8s.io/v1",
        "daemonsets" => "/apis/apps/v1",
        "jobs" => "/apis/batch/v1",
        "yurtclusters" => "/apis/operator.openyurt.io/v1alpha1",
        "leases" => "/apis/coordination.k8s.io/v1",
        _ => "/api/v1",
    };
    (root, plural)
}

/// Takes an object as kubectl does: `kepler kepler`, or `-n ours service kepler`.
pub fn fetch(what: &str) -> Result<Value, String> {
    let (place, kind, name) = match what.split(' ').collect::<Vec<_>>()[..] {
        ["-n", namespace, kind, name] => (format!("/namespaces/{namespace}"), kind, name),
        [kind, name] => (String::new(), kind, name),
        _ => panic!("{what} names no object"),
    };
    let (root, plural) = locate(kind);
    request(&format!("{root}{place}/{plural}/{name}"))
}

#[track_caller]
pub fn get(what: &str) -> Value {
    fetch(what).unwrap()
}

/// The objects of a kind in all namespaces, or an error if it is not served.
pub fn list(kind: &str, labels: &str) -> Result<Vec<Value>, String> {
    let (root, plural) = locate(kind);
    let mut list = request(&format!("{root}/{plural}?labelSelector={labels}"))?;
    let mut objects: Vec<Value> = serde_json::from_value(list["items"].take()).unwrap();
    for object in &mut objects {
        object["apiVersion"] = list["apiVersion"].clone();
        object["kind"] = list["kind"].as_str().unwrap().trim_end_matches("List").into();
    }
    Ok(objects)
}
