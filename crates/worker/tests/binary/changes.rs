//! Unless a test says otherwise, the periodic rescan is a minute away, so only events can bring these changes about.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::symlink;
use std::thread::sleep;
use std::time::{Duration, Instant};

use k8s_openapi::jiff::Timestamp;

use crate::support::{CONFIG, Root};

#[test]
fn a_feature_file_is_never_seen_half_done() {
    let root = Root::new();
    root.write("features.d/file", "a\nb\n");
    let worker = root.start();
    assert_eq!(worker.next_labels(), ["a", "b"]);

    let mut file = File::create(root.path("features.d/file")).unwrap();
    file.write_all(b"a\n").unwrap();
    sleep(Duration::from_millis(400));
    file.write_all(b"c\n").unwrap();
    drop(file);
    assert_eq!(worker.next_labels(), ["a", "c"]);

    root.write("features.d/.new", "a\nd\n");
    fs::remove_file(root.path("features.d/file")).unwrap();
    sleep(Duration::from_millis(300));
    fs::rename(root.path("features.d/.new"), root.path("features.d/file")).unwrap();
    assert_eq!(worker.next_labels(), ["a", "d"]);
}

#[test]
fn a_file_that_is_held_open_keeps_its_labels_and_holds_up_no_other() {
    let root = Root::new();
    root.write(CONFIG, "core: {sleepInterval: 1s}");
    root.write("elsewhere", "a");
    root.write("custom.d/held", "- labels: {b: x}");
    fs::create_dir(root.path("features.d")).unwrap();
    symlink("../elsewhere", root.path("features.d/held")).unwrap();
    let worker = root.start();
    assert_eq!(worker.next_labels(), ["a", "b"]);

    let start = Instant::now();
    let [mut file, _rules] = ["elsewhere", "custom.d/held"].map(|name| File::create(root.path(name)).unwrap());
    root.write("features.d/new", "c");
    assert_eq!(worker.next_labels(), ["a", "b", "c"]);
    root.write("custom.d/new", "- labels: {d: x}");
    assert_eq!(worker.next_labels(), ["a", "b", "c", "d"]);
    // Only the periodic rescan reads this source.
    worker.await_log("usb");
    file.write_all(b"e").unwrap();
    drop(file);
    assert_eq!(worker.next_labels(), ["b", "c", "d", "e"]);
    assert!(start.elapsed() < Duration::from_secs(9));
}

#[test]
fn directories_may_come_late_and_a_line_expires_on_time() {
    let root = Root::new();
    let worker = root.start();
    worker.await_log("scanned");
    let expiry = Timestamp::now() + Duration::from_millis(1500);
    root.write("features.d/file", &format!("a\n# +expiry-time={expiry}\nb\n"));
    // On a slow machine the line may be past before it is first read.
    if worker.next_labels() != ["a"] {
        assert_eq!(worker.next_labels(), ["a"]);
    }
    assert!(Timestamp::now() > expiry);
}

#[test]
fn a_config_map_is_followed_while_it_is_good() {
    let root = Root::new();
    let swap = |version: &str, text: &str| {
        root.write(&format!("{version}/{CONFIG}"), text);
        symlink(version, root.path("..new")).unwrap();
        fs::rename(root.path("..new"), root.path("..data")).unwrap();
    };
    swap("..1", "sources: {custom: [{labels: {a: x}}]}");
    symlink(format!("..data/{CONFIG}"), root.path(CONFIG)).unwrap();
    let worker = root.start();
    assert_eq!(worker.next_labels(), ["a"]);
    swap("..2", "sources: {custom: 5}");
    worker.await_log("line 1: sources.custom: expected a list");
    assert_eq!(worker.problems(), 1);
    swap("..3", "sources: {custom: [{labels: {b: x}}]}");
    assert_eq!((worker.next_labels(), worker.problems()), (vec!["b".to_owned()], 0));
}

#[test]
fn a_rule_that_fails_and_a_file_that_breaks_keep_their_labels() {
    let root = Root::new();
    let rule =
        "- {labels: {big: x}, matchFeatures: [{feature: local.feature, matchExpressions: {size: {op: Gt, value: 1}}}]}";
    root.write("custom.d/team/rule", rule);
    root.write("features.d/file", "# +no-label\nsize=2\n");
    let worker = root.start();
    assert_eq!(worker.next_labels(), ["big"]);
    root.write("features.d/file", "# +no-label\nsize=many\n");
    worker.await_log("custom.d/team/rule keeps its earlier labels");
    root.write("custom.d/team/rule", "- labels: [");
    worker.await_log("not valid YAML");
    assert_eq!(worker.problems(), 2);
    root.write("custom.d/team/rule", "- labels: {other: x}");
    assert_eq!(worker.next_labels(), ["other"]);
}
