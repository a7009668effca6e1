//! The cluster as a user meets it: through kubectl and Helm. Only what the tests look at or set up goes round them.

pub mod features;
pub mod nodes;
pub mod objects;
pub mod prometheus;
pub mod proxy;
pub mod release;
pub mod stock;
pub mod watch;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;

pub use self::objects::{exists, get, list, patch};

/// kubectl and Helm would spend a third of their CPU time on collecting garbage, and on threads that look for work.
const THRIFTY_GO: [(&str, &str); 2] = [("GOGC", "1000"), ("GOMAXPROCS", "1")];

fn assert_is_test_cluster() {
    assert!(std::env::var_os("NODEWISE_TEST_CLUSTER").is_some(), "these tests run only under `hack/cluster run`");
}

pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

/// Runs a command line whose words are separated by spaces, and gives its output or its complaint.
pub fn attempt(line: &str, input: &str) -> Result<String, String> {
    assert_is_test_cluster();
    let mut child = Command::new("timeout")
        .arg("400")
        .args(line.split_whitespace())
        .current_dir(repository(""))
        .envs(THRIFTY_GO)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    let text = |bytes| String::from_utf8_lossy(bytes).trim().to_owned();
    if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stderr)) }
}

#[track_caller]
pub fn run_with(line: &str, input: &str) -> String {
    match attempt(line, input) {
        Ok(output) => output,
        Err(complaint) => panic!("{line}: {complaint}"),
    }
}

#[track_caller]
pub fn run(line: &str) -> String {
    run_with(line, "")
}

/// kubectl refuses a field that the schema lacks.
#[track_caller]
pub fn apply(manifest: &str) {
    run_with("kubectl apply -f -", manifest);
}

pub fn name(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap()
}

/// Tries until `check` passes, and fails with its last complaint.
#[track_caller]
pub fn eventually<T>(check: impl Fn() -> Result<T, String>) -> T {
    let start = Instant::now();
    loop {
        match check() {
            Ok(found) => return found,
            Err(complaint) => assert!(start.elapsed() < Duration::from_mins(3), "{complaint}"),
        }
        // A check may cost a tenth of a second of CPU time, which other lanes need, so a long wait asks less often.
        std::thread::sleep((start.elapsed() / 8).clamp(Duration::from_millis(300), Duration::from_secs(2)));
    }
}

#[track_caller]
pub fn eventually_equal<T: PartialEq + std::fmt::Debug>(read: impl Fn() -> T, wanted: &T) {
    eventually(|| {
        Some(read()).filter(|found| found != wanted).map_or(Ok(()), |found| Err(format!("{found:?} is not {wanted:?}")))
    });
}

/// Objects that are deleted when the test ends, however it ends.
pub struct Temporary(String);

impl Temporary {
    pub fn new(what: &str) -> Self {
        Self(what.to_owned())
    }

    pub fn namespace(name: &str) -> Self {
        eventually_equal(|| exists(&format!("namespace {name}")), &false);
        run(&format!("kubectl create namespace {name}"));
        eventually_equal(|| exists(&format!("-n {name} serviceaccount default")), &true);
        Self(format!("namespace {name}"))
    }
}

impl Drop for Temporary {
    fn drop(&mut self) {
        if let Err(complaint) = attempt(&format!("kubectl delete {} --ignore-not-found --timeout 2m", self.0), "") {
            assert!(std::thread::panicking(), "{complaint}");
        }
    }
}
