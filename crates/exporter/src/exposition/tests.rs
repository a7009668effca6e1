use std::time::Duration;

use nodewise_energy::{CgroupId, Command, Load, ProcessId, Reading, Retention, Usage, Window};

use super::*;
use crate::accounts::Host;
use crate::pods::{Directory, PodNames};

const POD: &str = "0a1b2c3d-0000-4000-8000-00000000beef";
const CONTAINER: &str = "cccccccccccccccccccccccccccccccccccccccccccccccccccccccccccccccc";
const SECOND: u64 = 1_000_000_000;

/// Cgroup 1 is a pod's container.
struct Machine(String);

impl Host for Machine {
    fn cgroup_path(&self, cgroup: CgroupId) -> Option<&str> {
        (cgroup.0 == 1).then_some(&self.0)
    }

    fn executable(&self, _: u32) -> String {
        "/bin/web".to_owned()
    }
}

fn exposition(levels: &[Level]) -> Exposition {
    let retention = Retention { max_accounts: 10, min_microjoules: 1, linger: Duration::from_mins(1) };
    let zone = Zone { name: "package".to_owned(), path: "/sys/zone".to_owned() };
    let accounts = Accounts::new("n".to_owned(), retention, true);
    Exposition::new(accounts, levels.to_vec(), "n", &[zone], Metrics::new("build_info").unwrap())
}

fn one_second(cgroup: u64, running: bool) -> Usage {
    let (process, command) = (Some(ProcessId { pid: 7, started: 1 }), Command::new(b"web"));
    Usage { process, command, cgroup: CgroupId(cgroup), cpu_ns: SECOND, earlier_ns: 0, running }
}

fn web_pod() -> Directory {
    let containers = vec![(CONTAINER.to_owned(), "main".to_owned())];
    let mut directory = Directory::default();
    let names = PodNames { uid: POD.to_owned(), name: "web".to_owned(), namespace: "shop".to_owned(), containers };
    directory.insert(POD.to_owned(), names);
    directory
}

/// Posts 80 J over two seconds in which four CPUs were busy for three, and gives the series that result.
fn post(exposition: &mut Exposition, usage: &[Usage], pods: &Directory) -> Vec<String> {
    let duration = Duration::from_secs(2);
    let window = Window { duration, load: Load { cpus: 4, busy_ns: 3 * SECOND, idle_ns: 5 * SECOND } };
    let readings = [Some(Reading { microjoules: 80_000_000, span: duration })];
    exposition.update().post(window, &readings, usage, &Machine(format!("/kubepods/pod{POD}/{CONTAINER}")), pods);
    let text = String::from_utf8(exposition.body().into()).unwrap().replace(POD, "UID").replace(CONTAINER, "ID");
    text.lines().filter(|line| !line.starts_with('#') && !line.starts_with("build_info")).map(str::to_owned).collect()
}

#[test]
fn every_series_has_keplers_name_and_labels() {
    let mut exposition = exposition(&[Level::Node, Level::Process, Level::Container, Level::Pod]);
    let node = r#"node_name="n",path="/sys/zone",zone="package""#;
    let process = r#"node_name="n",pid="7",comm="web",exe="/bin/web",type="container",container_id="ID",vm_id="""#;
    let container = r#"node_name="n",container_id="ID",container_name="main",runtime="kubernetes",pod_id="UID""#;
    let pod = r#"node_name="n",pod_id="UID",pod_name="web",pod_namespace="shop""#;
    let rest = r#"state="running",zone="package""#;
    assert_eq!(
        post(&mut exposition, &[one_second(1, true)], &web_pod()),
        [
            format!("kepler_node_cpu_joules_total{{{node}}} 80"),
            format!("kepler_node_cpu_watts{{{node}}} 40"),
            format!("kepler_node_cpu_active_joules_total{{{node}}} 30"),
            format!("kepler_node_cpu_active_watts{{{node}}} 15"),
            format!("kepler_node_cpu_idle_joules_total{{{node}}} 50"),
            format!("kepler_node_cpu_idle_watts{{{node}}} 25"),
            r#"nodewise_node_cpu_unattributed_joules_total{node_name="n",zone="package"} 20"#.to_owned(),
            r#"kepler_node_cpu_usage_ratio{node_name="n"} 0.375"#.to_owned(),
            format!("kepler_process_cpu_joules_total{{{process},{rest}}} 10"),
            format!("kepler_process_cpu_watts{{{process},{rest}}} 5"),
            format!("kepler_process_cpu_seconds_total{{{process}}} 1"),
            format!("kepler_container_cpu_joules_total{{{container},{rest}}} 10"),
            format!("kepler_container_cpu_watts{{{container},{rest}}} 5"),
            format!("kepler_pod_cpu_joules_total{{{pod},{rest}}} 10"),
            format!("kepler_pod_cpu_watts{{{pod},{rest}}} 5"),
        ]
    );
}

#[test]
fn a_pod_keeps_its_energy_until_it_is_named_and_its_name_after_it_is_deleted() {
    let mut exposition = exposition(&[Level::Container, Level::Pod]);
    let unnamed = post(&mut exposition, &[one_second(1, true)], &Directory::default());
    assert!(unnamed.iter().all(|line| line.contains(r#"container_name="""#)), "{unnamed:?}");

    post(&mut exposition, &[one_second(1, true)], &web_pod());
    let deleted = post(&mut exposition, &[], &Directory::default());
    assert!(deleted[0].contains(r#"container_name="main""#), "{deleted:?}");
    assert!(deleted[2].ends_with(r#"pod_name="web",pod_namespace="shop",state="terminated",zone="package"} 20"#));
    assert!(deleted[3].ends_with("} 0"), "a terminated pod draws no power");
}

#[test]
fn a_reused_pid_gives_no_duplicate_series() {
    let first = one_second(2, false);
    let second = Usage { process: Some(ProcessId { pid: 7, started: 2 }), ..first };
    assert_eq!(post(&mut exposition(&[Level::Process]), &[first, second], &web_pod()).len(), 2);
}

#[test]
fn any_bytes_in_a_command_stay_text() {
    let usage = Usage { command: Command::new(b"\xff\"} 1\nup{"), ..one_second(2, true) };
    let lines = post(&mut exposition(&[Level::Process]), &[usage], &web_pod());
    assert_eq!(lines.len(), 3);
    assert!(lines[0].contains("comm=\"\u{fffd}\\\"} 1\\nup{\""), "{lines:?}");
}
