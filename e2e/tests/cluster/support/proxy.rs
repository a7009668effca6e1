//! Requests through one `kubectl proxy`. The tests poll a lot, and to start kubectl each time would be much of their cost.

use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use serde_json::Value;

/// It ends when its input is closed, so even one that is never dropped ends with the tests.
const SCRIPT: &str = r#"kubectl proxy --unix-socket "$0/socket" >/dev/null 2>&1 & read -r _; kill $!; rm -r "$0""#;

static AS_ADMIN: LazyLock<Proxy> = LazyLock::new(|| Proxy::start(None));

/// The API server in plain HTTP, on a socket that only this user can reach.
pub struct Proxy {
    pub socket: PathBuf,
    shell: Child,
}

impl Proxy {
    pub fn start(kubeconfig: Option<&Path>) -> Self {
        super::assert_is_test_cluster();
        let directory = tempfile::tempdir().unwrap().keep();
        let mut command = Command::new("sh");
        command.args(["-c", SCRIPT]).arg(&directory).envs(kubeconfig.map(|path| ("KUBECONFIG", path)));
        let shell = command.envs(super::THRIFTY_GO).stdin(Stdio::piped()).spawn().unwrap();
        let (socket, start) = (directory.join("socket"), Instant::now());
        while UnixStream::connect(&socket).is_err() {
            assert!(start.elapsed() < Duration::from_mins(2), "kubectl proxy does not start");
            std::thread::sleep(Duration::from_millis(20));
        }
        Self { socket, shell }
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        // This closes its input.
        let _ = self.shell.wait();
    }
}

/// As the cluster's admin. An error starts with the status code.
pub fn exchange(method: &str, path: &str, header: &str, body: &str) -> Result<String, String> {
    let (mut stream, mut answer) = (UnixStream::connect(&AS_ADMIN.socket).unwrap(), String::new());
    stream.set_read_timeout(Some(Duration::from_mins(2))).unwrap();
    let head = format!("{method} {path} HTTP/1.0\r\nHost: localhost\r\n{header}\r\nContent-Length: {}", body.len());
    stream.write_all(format!("{head}\r\n\r\n{body}").as_bytes()).unwrap();
    stream.read_to_string(&mut answer).map_err(|error| format!("{path}: {error}"))?;
    let (head, body) = answer.split_once("\r\n\r\n").ok_or(format!("{path} has no answer"))?;
    if &head[9..11] == "20" { Ok(body.trim().to_owned()) } else { Err(format!("{} for {path}: {body}", &head[9..12])) }
}

/// Like `kubectl get --raw`.
pub fn raw(path: &str) -> Result<String, String> {
    exchange("GET", path, "Accept: application/json, */*", "")
}

/// A PATCH is a JSON patch if it is a list, and else a merge patch.
pub fn send(method: &str, path: &str, body: &Value) -> Result<Value, String> {
    let format = match method {
        "PATCH" if body.is_array() => "json-patch+json",
        "PATCH" => "merge-patch+json",
        _ => "json",
    };
    let body = if body.is_null() { String::new() } else { body.to_string() };
    let answer = exchange(method, path, &format!("Content-Type: application/{format}"), &body)?;
    Ok(serde_json::from_str(&answer).unwrap())
}
