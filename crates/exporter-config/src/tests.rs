use std::path::Path;

use nodewise_runtime::config::parse_yaml;
use serde_json::{Value as Json, json};

use super::*;

fn read(text: &str) -> File {
    let parsed = parse_yaml(Path::new("config.yaml"), text).unwrap();
    assert_eq!(parsed.unknown_keys, [""; 0], "{text}");
    parsed.value
}

/// The layers are named a, b and c.
fn merged(texts: &[&str], overrides: &Json) -> Result<Merged, String> {
    let layers: Vec<_> = ["a", "b", "c"].into_iter().zip(texts.iter().copied()).collect();
    let merged = merge(&layers, overrides).map_err(|error| error.to_string())?;
    assert_eq!(read(&merged.text), merged.file);
    Ok(merged)
}

fn file(texts: &[&str]) -> File {
    merged(texts, &json!({})).unwrap().file
}

const EVERY_KEY: &str = "
log: {level: ' debug', format: json}
host: {sysfs: /s, procfs: /p}
monitor: {interval: 1m0.5s, staleness: 1.5us, maxTerminated: -1, minTerminatedEnergyThreshold: 0x10}
rapl: {zones: [Package, 007, yes, 'null']}
cpu: {preferredMeters: [hwmon, perf]}
exporter:
  stdout: {enabled: yes}
  prometheus: {enabled: off, debugCollectors: [go, process], metricsLevel: POD}
web: {configFile: w, listenAddresses: [':1', '[::1]:2']}
debug: {pprof: {enabled: on}}
kube: {enabled: true, config: k, nodeName: 0, podInformer: {mode: apiserver, pollInterval: 15s}}
dev: {fake-cpu-meter: {enabled: true, zones: [core]}}
experimental:
  platform: {redfish: {enabled: true, configFile: r, nodeName: 1.10, httpTimeout: 1s}}
  hwmon:
    enabled: true
    forceEnabled: true
    zones: [ppt]
    chipRules: [{name: x, pairings: {1: 2}, skipVoltages: [0], skipCurrents: [1], useSameIndex: true}]
  gpu: {enabled: false, idlePower: 42.5, dcgmEndpoint: 'http://d'}
nodewise:
  sampler: procfs
  legacyMetrics: true
  acpi: false
  estimate: {enabled: false, idleWatts: 1, fullWatts: 2.5}
  redfish: {interval: 1m, insecure: true}
  totals: {hold: 0, linger: 1h, maxKeys: 7}
  auth: {enabled: true, serviceAccounts: ['a:b.c'], audiences: [n.ns.svc]}
";

#[test]
fn one_layer_means_what_it_means_to_the_exporter() {
    assert_eq!(file(&[EVERY_KEY]), read(EVERY_KEY));
    let saved = "\u{feff}---\r\nx: &on {enabled: on}\r\nkube: {<<: *on}\r\ndebug:\r\n  pprof: *on\r\n---\r\nlog: 1\r\n";
    assert_eq!(file(&[saved]), read("{kube: {enabled: true}, debug: {pprof: {enabled: true}}}"));
    for nothing in ["", "# a\n", "---\n", "null", "{}", "nodewise:\n  # acpi: true\nlog:", "nodewise: {auth: }"] {
        assert_eq!(merged(&[nothing], &Json::Null).unwrap().text, "{}\n");
        assert_eq!(file(&[EVERY_KEY, nothing]), read(EVERY_KEY));
    }
}

#[test]
fn only_known_keys_that_were_given_are_written_in_a_fixed_order() {
    let first = "{rapl: {zones: [a, b]}, monitor: {staleness: 1s, typo: 1}, extra: {a: b}}";
    let second = "{extra: 1, rapl: {zones: [c]}, experimental: {hwmon: {chipRules: [{name: x, odd: 1}]}}}";
    let Merged { text, unknown_keys, .. } = merged(&[first, second], &json!({"monitor": {"interval": "5s"}})).unwrap();
    let wanted = "experimental:\n  hwmon:\n    chipRules:\n    - name: x\n\
                  monitor:\n  interval: 5s\n  staleness: 1s\nrapl:\n  zones:\n  - c\n";
    assert_eq!(text, wanted);
    assert_eq!(unknown_keys, ["experimental.hwmon.chipRules[0].odd", "extra", "monitor.typo"]);
}

#[test]
fn a_zero_overrides_only_as_a_boolean_or_in_our_section() {
    let zeros = "
log: {level: '', format: null}
monitor: {interval: 0, staleness: 0ms, maxTerminated: 0, minTerminatedEnergyThreshold: 0.0}
rapl: {zones: []}
web: {configFile: '', listenAddresses: [null]}
kube: {enabled: null, podInformer: {mode: ''}}
experimental: {gpu: {idlePower: -0.0}}";
    assert_eq!(file(&[EVERY_KEY, zeros]), read(EVERY_KEY));
    assert_eq!(file(&[zeros]), File::default());

    let ours = "{kube: {enabled: no}, nodewise: {totals: {maxKeys: 0, linger: }, auth: {serviceAccounts: []}}}";
    let mut wanted = read(EVERY_KEY);
    (wanted.kube.enabled, wanted.nodewise.totals.max_keys) = (false, 0);
    wanted.nodewise.totals.linger = Totals::default().linger;
    wanted.nodewise.auth.service_accounts.clear();
    assert_eq!(file(&[EVERY_KEY, ours]), wanted);
}

