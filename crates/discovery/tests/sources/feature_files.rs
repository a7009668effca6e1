//! Feature files, as people and programs leave them.

use std::fmt::Write;
use std::fs;
use std::time::{Duration, SystemTime};

use nodewise_api_nfd::Features;
use nodewise_discovery::{Host, Scan, SourceConfig, scan};

use crate::default_labels;
use crate::hosts::Root;

const FILES: &str = "etc/kubernetes/node-feature-discovery/features.d";
/// 2030-01-01T00:00:00Z.
const NEW_YEAR: u64 = 1_893_456_000;

struct Node {
    root: Root,
    host: Host,
    last: Scan,
    seconds: u64,
}

impl Node {
    fn new() -> Self {
        let root = Root::new(&format!("{FILES}/"));
        Self { host: root.host(), root, last: Scan::default(), seconds: NEW_YEAR - 60 }
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::write(self.host.feature_files_directory().join(name), bytes).unwrap();
    }

    fn remove(&self, name: &str) {
        self.root.remove(&format!("{FILES}/{name}"));
    }

    fn labels(&mut self) -> String {
        self.last = scan(&self.host, &SourceConfig::default(), &["local"], &self.last.features, at(self.seconds));
        default_labels("local", &self.last.features).join(" ")
    }
}

fn at(seconds: u64) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_secs(seconds)
}

#[test]
fn every_way_to_save_a_file_gives_the_same_result() {
    let text = "a=1\n# café\n# +no-label\nb=é\nc\n";
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let utf16 = |to_bytes: fn(u16) -> [u8; 2]| windows.encode_utf16().flat_map(to_bytes).collect::<Vec<_>>();
    let mut node = Node::new();
    for bytes in
        [text.into(), text.trim().into(), windows.clone().into(), utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)]
    {
        node.write("file", bytes);
        node.last = Scan::default();
        assert_eq!(node.labels(), "a=1 c=true");
        assert_eq!((node.last.features.attribute("local.feature", "b"), node.last.problems.len()), (Some("é"), 0));
    }
    node.write("file", "# old Mac\ra=3\r");
    assert_eq!(node.labels(), "a=3");
    node.write("file", b"# caf\xe9\na=2");
    assert_eq!(node.labels(), "a=2");
}

#[test]
fn a_bad_file_keeps_its_entries_while_the_others_take_effect() {
    type Damage = fn(&Node);
    let damages: [(Damage, &str); 5] = [
        (|node| node.write("bad", vec![b'#'; 65_537]), "larger than 64 KiB"),
        (|node| node.write("bad", b"k\0=\x002\0"), "not text"),
        (|node| node.write("bad", b"\x80\x81\xfe"), "not text"),
        (|node| node.root.spoil(&format!("{FILES}/bad")), "symbolic links"),
        (
            |node| {
                node.remove("bad");
                node.root.add(&format!("{FILES}/bad -> nowhere"));
            },
            "a link to nothing",
        ),
    ];
    for ((damage, cause), restarts) in damages.into_iter().flat_map(|it| [(it, false), (it, true)]) {
        let mut node = Node::new();
        node.root.add(&format!("[{FILES}]\nbad = k=1\ngood = g=1\nother = o=1"));
        assert_eq!(node.labels(), "g=1 k=1 o=1");
        damage(&node);
        // After a restart with no record of its keys, a large file has given nothing.
        if restarts && cause.starts_with("larger") {
            node.host = node.root.host();
            assert_eq!(node.labels(), "g=1 o=1");
            continue;
        }
        node.write("good", "g=2");
        if restarts {
            node.host = node.root.host();
        }
        assert_eq!(node.labels(), "g=2 k=1 o=1", "{cause}");
        assert!(node.last.problems[0].contains("features.d/bad") && node.last.problems[0].contains(cause), "{cause}");
        node.remove("other");
        node.write("good", "h=1");
        assert_eq!([node.labels(), node.labels()], ["h=1 k=1"; 2], "{cause}");
        node.remove("bad");
        assert_eq!(node.labels(), "h=1", "{cause}");
    }
}

