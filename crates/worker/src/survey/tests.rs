//! Restarts on a fixture root.

use std::fs::{self, File};
use std::path::PathBuf;
use std::time::Duration;

use nodewise_description::settings::Overrides;
use nodewise_runtime::metrics::Metrics;

use super::*;

const SETTINGS: &str = "etc/kubernetes/node-feature-discovery";
const BROKEN: &str = "- labels: [";
const BINARY: &str = "\0";
/// Fails where `size` is no number.
const ERRING: &str = "matchFeatures: [{feature: local.feature, matchExpressions: {size: {op: Gt, value: 1}}}]";
const LIKE_BUILT_IN: &str = "feature.node.kubernetes.io/network-fast";

struct Node {
    root: tempfile::TempDir,
    published: Option<Legacy>,
}

impl Node {
    fn new(sources: &str, hidden: &str) -> Self {
        let node = Self { root: tempfile::tempdir().unwrap(), published: None };
        let core = format!("featureSources: [{sources}], labelSources: [{sources}, custom]");
        node.write("config", &format!("core: {{{core}, noPublishFeatures: [{hidden}]}}"));
        node
    }

    /// A name that starts with a slash is below the root, and any other below the worker's own directory.
    fn path(&self, name: &str) -> PathBuf {
        self.root.path().join(Path::new("/").join(SETTINGS).join(name).strip_prefix("/").unwrap())
    }

    fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    fn remove(&self, name: &str) {
        fs::remove_file(self.path(name)).unwrap();
    }

    fn origins(&mut self) -> &mut Option<String> {
        &mut self.published.as_mut().unwrap().origins
    }

    /// The labels after a start, and after another, which must change nothing.
    async fn restart(&mut self) -> String {
        let (first, origins) = (self.start().await, self.origins().clone());
        assert_eq!((&self.start().await, &*self.origins()), (&first, &origins));
        first
    }

    async fn start(&mut self) -> String {
        let config = LiveConfig::load(self.path("config"), None, Overrides::default()).unwrap();
        let gauges = Gauges::new("n", &Metrics::new("test").unwrap()).unwrap();
        let mut survey = Survey::new(|| Host::new("n".to_owned(), Some(self.root.path().to_owned())), config, gauges);
        let mut events = Events::new(survey.targets());
        survey.begin(self.published.take(), &mut events).await;
        let spec = serde_json::from_value(serde_json::to_value(survey.description()).unwrap()).unwrap();
        self.published = Some(Legacy { spec, origins: survey.description().origins.map(str::to_owned) });
        let labels = survey.labels.iter().map(|(key, value)| format!("{key}={value}"));
        labels.collect::<Vec<_>>().join(" ").replace("feature.node.kubernetes.io/", "")
    }
}

#[tokio::test]
async fn a_file_that_was_emptied_just_before_the_start_keeps_its_labels() {
    for (name, text) in [("features.d/file", "a=1"), ("custom.d/team/file", "- labels: {a: 1}")] {
        for has_record in [true, false] {
            let mut node = Node::new("local", "");
            node.write(name, text);
            node.start().await;
            node.origins().take_if(|_| !has_record);
            let file = File::create(node.path(name)).unwrap();
            assert_eq!(node.restart().await, "a=1", "{name}");
            file.set_modified(SystemTime::now() - Duration::from_secs(11)).unwrap();
            assert_eq!(node.restart().await, "", "{name}");
        }
    }
}

#[tokio::test]
async fn a_broken_file_keeps_labels_that_are_named_like_a_built_in_sources() {
    let (entry, rule) = (format!("{LIKE_BUILT_IN}=1"), format!("- labels: {{{LIKE_BUILT_IN}: 1}}"));
    for (name, text, damage) in [("features.d/file", entry, BINARY), ("custom.d/file", rule, BROKEN)] {
        for has_record in [true, false] {
            let mut node = Node::new("local", "local.*");
            node.write(name, &text);
            node.start().await;
            node.origins().take_if(|_| !has_record);
            node.write(name, damage);
            assert_eq!(node.restart().await, "network-fast=1", "{name} {has_record}");
            node.remove(name);
            assert_eq!(node.restart().await, "", "{name} {has_record}");
        }
    }
}

