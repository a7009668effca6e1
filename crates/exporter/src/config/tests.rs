use nodewise_meters::Source;

use super::*;

/// `DIRECTORY` stands for one that holds `bmc.csv`.
fn load(yaml: &str, flags: &str) -> Result<Config, String> {
    let directory = tempfile::tempdir().unwrap();
    let place = |text: &str| text.replace("DIRECTORY", directory.path().to_str().unwrap());
    std::fs::write(directory.path().join("config.yaml"), place(yaml)).unwrap();
    std::fs::write(directory.path().join("bmc.csv"), "listed,u,p,https://bmc\n").unwrap();
    let line = place(&format!("exporter --config.file=DIRECTORY/config.yaml {flags}"));
    let flags = Flags::parse_from(line.split_whitespace().map(Into::into)).map_err(|error| error.to_string())?;
    Config::load(flags).1.map_err(|error| format!("{error:#}"))
}

#[test]
fn the_defaults_are_keplers() {
    let Config { books, sampling, web, kube, prints_table, warnings, .. } = load("", "").unwrap();
    assert_eq!((sampling.interval, sampling.staleness), (Duration::from_secs(5), Duration::from_millis(500)));
    assert_eq!((books.retention.max_accounts, books.retention.min_microjoules), (500, 10_000_000));
    assert_eq!((books.levels.len(), books.legacy, books.totals), (5, false, None));
    assert_eq!((web.addresses, web.serves_metrics), (vec![ListenAddress::any(28282)], true));
    assert_eq!((kube.is_none(), prints_table, warnings), (true, false, vec![]));
}

#[test]
fn the_manual_gives_the_defaults() {
    let manual = include_str!("../../../../docs/exporter.md");
    let example = load(manual.split("```yaml").nth(1).unwrap().split("```").next().unwrap(), "").unwrap();
    assert_eq!((example.summary, example.warnings), (load("", "").unwrap().summary, vec![]));
}

const EVERY_KEY: &str = "
log: {level: debug, format: json}
host: {sysfs: ' /sys', procfs: /proc}
monitor: {interval: 0m45s, staleness: 1s, maxTerminated: -1, minTerminatedEnergyThreshold: 0}
rapl: {zones: [Package]}
cpu: {preferredMeters: [hwmon, rapl]}
exporter:
  stdout: {enabled: yes}
  prometheus: {enabled: on, debugCollectors: [process], metricsLevel: [Node, POD]}
web:
  configFile: ''
  listenAddresses:
    - :1
debug: {pprof: {enabled: false}}
kube: {enabled: true, config: '', nodeName: file, podInformer: {mode: apiserver, pollInterval: 15s}}
dev: {fake-cpu-meter: {enabled: false, zones: [core]}}
experimental:
  platform: {redfish: {enabled: true, configFile: DIRECTORY/bmc.csv, nodeName: listed, httpTimeout: 0s}}
  hwmon:
    enabled: false
    forceEnabled: false
    zones: [ppt]
    chipRules: [{name: x, pairings: {1: 2}, skipVoltages: [0], skipCurrents: [], useSameIndex: true}]
  gpu: {enabled: true, idlePower: 42.5, dcgmEndpoint: ''}
nodewise:
  sampler: procfs
  legacyMetrics: true
  estimate: {enabled: true, idleWatts: 1, fullWatts: 2.5}
  redfish: {interval: 1m, insecure: true}
  totals: {hold: 2m, linger: 1h, maxKeys: 7}
";

#[test]
fn every_key_is_known_and_takes_effect() {
    let Config { books, sampling, web, prints_table, warnings, .. } = load(EVERY_KEY, "").unwrap();
    assert_eq!(warnings, [""; 0]);
    assert_eq!((books.node_name.as_str(), books.levels, books.legacy), ("file", vec![Level::Node, Level::Pod], true));
    assert_eq!((books.retention.max_accounts, books.retention.min_microjoules), (usize::MAX, 0));
    assert_eq!(
        books.totals.map(|totals| (totals.hold.as_secs(), totals.linger.as_secs(), totals.max_keys)),
        Some((120, 3600, 7))
    );
    assert_eq!((web.addresses, prints_table), (vec![ListenAddress::any(1)], true));
    assert_eq!((sampling.interval.as_secs(), sampling.staleness.as_secs()), (45, 1));
    assert_eq!((sampling.sampler, sampling.with_process_metrics), (SamplerChoice::Procfs, true));

    let meters = sampling.meters;
    assert_eq!(meters.cpu_meters, [Source::Hwmon, Source::Powercap, Source::Perf]);
    assert_eq!([meters.rapl_zones, meters.hwmon_zones, meters.fake_zones].concat(), ["Package", "ppt", "core"]);
    assert_eq!(meters.chip_rules[0].pairings[&1], 2);
    assert_eq!(meters.estimate.map(|model| (model.idle_milliwatts, model.full_milliwatts)), Some((1000, 2500)));
    assert_eq!(meters.gpu.unwrap().idle_microwatts, Some(42_500_000));
    assert_eq!(meters.redfish.map(|redfish| (redfish.timeout.as_secs(), redfish.interval.as_secs())), Some((5, 60)));
}

