//! Every state that the Nodes pass through, however briefly.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::NamedTempFile;

use super::name;
use super::proxy::raw;

/// Each label, annotation, taint and resource of a Node, as in `label key=value`.
type Items = BTreeSet<String>;

/// One write to a Node.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Change {
    pub node: String,
    /// An item whose value changes is both lost and gained.
    pub lost: Vec<String>,
    pub gained: Vec<String>,
}

pub struct NodeWatch {
    stream: Stream,
    /// By node, and then by resource version.
    history: BTreeMap<String, BTreeMap<u64, Items>>,
    /// The changes up to this version have been handed out.
    told: u64,
}

impl NodeWatch {
    pub fn start() -> Self {
        let (version, nodes) = nodes_at("");
        let mut watch = Self { stream: Stream::after(version), history: BTreeMap::new(), told: version };
        for node in &nodes {
            watch.record(node);
        }
        watch
    }

    /// The changes since the last call, oldest first on each node.
    pub fn changes(&mut self) -> Vec<Change> {
        let (told, now) = (self.told, self.catch_up());
        self.told = now;
        let mut changes = Vec::new();
        for (node, states) in &self.history {
            for (old, (version, new)) in states.values().zip(states.iter().skip(1)) {
                if (told + 1..=now).contains(version) && old != new {
                    let [lost, gained] = [old - new, new - old].map(Vec::from_iter);
                    changes.push(Change { node: node.clone(), lost, gained });
                }
            }
        }
        changes
    }

    /// What has gone from any node since the last call, even if it came back. The master's bookkeeping is left out.
    pub fn losses(&mut self) -> Vec<String> {
        let mut lost: Vec<_> = self.changes().into_iter().flat_map(|change| change.lost).collect();
        lost.retain(|item| !is_bookkeeping(item));
        lost
    }

    #[track_caller]
    pub fn assert_no_change(&mut self) {
        assert_eq!(self.changes(), []);
    }

    /// How long it takes, from now, until the node has this item or no longer has it.
    #[track_caller]
    pub fn wait_for(&mut self, node: &str, item: &str, is_wanted: bool) -> Duration {
        let start = Instant::now();
        loop {
            self.read_stream();
            if self.history[node].values().next_back().unwrap().contains(item) == is_wanted {
                return start.elapsed();
            }
            assert!(start.elapsed() < Duration::from_mins(3), "{node} having {item} is never {is_wanted}");
            if self.stream.has_ended() {
                self.catch_up();
            }
            std::thread::sleep(Duration::from_millis(10));
        }
    }

    fn read_stream(&mut self) {
        while let Some(node) = self.stream.next_node() {
            self.record(&node);
        }
    }

    /// Says whether this version is new to us.
    fn record(&mut self, node: &Value) -> bool {
        self.history.entry(name(node).to_owned()).or_default().insert(version_of(node), items(node)).is_none()
    }

    /// Makes the history whole up to the present version, which it gives.
    ///
    /// A stream lags, and a new API server cannot resume one. But etcd keeps some minutes of old versions, so each
    /// Node is followed backwards to one that we know.
    fn catch_up(&mut self) -> u64 {
        self.read_stream();
        let (now, nodes) = nodes_at("");
        for node in nodes {
            let mut node = Some(node);
            while let Some(newer) = node.take().filter(|node| self.record(node)) {
                let (_, older) =
                    nodes_at(&format!("resourceVersionMatch=Exact&resourceVersion={}", version_of(&newer) - 1));
                node = older.into_iter().find(|older| name(older) == name(&newer));
            }
        }
        if self.stream.has_ended() {
            self.stream = Stream::after(now);
        }
        now
    }

    /// Ends the stream, as an outage would.
    pub fn interrupt(&mut self) {
        self.stream.end();
    }
}

pub fn is_bookkeeping(item: &str) -> bool {
    item.starts_with("annotation nfd.node.kubernetes.io/")
}

fn nodes_at(query: &str) -> (u64, Vec<Value>) {
    let mut list: Value = serde_json::from_str(&raw(&format!("/api/v1/nodes?{query}")).unwrap()).unwrap();
    (version_of(&list), serde_json::from_value(list["items"].take()).unwrap())
}

fn version_of(object: &Value) -> u64 {
    object["metadata"]["resourceVersion"].as_str().unwrap().parse().unwrap()
}

fn items(node: &Value) -> Items {
    let mut items = Items::new();
    for (kind, path) in
        [("label", "/metadata/labels"), ("annotation", "/metadata/annotations"), ("resource", "/status/capacity")]
    {
        for (key, value) in node.pointer(path).and_then(Value::as_object).into_iter().flatten() {
            items.insert(format!("{kind} {key}={}", value.as_str().unwrap()));
        }
    }
    for taint in node["spec"]["taints"].as_array().into_iter().flatten() {
        let [key, value, effect] = ["key", "value", "effect"].map(|field| taint[field].as_str().unwrap_or_default());
        // Kubernetes sets these itself, as for a node that it has not heard from.
        if !key.starts_with("node.kubernetes.io/") {
            items.insert(format!("taint {key}={value}:{effect}"));
        }
    }
    items
}

/// The API server's events. They go through a file, which unlike a pipe never fills up.
struct Stream {
    kubectl: Child,
    events: BufReader<File>,
    line: Vec<u8>,
}

impl Stream {
    fn after(version: u64) -> Self {
        let file = NamedTempFile::new().unwrap();
        let kubectl = Command::new("kubectl")
            .args(["get", "--raw", &format!("/api/v1/nodes?watch=true&resourceVersion={version}")])
            .stdout(file.reopen().unwrap())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        Self { kubectl, events: BufReader::new(file.into_file()), line: Vec::new() }
    }

    fn next_node(&mut self) -> Option<Value> {
        self.events.read_until(b'\n', &mut self.line).unwrap();
        self.line.pop_if(|last| *last == b'\n')?;
        let mut event: Value = serde_json::from_slice(&std::mem::take(&mut self.line)).unwrap();
        // Anything else is an error, and the last event.
        Some(event["object"].take()).filter(|object| object["kind"] == "Node")
    }

    fn has_ended(&mut self) -> bool {
        self.kubectl.try_wait().unwrap().is_some()
    }

    fn end(&mut self) {
        let _ = self.kubectl.kill();
        let _ = self.kubectl.wait();
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        self.end();
    }
}
