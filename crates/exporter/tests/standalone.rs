//! The exporter's binary on this machine, with no cluster.

#![cfg(test)]

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, geteuid, kill_process};

const BINARY: &str = env!("CARGO_BIN_EXE_nodewise-exporter");

struct Exporter {
    child: Child,
    address: String,
}

impl Exporter {
    fn start(command: &mut Command) -> Self {
        command.args(["--web.listen-address=127.0.0.1:0", "--log.format=json", "--monitor.interval=200ms"]);
        let mut child = command.stderr(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
        let address = lines.by_ref().inspect(|line| println!("{line}")).find_map(|line| {
            serde_json::from_str::<serde_json::Value>(&line).unwrap()["address"].as_str().map(str::to_owned)
        });
        std::thread::spawn(move || lines.count());
        Self { child, address: address.expect("the exporter ended") }
    }

    fn metrics(&self) -> String {
        let mut stream = TcpStream::connect(&self.address).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(30))).unwrap();
        stream.write_all(b"GET /metrics HTTP/1.0\r\n\r\n").unwrap();
        let mut response = String::new();
        stream.read_to_string(&mut response).unwrap();
        response.split_once("\r\n\r\n").unwrap().1.to_owned()
    }

    /// Scrapes without a pause, which also gives this process some CPU time to be billed for.
    fn wait_for(&self, wanted: impl Fn(&str) -> bool) -> String {
        let start = Instant::now();
        loop {
            let metrics = self.metrics();
            if wanted(&metrics) {
                return metrics;
            }
            assert!(start.elapsed() < Duration::from_secs(30), "{metrics}");
        }
    }
}

impl Drop for Exporter {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn sum(metrics: &str, name: &str, label: &str) -> f64 {
    let series = metrics.lines().filter(|line| line.starts_with(&format!("{name}{{")) && line.contains(label));
    series.map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap()).sum()
}

fn assert_bills_this_process(exporter: &Exporter, sampler: &str) {
    let pid = format!("pid=\"{}\"", std::process::id());
    let metrics = exporter.wait_for(|metrics| sum(metrics, "kepler_process_cpu_joules_total", &pid) > 0.0);
    assert!(metrics.contains(&format!("nodewise_sampler_info{{kind=\"{sampler}\"}} 1")), "{metrics}");
}

#[test]
fn an_ordinary_user_gets_the_fallback_and_sigterm_stops_it_cleanly() {
    // Another user may not be able to reach the build directory.
    let directory = tempfile::tempdir().unwrap();
    fs::set_permissions(directory.path(), fs::Permissions::from_mode(0o755)).unwrap();
    let copy = directory.path().join("exporter");
    // A file that this process wrote could still be open in another test's fork, and so be refused to exec.
    assert!(Command::new("cp").arg(BINARY).arg(&copy).status().unwrap().success());
    let mut command = Command::new(copy);
    if geteuid().is_root() {
        command.uid(65534).gid(65534);
    }

    let mut exporter = Exporter::start(&mut command);
    assert_bills_this_process(&exporter, "procfs");
    kill_process(Pid::from_child(&exporter.child), Signal::TERM).unwrap();
    assert!(exporter.child.wait().unwrap().success());
}

#[test]
#[ignore = "needs root, to load eBPF"]
fn root_gets_ebpf() {
    assert_bills_this_process(&Exporter::start(&mut Command::new(BINARY)), "ebpf");
}

#[test]
#[ignore = "needs promtool"]
fn promtool_accepts_the_output() {
    let metrics = Exporter::start(&mut Command::new(BINARY)).metrics();
    assert!(metrics.contains("kepler_process_cpu_watts{"));
    let mut promtool = Command::new("promtool").args(["check", "metrics"]).stdin(Stdio::piped()).spawn().unwrap();
    promtool.stdin.take().unwrap().write_all(metrics.as_bytes()).unwrap();
    assert!(promtool.wait().unwrap().success());
}

#[test]
fn a_meter_replaces_the_estimate_and_when_it_hangs_no_stale_watts_are_served() {
    let sysfs = tempfile::tempdir().unwrap();
    let with_fixture = || Exporter::start(Command::new(BINARY).arg("--host.sysfs").arg(sysfs.path()));
    assert!(sum(&with_fixture().metrics(), "kepler_node_cpu_watts", "zone=\"estimate\"") > 0.0);

    let zone = sysfs.path().join("class/powercap/intel-rapl:0");
    fs::create_dir_all(&zone).unwrap();
    for (file, value) in [("name", "package-0"), ("energy_uj", "98000000"), ("max_energy_range_uj", "100000000")] {
        fs::write(zone.join(file), value).unwrap();
    }
    let exporter = with_fixture();
    fs::write(zone.join("next"), "3000000").unwrap();
    fs::rename(zone.join("next"), zone.join("energy_uj")).unwrap();

    let metrics = exporter.wait_for(|metrics| sum(metrics, "kepler_node_cpu_joules_total", "") > 0.0);
    let total = |name| sum(&metrics, name, "zone=\"package\"");
    assert!((total("kepler_node_cpu_joules_total") - 5.0).abs() < 1e-9);
    assert!(
        (total("kepler_node_cpu_active_joules_total") + total("kepler_node_cpu_idle_joules_total") - 5.0).abs() < 1e-9
    );
    assert!(!metrics.contains("zone=\"estimate\""));

    // A read of a pipe that nobody writes to hangs, as one of a broken device may.
    assert!(Command::new("mkfifo").arg(zone.join("next")).status().unwrap().success());
    fs::rename(zone.join("next"), zone.join("energy_uj")).unwrap();
    exporter.wait_for(|body| body == "stalled\n");
}

#[test]
fn bad_flags_end_it_at_once_and_are_named() {
    for (flag, cause) in [
        ("--monitor.interval=5", "expected a duration"),
        ("--monitor.interval=1ms", "at least 100ms"),
        ("--host.procfs=/no/such/directory", "No such file"),
        ("--metrics=node,pod", "possible values"),
        ("--web.listen-address=28282", "expected an address"),
    ] {
        let output = Command::new(BINARY).arg(flag).output().unwrap();
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(!output.status.success());
        assert!(message.contains(flag.split('=').next().unwrap()) && message.contains(cause), "{message}");
    }
}
