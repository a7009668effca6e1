use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::PathBuf;
use std::process::{Child, Command, Output, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

use serde_json::Value;

pub const CONFIG: &str = "nfd-worker.conf";
/// Far more than a change takes, so that a busy machine fails no test.
const PATIENCE: Duration = Duration::from_secs(20);

pub struct Root(tempfile::TempDir);

impl Root {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// A path below the directory that has the config file, `features.d` and `custom.d`.
    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join("etc/kubernetes/node-feature-discovery").join(name)
    }

    pub fn write(&self, name: &str, text: &str) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), text).unwrap();
    }

    fn command(&self) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_nodewise-worker"));
        command.env_clear().env("NODE_NAME", "n").arg("-no-publish");
        command.arg("-host-root").arg(self.0.path()).arg("-config").arg(self.path(CONFIG));
        command
    }

    pub fn run_once(&self, flags: &[&str]) -> Output {
        self.command().arg("-oneshot").args(flags).output().unwrap()
    }

    pub fn describe(&self, flags: &[&str]) -> Value {
        let output = self.run_once(flags);
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        serde_json::from_slice(&output.stdout).unwrap()
    }

    /// A daemon with the sources that read what a test can change.
    pub fn start(&self) -> Worker {
        let flags = ["-feature-sources=local", "-label-sources=local,custom", "-web.listen-address=127.0.0.1:0"];
        let mut child =
            self.command().args(flags).args(["-v=2", "-log.format=json"]).stderr(Stdio::piped()).spawn().unwrap();
        let (lines, (sender, log)) = (BufReader::new(child.stderr.take().unwrap()).lines(), channel());
        std::thread::spawn(move || lines.map_while(Result::ok).try_for_each(|line| sender.send(line)));
        let mut worker = Worker { child, log, address: String::new() };
        worker.address = worker.await_log("127.0.0.1:")["address"].as_str().unwrap().to_owned();
        worker
    }
}

pub struct Worker {
    child: Child,
    log: Receiver<String>,
    address: String,
}

impl Worker {
    /// The next message with these words. The labels must not change before it.
    pub fn await_log(&self, words: &str) -> Value {
        let deadline = Instant::now() + PATIENCE;
        loop {
            let line = self.log.recv_timeout(deadline - Instant::now()).unwrap_or_else(|_| panic!("no log of {words}"));
            if line.contains(words) {
                return serde_json::from_str(&line).unwrap();
            }
            assert!(!line.contains("the labels have changed"), "{line}");
        }
    }

    /// The keys of the labels after their next change.
    pub fn next_labels(&self) -> Vec<String> {
        let message = self.await_log("the labels have changed");
        let labels: serde_json::Map<_, _> = serde_json::from_str(message["labels"].as_str().unwrap()).unwrap();
        labels.into_iter().map(|(key, _)| key).collect()
    }

    pub fn problems(&self) -> u32 {
        let (mut stream, mut answer) = (TcpStream::connect(&self.address).unwrap(), String::new());
        stream.write_all(b"GET /metrics HTTP/1.0\r\n\r\n").unwrap();
        stream.read_to_string(&mut answer).unwrap();
        answer.lines().find_map(|line| line.strip_prefix("nodewise_worker_problems ")).unwrap().parse().unwrap()
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }
}
