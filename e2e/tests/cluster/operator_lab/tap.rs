//! A relay between an operator and the API server. It sees every request, even a write that changes nothing.

use std::collections::BTreeSet;
use std::fs;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::resources::soon;
use crate::support::proxy::Proxy;
use crate::support::run;

/// Each request is a line such as `PATCH /api/v1/namespaces/ours`.
#[derive(Clone, Default)]
pub struct Traffic {
    pub reads: Vec<String>,
    pub writes: Vec<String>,
    /// Those for which the operator lacked the right.
    pub forbidden: Vec<String>,
}

#[derive(Default)]
struct State {
    traffic: Traffic,
    /// While this is set, a write that is not in it is added to it, and shuts the relay.
    known_writes: Option<BTreeSet<String>>,
    is_shut: bool,
}

impl State {
    fn admit(&mut self, request: &str) -> bool {
        let is_read = request.starts_with("GET ");
        if !is_read && !self.is_shut {
            self.is_shut = self.known_writes.as_mut().is_some_and(|known| known.insert(request.to_owned()));
        }
        if !self.is_shut {
            if is_read { &mut self.traffic.reads } else { &mut self.traffic.writes }.push(request.to_owned());
        }
        !self.is_shut
    }
}

pub struct Tap {
    state: Arc<Mutex<State>>,
    directory: TempDir,
    _proxy: Proxy,
}

impl Tap {
    /// Whatever passes through has the rights of the operator's account.
    pub fn new() -> Self {
        let (directory, state) = (TempDir::new().unwrap(), Arc::<Mutex<State>>::default());
        let account = directory.path().join("account");
        let mut config: Value = serde_json::from_str(&run("kubectl config view --raw --minify -o json")).unwrap();
        config["users"][0]["user"] = json!({"token": run("kubectl -n ours create token lab-nodewise-operator")});
        fs::write(&account, config.to_string()).unwrap();
        let proxy = Proxy::start(Some(&account));

        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        config["users"][0]["user"] = json!({});
        config["clusters"][0]["cluster"] = json!({"server": format!("http://{}", listener.local_addr().unwrap())});
        fs::write(directory.path().join("kubeconfig"), config.to_string()).unwrap();
        let (socket, shared) = (proxy.socket.clone(), Arc::clone(&state));
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let (socket, state) = (socket.clone(), Arc::clone(&shared));
                thread::spawn(move || relay(&client, &socket, &state));
            }
        });
        Self { state, directory, _proxy: proxy }
    }

    pub fn kubeconfig(&self) -> PathBuf {
        self.directory.path().join("kubeconfig")
    }

    /// All since the last call.
    pub fn take(&self) -> Traffic {
        std::mem::take(&mut self.state.lock().unwrap().traffic)
    }

    /// Waits for a pause, so that what follows is not noticed by a pass that was under way anyhow.
    pub fn wait_for_silence(&self, pause: Duration) {
        let count = || {
            let traffic = &self.state.lock().unwrap().traffic;
            traffic.reads.iter().chain(&traffic.writes).filter(|request| !is_about_the_lease(request)).count()
        };
        soon(|| {
            let before = count();
            thread::sleep(pause);
            (count() == before).then_some(()).ok_or("the operator never rests".to_owned())
        });
    }

    /// From now on, the first write of each verb to each path is lost, and so is all that follows until `reopen`.
    pub fn shut_at_each_new_write(&self) {
        self.state.lock().unwrap().known_writes = Some(BTreeSet::new());
    }

    pub fn is_shut(&self) -> bool {
        self.state.lock().unwrap().is_shut
    }

    pub fn reopen(&self) {
        self.state.lock().unwrap().is_shut = false;
    }
}

pub fn is_about_the_lease(request: &str) -> bool {
    request.contains("/namespaces/ours/leases")
}

fn relay(client: &TcpStream, socket: &Path, state: &Mutex<State>) -> io::Result<()> {
    let (server, latest) = (UnixStream::connect(socket)?, Mutex::new(String::new()));
    client.set_nodelay(true)?;
    thread::scope(|scope| {
        scope.spawn(|| {
            let _ = pass_answers(&server, client, || {
                let request = latest.lock().unwrap().clone();
                state.lock().unwrap().traffic.forbidden.push(request);
            });
            client.shutdown(Shutdown::Both)
        });
        let mut requests = BufReader::new(client);
        while let Some((line, bytes)) = read_request(&mut requests) {
            latest.lock().unwrap().clone_from(&line);
            let is_admitted = state.lock().unwrap().admit(&line);
            if is_admitted && (&server).write_all(&bytes).is_err() {
                break;
            }
        }
        server.shutdown(Shutdown::Both)
    })
}

fn pass_answers(mut server: &UnixStream, mut client: &TcpStream, on_forbidden: impl Fn()) -> io::Result<()> {
    let mut buffer = [0; 8192];
    while let length @ 1.. = server.read(&mut buffer)? {
        // A client sends no request before it has the whole of the last answer, so each answer starts a read.
        if buffer[..length].starts_with(b"HTTP/1.1 403") {
            on_forbidden();
        }
        client.write_all(&buffer[..length])?;
    }
    Ok(())
}

/// Its verb and path, and the whole of it.
fn read_request(stream: &mut impl BufRead) -> Option<(String, Vec<u8>)> {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        stream.read_line(&mut head).ok().filter(|length| *length > 0)?;
    }
    let length = head.lines().find_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
    let line = head.split([' ', '?']).take(2).collect::<Vec<_>>().join(" ");
    let mut body = vec![0; length.unwrap_or(0)];
    stream.read_exact(&mut body).ok()?;
    Some((line, [head.into_bytes(), body].concat()))
}
