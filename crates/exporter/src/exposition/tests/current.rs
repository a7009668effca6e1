use nodewise_meters::Supply;

use super::*;

const ALL: [Level; 5] = [Level::Node, Level::Process, Level::Container, Level::Vm, Level::Pod];
const PROCESS: &str = r#"node_name="n",pid="7",comm="web",exe="/bin/web",type="container",container_id="ID",vm_id="""#;
const CONTAINER: &str = r#"node_name="n",container_id="ID",container_name="main",runtime="kubernetes",pod_id="UID""#;
const POD: &str = r#"node_name="n",pod_id="UID",pod_name="web",pod_namespace="shop""#;

#[test]
fn every_cpu_series_has_keplers_name_and_labels() {
    let mut bench = Bench::new(&ALL, |_| {});
    bench.name_the_pod();
    bench.post(&[one_second(7, IN_POD, true)]);
    let node = r#"node_name="n",path="/package",zone="package""#;
    let rest = r#"state="running",zone="package""#;
    assert_eq!(
        bench.series("kepler_"),
        sorted([
            format!("kepler_node_cpu_joules_total{{{node}}} 80"),
            format!("kepler_node_cpu_watts{{{node}}} 40"),
            format!("kepler_node_cpu_active_joules_total{{{node}}} 30"),
            format!("kepler_node_cpu_active_watts{{{node}}} 15"),
            format!("kepler_node_cpu_idle_joules_total{{{node}}} 50"),
            format!("kepler_node_cpu_idle_watts{{{node}}} 25"),
            r#"kepler_node_cpu_usage_ratio{node_name="n"} 0.375"#.to_owned(),
            format!("kepler_process_cpu_joules_total{{{PROCESS},{rest}}} 10"),
            format!("kepler_process_cpu_watts{{{PROCESS},{rest}}} 5"),
            format!("kepler_process_cpu_seconds_total{{{PROCESS}}} 1"),
            format!("kepler_container_cpu_joules_total{{{CONTAINER},{rest}}} 10"),
            format!("kepler_container_cpu_watts{{{CONTAINER},{rest}}} 5"),
            format!(r#"kepler_container_cpu_seconds_total{{{CONTAINER},state="running"}} 1"#),
            format!("kepler_pod_cpu_joules_total{{{POD},{rest}}} 10"),
            format!("kepler_pod_cpu_watts{{{POD},{rest}}} 5"),
        ])
    );
    assert_eq!(
        bench.series("unattributed"),
        [r#"nodewise_node_cpu_unattributed_joules_total{node_name="n",zone="package"} 20"#]
    );
    assert_eq!(bench.values("nodewise_node_cpu_baseline_watts"), ["40"]);
}

#[test]
fn every_gpu_series_has_keplers_name_and_labels() {
    let mut bench = Bench::new(&ALL, |_| {});
    bench.report.gpus.push(gpu());
    bench.name_the_pod();
    bench.post(&[one_second(7, IN_POD, true), one_second(8, ON_HOST, true)]);
    let gpu = r#"node_name="n",gpu="0",gpu_uuid="GPU-0",gpu_name="H",vendor="nvidia""#;
    assert_eq!(
        bench.series("_gpu_"),
        sorted([
            format!("kepler_node_gpu_info{{{gpu}}} 1"),
            format!("kepler_node_gpu_joules_total{{{gpu}}} 100"),
            format!("kepler_node_gpu_watts{{{gpu}}} 50"),
            format!("kepler_node_gpu_active_joules_total{{{gpu}}} 80"),
            format!("kepler_node_gpu_active_watts{{{gpu}}} 40"),
            format!("kepler_node_gpu_idle_joules_total{{{gpu}}} 20"),
            format!("kepler_node_gpu_idle_watts{{{gpu}}} 10"),
            format!("nodewise_node_gpu_unattributed_joules_total{{{gpu}}} 20"),
            format!(r#"kepler_process_gpu_joules_total{{{PROCESS},state="running"}} 60"#),
            format!(r#"kepler_process_gpu_watts{{{PROCESS},state="running"}} 30"#),
            format!(r#"kepler_container_gpu_joules_total{{{CONTAINER},state="running"}} 60"#),
            format!(r#"kepler_container_gpu_watts{{{CONTAINER},state="running"}} 30"#),
            format!(r#"kepler_pod_gpu_joules_total{{{POD},state="running"}} 60"#),
            format!(r#"kepler_pod_gpu_watts{{{POD},state="running"}} 30"#),
        ])
    );
}

#[test]
fn qemu_is_a_virtual_machine_unless_it_is_in_a_container() {
    let mut bench = Bench::new(&ALL, |_| {});
    bench.post(&[one_second(QEMU_PID, ON_HOST, true)]);
    bench.post(&[one_second(QEMU_PID, ON_HOST, false)]);
    let vm = r#"node_name="n",vm_id="U",vm_name="db",hypervisor="kvm",state="terminated",zone="package""#;
    assert_eq!(bench.series("kepler_vm_cpu_joules"), [format!("kepler_vm_cpu_joules_total{{{vm}}} 20")]);
    assert!(bench.series("kepler_process_cpu_joules")[0].contains(r#"type="vm",container_id="",vm_id="U""#));

    let mut bench = Bench::new(&ALL, |_| {});
    bench.post(&[one_second(QEMU_PID, IN_POD, true)]);
    assert_eq!(bench.series("kepler_vm_"), [""; 0]);
}

#[test]
fn a_pod_keeps_its_energy_until_it_is_named_and_its_name_after_it_is_deleted() {
    let mut bench = Bench::new(&[Level::Container, Level::Pod], |_| {});
    bench.post(&[one_second(7, IN_POD, true)]);
    let unnamed = bench.series("kepler_");
    assert!(unnamed.len() == 3 && unnamed.iter().all(|line| line.contains(r#"container_name="""#)), "{unnamed:?}");

    bench.name_the_pod();
    bench.post(&[one_second(7, IN_POD, true)]);
    bench.pods = Mutex::default();
    bench.post(&[]);
    assert_eq!(bench.values(r#"container_name="main""#), ["20", "2", "0"]);
    assert_eq!(bench.values(r#"pod_name="web",pod_namespace="shop",state="terminated""#), ["20", "0"]);
}

#[test]
fn each_level_adds_up_to_the_active_energy_with_what_it_does_not_list() {
    for (level, name, ended, outside) in [
        (Level::Process, "process", 20, 10),
        (Level::Container, "container", 20, 10),
        (Level::Pod, "pod", 20, 10),
        (Level::Vm, "vm", 0, 30),
    ] {
        let mut bench = Bench::new(&[level], |books| books.retention.max_accounts = 0);
        let nameless = Usage { process: None, ..one_second(0, IN_POD, false) };
        bench.post(&[one_second(7, IN_POD, false), one_second(8, ON_HOST, false), nameless]);
        let series = |reason, joules| {
            format!(
                r#"nodewise_unlisted_cpu_joules_total{{node_name="n",level="{name}",reason="{reason}",zone="package"}} {joules}"#
            )
        };
        assert_eq!(bench.series("joules"), [series("ended", ended), series("outside", outside)]);
    }
}

#[test]
fn a_reused_pid_gives_no_duplicate_series() {
    let life =
        |started, running| Usage { process: Some(ProcessId { pid: 7, started }), ..one_second(7, ON_HOST, running) };
    let mut bench = Bench::new(&[Level::Process], |books| books.legacy = true);
    bench.post(&[life(1, false), life(2, false), life(3, true)]);
    assert_eq!(bench.values("kepler_process_cpu_joules_total"), ["10", "10"]);
    assert_eq!(bench.values("kepler_process_package_joules_total"), ["10"]);
}

#[test]
fn a_process_that_ended_in_a_container_is_not_named_after_its_first_moments_on_the_host() {
    let mut bench = Bench::new(&[Level::Process], |_| {});
    bench.post(&[Usage { cpu_ns: SECOND / 10, ..one_second(7, ON_HOST, false) }, one_second(7, IN_POD, false)]);
    assert_eq!(bench.values(r#"type="container""#), ["11", "5.5"]);
}

#[test]
fn any_bytes_in_a_command_stay_text() {
    let mut bench = Bench::new(&[Level::Process], |_| {});
    bench.post(&[Usage { command: Command::new(b"\xff\"} 1\nup{"), ..one_second(7, ON_HOST, true) }]);
    assert_eq!(bench.series("comm=\"\u{fffd}\\\"} 1\\nup{\"").len(), 3);
}

#[test]
fn a_meter_that_is_down_says_so_and_has_joules_but_no_watts() {
    let mut bench = Bench::new(&[Level::Node], |_| {});
    bench.post(&[]);
    bench.report.zones[0].reading = None;
    bench.report.zones[0].status = Status { up: false, rejected: 2, failures: 3 };
    bench.post(&[]);
    let labels = r#"node_name="n",zone="package",source="powercap",path="/package""#;
    assert_eq!(
        bench.series("nodewise_meter_"),
        [
            format!("nodewise_meter_failures_total{{{labels}}} 3"),
            format!(r#"nodewise_meter_info{{{labels},measured="true"}} 1"#),
            format!("nodewise_meter_rejected_total{{{labels}}} 2"),
            format!("nodewise_meter_up{{{labels}}} 0"),
        ]
    );
    assert_eq!((bench.values("kepler_node_cpu_joules_total"), bench.values("_watts")), (vec!["80".to_owned()], vec![]));
}

#[test]
fn the_platform_is_a_cpu_zone_only_where_there_is_no_other_and_once_it_has_answered() {
    let mut bench = Bench::new(&[Level::Node], |_| {});
    let silent = ZoneReport { reading: None, status: Status::default(), ..zone("platform", Source::Redfish, 0) };
    bench.report.zones = vec![zone("estimate", Source::Estimate, 8), silent];
    bench.post(&[]);
    assert_eq!(
        (bench.values("nodewise_node_platform"), bench.values("nodewise_meter_up")),
        (vec![], vec!["1".to_owned(), "0".to_owned()])
    );
    assert_eq!(bench.series(r#"measured="false""#).len(), 1);

    bench.report.zones[0].retired = true;
    bench.report.zones[1] = zone("platform", Source::Redfish, 400);
    bench.post(&[]);
    assert_eq!(bench.series("estimate"), [""; 0]);
    assert_eq!(
        bench.series("kepler_node_cpu_watts"),
        [r#"kepler_node_cpu_watts{node_name="n",path="/platform",zone="platform"} 200"#]
    );

    bench.report.zones.push(zone("package", Source::Powercap, 80));
    bench.post(&[]);
    assert_eq!(bench.values("kepler_node_cpu_watts"), ["40"]);
    assert_eq!(
        bench.series("platform_joules"),
        [r#"nodewise_node_platform_joules_total{node_name="n",source="redfish"} 800"#]
    );
}

#[test]
fn a_zones_counters_carry_on_when_another_meter_takes_it_over() {
    let mut bench = Bench::new(&[Level::Container], |_| {});
    bench.post(&[one_second(7, IN_POD, true)]);
    bench.report.zones[0].retired = true;
    bench.report.zones.push(zone("package", Source::Perf, 8));
    bench.post(&[one_second(7, IN_POD, true)]);
    assert_eq!(bench.values("kepler_container_cpu_joules_total"), ["11"]);
}

#[test]
fn a_bmcs_supplies_are_served_at_any_level() {
    let mut bench = Bench::new(&[Level::Pod], |_| {});
    let [bmc_id, chassis_id, source_id, source_name] = ["b", "1", "0", "PSU \"A\""].map(str::to_owned);
    bench.report.supplies.push(Supply {
        bmc_id,
        chassis_id,
        source_id,
        source_name,
        source_type: "PowerSupply",
        microwatts: 1_500_000,
    });
    bench.post(&[]);
    let labels =
        r#"source="redfish",node_name="rack-1",bmc_id="b",chassis_id="1",source_id="0",source_name="PSU \"A\"""#;
    assert_eq!(
        bench.series("kepler_"),
        [format!(r#"kepler_platform_watts{{{labels},source_type="PowerSupply"}} 1.5"#)]
    );
}

#[test]
fn scrapes_of_one_sample_share_the_work() {
    let mut bench = Bench::new(&ALL, |_| {});
    let gzipped = View::Metrics(Representation { format: Format::Text, is_gzipped: true });
    bench.post(&[one_second(7, IN_POD, true)]);
    let [first, second] = [gzipped; 2].map(|view| bench.exposition.view(view));
    assert_eq!(first.as_ptr(), second.as_ptr());
    bench.post(&[one_second(7, IN_POD, true)]);
    assert_ne!(bench.exposition.view(gzipped), first);
}