#[test]
fn overrides_always_win() {
    let overrides = json!({
        "monitor": {"interval": "0s", "maxTerminated": 0}, "web": {"configFile": ""}, "rapl": {"zones": []},
        "log": {"level": null}, "nodewise": {"auth": null},
    });
    let mut wanted = read(EVERY_KEY);
    (wanted.monitor.interval.0, wanted.monitor.max_terminated) = Default::default();
    (wanted.web.config_file, wanted.rapl, wanted.log.level, wanted.nodewise.auth) = Default::default();
    assert_eq!(merged(&[EVERY_KEY], &overrides).unwrap().file, wanted);
}

#[test]
fn any_text_and_any_duration_survive() {
    let pieces =
        ["a", " ", "\n", "\r", "\t", ": ", "#", "'", "\"", "\\", "- ", "~", "null", "0", "é", "\u{85}", "\u{feff}"];
    let mut random = fastrand::Rng::with_seed(5);
    for _ in 0..300 {
        let name: String = (0..random.usize(1..6)).map(|_| random.choice(pieces).unwrap()).collect();
        let escaped = name.chars().map(|c| format!("\\u{:04x}", u32::from(c))).collect::<Vec<_>>().concat();
        let nanoseconds = random.u64(1..) >> random.u32(1..64) | 1;
        let file = file(&[&format!("kube: {{nodeName: \"{escaped}\"}}\nmonitor: {{interval: {nanoseconds}ns}}")]);
        assert_eq!((file.kube.node_name, file.monitor.interval.0.as_nanos()), (name, nanoseconds.into()));
    }
}

#[test]
fn an_error_names_the_layer_the_key_and_the_cause_and_no_value() {
    for (text, key, cause) in [
        ("kube: {enabled: hunter2}", "line 1: kube.enabled", "true or false"),
        ("- hunter2", "line 1", "expected a map"),
        ("a: 'hunter2", "line 1", "not valid YAML"),
        ("nodewise: {sampler: ''}", "nodewise.sampler", "expected one of"),
        ("nodewise: {auth: {serviceAccounts: [hunter2]}}", "serviceAccounts[0]", "namespace:name"),
        ("nodewise: {auth: {audiences: ['']}}", "auth.audiences", "empty"),
        ("nodewise: {totals: {linger: 0s}}", "totals.linger", "more than zero"),
        ("nodewise: {estimate: {fullWatts: .nan}}", "fullWatts", "from 0 to 5000"),
        ("nodewise: {estimate: {fullWatts: 1}}", "idleWatts", "more than fullWatts"),
        ("experimental: {gpu: {idlePower: 5001}}", "idlePower", "from 0 to 5000"),
        ("experimental: {platform: {redfish: {enabled: on}}}", "redfish.configFile", "needs it"),
    ] {
        let layers = ["nodewise: {estimate: {idleWatts: 2}}", text, "log: {level: warn}"];
        let message = merged(&layers, &json!({})).unwrap_err();
        assert!(message.starts_with("b: ") && message.contains(key) && message.contains(cause), "{message}");
        assert!(!message.contains("hunter2"), "{message}");
    }
    let message = merged(&[], &json!({"web": {"listenAddresses": []}})).unwrap_err();
    assert!(message.starts_with("the resource: web.listenAddresses"), "{message}");
    let large = format!("rapl: {{zones: [&a {}{}]}}", "a".repeat(10_000), ", *a".repeat(110));
    assert!(merged(&[&large], &json!({})).unwrap_err().ends_with("1 MiB"));
}

#[test]
fn one_layer_may_complete_another() {
    let layers =
        ["enabled: true", "configFile: r"].map(|key| format!("experimental: {{platform: {{redfish: {{{key}}}}}}}"));
    let redfish = file(&[&layers[0], &layers[1]]).experimental.platform.redfish;
    assert_eq!((redfish.enabled, redfish.config_file.as_str()), (true, "r"));
}

#[test]
fn an_account_is_a_namespace_and_a_name() {
    let account: ServiceAccount = " ns-1:a.b ".parse().unwrap();
    assert!(account.is_user("system:serviceaccount:ns-1:a.b"));
    assert!(!account.is_user("ns-1:a.b") && !account.is_user("system:serviceaccount:ns-1:a.bc"));
    for text in ["", "a", "a:", ":a", "a/b", "a:*", "A:b", "a.b:c", "a:-b", "a: b", "system:serviceaccount:a:b"] {
        assert!(text.parse::<ServiceAccount>().is_err(), "{text}");
    }
}