#[test]
fn only_flags_that_are_given_override_the_file() {
    let flags = "--no-kube.enable --no-exporter.stdout --legacy-metrics=false --metrics=VM --metrics=pod --no-estimate --no-acpi \
                 --kube.node-name=flag --monitor.interval=0 --experimental.hwmon.force-enabled --no-experimental.gpu.enabled";
    let Config { books, sampling, kube, prints_table, .. } = load(EVERY_KEY, flags).unwrap();
    assert_eq!((kube.is_none(), prints_table, books.legacy), (true, false, false));
    assert_eq!((books.node_name.as_str(), books.levels), ("flag", vec![Level::Vm, Level::Pod]));
    assert_eq!((sampling.interval, sampling.staleness), (MAX_WINDOW, Duration::from_secs(1)));
    assert_eq!((sampling.meters.cpu_meters, sampling.meters.estimate), (vec![Source::Hwmon], None));
    assert!(sampling.meters.gpu.is_none() && !sampling.meters.acpi);
}

#[test]
fn tokens_are_asked_for_by_the_file_or_the_flags() {
    let auth = |yaml, flags| load(yaml, flags).unwrap().kube.unwrap().auth;
    let yaml = "{kube: {enabled: on}, nodewise: {auth: {enabled: on, serviceAccounts: [a:b, c:d], audiences: [e]}}}";
    let flags = "--kube.enable --auth.enable --auth.service-account=a:b --auth.service-account=c:d --auth.audience=e";
    assert_eq!(auth(yaml, "").map(|auth| (auth.service_accounts.len(), auth.audiences.len())), Some((2, 1)));
    assert_eq!(auth("", flags), auth(yaml, ""));
    assert_eq!(auth(yaml, "--no-auth.enable"), None);
}

#[test]
fn amds_dies_are_known_to_share_a_counter() {
    for (vendor, is_shared) in [("AuthenticAMD", true), ("GenuineIntel", false)] {
        let procfs = tempfile::tempdir().unwrap();
        std::fs::write(procfs.path().join("cpuinfo"), format!("processor: 0\nvendor_id: {vendor}\n")).unwrap();
        let config = load("", &format!("--host.procfs={}", procfs.path().display())).unwrap();
        assert_eq!(config.sampling.meters.dies_share_counter, is_shared);
    }
}

#[test]
fn one_level_needs_no_list_and_an_empty_list_is_all() {
    let levels =
        |value| load(&format!("exporter: {{prometheus: {{metricsLevel: {value}}}}}"), "").unwrap().books.levels;
    assert_eq!([levels("vm").len(), levels("[]").len(), levels("null").len()], [1, 5, 5]);
}

#[test]
fn what_has_no_effect_is_accepted_with_a_warning() {
    let redfish = "experimental: {platform: {redfish: {enabled: true, configFile: DIRECTORY/bmc.csv}}}";
    for (yaml, flags, wanted) in [
        ("", "--debug.pprof", "debug.pprof has no effect"),
        ("exporter: {prometheus: {debugCollectors: [go]}}", "", "collector go has no effect"),
        ("kube: {podInformer: {mode: kubelet}}", "--kube.enable", "kube.podInformer has no effect"),
        ("monitor: {intervall: 1s}", "", "monitor.intervall is not known"),
        ("", "--monitor.interval=1ms", "raised to 100ms"),
        ("", "--auth.service-account=a:b", "serviceAccounts has no effect"),
        ("", "--kube.enable --auth.enable --auth.service-account=a:b", "without TLS"),
        ("", "--kube.enable --auth.enable --web.config-file=web.yaml", "nobody may scrape"),
        (redfish, "--kube.node-name=other", "has no entry for the node other"),
    ] {
        let warnings = load(yaml, flags).unwrap().warnings;
        assert!(warnings.len() == 1 && warnings[0].contains(wanted), "{warnings:?}");
    }
}

#[test]
fn a_bad_setting_is_named_with_its_file_and_its_cause() {
    for (yaml, key, cause) in [
        ("monitor: {interval: 5}", "monitor.interval", "expected a duration"),
        ("monitor: {interval: -1s}", "monitor.interval", "expected a duration"),
        ("monitor: {minTerminatedEnergyThreshold: -1}", "monitor.minTerminatedEnergyThreshold", ""),
        ("log: {level: loud}", "log.level", "warn"),
        ("host: {procfs: /no/such/directory}", "host.procfs", "No such file"),
        ("exporter: {prometheus: {metricsLevel: 'node,pod'}}", "metricsLevel", "expected node, process"),
        ("exporter: {prometheus: {debugCollectors: [rust]}}", "debugCollectors", "process"),
        ("web: {listenAddresses: []}", "web.listenAddresses", "at least one"),
        ("web: {listenAddresses: ['28282']}", "web.listenAddresses", "expected an address"),
        ("experimental: {gpu: {idlePower: -1}}", "idlePower", "from 0 to"),
        ("experimental: {platform: {redfish: {enabled: true}}}", "redfish.configFile", "needs it"),
        ("experimental: {platform: {redfish: {enabled: true, configFile: /no/file}}}", "/no/file", "No such file"),
        ("nodewise: {estimate: {idleWatts: 9, fullWatts: 2}}", "idleWatts", "more than"),
        ("nodewise: {estimate: {idleWatts: 99}}", "idleWatts", "more than"),
        ("nodewise: {auth: {enabled: true}}", "auth.enabled", "needs kube.enabled"),
        ("nodewise: {auth: {serviceAccounts: [a/b]}}", "serviceAccounts", "namespace:name"),
        ("nodewise: {estimate: {fullWatts: .nan}}", "fullWatts", "from 0 to"),
    ] {
        let message = load(yaml, "").err().unwrap();
        assert!(["config.yaml", key, cause].iter().all(|part| message.contains(part)), "{message}");
    }
    for flag in ["--metrics=node,pod", "--monitor.interval=5", "--web.listen-address=28282", "--no-sampler"] {
        let message = load("", flag).err().unwrap();
        assert!(message.contains(flag.split('=').next().unwrap()), "{message}");
    }
}