#[test]
fn a_pipe_is_skipped_and_a_link_is_followed() {
    let mut node = Node::new();
    node.root.add(&format!("[{FILES}]\n..data/gpu = a=1\ngpu -> ..data/gpu"));
    node.root.make_pipe(&format!("{FILES}/pipe"));
    assert_eq!(node.labels(), "a=1");
    assert!(node.last.problems[0].ends_with("pipe is skipped: it is no regular file"));
}

#[test]
fn an_empty_directory_clears_the_entries_and_a_missing_one_does_not() {
    let mut node = Node::new();
    node.write("file", "a=1");
    assert_eq!(node.labels(), "a=1");
    node.root.remove(FILES);
    assert_eq!((node.labels().as_str(), node.last.problems.len()), ("a=1", 1));
    node.root.add(&format!("{FILES}/"));
    assert_eq!(node.labels(), "");
    node.root.remove(FILES);
    assert_eq!((node.labels().as_str(), node.last.problems.len()), ("", 0));
}

#[test]
fn entries_expire_even_in_a_file_that_has_become_unreadable() {
    let mut node = Node::new();
    let text = "a\n# +expiry-time=2030-01-01T01:00:00+01:00\nb\n# +expiry-time=2030-01-01T00:00:10.5Z\nc\n\
        # +expiry-time=9999-12-31T23:59:59Z\nd";
    node.write("file", text);
    assert_eq!((node.labels().as_str(), node.last.next_expiry), ("a=true b=true c=true d=true", Some(at(NEW_YEAR))));
    node.seconds = NEW_YEAR;
    assert_eq!(node.labels(), "a=true c=true d=true");
    assert_eq!(node.last.next_expiry, Some(at(NEW_YEAR) + Duration::from_millis(10_500)));
    node.write("file", b"\0");
    node.seconds += 11;
    assert_eq!((node.labels().as_str(), node.last.next_expiry), ("a=true d=true", None));
}

#[test]
fn a_directive_waits_for_an_unexpired_entry_and_undoes_an_earlier_one() {
    let mut node = Node::new();
    let text = "a=1\n# +no-label\n# +expiry-time=2001-01-01T00:00:00Z\nb\n# +expiry-time=2999-01-01T00:00:00Z\na=2\nc";
    node.write("file", text);
    assert_eq!(node.labels(), "c=true");
    assert_eq!(node.last.features.attribute("local.feature", "a"), Some("2"));
}

#[test]
fn a_faulty_line_is_named() {
    let mut node = Node::new();
    node.write("file", "ok\nkey = value\n\nname=A 100\n# +expiry-time=2001-01-01 00:00:00Z\n# +nolabel\nlast");
    assert!(node.labels().contains("last=true"));
    let wanted = [(2, "the key's name"), (4, "the value must"), (5, "the time must"), (6, "the directives are")];
    assert_eq!(node.last.problems.len(), wanted.len());
    for (problem, (line, cause)) in node.last.problems.iter().zip(wanted) {
        assert!(problem.contains(&format!("features.d/file:{line}: ")) && problem.contains(cause), "{problem}");
    }
}

#[test]
fn files_entries_and_problems_are_bounded() {
    let count = |features: &Features| features.attributes["local.label"].elements.len();
    let mut node = Node::new();
    for name in ["a", "b"] {
        let mut text = String::new();
        (0..3000).for_each(|number| writeln!(text, "{name}{number}").unwrap());
        node.write(name, text);
    }
    node.write("c", "small");
    node.labels();
    assert_eq!(count(&node.last.features), 3001);
    assert!(node.last.problems[0].ends_with("b: with it, the feature files would have more than 4096 entries"));

    let mut node = Node::new();
    (0..1300).for_each(|number| node.write(&format!("{number:04}"), format!("k{number}")));
    node.labels();
    assert_eq!((count(&node.last.features), node.last.problems.len()), (1024, 201));
}
