use std::collections::BTreeMap;
use std::fmt::Write;
use std::time::Duration;

use serde::Deserialize;

use super::*;
use crate::flags::ListenAddress;
use crate::log::Level;

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
struct Settings {
    enabled: bool,
    password: String,
    level: Option<Level>,
    addresses: Vec<ListenAddress>,
    pairings: BTreeMap<u8, u8>,
    monitor: Monitor,
    monitors: Vec<Monitor>,
}

#[derive(Debug, PartialEq, Deserialize)]
#[serde(default)]
struct Monitor {
    interval: GoDuration,
    limit: i32,
    watts: f64,
}

impl Default for Monitor {
    fn default() -> Self {
        Self { interval: GoDuration(Duration::from_secs(5)), limit: 500, watts: 0.0 }
    }
}

fn parse(text: &str) -> Result<Parsed<Settings>, ConfigError> {
    parse_yaml(Path::new("a.yaml"), text)
}

fn settings(text: &str) -> Settings {
    parse(text).unwrap().value
}

fn error(text: &str) -> String {
    parse(text).unwrap_err().to_string()
}

#[test]
fn the_field_decides_what_a_word_means() {
    for (word, meaning) in [("yes", true), ("on", true), ("True", true), ("off", false), ("N", false)] {
        assert_eq!(settings(&format!("enabled: {word}")).enabled, meaning, "{word}");
    }
    for word in ["yes", "off", "true", "007", "1e3", "0x10", "1.10", "2001-01-01"] {
        assert_eq!(settings(&format!("password: {word}")).password, word);
    }
    for spelling in ["'null'", "!!str null", "!!binary bnVsbA==", "|-\n  null"] {
        assert_eq!(settings(&format!("password: {spelling}")).password, "null");
    }
    assert_eq!(settings("pairings: {1: 2, 010: 0x10}").pairings, BTreeMap::from([(1, 2), (8, 16)]));
    let monitor = Monitor { interval: GoDuration(Duration::ZERO), limit: 1000, watts: 3.0 };
    assert_eq!(settings("monitor: {interval: 0, limit: 1e3, watts: 3}").monitor, monitor);
}

#[test]
fn nothing_means_the_default() {
    let empty_keys = "enabled:\npassword: ~\nlevel:\naddresses:\npairings: null\nmonitor:\nmonitors:\n-\n";
    for text in ["", "# a\n\n# b", "---\n", "---\n...\n", "{}", empty_keys, "monitor:\n  interval:\n  limit: # 5\n"] {
        assert_eq!(settings(text), Settings::default(), "{text}");
    }
}

#[test]
fn stock_and_windows_files_are_read() {
    let read = settings("\u{feff}level: debug\r\naddresses:\r\n  - :28282 # all\r\nmonitor:\r\n  interval: 1m30s\r\n");
    assert_eq!((read.level, read.addresses), (Some(Level::Debug), vec![ListenAddress::any(28282)]));
    assert_eq!(read.monitor.interval.0, Duration::from_secs(90));
}

#[test]
fn only_the_first_document_counts() {
    assert_eq!(settings("password: a\n---\npassword: b\nbroken: [\n").password, "a");
    assert!(error("  enabled: on\npassword: b\n").contains("line 2"));
}

#[test]
fn own_keys_win_over_merged_ones_and_earlier_over_later() {
    let text = "monitors:\n- &a {limit: 1, watts: 1}\n- &b {limit: 2, watts: 2, interval: 2s}\n\
                monitor:\n  watts: 3\n  <<: [*a, *b]\n";
    assert_eq!(settings(text).monitor, Monitor { interval: GoDuration(Duration::from_secs(2)), limit: 1, watts: 3.0 });
}

#[test]
fn expansion_and_depth_are_bounded() {
    let chain = |links: usize, width: usize| {
        (1..links).fold("a0: &a0 [x]\n".to_owned(), |mut text, link| {
            writeln!(text, "a{link}: &a{link} [{}]", format!("*a{},", link - 1).repeat(width)).unwrap();
            text
        })
    };
    assert!(error(&chain(20, 9)).contains("too large"));
    assert!(error(&chain(100, 1)).contains("nested more"));
    assert!(error(&"- ".repeat(200)).contains("nested more"));
    assert!(error("a: &a [*a]").contains("contains itself"));
}

#[test]
fn unknown_keys_are_listed_without_values() {
    let parsed = parse("other: {a: 1}\nmonitor: {limits: , limit:hunter2}\nmonitors: [{}, {wats: 1}]").unwrap();
    assert_eq!(parsed.unknown_keys, ["other", "monitor.limits", "monitor.limit...", "monitors[1].wats"]);
}

#[test]
fn an_error_names_the_file_the_line_the_key_and_the_cause() {
    for (text, message) in [
        ("\nmonitor:\n  limit: many", "line 3: monitor.limit: expected a whole number"),
        (
            "monitors:\n- {}\n- interval: 5",
            "line 3: monitors[1].interval: expected a duration such as 500ms, 5s or 1m30s",
        ),
        ("level: loud", "line 1: level: expected one of debug, info, warn, error"),
        ("pairings: {1: 256}", "line 1: pairings.1: out of range; expected u8"),
        ("addresses: :80", "line 1: addresses: expected a list"),
        ("enabled: on\nenabled: off", "line 2: enabled: the key is given twice"),
        ("words", "line 1: expected a map of keys and values"),
    ] {
        assert_eq!(error(text), format!("a.yaml: {message}"));
    }
}

#[test]
fn an_error_never_quotes_a_value() {
    for text in [
        "enabled: hunter2",
        "level: hunter2",
        "monitor: hunter2",
        "addresses: [hunter2]",
        "password: [hunter2]",
        "password: *hunter2",
        "password: !hunter2!x y",
        "password: @hunter2",
        "password: \"hunter2",
        "password: \"\\hunter2\"",
        "password: hunter2: x",
        "password: hunter2\n\tbroken: [",
        "{password: x} hunter2",
        "password:hunter2",
    ] {
        let error = parse(text).unwrap_err();
        assert!(error.to_string().starts_with("a.yaml: line ") && !format!("{error:?}").contains("hunter2"), "{error}");
    }
}