#[tokio::test]
async fn a_rule_keeps_its_own_labels_and_no_others() {
    let mut node = Node::new("local", "");
    let rules = |b: &str, more: &str| format!("[{{name: always, {ERRING}}}, {{name: b, {b}}}, {more}]");
    node.write("features.d/file", "# +no-label\nsize=many");
    node.write("custom.d/a", &rules("labels: {b: 1}", "{name: deleted, labels: {a: 1}}"));
    node.write("custom.d/c", "- labels: {c: 1}");
    node.write("custom.d/d", "- labels: {d: 1}");
    assert_eq!(node.start().await, "a=1 b=1 c=1 d=1");
    node.write("custom.d/a", &rules(ERRING, ""));
    node.write("custom.d/c", BROKEN);
    node.remove("custom.d/d");
    assert_eq!(node.restart().await, "b=1 c=1");
}

#[tokio::test]
async fn a_broken_file_keeps_its_overrides_and_what_follows_from_its_vars() {
    let mut node = Node::new("local", "");
    node.write("custom.d/a", "- labels: {k: early, l: early}");
    node.write("custom.d/b", "- {labels: {k: late, l: late}, vars: {v: 1}}");
    node.write("custom.d/c", "- {labels: {m: 1}, matchFeatures: [{feature: rule.matched, matchExpressions: [v]}]}");
    node.start().await;
    let origins = node.origins().clone();
    node.write("custom.d/b", BROKEN);
    assert_eq!(node.restart().await, "k=late l=late m=1");
    assert_eq!(*node.origins(), origins);
    node.write("custom.d/d", "- labels: {l: latest}");
    assert_eq!(node.restart().await, "k=late l=latest m=1");
}

#[tokio::test]
async fn a_feature_file_keeps_its_own_labels_and_no_others() {
    let large = "#".repeat(70_000);
    for hidden in ["", "local.*"] {
        for (junk, has_record) in [(BINARY, true), (&large, true), (&large, false), ("not valid", false)] {
            let mut node = Node::new("local", hidden);
            node.write("features.d/junk", junk);
            node.write("features.d/deleted", "a=1");
            node.write("features.d/good", "b=1\n# +no-label\nsecret");
            let rule = "- {labels: {c: 1}, matchFeatures: [{feature: local.feature, matchExpressions: [secret]}]}";
            node.write("custom.d/rule", rule);
            assert_eq!(node.start().await, "a=1 b=1 c=1");
            assert_eq!(node.origins().as_ref().unwrap().contains("secret"), hidden.is_empty());
            node.origins().take_if(|_| !has_record);
            node.remove("features.d/deleted");
            assert_eq!(node.restart().await, "b=1 c=1", "{hidden} {has_record}");
            node.write("features.d/good", &large);
            assert_eq!(node.restart().await, "b=1 c=1", "{hidden} {has_record}");
            node.remove("features.d/good");
            assert_eq!(node.restart().await, "", "{hidden} {has_record}");
        }
    }
}

#[tokio::test]
async fn a_failing_source_whose_features_are_not_published_keeps_its_labels() {
    for has_record in [true, false] {
        let mut node = Node::new("storage", "storage.*");
        node.write("/sys/devices/any", "");
        node.write("/sys/block/sda/queue/rotational", "0");
        node.write("custom.d/rule", "- {labels: {a: 1}, matchFeatures: [{feature: storage.block, matchName: name}]}");
        node.start().await;
        node.origins().take_if(|_| !has_record);
        fs::remove_dir_all(node.path("/sys/block")).unwrap();
        assert_eq!(node.restart().await, "a=1 storage-nonrotationaldisk=true");
        fs::create_dir(node.path("/sys/block")).unwrap();
        assert_eq!(node.restart().await, "");
    }
}

#[tokio::test]
async fn the_labels_of_a_kernels_config_go_with_that_kernel() {
    for hidden in ["", "kernel.config", "kernel.version", "kernel.*"] {
        let mut node = Node::new("kernel", hidden);
        node.write("/proc/sys/kernel/osrelease", "6.1");
        node.write("/boot/config-6.1", "CONFIG_NO_HZ=y");
        node.start().await;
        node.remove("/boot/config-6.1");
        assert!(node.restart().await.contains("kernel-config.NO_HZ"), "{hidden}");
        node.write("/proc/sys/kernel/osrelease", "6.2");
        assert!(!node.restart().await.contains("kernel-config"), "{hidden}");
    }
}
