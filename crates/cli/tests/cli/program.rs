//! Runs the program where it can find no cluster.

use std::io::Write;
use std::process::{Command, Stdio};

use serde_json::Value;

pub struct Answer {
    pub status: i32,
    pub output: String,
    pub complaints: String,
}

impl Answer {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.output).unwrap_or_else(|error| panic!("{error}: {}", self.complaints))
    }
}

pub fn run(words: &[&str], input: &str) -> Answer {
    let mut command = Command::new(env!("CARGO_BIN_EXE_kubectl-nodewise"));
    command.args(words).env_clear().env("KUBECONFIG", "/nonexistent").current_dir(env!("CARGO_MANIFEST_DIR"));
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    // It may end without reading.
    child.stdin.take().unwrap().write_all(input.as_bytes()).ok();
    let ended = child.wait_with_output().unwrap();
    let [output, complaints] = [ended.stdout, ended.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    Answer { status: ended.status.code().unwrap(), output, complaints }
}
